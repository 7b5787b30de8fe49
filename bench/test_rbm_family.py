"""Categorical and Gaussian training, and AIS, beside tuned PyTorch and the `rbms` package."""

from functools import cache

import numpy as np
import pytest
from scipy.special import logit

from bench.rbm_peers import TorchGaussianRBM, TorchPottsRBM, TorchRBM
from bench.test_rbm import converted, images, trained
from fastrbm import RBM
from fastrbm.io import read_fasta

torch = pytest.importorskip("torch")
N_EPOCHS = 10


def small_weights(n_visible, n_hidden):
    return np.random.default_rng(0).normal(0, 0.01, (n_visible, n_hidden)).astype(np.float32)


@cache
def proteins(path):
    letters = np.random.default_rng(0).permutation(read_fasta(path).sequences)
    alphabet, codes = np.unique(letters, return_inverse=True)
    return alphabet, letters[:13_000], codes[:13_000], letters[13_000:]


def potts(alphabet, weights, visible_bias, hidden_bias):
    """From arrays that run by site, category and hidden unit."""
    rbm = RBM(visible="categorical")
    rbm.components_ = np.asarray(weights).reshape(-1, len(hidden_bias)).T
    rbm.intercept_visible_, rbm.intercept_hidden_ = (
        np.asarray(visible_bias).ravel(),
        np.asarray(hidden_bias),
    )
    rbm.categories_ = alphabet
    return rbm


def fit_by_rbms(codes, weights, visible_bias, batch_size, rate):
    """The updates of its training loop, without the files that it writes."""
    from rbms.potts_bernoulli.classes import PBRBM
    from rbms.potts_bernoulli.utils import ensure_zero_sum_gauge
    from rbms.training.pcd import fit_batch_pcd

    model = PBRBM(torch.tensor(weights), torch.tensor(visible_bias), torch.zeros(weights.shape[2]))
    for parameter in model.parameters():
        parameter.grad = torch.zeros_like(parameter)
    optimizer = torch.optim.SGD(model.parameters(), lr=rate, maximize=True)
    data, ones = torch.tensor(codes, dtype=torch.float32), torch.ones(batch_size)
    chains = model.init_chains(batch_size)
    with torch.no_grad():
        for _ in range(N_EPOCHS):
            for batch in torch.randperm(len(data)).view(-1, batch_size):
                chains = fit_batch_pcd((data[batch], ones), chains, model, 1, 1.0)[0]
                optimizer.step()
                ensure_zero_sum_gauge(model)
    return model.weight_matrix, model.vbias, model.hbias


@pytest.mark.parametrize("who", ["fastrbm", "PyTorch", "rbms"])
@pytest.mark.parametrize(("n_hidden", "batch_size"), [(100, 100), (500, 1000)])
def test_categorical(race, public_data, n_hidden, batch_size, who):
    alphabet, letters, codes, held_out = proteins(public_data("protein") / "PF00014.fasta.gz")
    if who == "rbms":
        pytest.importorskip("rbms")
    one_hot, rate = (codes[:, None] == np.arange(21)[:, None]).astype(np.float32), 0.2
    biases = np.log(one_hot.mean(axis=0) + 1e-4)
    weights = small_weights(biases.size, n_hidden)

    def fit():
        if who == "fastrbm":
            return RBM(n_hidden, batch_size=batch_size, learning_rate=rate, n_iter=N_EPOCHS).fit(
                letters
            )
        if who == "rbms":
            start = weights.reshape(-1, 21, n_hidden), biases.T.copy()
            return potts(alphabet, *fit_by_rbms(codes, *start, batch_size, rate))
        model = TorchPottsRBM(weights, biases.ravel(), np.zeros(n_hidden, np.float32))
        model.fit(one_hot.reshape(len(codes), -1), batch_size, rate, N_EPOCHS)
        by_site = model.weights.view(21, -1, n_hidden).transpose(0, 1)
        return potts(alphabet, by_site, model.visible_bias.view(21, -1).T, model.hidden_bias)

    row = f"RBM fit, categorical PF00014, {n_hidden} hidden, batch {batch_size:,}"
    race(row, who, fit, quality=lambda rbm: f"PL {rbm.score(held_out[:200]):.1f}")


@pytest.mark.parametrize("who", ["fastrbm", "PyTorch"])
def test_gaussian(race, who):
    """Pixels with a little noise, so that each has a density. `rbms` has no Gaussian units."""
    rng = np.random.default_rng(0)
    X, X_test = (
        x[:20_000] + rng.normal(0, 0.1, x[:20_000].shape).astype("f4") for x in images("grey")
    )

    def fit():
        if who == "fastrbm":
            return RBM(500, visible="gaussian", batch_size=100, n_iter=N_EPOCHS).fit(X)
        rbm = RBM(visible="gaussian")
        rbm.visible_center_, rbm.visible_std_ = X.mean(axis=0), X.std(axis=0)
        model = TorchGaussianRBM(small_weights(784, 500), np.zeros(784, "f4"), np.zeros(500, "f4"))
        model.fit((X - rbm.visible_center_) / rbm.visible_std_, 100, 0.01, N_EPOCHS)
        rbm.components_, rbm.intercept_hidden_ = model.weights.numpy().T, model.hidden_bias.numpy()
        rbm.intercept_visible_ = model.visible_bias.numpy()
        return rbm

    row = "RBM fit, Gaussian, 20,000 x 784, 500 hidden, batch 100"
    race(row, who, fit, quality=lambda rbm: f"PL {rbm.score(X_test[:30]):.0f}", rounds=2)


@pytest.mark.filterwarnings("ignore::fastrbm.MixingWarning")
@pytest.mark.parametrize("who", ["fastrbm", "PyTorch", "rbms"])
def test_ais(race, who):
    """128 runs in each direction. `rbms` has no reverse AIS, and makes 256 forward runs."""
    rbm, n_runs, n_steps = trained(), 128, 2000
    model = converted(rbm, TorchRBM)
    if who == "rbms":
        pytest.importorskip("rbms")

    def by_rbms():
        from rbms.bernoulli_bernoulli.classes import BBRBM
        from rbms.partition_function.ais import compute_partition_function_ais

        machine = BBRBM(model.weights, model.visible_bias, model.hidden_bias)
        return compute_partition_function_ais(2 * n_runs, n_steps, machine)

    def by_pytorch():
        base = torch.tensor(logit(rbm.visible_mean_.clip(1e-3, 1 - 1e-3)))
        betas = np.linspace(0, 1, n_steps + 1).tolist()
        gains = model.anneal(model.draw(base.sigmoid().repeat(n_runs, 1)), base, betas)
        model.anneal(torch.tensor(images("binary")[0][:n_runs]), base, betas[::-1])
        start = torch.nn.functional.softplus(base).sum() + 500 * np.log(2)
        return float(start + gains.logsumexp(0) - np.log(n_runs))

    def ours():
        return rbm.log_partition("ais", n_runs=n_runs, n_steps=n_steps).value

    run = {"fastrbm": ours, "PyTorch": by_pytorch, "rbms": by_rbms}[who]
    row = "AIS, 784 x 500, 256 runs x 2,000 steps"
    race(
        row, who, run, quality=lambda log_z: f"log Z {log_z:.1f}", rounds=1 if who == "rbms" else 2
    )
