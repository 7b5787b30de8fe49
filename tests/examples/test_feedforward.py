import numpy as np
import pytest
from numpy.testing import assert_allclose


def test_the_stochastic_unit_becomes_the_step(example):
    distances = list(example("activations").values())
    assert distances == sorted(distances, reverse=True)
    assert distances[-1] < 1e-3


def test_gradient_descent_equals_the_exact_fits(example):
    gaps = example("regressions")
    assert max(gaps["batch"], gaps["cubic"], gaps["logistic"]) < 1e-4
    assert gaps["LMS"] < 1e-2
    assert 2 * gaps["degree 2"] < min(gaps["degree 1"], gaps["degree 5"])


def test_the_perceptron_separates_points_but_not_xor(example):
    results = example("perceptron")
    assert results["training accuracy"] == 1
    assert "did not converge" in results["XOR"]


def test_the_steps_are_those_worked_out_on_paper(example):
    errors, weights, outputs = example("by_hand")
    assert errors == [0, 1, 1, 0] * 2 + [0, 0, 1, 0] + [0] * 4
    assert_allclose(weights, [[[-1, 0], [0.1, 0.8]], [[0.9, -1.2], [-0.2, 0.6]]])
    before, after = np.linalg.norm(outputs - [1, 0], axis=1)
    assert after < before


def test_wine(example):
    assert example("wine") >= 0.95


def test_xor_is_learnt_from_most_seeds_and_by_evolution(example):
    errors, evolved = example("xor")
    assert np.median(errors) < 0.001
    assert evolved < 0.001


@pytest.mark.parametrize("river", ["made up", "Fulda"])
def test_the_flood_warning_beats_persistence(example, public_data, river):
    options = {}
    if river == "Fulda":
        path = public_data("fulda") / "fulda_climate.csv"
        options = {"path": path, "flow": "Q", "drivers": ["Prec"]}
    scores = example("flood_warning", **options)
    assert scores["Nash-Sutcliffe"] > scores["Nash-Sutcliffe of persistence"] + 0.05
    assert scores["hits"] > scores["misses"] + scores["false_alarms"]
