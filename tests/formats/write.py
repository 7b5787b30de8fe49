"""Saves a small model of each kind, with its answers, in the folder of the present format version.

Run it as `python -m tests.formats.write`. It leaves the files that are there alone.
"""

import inspect
import re
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Binarizer, MinMaxScaler, StandardScaler

import fastrbm
from fastrbm._core.model_file import FORMAT_VERSION
from tests.contract.cases import ModelCase, clusters, collect

SHAPE = 40, 6
METHODS = ("predict", "predict_proba", "transform", "free_energy", "score_samples", "energy")


def answers(model, X, y):
    """What a model says about the rows without drawing random numbers, by method."""
    if isinstance(model, fastrbm.Estimate):
        return {"interval": model.interval()}
    if hasattr(model, "best_read"):
        return {"best_state": model.best_state, "energies": model.energies}
    X = as_fitted(model, X)
    found = {}
    for name in filter(lambda name: hasattr(model, name), METHODS):
        method = getattr(model, name)
        found[name] = method(X, y) if "y" in inspect.signature(method).parameters else method(X)
    return found


def as_fitted(model, X):
    names = getattr(model, "feature_names_in_", None)
    return X if names is None else pd.DataFrame(X, columns=names)


def examples():
    """(name, model, X, y) for each case of the contract, and for all else that `save` takes."""
    for case in collect(ModelCase):
        X, y = case.data(*SHAPE)
        yield str(case), case.make().fit(X, y), X, y

    X, _ = clusters(*SHAPE)
    steps = StandardScaler(), MinMaxScaler(), Binarizer(threshold=0.5)
    pipeline = make_pipeline(*steps, fastrbm.RBM(3, random_state=np.random.RandomState(0)))
    yield "Pipeline", pipeline.fit(pd.DataFrame(X).add_prefix("x")), X, None
    series = pd.Series(X.sum(axis=1), pd.date_range("2024-01-01", periods=len(X)))
    narx = fastrbm.NARX(2, n_estimators=2, random_state=0)
    yield "NARX dated", narx.fit(pd.DataFrame(X, series.index), series), X, series.to_numpy()
    ising = fastrbm.Ising.from_qubo(np.triu(X[:6] - 0.25))
    yield "Ising", ising, X, None
    yield "Reads", fastrbm.anneal(ising, 3, rng=0), X, None
    yield "Estimate", fastrbm.Estimate(1.5, 0.25), X, None
    yield "AnnealedEstimate", pipeline[-1].log_partition("ais"), X, None
    words = np.where(X, "yes", "no")
    yield "RBM text", fastrbm.RBM(3, random_state=0).fit(words), words, None


def main():
    folder = Path(__file__).with_name(f"v{FORMAT_VERSION}")
    (folder / "answers").mkdir(parents=True, exist_ok=True)
    for name, model, X, y in examples():
        path = folder / f"{re.sub('[^0-9A-Za-z]+', '-', name).strip('-')}.npz"
        if not path.exists():
            fastrbm.save(model, path)
            data = {"X": X} if y is None else {"X": X, "y": y}
            np.savez_compressed(folder / "answers" / path.name, **data, **answers(model, X, y))
            print(f"Wrote {path.name}")


if __name__ == "__main__":
    main()
