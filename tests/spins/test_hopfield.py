import copy
import pickle
from operator import attrgetter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq

from fastrbm import Hopfield, Ising
from fastrbm.spins.terms import fitted_weights
from tests.reference import spins as reference
from tests.spins.models import flipped, probabilities, random_patterns
from tests.statistics import follows, state_numbers

each_rule = pytest.mark.parametrize("rule", ["hebb", "storkey", "projection"])
each_update = pytest.mark.parametrize("update", ["asynchronous", "synchronous"])


@pytest.mark.parametrize(
    ("rule", "load"), [("hebb", 0.11), ("storkey", 0.34), ("projection", 0.46)]
)
def test_capacity(rule, load):
    overlaps = []
    for seed in range(3):
        patterns = random_patterns(round(500 * load), 500, seed)
        overlaps.append(
            np.mean(Hopfield(rule).fit(patterns).recall(flipped(patterns, 0.1)) * patterns)
        )
    assert np.mean(overlaps) > 0.97


def test_the_rules_are_the_textbooks():
    patterns = random_patterns(35, 40)
    X, off_diagonal = patterns.astype(float), 1 - np.eye(40)
    assert_allclose(Hopfield().fit(X).weights_, X.T @ X / 40 * off_diagonal)
    expected = np.linalg.pinv(X) @ X * off_diagonal
    assert_allclose(Hopfield("projection").fit(np.tile(X, (2, 1))).weights_, expected, atol=1e-12)
    expected = reference.storkey(patterns[:, :15].tolist())
    assert_allclose(Hopfield("storkey").fit(X[:, :15]).weights_, expected, atol=1e-10)


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("n_flipped", [20, 1, 0])
def test_the_projection_of_few_patterns_however_alike(n_flipped):
    X = random_patterns(6, 70).astype(float)
    X[1] = X[0] * np.where(np.arange(70) < n_flipped, -1, 1)
    weights = Hopfield("projection").fit(X).weights_
    assert_allclose(weights, np.linalg.pinv(X) @ X * (1 - np.eye(70)), atol=1e-13)
    assert_array_equal(weights, weights.T)
    assert weights[0].any() == (n_flipped != 1)


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("n_units", [2, 3, 17])
def test_storkeys_rule_over_several_blocks(n_units):
    patterns = random_patterns(70, n_units)
    expected = reference.storkey(patterns.tolist())
    assert_allclose(Hopfield("storkey").fit(patterns).weights_, expected, atol=1e-10)


@each_rule
def test_adding_patterns_equals_storing_them_at_once(rule):
    patterns = random_patterns(9, 30)
    added, whole = Hopfield(rule).fit(patterns[:4]).partial_fit(patterns[4:]), Hopfield(rule)
    assert_allclose(added.weights_, whole.fit(patterns).weights_, atol=1e-12)
    assert_array_equal(added.patterns_, patterns)


@each_rule
def test_recall_follows_the_reference(rule):
    memory, probes = Hopfield(rule).fit(random_patterns(6, 41)), random_patterns(20, 41, seed=1)
    course, weights = memory.trace(probes), memory.weights_
    expected = [reference.recall(weights.tolist(), probe) for probe in probes.tolist()]
    assert list(zip(course.states.tolist(), course.n_sweeps, strict=True)) == expected
    assert_array_equal(memory.recall(probes), course.states)
    assert course.converged.all()
    assert np.diff(course.energies).max() <= 0
    assert_allclose(
        course.energies[:, 0], -np.sum(probes @ weights * probes, axis=1) / 2, atol=1e-9
    )
    assert_allclose(course.energies[:, -1], memory.energy(course.states))


@each_rule
@each_update
def test_both_codings_recall_alike(rule, update):
    patterns = random_patterns(5, 120)
    probes = flipped(patterns, 0.15)
    for code in (lambda s: s, lambda s: s > 0, lambda s: (s > 0).astype(np.float32)):
        memory = Hopfield(rule, update=update).fit(code(patterns))
        assert_array_equal(memory.recall(code(probes)), code(patterns), strict=True)
        assert_array_equal(memory.predict(code(probes)), range(5))
        assert_array_equal(memory.predict(code(-patterns)), -1)
        assert_allclose(memory.overlap(code(probes)).diagonal(), 0.7)


@each_rule
def test_a_synchronous_sweep_takes_the_signs_of_the_fields(rule):
    memory = Hopfield(rule, update="synchronous", max_sweeps=1).fit(random_patterns(6, 1100))
    probes = random_patterns(300, 1100, seed=1)
    fields = probes @ memory.weights_
    is_clear = np.abs(fields) > 1e-5
    assert_array_equal(memory.recall(probes)[is_clear], np.sign(fields[is_clear]))
    assert_array_equal(memory.recall(probes)[abs(fields) < 1e-12], probes[abs(fields) < 1e-12])


def test_synchronous_recall_detects_a_two_cycle():
    course = Hopfield(update="synchronous").fit([[1, -1]]).trace([[1, 1], [1, -1]])
    assert course.cycled.tolist() == [True, False]
    assert course.converged.tolist() == [False, True]
    assert course.n_sweeps.tolist() == [2, 0]


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("stores_weights", [False, True])
def test_synchronous_recall_follows_plain_products(stores_weights):
    patterns, probes = random_patterns(14, 70), random_patterns(90, 70, seed=1)
    weights = patterns.T.astype(int) @ patterns - 14 * np.eye(70)
    memory = Hopfield(update="synchronous").fit(patterns)
    if stores_weights:
        memory.weights_ = weights
    course = memory.trace(probes)
    assert 0 < course.cycled.sum() < len(probes)
    assert_array_equal(memory.recall(probes), course.states)
    for row, probe in enumerate(probes):
        path = [probe.tolist()]
        while path[-1] not in path[:-1]:
            path.append(np.sign(weights @ path[-1] + np.array(path[-1]) / 2).tolist())
        cycled = path[-1] != path[-2]
        assert course.states[row].tolist() == path[-1]
        assert (course.cycled[row], course.n_sweeps[row]) == (cycled, len(path) - 2 + cycled)


@each_update
def test_running_out_of_sweeps_is_reported(update):
    memory = Hopfield(update=update, max_sweeps=1).fit(random_patterns(20, 100))
    assert not memory.trace(random_patterns(5, 100, seed=1)).converged.any()


@each_rule
@each_update
def test_unknown_pixels_are_filled_in(rule, update):
    patterns = random_patterns(4, 150)
    probes = np.where(np.arange(150) < 100, np.nan, patterns)
    probes[:, -1] *= -1
    memory = Hopfield(rule, update=update).fit(patterns)
    assert_array_equal(memory.recall(probes), patterns)
    assert_array_equal(
        memory.recall(probes, clamp=True), np.where(np.isnan(probes), patterns, probes)
    )


@each_rule
@each_update
@pytest.mark.parametrize("clamp", [False, True])
@pytest.mark.usefixtures("isa")
def test_a_probe_settles_alone_as_among_many(rule, update, clamp):
    memory = Hopfield(rule, update=update).fit(random_patterns(9, 133))
    probes = np.where(np.arange(133) % 3, random_patterns(30, 133, seed=1), np.nan)
    alone = [memory.recall(probe, clamp=clamp) for probe in probes]
    assert_array_equal(alone, memory.recall(probes, clamp=clamp))


@each_update
def test_many_probes_of_few_units_settle_as_each_does(update):
    memory = Hopfield(update=update).fit(random_patterns(3, 7))
    probes = np.asfortranarray(random_patterns(2000, 7, seed=1), float)
    assert_array_equal(memory.recall(probes), memory.trace(probes).states)


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("dtype", [np.int8, np.float32, np.float64])
@pytest.mark.parametrize("order", ["C", "F"])
def test_patterns_are_read_and_checked_in_any_layout(dtype, order):
    X = np.asarray(random_patterns(19, 37), dtype, order=order)
    assert_array_equal(Hopfield().fit(X).patterns_, X)
    X[17, 35] = 2
    with pytest.raises(ValueError, match="at row 17, column 35"):
        Hopfield().fit(X)


def test_warm_probes_follow_the_boltzmann_distribution_a_few_at_a_time():
    memory = Hopfield(temperature=1.2, max_sweeps=30, random_state=0).fit(random_patterns(3, 5))
    states = np.concatenate([memory.recall(np.ones((4, 5))) for _ in range(500)])
    assert follows(state_numbers(states > 0), probabilities(Ising(-memory.weights_), 1.2))


@each_rule
def test_a_warm_network_follows_the_boltzmann_distribution(rule):
    memory = Hopfield(rule, temperature=1.2, max_sweeps=30, random_state=0)
    states = memory.fit(random_patterns(3, 7)).recall(np.ones((4000, 7)))
    assert follows(state_numbers(states > 0), probabilities(Ising(-memory.weights_), 1.2))


@each_update
def test_the_overlap_at_a_temperature_is_that_of_mean_field_theory(update):
    pattern = random_patterns(1, 2000)
    memory = Hopfield(update=update, temperature=0.7, max_sweeps=20, random_state=0).fit(pattern)
    overlaps = memory.overlap(memory.recall(np.repeat(pattern, 20, axis=0)))
    assert overlaps.mean() == pytest.approx(
        brentq(lambda m: np.tanh(m / 0.7) - m, 0.1, 1), abs=0.02
    )


def test_edited_weights_and_patterns_are_used():
    patterns = random_patterns(2, 60)
    memory = Hopfield().fit(patterns[:1])
    with pytest.raises(ValueError, match="read-only"):
        memory.weights_[0, 1] = 0
    memory.patterns_[0] = patterns[1]
    assert_array_equal(memory.recall(flipped(patterns[1:], 0.2)), patterns[1:])
    memory.weights_ = Hopfield().fit(patterns[:1]).weights_
    assert_array_equal(memory.recall(flipped(patterns[:1], 0.2)), patterns[:1])
    one_off, ring = memory.weights_.copy(), np.roll(np.eye(60), 1, axis=0)
    one_off[3, 4] += 1e-6
    for memory.weights_, cause in [
        (one_off, "symmetric"),
        (ring, "symmetric"),
        (np.eye(60), "zero diagonal"),
        (ring * np.nan, "NaN"),
        (ring[1:], "shape"),
    ]:
        with pytest.raises(ValueError, match=cause):
            memory.recall(patterns)


def own_view(memory):
    return memory.weights_[:]


def shallow_copy(memory):
    return copy.copy(memory).weights_


def assigned_view(memory):
    whole = np.stack([memory.weights_] * 2)
    memory.weights_ = whole[0]
    return whole[0]


@pytest.mark.parametrize("rule", ["storkey", "projection"])
@pytest.mark.parametrize("reach", [attrgetter("weights_"), own_view, shallow_copy, assigned_view])
def test_an_edit_between_two_recalls_is_seen(rule, reach):
    patterns = random_patterns(6, 60)
    memory, probes = Hopfield(rule).fit(patterns), flipped(patterns, 0.1)
    assert_array_equal(memory.recall(probes), patterns)
    weights = reach(memory)
    assert_array_equal(memory.recall(probes), patterns)
    weights[:] = 0
    del weights
    assert_array_equal(memory.recall(probes), probes)
    memory.weights_[0, 1] = 1
    with pytest.raises(ValueError, match="symmetric"):
        memory.recall(probes)
    memory.weights_[1, 0] = 1
    assert memory.energy(np.ones(60)) == -1


@pytest.mark.parametrize("rule", ["storkey", "projection"])
def test_weights_that_nobody_holds_are_checked_once(rule, monkeypatch):
    memory, calls = Hopfield(rule).fit(patterns := random_patterns(3, 60)), []
    monkeypatch.setattr(
        "fastrbm.spins.hopfield.fitted_weights",
        lambda *args: calls.append(1) or fitted_weights(*args),
    )
    for _ in range(3):
        memory.recall(patterns)
    assert len(calls) == 1
    assert pickle.loads(pickle.dumps(memory, 5)).weights_.flags.writeable


def test_a_recall_does_not_depend_on_those_before_it():
    """Far above its capacity, a network has many fields that are close to 0."""
    memory, probes = Hopfield("storkey").fit(random_patterns(90, 130)), random_patterns(99, 130, 1)
    one_by_one = [memory.recall(probe) for probe in probes]
    assert_array_equal(one_by_one, memory.recall(probes))
    assert_array_equal(one_by_one, [copy.deepcopy(memory).recall(probe) for probe in probes])


def test_values_outside_the_coding_are_refused():
    with pytest.raises(ValueError, match=r"255 at row 0, column 1\. Scale"):
        Hopfield().fit([[0, 255]])
    with pytest.raises(ValueError, match=r"-1 and 1 only.*NaN marks an unknown"):
        Hopfield().fit([[-1, 1]]).recall([0, 1])
    with pytest.raises(ValueError, match="255 at row 0, column 0"):
        Hopfield().fit([[-1, 1]]).recall(np.uint8([255, 1]))
