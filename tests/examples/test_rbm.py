import runpy

import pytest

from tests.examples.conftest import EXAMPLES


def test_twelve_hidden_units_rebuild_the_glyphs(example):
    rbm, glyphs = example("rbm"), runpy.run_path(EXAMPLES / "glyphs.py")["GLYPHS"]
    assert (rbm.inverse_transform(rbm.transform(glyphs)).round() == glyphs).all()
    errors = rbm.history_["reconstruction_error"]
    assert errors[-1] < errors[0] / 20


def test_holes_are_filled_better_than_by_column_means(example):
    errors = example("filling_in")
    assert errors["RBM"] < 0.7 * errors["column means"]


def test_both_sides_close_in_on_the_exact_likelihood(example):
    exact, (shortest, *_, longest) = example("likelihood")
    assert longest.agrees
    assert longest.value == pytest.approx(exact, abs=4 * longest.stderr)
    assert longest.stderr < shortest.stderr / 5
