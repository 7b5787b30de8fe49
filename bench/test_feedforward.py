"""Networks, regressions and the perceptron beside scikit-learn and PyTorch."""

from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from sklearn import linear_model, neural_network
from sklearn.metrics import log_loss

import fastrbm
from fastrbm.datasets import load_mnist
from fastrbm.io import read_table
from tests.reference import feedforward as reference

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
LIBRARIES = {"fastrbm": fastrbm, "scikit-learn": neural_network}


@pytest.fixture(scope="module")
def mnist(public_data):
    X, y, X_test, y_test = load_mnist(public_data("mnist"))
    return X / np.float32(255), y, X_test / np.float32(255), y_test


def torch_network(sizes, activation, seed=0):
    torch = pytest.importorskip("torch")
    torch.manual_seed(seed)
    unit = {"relu": torch.nn.ReLU, "logistic": torch.nn.Sigmoid, "tanh": torch.nn.Tanh}[activation]
    layers = [part for shape in pairwise(sizes) for part in (torch.nn.Linear(*shape), unit())]
    return torch.nn.Sequential(*layers[:-1])


def torch_epoch(X, y, hidden, activation, batch_size):
    torch = pytest.importorskip("torch")
    network = torch_network((X.shape[1], *hidden, int(y.max()) + 1), activation)
    optimizer = torch.optim.Adam(network.parameters(), fused=True)
    X, y = torch.from_numpy(X).float(), torch.from_numpy(y).long()
    for batch in torch.randperm(len(X)).split(batch_size):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(network(X.index_select(0, batch)), y[batch]).backward()
        optimizer.step()

    @torch.inference_mode()
    def predict(X, proba=False):
        fields = torch.cat([network(rows.float()) for rows in torch.from_numpy(X).split(10_000)])
        return (fields.softmax(1) if proba else fields.argmax(1)).numpy()

    return predict


@pytest.mark.parametrize("who", ["fastrbm", "PyTorch", "scikit-learn"])
@pytest.mark.parametrize(
    ("hidden", "activation", "batch_size"),
    [((100,), "relu", 200), ((500, 500, 2000), "relu", 100), ((500, 500, 2000), "logistic", 100)],
    ids=["shallow", "deep", "deep-logistic"],
)
def test_mnist_epoch(race, mnist, who, hidden, activation, batch_size):
    X, y, X_test, y_test = mnist
    deep = len(hidden) > 1
    n_rows = 10_000 if deep and who == "scikit-learn" else len(X)  # a sixth, and timed as six

    def fit(n_rows=n_rows):
        if who == "PyTorch":
            return torch_epoch(X[:n_rows], y[:n_rows], hidden, activation, batch_size)
        model = LIBRARIES[who].MLPClassifier(
            hidden, activation, solver="adam", batch_size=batch_size, max_iter=1, random_state=0
        )
        return model.fit(X[:n_rows], y[:n_rows]).predict

    race(
        f"MLP 784-{'-'.join(map(str, hidden))}-10, {activation}, batch {batch_size}, MNIST epoch",
        who,
        fit,
        quality=lambda predict: f"test error {np.mean(predict(X_test) != y_test):.1%}",
        rounds=1 if deep else 3,
        warm_up=lambda: fit(1000),
        scale=len(X) / n_rows,
    )


@pytest.fixture(scope="module")
def river(public_data):
    """2,500 weeks of the Fulda's weather and root of flow, standardised, and the next day's."""
    table = read_table(
        public_data("fulda") / "fulda_climate.csv", ["Q", "Prec", "tmean"]
    ).to_numpy()
    table = np.c_[np.sqrt(table[:, 0]), table[:, 1:]]
    table = ((table - table.mean(axis=0)) / table.std(axis=0)).astype(np.float32)
    return sliding_window_view(table, 7, axis=0)[:2500].reshape(2500, 21), table[7:2507, 0].copy()


def small_net(who, seed, n_steps, X, y):
    library, solver = who.split(" ") if " " in who else (who, "auto")
    options = {"learning_rate_init": 0.01, "n_iter_no_change": n_steps} if solver == "adam" else {}
    model = LIBRARIES[library].MLPRegressor(
        hidden_layer_sizes=(8,), activation="tanh", solver=solver, alpha=0, tol=0, **options
    )
    return model.set_params(max_iter=n_steps, random_state=seed).fit(X, y)


def squared_error(model, X, y):
    return np.mean((model.predict(X) - y) ** 2)


def fewest_steps(reaches, most=2048):
    low, high = 0, 4
    while high < most and not reaches(high):
        low, high = high, 2 * high
    while high - low > max(1, high // 20):
        middle = (low + high) // 2
        low, high = (low, middle) if reaches(middle) else (middle, high)
    return high


def torch_until(X, y, target, seed):
    torch = pytest.importorskip("torch")
    network = torch_network((21, 8, 1), "tanh", seed)
    optimizer = torch.optim.LBFGS(
        network.parameters(),
        history_size=20,
        max_iter=5,
        max_eval=50,
        tolerance_change=0,
        line_search_fn="strong_wolfe",
    )
    X, y = torch.from_numpy(X), torch.from_numpy(y)[:, None]

    def loss():
        optimizer.zero_grad()
        value = torch.nn.functional.mse_loss(network(X), y)
        value.backward()
        return value

    for _ in range(400):
        if (error := optimizer.step(loss).item()) <= target:
            break
    return error


@pytest.mark.parametrize(
    "who", ["fastrbm", "scikit-learn lbfgs", "scikit-learn adam", "PyTorch L-BFGS"]
)
@pytest.mark.parametrize(("n_steps", "n_seeds"), [(200, 15), (1000, 5)])
def test_small_net(race, river, who, n_steps, n_seeds):
    """The target is the median error of scikit-learn's L-BFGS; a time is the mean over seeds."""
    seeds = range(n_seeds)
    fits = [small_net("scikit-learn lbfgs", seed, n_steps, *river) for seed in seeds]
    target = np.median([squared_error(model, *river) for model in fits])
    row = f"21-8-1, 2,500 rows, to the error of {n_steps} L-BFGS steps ({target:.4f})"
    if who.startswith("PyTorch"):
        race(
            row,
            who,
            lambda: [torch_until(*river, target, seed) for seed in seeds],
            quality=lambda errors: f"{np.mean(errors):.4f}",
            rounds=1,
            scale=1 / n_seeds,
            warm_up=lambda: torch_until(*river, 1, 0),
        )
        return
    if who.endswith("adam"):  # 300 epochs take longer than any other contender
        seeds, needed = [0], [300]
    else:
        needed = [
            fewest_steps(
                lambda n, s=seed: squared_error(small_net(who, s, n, *river), *river) <= target
            )
            for seed in seeds
        ]
    race(
        row,
        who,
        lambda: [small_net(who, seed, needed[seed], *river) for seed in seeds],
        quality=lambda fits: (
            f"{np.mean([squared_error(fit, *river) for fit in fits]):.4f}, "
            f"{np.mean(needed):.0f} steps"
        ),
        rounds=5 if who == "fastrbm" else 1 if who.endswith("adam") else 2,
        scale=1 / len(seeds),
    )


@pytest.mark.parametrize("who", ["fastrbm", "PyTorch", "scikit-learn"])
@pytest.mark.parametrize("sizes", [(21, 8, 3), (784, 100, 10)], ids=str)
def test_one_row(race, mnist, who, sizes):
    X, y = mnist[0][:2000, 392 - sizes[0] // 2 :][:, : sizes[0]].copy(), mnist[1][:2000] % sizes[2]
    rows = [X[i : i + 1] for i in range(300)]
    if who == "PyTorch":
        torch, network = pytest.importorskip("torch"), torch_network(sizes, "relu")

        def run():
            with torch.inference_mode():
                return [network(torch.from_numpy(row)).argmax(1).numpy() for row in rows]
    else:
        model = LIBRARIES[who].MLPClassifier(sizes[1:2], solver="adam", max_iter=1).fit(X, y)

        def run():
            return [model.predict(row) for row in rows]

    race(f"predict one row, {'-'.join(map(str, sizes))}", who, run, rounds=5, scale=1 / len(rows))


@cache
def table(n_rows):
    """20 correlated columns, a noisy linear target, and its sign."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 20))
    X += 0.7 * X[:, :1]
    y = X @ rng.normal(size=20) + rng.normal(size=n_rows)
    return X, y, (y > 0).astype(int)


LINEAR = {
    "LinearRegression": {
        "fastrbm": fastrbm.LinearRegression(),
        "scikit-learn": linear_model.LinearRegression(),
        "scikit-learn Ridge(0)": linear_model.Ridge(0),
    },
    "LogisticRegression": {
        "fastrbm": fastrbm.LogisticRegression(),
        "scikit-learn lbfgs": linear_model.LogisticRegression(),
        "scikit-learn newton-cholesky": linear_model.LogisticRegression(solver="newton-cholesky"),
    },
    "Perceptron": {
        "fastrbm": fastrbm.Perceptron(n_iter_no_change=5, random_state=0),
        "scikit-learn": linear_model.Perceptron(),
    },
}


@pytest.mark.parametrize(("name", "who"), [(name, who) for name in LINEAR for who in LINEAR[name]])
@pytest.mark.parametrize("n_rows", [1000, 1_000_000])
def test_linear_model(race, name, who, n_rows):
    X, values, labels = table(n_rows)
    y = values if name == "LinearRegression" else labels

    def quality(model):
        if name == "LogisticRegression":
            return f"log loss {log_loss(y, model.predict_proba(X)):.5f}"
        return f"score {model.score(X, y):.5f}"

    rounds = 30 if n_rows == 1000 else 2
    race(
        f"{name}, {n_rows:,} x 20",
        who,
        lambda: LINEAR[name][who].fit(X, y),
        quality=quality,
        rounds=rounds,
    )


@pytest.mark.parametrize("who", ["fastrbm", "Python loops"])
@pytest.mark.parametrize("kind", ["backpropagation", "perceptron"])
def test_reference(race, kind, who):
    X, y, labels = table(1000)
    rows, layers = X.tolist(), [[[0.1] * n for _ in range(m + 1)] for m, n in pairwise((20, 8, 1))]
    batches = [(rows[i : i + 100], y[i : i + 100, None].tolist()) for i in range(0, 1000, 100)]
    runs = {
        ("backpropagation", "fastrbm"): lambda: fastrbm.MLPRegressor(
            8, "tanh", batch_size=100, max_iter=1
        ).fit(X, y),
        ("backpropagation", "Python loops"): lambda: reference.train(
            layers, ["tanh", "identity"], False, batches, "adam", 0.001
        ),
        ("perceptron", "fastrbm"): lambda: fastrbm.Perceptron(max_iter=5).fit(X, labels),
        ("perceptron", "Python loops"): lambda: reference.perceptron(
            rows, labels.tolist(), [0] * 21, 1, 0, 5
        ),
    }
    race(f"Reference: {kind}, 1,000 x 20", who, runs[kind, who])
