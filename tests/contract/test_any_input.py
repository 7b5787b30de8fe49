"""Awkward data and settings, and the right result for each, for every public estimator."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.base import is_classifier
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from tests.contract.cases import clusters
from tests.contract.support import has_parameter, only

RATE_NAMES = ("learning_rate_init", "learning_rate")


def take(y, rows):
    return None if y is None else y[rows]


def rate_name(case):
    params = case.make().get_params()
    return next((name for name in RATE_NAMES if name in params), None)


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


LAYOUTS = {
    "fortran": np.asfortranarray,
    "strided rows": lambda X: np.repeat(X, 2, axis=0)[::2],
    "strided columns": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "read-only": read_only,
    "big-endian": lambda X: X.astype(">f8"),
    "bool": lambda X: X.astype(bool),
    "uint8": lambda X: X.astype(np.uint8),
    "int64": lambda X: X.astype(np.int64),
    "float32": lambda X: X.astype(np.float32),
    "lists": np.ndarray.tolist,
    "DataFrame": lambda X: pd.DataFrame(X).add_prefix("x"),
    "CSR": sparse.csr_array,
    "CSC": sparse.csc_matrix,
}


def test_every_layout_gives_the_result_of_the_plain_array(case):
    X, y = case.data()
    expected = case.output(case.make().fit(X, y), X)
    for name, convert in LAYOUTS.items():
        rows = convert(X)
        if sparse.issparse(rows) and not get_tags(case.make()).input_tags.sparse:
            with pytest.raises(TypeError, match=r"[Ss]parse"):
                case.make().fit(rows, y)
            continue
        output = case.output(case.make().fit(rows, y), rows)
        assert_allclose(output, expected, rtol=1e-4, atol=1e-4, err_msg=name)


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_a_value_that_is_not_finite_is_named_with_its_place(case, value, word):
    if word == "NaN" and get_tags(case.make()).input_tags.allow_nan:
        pytest.skip("takes NaN as a missing value")
    X, y = case.data()
    model = case.make().fit(X, y)
    X[17, 3] = value
    with pytest.raises(ValueError, match=f"{word} at row 17, column 3"):
        case.output(model, X)
    with pytest.raises(ValueError, match=f"{word} at row 17, column 3"):
        case.make().fit(X, y)


def test_no_rows_and_the_wrong_width_are_refused(case):
    X, y = case.data()
    with pytest.raises(ValueError, match="0 sample"):
        case.make().fit(X[:0], take(y, slice(0)))
    with pytest.raises(ValueError, match=r"20 features.*21 features"):
        case.output(case.make().fit(X, y), X[:, 1:])


def test_a_constant_column_does_no_harm(case):
    X, y = case.data()
    plain = case.loss(case.make().fit(X, y), X, y)
    X = np.column_stack([X, np.ones(len(X)), np.zeros(len(X))])
    assert case.loss(case.make().fit(X, y), X, y) <= plain + case.slack


def test_one_row_and_one_feature_give_finite_results(case):
    X, y = case.data()
    assert np.isfinite(case.output(case.make().fit(X[:, :1], y), X[:, :1])).all()
    if is_classifier(case.make()):
        with pytest.raises(ValueError, match="class"):
            case.make().fit(X[:1], y[:1])
    else:
        assert np.isfinite(case.output(case.make().fit(X[:1], take(y, [0])), X)).all()


@only(lambda case: case.real_valued)
def test_a_large_offset_does_no_harm(case):
    X, y = case.data()
    plain = case.loss(case.make().fit(X, y), X, y)
    assert case.loss(case.make().fit(X + 1e6, y), X + 1e6, y) <= plain + case.slack


def test_one_huge_value_is_fitted_or_refused(case):
    X, y = case.data()
    spoilt = X.copy()
    spoilt[5, 2] = 1e30
    plain = case.loss(case.make().fit(X, y), X, y)
    try:
        model = case.make().fit(spoilt, y)
    except ValueError as error:
        refusal = str(error)
    else:
        assert case.loss(model, X[6:], take(y, slice(6, None))) <= plain + case.slack
        return
    assert "row 5" in refusal or "column 2" in refusal


@only(rate_name)
def test_a_huge_learning_rate_is_an_error(case):
    with pytest.raises(ValueError, match="diverge"):
        case.make(**{rate_name(case): 1e6}).fit(*case.data())


@only(has_parameter("batch_size"))
@pytest.mark.parametrize(("n_rows", "batch_size"), [(101, 100), (13, 10)])
def test_a_leftover_row_does_no_harm(case, n_rows, batch_size):
    X, y = case.data(n_rows)
    whole = case.loss(case.make(batch_size=n_rows).fit(X, y), X, y)
    assert case.loss(case.make(batch_size=batch_size).fit(X, y), X, y) <= whole + case.slack


def test_rows_sorted_by_class_do_no_harm(case):
    X, y = case.data()
    order = np.argsort(clusters()[1], kind="stable")
    shuffled = case.loss(case.make().fit(X, y), X, y)
    assert case.loss(case.make().fit(X[order], take(y, order)), X, y) <= shuffled + case.slack


@only(lambda case: has_parameter("batch_size")(case) and hasattr(case.make(), "partial_fit"))
def test_partial_fit_makes_one_update_per_batch(case):
    X, y = case.data(100)
    model = case.make(batch_size=10)
    options = {"classes": np.unique(y)} if is_classifier(model) else {}
    assert model.partial_fit(X, y, **options) is model
    assert model.n_updates_ == 10


@only(lambda case: has_fit_parameter(case.make(), "sample_weight"))
def test_rows_of_weight_zero_are_as_if_absent(case):
    X, y = case.data()
    weights = np.arange(len(X)) >= 100
    spoilt = np.where(weights[:, None], X, 1 - X)
    weighted = case.make().fit(spoilt, y, sample_weight=weights)
    absent = case.make().fit(X[weights], take(y, weights))
    assert_allclose(case.output(weighted, X), case.output(absent, X), rtol=1e-4, atol=1e-4)


@only(lambda case: is_classifier(case.make()))
@pytest.mark.parametrize("names", [[2, 1, 0], ["pear", "fig", "apple"], [1, 0, 0]], ids=str)
def test_probability_columns_follow_classes(case, names):
    X, y = case.data()
    order = np.argsort(y, kind="stable")
    X, y = X[order], np.array(names)[y[order]]
    model = case.make().fit(X, y)
    assert list(model.classes_) == sorted(set(names))
    assert np.mean(model.predict(X) == y) > 0.9
    if hasattr(model, "predict_proba"):
        assert_array_equal(model.classes_[model.predict_proba(X).argmax(axis=1)], model.predict(X))


def test_verbose_changes_nothing_else(case, capsys):
    X, y = case.data()
    quiet = case.output(case.make().fit(X, y), X)
    assert capsys.readouterr() == ("", "")
    assert_array_equal(case.output(case.make(verbose=1).fit(X, y), X), quiet)


@only(lambda case: hasattr(case.model, "transform"))
def test_a_transform_of_an_array_follows_set_output(case):
    X, y = case.data(30, 6)
    model = case.make().fit(X, y)
    plain = model.transform(X)
    with config_context(transform_output="pandas"):
        assert_array_equal(model.transform(X).to_numpy(), plain)
    assert model.set_output(transform="pandas").transform(X).shape[1] == plain.shape[1]
    assert list(model.transform(X)) == list(model.get_feature_names_out())
