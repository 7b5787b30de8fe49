import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastrbm
from fastrbm import Ising, anneal
from fastrbm._core.enumeration import states
from tests.spins.models import all_spins, dense

UPPER = np.array([[0, 1.0, -2], [0, 0, 3], [0, 0, 0]])


@pytest.mark.parametrize("kind", [np.array, np.asfortranarray, sparse.csr_array, sparse.coo_matrix])
@pytest.mark.parametrize("J", [UPPER, UPPER.T, UPPER + UPPER.T, UPPER.astype(">i4")])
def test_each_pair_counts_once(J, kind):
    s = all_spins(3)
    expected = (
        5 + s @ [1, 0, -1] + s[:, 0] * s[:, 1] - 2 * s[:, 0] * s[:, 2] + 3 * s[:, 1] * s[:, 2]
    )
    matrix = kind(J if kind is np.array else J.astype(float))
    assert_allclose(Ising(matrix, [1, 0, -1], 5).energy(s), expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[0, 1], [2, 0]],), r"symmetric.*\(0, 1\)"),
        ((sparse.csr_array([[0, 1], [2, 0]]),), r"symmetric.*\(0, 1\)"),
        (([[0, 1], [1, 4]],), r"itself at \(1, 1\)"),
        (({("a", "b"): 1, ("b", "a"): 1},), r"\('a', 'b'\) in both orders"),
        (({"a": 1},), "pairs of labels"),
        (([[0, np.nan], [0, 0]],), "NaN at row 0, column 1"),
        ((sparse.csr_array([[0, np.inf], [0, 0]]),), "infinity at row 0, column 1"),
        (({(0, 1): np.nan},), r"NaN or infinity at \(0, 1\)"),
        ((UPPER, [0, np.inf, 0]), "h contains"),
        ((UPPER, [0, 1]), "h must have shape"),
        ((UPPER, {3: 1.0}), "field for 3"),
        ((UPPER, None, np.nan), "offset"),
        ((np.zeros((2, 3)),), "square"),
    ],
)
def test_bad_terms_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        Ising(*arguments)


def test_bad_states_are_refused():
    with pytest.raises(ValueError, match="-1 and 1 only, but has 0 at row 0, column 1"):
        Ising(UPPER).energy([1, 0, 1])
    with pytest.raises(ValueError, match="3 values"):
        Ising(UPPER).energy([1, 1])
    with pytest.raises(ValueError, match="value for 7"):
        Ising(UPPER).energy({7: 1})


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array, lambda Q: dict(np.ndenumerate(Q))])
@pytest.mark.parametrize("maximize", [False, True])
def test_a_qubo_answers_in_its_own_terms(kind, maximize):
    Q, x = np.random.default_rng(0).normal(size=(7, 7)), states(7)
    values, before = np.einsum("ri,ij,rj->r", x, Q, x), Q.copy()
    model = Ising.from_qubo(kind(Q), maximize)
    assert_allclose(model.energy(x), values, atol=1e-12)
    best = values.argmax() if maximize else values.argmin()
    reads = anneal(model, rng=0)
    assert_array_equal(reads.best_state, x[best])
    assert reads.best_energy == pytest.approx(values[best])
    assert_array_equal(Q, before)


def test_maxcut_gives_the_cut():
    model = Ising.from_maxcut({("a", "b"): 2, ("c", "b"): 3, ("a", "c"): -1, ("a", "a"): 9})
    reads = anneal(model, rng=0)
    sides = model.to_dict(reads.best_state)
    assert reads.best_energy == model.energy(sides) == 5
    assert sides["a"] == sides["c"] != sides["b"]


def test_labels_follow_dicts_and_tables():
    assert Ising({(5, 2): 1.0}, {3: 1.0}).labels == [2, 3, 5]
    table = pd.DataFrame(UPPER + UPPER.T, index=list("xyz"), columns=list("xyz"))
    model = Ising(table.loc[list("zxy")], pd.Series({"z": 2.0, "x": 0.0, "y": 0.0}))
    assert model.labels == list("xyz")
    assert_array_equal(model.J, UPPER + UPPER.T)
    assert_array_equal(model.h, [0, 0, 2])
    state = {"z": -1, "x": 1, "y": 1}
    assert model.energy(pd.DataFrame([state]))[0] == model.energy(pd.Series(state)) == -2


def test_models_and_reads_are_saved(tmp_path):
    model = Ising.from_qubo({(("x", 1), "y"): -2.0, ("y", "y"): 1.0}, maximize=True)
    for saved in (model, anneal(model, 3, rng=0)):
        fastrbm.save(saved, tmp_path / "saved.npz")
        for name, value in vars(fastrbm.load(tmp_path / "saved.npz")).items():
            np.testing.assert_equal(dense(value), dense(getattr(saved, name)))


@pytest.mark.parametrize("n", [1, 16, 37])
@pytest.mark.parametrize("order", ["C", "F"])
def test_a_dense_qubo_keeps_its_energies_and_is_left_alone(n, order, isa):
    rng = np.random.default_rng(n)
    Q, x = np.asarray(rng.normal(size=(n, n)), order=order), rng.integers(2, size=(9, n))
    before = Q.copy()
    energies = Ising.from_qubo(Q, offset=2).energy(x)
    assert_allclose(energies, 2 + np.einsum("ki,ij,kj->k", x, before, x), atol=1e-12)
    assert (before == Q).all()


def test_a_qubo_that_overflows_is_refused():
    with pytest.raises(ValueError, match="more than a float64"):
        Ising.from_qubo(np.full((9, 9), 1e308))
