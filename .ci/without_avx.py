"""Run a kernel of each extension module, on an emulated processor without AVX."""

from importlib.resources import files

import numpy as np

import fastrbm
from fastrbm._native import runtime

assert runtime.INSTRUCTION_SETS == ("baseline",)
assert (files("fastrbm") / "py.typed").is_file()

y = np.arange(200) % 2
X = (np.random.default_rng(0).random((200, 20)) < 0.1) ^ y[:, None]
assert fastrbm.RBM(8, random_state=0).fit(X).score_samples(X).mean() > -9
assert fastrbm.MLPClassifier((8,), solver="adam", random_state=0).fit(X, y).score(X, y) > 0.95
assert (fastrbm.SOM.from_codebook([[0] * 20, [1] * 20], (1, 2)).predict(X) == y).all()
assert (fastrbm.ModernHopfield().fit([[0] * 20, [1] * 20]).predict(X) == y).all()
assert fastrbm.DBM((4, 2), n_iter=1, random_state=0).fit(X).transform(X).std() > 0
assert fastrbm.sequences.identity_weights(["ACD", "ACD", "EFG"]).sum() == 2
ring = fastrbm.Ising.from_maxcut({(i, (i + 1) % 5): 1 for i in range(5)})
assert fastrbm.anneal(ring, rng=0).best_energy == 4
chains = fastrbm.montecarlo.metropolis(lambda x: -(x[:, 0] ** 2) / 2, np.zeros((8, 1)), 2000, rng=0)
assert abs(chains.draws.var() - 1) < 0.2
print("The baseline kernels run without AVX.")
