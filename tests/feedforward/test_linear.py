import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import PolynomialFeatures

from fastrbm import LinearRegression, LogisticRegression, Perceptron, PolynomialRegression
from tests.reference import feedforward as reference

GATE = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])


def plane(n_rows=200, n_features=4, n_targets=2, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features)) + rng.normal(size=n_features)
    y = X @ rng.normal(size=(n_features, n_targets)) + rng.normal(3, 1, (n_rows, n_targets))
    return X * np.geomspace(0.1, 30, n_features), y


def classes(n_classes, n_rows=300, n_features=4):
    X, y = plane(n_rows, n_features, n_classes)
    return X, (y - y.mean(axis=0)).argmax(axis=1)


def coefficients(model):
    return np.c_[np.ravel(model.intercept_), np.atleast_2d(model.coef_)]


def least_norm(X, y, weights, fit_intercept):
    means = [fit_intercept * np.average(part, axis=0, weights=weights) for part in (X, y)]
    roots = np.sqrt(weights)[:, None]
    coef = np.linalg.lstsq((X - means[0]) * roots, (y - means[1]) * roots, rcond=1e-11)[0]
    return np.c_[means[1] - means[0] @ coef, coef.T]


@pytest.mark.parametrize("name", ["Filip", "Longley", "Norris", "Pontius", "Wampler1"])
def test_seven_certified_digits(public_data, name):
    lines = (public_data("nist") / f"{name}.dat").read_text().splitlines()
    certified = [float(line.split()[1]) for line in lines[30:60] if re.match(r"\s*B\d", line)]
    table = np.loadtxt(lines[60:])
    X, y = table[:, 1:], table[:, 0]
    degree = (len(certified) - 1) // X.shape[1]
    terms = X ** np.arange(1, degree + 1)
    for model in PolynomialRegression(degree).fit(X, y), LinearRegression().fit(terms, y):
        assert_allclose(coefficients(model)[0], certified, rtol=1e-7)


@given(st.integers(1, 40), st.integers(1, 20), st.booleans(), st.booleans(), st.integers(0, 99))
def test_qr_gives_the_solution_of_least_norm(n_rows, n_features, repeats, fit_intercept, seed):
    X, y = plane(n_rows, n_features, seed=seed)
    X = np.c_[X, X[:, 0], 3 * X[:, -1], np.full(n_rows, 0.1)] if repeats else X
    weights = np.r_[1, np.random.default_rng(seed).integers(0, 3, n_rows - 1)]
    model = LinearRegression(fit_intercept=fit_intercept).fit(X, y, weights)
    expected = least_norm(X, y, weights, fit_intercept)
    assert_allclose(coefficients(model), expected, rtol=1e-6, atol=1e-8)
    errors = np.square(model.predict(X) - y).sum(axis=1)
    assert model.loss_curve_ == [pytest.approx(np.average(errors, weights=weights) / 2, abs=1e-9)]


def test_two_identical_columns_share_their_weight():
    x = np.linspace(0, 1, 70_000)  # several blocks
    model = LinearRegression().fit(np.c_[x, x], 1 + 4 * x)
    assert_allclose(coefficients(model), [[1, 2, 2]])
    assert model.rank_ == 1


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("n_rows", [60, 900])
def test_many_sparse_columns_are_solved_as_dense_ones(n_rows):
    X = sparse.random_array((n_rows, 120), density=0.1, rng=0, format="csr")
    y, weights = plane(n_rows)[1], 1 + np.arange(n_rows) % 3
    model = LinearRegression().fit(X, y, weights)
    assert model.solver_ == "lsqr"
    assert_allclose(coefficients(model), least_norm(X.toarray(), y, weights, True), atol=1e-4)
    errors = np.square(model.predict(X) - y).sum(axis=1)
    assert model.loss_curve_ == [pytest.approx(np.average(errors, weights=weights) / 2, abs=1e-9)]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("density", [0, 0.1])
def test_many_sparse_columns_fit_a_constant(density):
    X = sparse.random_array((64, 120), density=density, rng=0, format="csr")
    model = LinearRegression().fit(X, np.full(64, 2.0))
    assert (model.intercept_, model.coef_.any()) == (2, False)


def test_lsqr_says_when_it_does_not_converge():
    X = sparse.random_array((300, 120), density=0.2, rng=0).toarray()
    left, _, right = np.linalg.svd(X, full_matrices=False)
    X = sparse.csr_array(left * np.geomspace(1, 1e-7, 120) @ right)
    with pytest.warns(ConvergenceWarning, match="LSQR did not converge"):
        LinearRegression().fit(X, plane(300)[1])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(("solver", "tolerance"), [("lbfgs", 1e-6), ("gd", 1e-5), ("sgd", 2e-2)])
def test_iterative_solvers_reach_the_normal_equations(solver, tolerance, fit_intercept):
    (X, y), weights = plane(), np.arange(200) % 3
    exact = LinearRegression(fit_intercept=fit_intercept).fit(X, y, weights)
    model = LinearRegression(fit_intercept=fit_intercept, solver=solver, n_init=2, random_state=0)
    assert_allclose(model.fit(X, y, weights).predict(X), exact.predict(X), atol=tolerance)
    assert model.loss_curve_[-1] == pytest.approx(exact.loss_curve_[0], rel=tolerance)
    assert fit_intercept or not model.intercept_.any()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("kind", [LinearRegression, PolynomialRegression, LogisticRegression])
def test_a_warm_start_goes_on_from_where_descent_stopped(kind):
    X, y = classes(2)
    twice = kind(solver="gd", max_iter=5, warm_start=True).fit(X, y).fit(X, y)
    assert_allclose(coefficients(twice), coefficients(kind(solver="gd", max_iter=10).fit(X, y)))


@pytest.mark.usefixtures("isa")
def test_polynomial_terms_are_those_of_scikit_learn():
    X, y = plane(n_features=3)
    model, features = PolynomialRegression(3).fit(X, y), PolynomialFeatures(3, include_bias=False)
    plain = LinearRegression().fit(features.fit_transform(X), y)
    assert_array_equal(model.powers_, features.powers_)
    assert_allclose(coefficients(model), coefficients(plain), rtol=1e-6)
    assert_allclose(model.predict(X), plain.predict(features.transform(X)), atol=1e-8)
    assert_array_equal(model.predict(X[-1:]), model.predict(sparse.csr_array(X))[-1:])
    with pytest.raises(ValueError, match="overflows on row 1"):
        model.predict(X[:2] * [[1], [1e120]])
    with pytest.raises(ValueError, match="limit is 20,000"):
        PolynomialRegression(60).fit(X, y)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("solver", ["newton", "bfgs", "lbfgs", "gd", "sgd"])
@pytest.mark.parametrize(
    "options", [{"alpha": 10, "class_weight": "balanced"}, {"fit_intercept": False}]
)
def test_logistic_regression_finds_the_optimum_of_scikit_learn(options, solver, n_classes):
    (X, y), weights = classes(n_classes), np.arange(300) % 3
    peer = linear_model.LogisticRegression(solver="newton-cg", tol=1e-10, **options)
    model = LogisticRegression(solver=solver, tol=1e-7, **options)
    model.set_params(max_iter=50_000 if solver == "gd" else 1000, random_state=0)
    peer.fit(X, y, weights), model.fit(X, y, weights)
    tolerance = 1e-2 if solver == "sgd" else 1e-4
    assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=tolerance)
    assert_allclose(np.exp(model.predict_log_proba(X)), model.predict_proba(X), atol=1e-12)


def test_a_start_from_a_sample_of_many_rows_finds_the_same_optimum():
    X, y = classes(2, 70_000)
    X[:, 0] = np.arange(70_000) % 9973 == 5  # a column that a sample of the rows may miss
    peer = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(X, y)
    assert_allclose(coefficients(LogisticRegression(tol=1e-9).fit(X, y)), coefficients(peer), 1e-4)


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("n_targets", [1, 3])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32, float])
def test_predictions_follow_edited_coefficients(dtype, n_targets):
    X, y = plane(40, 11, n_targets)
    model, X = LinearRegression().fit(X, y), np.abs(X).astype(dtype)
    model.coef_[:, 2], model.intercept_ = 5, np.arange(n_targets)
    for rows in X, X[:1], X[::7], sparse.csr_array(X):
        assert_allclose(model.predict(rows), rows @ model.coef_.T + model.intercept_)


@pytest.mark.usefixtures("isa")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("n_features", [1, 8, 19])
def test_the_perceptron_follows_the_reference(n_features):
    X, y = classes(2, 70, n_features)
    model = Perceptron(
        eta0=0.3, threshold=0.5, pocket=False, shuffle=False, scale=False, max_iter=3
    )
    *weights, bias = reference.perceptron(X.tolist(), y, [0] * (n_features + 1), 0.3, 0.5, 3)
    assert_allclose(coefficients(model.fit(X, y))[0], [bias - 0.5, *weights])
    assert model.error_curve_[-1] == pytest.approx(1 - model.score(X, y))


@pytest.mark.filterwarnings("ignore:The perceptron did not converge")
@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
@pytest.mark.parametrize(("n_classes", "density"), [(2, 1), (7, 1), (3, 0.15)])
def test_the_perceptron_learns_as_on_scaled_rows(n_classes, density, layout):
    rng = np.random.default_rng(0)
    X = rng.normal(100, 5, (80, 11)) * rng.random(11) * (rng.random((80, 11)) < density)
    y, options = np.arange(80) % n_classes, {"pocket": False, "shuffle": False, "max_iter": 3}
    model = Perceptron(**options).fit(layout(X), y)
    scaled = model.input_scaling_.apply(X)
    expected = Perceptron(**options, scale=False).fit(scaled, y)
    assert_allclose(model.decision_function(X), expected.decision_function(scaled), atol=1e-8)
    assert model.error_curve_ == expected.error_curve_


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("seed", range(3))
def test_the_perceptron_separates_what_can_be_separated(n_classes, seed):
    rng = np.random.default_rng(seed)
    X = rng.random((400, 2))
    fields = (X - 0.5) @ rng.normal(size=(2, n_classes))
    # The corrections that it takes grow as 1 / margin**2, so max_iter needs some margin.
    clear = np.diff(np.sort(fields))[:, -1] > 0.02
    X, y = X[clear], fields[clear].argmax(axis=1)
    for order in range(10):
        assert Perceptron(random_state=order).fit(X, y).score(X, y) == 1


def test_the_pocket_keeps_the_best_weights_and_says_that_errors_are_left():
    X, y = classes(3)
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        model = Perceptron(history="epoch", random_state=0).fit(X, y)
    assert 1 - model.score(X, y) <= min(model.error_curve_) + 1e-12
    assert len(model.coef_history_) == model.n_iter_ + 1
    with pytest.warns(ConvergenceWarning, match="linearly separable"):
        assert not Perceptron(random_state=0).fit(GATE, [0, 1, 1, 0]).converged_


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(
    ("n_rows", "n_features", "dtype"), [(9, 1, "f8"), (2500, 30, "f4"), (4100, 70, "u1")]
)
def test_weighted_least_squares_agrees_with_lapack(n_rows, n_features, dtype, fit_intercept):
    rng = np.random.default_rng(0)
    X, y = (9 * rng.random((n_rows, n_features))).astype(dtype), rng.random((n_rows, 3))
    roots = rng.random((n_rows, 1)) * (np.arange(n_rows) % 5 > 0)[:, None]
    model = LinearRegression(fit_intercept=fit_intercept).fit(X, y, roots[:, 0] ** 2)
    table = np.column_stack([np.full(n_rows, float(fit_intercept)), X])
    expected = np.linalg.lstsq(roots * table, roots * y, rcond=None)[0]
    assert_allclose(np.vstack([model.intercept_, model.coef_.T]), expected, atol=1e-10)
