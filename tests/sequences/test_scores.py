import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastrbm import RBM
from fastrbm.sequences import coupling_scores, mutation_scores, strongest_pairs

HIDDEN = ["binary", "spin", "relu", "gaussian"]
SEQUENCES = ["".join(letters) for letters in itertools.product("-AC", repeat=4)]


def random_rbm(hidden, spread):
    rng = np.random.default_rng(0)
    rbm = RBM(5, hidden=hidden, n_iter=0).fit(SEQUENCES)
    rbm.components_ = rng.normal(0, spread, (5, 12))
    rbm.intercept_visible_, rbm.intercept_hidden_ = rng.normal(size=12), rng.normal(size=5)
    return rbm


@pytest.mark.parametrize("hidden", HIDDEN)
def test_mutation_scores_are_differences_of_free_energy(hidden):
    rbm, own = random_rbm(hidden, 1), "CA-A"
    mutants = [own[:site] + symbol + own[site + 1 :] for site in range(4) for symbol in "-AC"]
    expected = rbm.free_energy([own]) - rbm.free_energy(mutants).reshape(4, 3)
    assert_allclose(mutation_scores(rbm, own), expected, atol=1e-5)
    assert_allclose(mutation_scores(rbm, np.array(list(own))), expected, atol=1e-5)


@pytest.mark.parametrize("gap", [None, "-"])
@pytest.mark.parametrize("hidden", HIDDEN)
def test_weak_couplings_are_the_pair_terms_of_the_enumerated_energy(hidden, gap):
    rbm = random_rbm(hidden, 0.03)
    energies = rbm.free_energy(SEQUENCES).reshape(3, 3, 3, 3)[(slice(bool(gap), None),) * 4]
    expected = np.zeros((4, 4))
    for i, j in itertools.permutations(range(4), 2):
        table = energies.mean(axis=tuple({0, 1, 2, 3} - {i, j}))
        table -= table.mean(axis=0)
        expected[i, j] = np.linalg.norm(table - table.mean(axis=1, keepdims=True))
    scores = coupling_scores(rbm, SEQUENCES, gap=gap, corrected=False)
    assert_allclose(scores, expected, atol=0.05 * expected.max())


def test_a_change_of_gauge_changes_no_score():
    rbm, other = random_rbm("binary", 1), random_rbm("binary", 1)
    shifts = np.random.default_rng(1).normal(size=(5, 4))
    other.components_ += shifts.repeat(3, axis=1)
    other.intercept_hidden_ -= shifts.sum(axis=1)
    assert_allclose(coupling_scores(other, SEQUENCES), coupling_scores(rbm, SEQUENCES), atol=1e-4)
    assert_allclose(mutation_scores(other, "AC-A"), mutation_scores(rbm, "AC-A"), atol=1e-4)


def test_a_row_of_weight_zero_is_absent():
    rbm = random_rbm("binary", 1)
    weighted = coupling_scores(rbm, SEQUENCES, np.arange(81) < 30)
    assert_allclose(weighted, coupling_scores(rbm, SEQUENCES[:30]), atol=1e-6)


def test_planted_pairs_are_the_strongest():
    codes = np.random.default_rng(0).integers(4, size=(2000, 12))
    codes[:, [9, 11, 5]] = 3 - codes[:, [1, 3, 4]]
    rbm = RBM(20, visible="categorical", random_state=0).fit(codes)
    pairs = strongest_pairs(coupling_scores(rbm, codes), 2)
    assert sorted(pairs.tolist()) == [[1, 9], [3, 11]]  # sites 4 and 5 are too near


def test_other_models_and_other_lengths_are_refused():
    with pytest.raises(ValueError, match="categorical"):
        mutation_scores(RBM(2, n_iter=0).fit(np.eye(4)), [0, 1, 0, 0])
    with pytest.raises(ValueError, match="3 features"):
        mutation_scores(random_rbm("binary", 1), "ACA")
