"""Every model comes back from its file whole, and no damaged file passes for a model."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, PowerTransformer

from fastrbm import RBM, Estimate, load, save
from fastrbm._core import model_file
from fastrbm._core.saveable import Saveable
from tests.contract.cases import ModelCase, clusters, collect

SEEDS = [int, np.random.default_rng, np.random.RandomState, np.random.SeedSequence]


def state(value):
    """All that a value holds, in plain containers that `assert_equal` can compare."""
    if isinstance(value, Saveable | BaseEstimator):
        return type(value), state(vars(value))
    if isinstance(value, dict):
        return {key: state(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value), [state(item) for item in value]
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    if isinstance(value, np.random.RandomState):
        return value.get_state(legacy=False)
    if isinstance(value, np.random.SeedSequence):
        return value.state
    if sparse.issparse(value):
        return "sparse", state(value.toarray())
    return type(value), getattr(value, "dtype", None), np.shape(value), value


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("models") / "model.npz"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("case", collect(ModelCase), ids=str)
@settings(max_examples=5)
@given(
    shape=st.tuples(st.integers(30, 70), st.integers(3, 35)),
    dtype=st.sampled_from([np.uint8, np.float32, np.float64]),
    seed=st.builds(lambda kind, n: kind(n), st.sampled_from(SEEDS), st.integers(0, 2**32 - 1)),
    stem=st.none() | st.text(max_size=5),
)
def test_any_fitted_model_comes_back_whole(case, path, shape, dtype, seed, stem):
    X, y = case.data(*shape)
    X = X.astype(dtype) if stem is None else pd.DataFrame(X.astype(dtype)).add_prefix(stem)
    seeded = {"random_state": seed} if "random_state" in case.make().get_params() else {}
    model = case.make(**seeded).fit(X, y)
    save(model, path)
    loaded = load(path)
    np.testing.assert_equal(state(loaded), state(model))
    assert_array_equal(case.output(loaded, X), case.output(model, X))


def test_a_pipeline_that_rescales(path):
    X = pd.DataFrame(clusters()[0] * 50).add_prefix("x")
    pipeline = make_pipeline(MinMaxScaler(clip=True), RBM(3, n_iter=1))
    save(pipeline.set_output(transform="pandas").fit(X), path)
    pd.testing.assert_frame_equal(load(path).transform(X * 2), pipeline.transform(X * 2))
    with pytest.raises(TypeError, match="cannot hold a PowerTransformer"):
        save(make_pipeline(PowerTransformer(), RBM()), path)


@pytest.fixture(scope="module")
def whole(path):
    save(RBM(3, n_iter=1, random_state=0).fit(clusters()[0]), path)
    return path.read_bytes(), state(load(path))


@settings(max_examples=100)
@given(place=st.floats(0, 1), n_cut=st.integers(0, 9), patch=st.binary(max_size=9))
def test_a_damaged_file_is_refused_or_unharmed(whole, path, place, n_cut, patch):
    content, expected = whole
    at = int(place * len(content))
    path.write_bytes(content[:at] + patch + content[at + n_cut :])
    try:
        loaded = load(path)
    except ValueError:
        return
    np.testing.assert_equal(state(loaded), expected)


@pytest.mark.parametrize(
    ("value", "old", "new"),
    [
        (np.random.RandomState(0), '"pos", 624', '"pos", -99999999'),
        (np.random.Generator(np.random.Philox(0)), '"buffer_pos", 4', '"buffer_pos", -99999999'),
        (np.random.SeedSequence(0), '"pool_size", 4', '"pool_size", 999999999'),
        (0, '"Estimate"', '"save"'),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_header_with_a_matching_checksum_is_still_checked(value, old, new, path):
    arrays = {}
    tree = json.loads(json.dumps(model_file._encode(Estimate(value), arrays)).replace(old, new))
    header = {"format": "fastrbm", "version": 1, "model": tree}
    header["sha256"] = model_file._digest(tree, arrays)
    np.savez(path, **arrays, header=np.frombuffer(json.dumps(header).encode(), np.uint8))
    with pytest.raises(ValueError, match=r"not a usable .*(position|pool size|save)"):
        load(path)
