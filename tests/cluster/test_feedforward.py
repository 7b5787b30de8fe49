import pytest
from numpy.testing import assert_allclose

import fastrbm
from tests.contract.cases import clusters

da = pytest.importorskip("dask.array")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("model", "method"),
    [
        (fastrbm.LinearRegression(), "predict"),
        (fastrbm.PolynomialRegression(), "predict"),
        (fastrbm.LogisticRegression(), "predict_proba"),
        (fastrbm.Perceptron(random_state=0), "decision_function"),
        (fastrbm.MLPClassifier(5, max_iter=5, random_state=0), "predict"),
    ],
    ids=str,
)
def test_workers_answer_block_by_block(client, model, method):
    X, y = clusters()
    answer = getattr(model.fit(X, y), method)
    lazy = answer(da.from_array(X, chunks=(70, 10)))
    assert isinstance(lazy, da.Array)
    assert_allclose(lazy.compute(), answer(X), atol=1e-12)
