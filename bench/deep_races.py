"""One contender's entry in a row of the deep models' tables, for any data."""

import copy

import numpy as np
import pytest

from fastrbm.boltzmann.mean_field import GAIN_FROM_ABOVE

peers = pytest.importorskip("bench.deep_peers")

AUTOENCODER = [("fit", "fastrbm"), ("fit", "PyTorch")] + [
    (method, who)
    for method in ("transform", "inverse_transform", "reconstruction_error")
    for who in ("fastrbm", "NumPy", "PyTorch")
]
DBM = [("transform", "NumPy"), ("inverse_transform", "NumPy")] + [
    (method, who)
    for method in ("fit", "transform", "inverse_transform", "free_energy")
    for who in ("fastrbm", "PyTorch")
]


def timed(race, row, who, run, quality=lambda result: f"mean {np.mean(result):.4g}"):
    race(
        row,
        who,
        run,
        quality=quality,
        rounds=3 if who == "fastrbm" else 2,
        warm_up=run,
        settle=0.15,
    )


def race_autoencoder(race, title, model, X, method, who):
    """`fit` is one more epoch of fine-tuning."""
    row, depth = f"DeepAutoencoder.{method}: {title}", len(model.coefs_) // 2
    layers, linear = slice(depth if method == "transform" else None), depth - 1
    if method == "inverse_transform":
        layers, linear, X = slice(depth, None), None, model.transform(X)
    parameters = model.coefs_[layers], model.intercepts_[layers], linear
    if method == "fit" and who == "fastrbm":
        start = copy.copy(model).set_params(warm_start=True, max_iter=1)
        timed(race, row, who, lambda: copy.copy(start).fit(X), lambda fit: f"{-fit.score(X):.3g}")
    elif method == "fit":
        recipe = X, model.batch_size, model.learning_rate_init

        def fit():
            return peers.TorchLayers(*parameters).fit(*recipe)

        timed(race, row, who, fit, lambda fitted: f"{fitted.errors(X).mean():.3g}")
    elif who == "fastrbm":
        timed(race, row, who, lambda: getattr(model, method)(X))
    else:
        peer = (peers.NumpyLayers if who == "NumPy" else peers.TorchLayers)(*parameters)
        run = peer.errors if method == "reconstruction_error" else peer.outputs
        timed(race, row, who, lambda: run(X))


def race_dbm(race, title, model, X, method, who):
    """`fit` is one more epoch of joint training."""
    row = f"DBM.{method}: {title}"
    if method == "fit" and who == "fastrbm":
        start = copy.copy(model).set_params(warm_start=True, n_iter=1)
        timed(race, row, who, lambda: copy.copy(start).fit(X), None)
    elif method == "fit":
        recipe = X, model.batch_size, model.learning_rate / 10, model.k
        timed(race, row, who, lambda: peers.TorchDBM(model).fit(*recipe), None)
    else:
        gain = 1
        if method == "inverse_transform":
            X, gain = model.transform(X), GAIN_FROM_ABOVE
            if who != "fastrbm":  # the same as `transform`, in the machine turned upside down
                flipped, model, method = model._machine().upside_down, copy.copy(model), "transform"
                model.coefs_, model.intercepts_, model.activities_ = flipped
        kinds = {"NumPy": peers.NumpyDBM, "PyTorch": peers.TorchDBM}
        run = getattr(kinds[who](model, gain) if who in kinds else model, method)
        timed(race, row, who, lambda: run(X))
