"""The promises of docs/promises.md, for every public model and function."""

import multiprocessing
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator
from threadpoolctl import threadpool_limits

import fastrbm
from tests.contract.cases import FunctionCase, ModelCase, collect
from tests.contract.support import cut_short, has_parameter, interrupt, only


def result(either, seed=0):
    if isinstance(either, FunctionCase):
        return np.asarray(either.run(seed))
    X, y = either.data(400, 150)
    seeded = {"random_state": seed} if has_parameter("random_state")(either) else {}
    return either.output(either.make(**{**either.large, **seeded}).fit(X, y), X)


def test_every_public_estimator_is_under_contract():
    public = [getattr(fastrbm, name) for name in fastrbm.__all__]
    estimators = {kind for kind in public if isinstance(kind, type)}
    estimators = {kind for kind in estimators if issubclass(kind, BaseEstimator)}
    assert estimators <= {case.model for case in collect(ModelCase)}


@pytest.mark.usefixtures("always_threaded")
def test_a_seed_fixes_the_result_at_any_thread_count(either):
    with threadpool_limits(1):
        expected = result(either)
    for n_threads in (2, 3, 8):
        with threadpool_limits(n_threads):
            assert_array_equal(result(either), expected, f"{n_threads} threads")


def test_the_result_does_not_depend_on_the_slicing(either, monkeypatch):
    expected = result(either)
    monkeypatch.setattr("fastrbm._core.slices.FIRST_SLICE", 1)
    monkeypatch.setattr("fastrbm._core.slices.SLICE_SECONDS", 2e-4)
    assert_array_equal(result(either), expected)


def test_two_python_threads_do_not_disturb_each_other(either):
    with threadpool_limits(1), ThreadPoolExecutor(2) as pool:
        together = list(pool.map(result, [either] * 2, (1, 2)))
    assert_array_equal(together[0], result(either, 1))
    assert_array_equal(together[1], result(either, 2))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning", "ignore:.*fork:RuntimeWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.usefixtures("always_threaded")
def test_a_forked_child_gets_the_same_result(either):
    with threadpool_limits(2):
        expected = result(either)
        child = multiprocessing.get_context("fork").Process(
            target=lambda: assert_array_equal(result(either), expected)
        )
        child.start()
    child.join(120)
    child.kill()
    assert child.exitcode == 0


def test_ctrl_c_stops_a_function(job):
    assert interrupt(job.endless()) < 0.5


@only(lambda case: case.endless is not None)
def test_ctrl_c_stops_a_fit_and_keeps_what_was_done(case):
    X, y = case.data()
    model = case.make(**case.endless)
    case.make().fit(X, y)  # so that the time goes to training, and not to imports
    assert interrupt(lambda: model.fit(X, y)) < 0.5
    assert np.isfinite(case.output(model, X)).all()


@only(lambda case: case.endless is not None and hasattr(case.make(**case.endless), "partial_fit"))
def test_partial_fit_goes_on_from_an_interrupted_fit(case):
    X, y = case.data()
    model = case.make(**case.endless)
    cut_short(lambda: model.fit(X, y))
    kept = case.loss(model, X, y)
    assert case.loss(model.partial_fit(X, y), X, y) <= kept + case.slack


def test_inputs_are_not_modified(case):
    X, y = case.data()
    for rows in (X, X.astype(np.float32), X.astype(np.uint8)):
        given = None if y is None else y.copy()
        before = rows.copy()
        case.output(case.make().fit(rows, given), rows)
        assert_array_equal(rows, before)
        assert_array_equal(given, y)


def test_narrow_data_is_not_blown_up(case):
    X, y = case.data(40_000, 100)
    rows = X.astype(np.uint8)
    lengths = ("n_iter", "max_iter", "pretrain_iter")
    model = case.make(**{name: 1 for name in lengths if has_parameter(name)(case)})
    tracemalloc.start()
    try:
        model.fit(rows, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < X.nbytes / 2


@pytest.mark.parametrize("medium", ["file", "pickle"])
def test_a_loaded_model_predicts_and_resumes_like_the_saved_one(case, medium, tmp_path):
    X, y = case.data()
    model = case.make().fit(X, y)
    if medium == "file":
        fastrbm.save(model, tmp_path / "model.npz")
        loaded = fastrbm.load(tmp_path / "model.npz")
    else:
        loaded = pickle.loads(pickle.dumps(model))
    assert repr(loaded) == repr(model)
    assert_array_equal(case.output(loaded, X), case.output(model, X))
    if hasattr(model, "partial_fit"):
        assert_array_equal(*(case.output(each.partial_fit(X, y), X) for each in (model, loaded)))


def test_a_fitted_array_of_the_wrong_shape_cannot_crash(case):
    X, y = case.data()
    model = case.make().fit(X, y)
    expected = case.output(model, X)
    for name, value in list(vars(model).items()):
        if not isinstance(value, np.ndarray) or value.ndim == 0:
            continue
        setattr(model, name, value[..., : value.shape[-1] // 2].copy())
        try:
            output = case.output(model, X)
        except ValueError, IndexError:
            pass
        else:  # the output makes no use of this array
            assert_array_equal(output, expected, name)
        setattr(model, name, value)
