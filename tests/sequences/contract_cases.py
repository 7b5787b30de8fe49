from functools import partial

from fastrbm import RBM
from fastrbm.sequences import coupling_scores, identity_weights
from tests.contract.cases import FunctionCase
from tests.sequences.families import family


def couplings(n_sites, n_hidden, seed):
    codes = family(100, n_sites, 21, seed)
    rbm = RBM(n_hidden, visible="categorical", n_iter=0, random_state=seed).fit(codes)
    return partial(coupling_scores, rbm, codes)


CASES = [
    FunctionCase(
        "identity_weights",
        lambda seed: identity_weights(family(1500, 40, 5, seed)),
        lambda: partial(identity_weights, family(500_000, 16, 5)),
    ),
    FunctionCase(
        "coupling_scores",
        lambda seed: couplings(100, 250, seed)(),
        lambda: couplings(3000, 50, 0),
    ),
]
