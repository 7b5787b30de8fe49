"""Every form of graph against the reference and exact distributions, on each instruction set."""

import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import logsumexp

from fastrbm import Ising
from fastrbm._native.coding import column_sums, look_up
from fastrbm._native.learning import conditional_losses, hidden_sums, take_step
from fastrbm._native.spins import ChainState, Graph, overlaps
from fastrbm.spins.chains import Chains
from fastrbm.spins.graph import coupling_graph, pattern_graph, surveyed
from fastrbm.spins.phases import moments
from fastrbm.spins.products import signed_product
from tests.reference import spins as reference
from tests.spins.models import (
    all_spins,
    dense,
    energies,
    flipped,
    glass,
    probabilities,
    random_patterns,
)
from tests.statistics import follows, state_numbers

pytestmark = pytest.mark.usefixtures("isa")
each_form = pytest.mark.parametrize(
    "form", ["dense", "in place", "sparse", "dense lanes", "brief", "sparse lanes"]
)


def graph_of(model, form):
    if form == "brief":
        return coupling_graph(surveyed(model.J), model.h, 1, forms=["dense lanes"], n_sweeps=1)
    J = dense(model.J) if form == "in place" else model.J
    return coupling_graph(surveyed(J), model.h, 1, forms=[form])


@each_form
@pytest.mark.parametrize(("n_spins", "n_chains"), [(1, 1), (17, 49), (65, 3), (131, 1)])
def test_a_descent_follows_the_reference(form, n_spins, n_chains):
    model, starts = glass(n_spins), random_patterns(n_chains, n_spins)
    chains = Chains(graph_of(model, form), n_chains, 0, spins=starts)
    chains.descend(100)
    n_sweeps = chains.state.n_moves
    for start, end, count in zip(starts.tolist(), chains.spins.tolist(), n_sweeps, strict=True):
        assert (end, count) == reference.recall((-model.J).tolist(), start, (-model.h).tolist())


@each_form
@settings(max_examples=10)
@given(st.integers(1, 140), st.integers(1, 40), st.sampled_from([0.01, 0.1, 1.0]), st.integers(0))
def test_any_descent_ends_in_a_minimum_and_keeps_its_books(form, n_spins, n_chains, density, seed):
    model, starts = glass(n_spins, seed, density), random_patterns(n_chains, n_spins, seed)
    chains = Chains(graph_of(model, form), n_chains, 0, spins=starts)
    chains.descend(100)
    assert (chains.spins * (chains.spins @ model.J + model.h)).max() < 1e-4
    change = energies(model, chains.spins) - energies(model, starts)
    assert_allclose(chains.state.energies, change, atol=2e-3)
    assert_allclose(model.energy(starts), energies(model, starts), rtol=0, atol=1e-11)


@pytest.mark.parametrize(("n_patterns", "n_chains"), [(1, 1), (6, 49), (11, 5), (11, 4), (43, 5)])
def test_stored_patterns_follow_the_reference(n_patterns, n_chains):
    patterns, starts = random_patterns(n_patterns, 35), random_patterns(n_chains, 35, seed=1)
    weights = patterns.T.astype(int) @ patterns - n_patterns * np.eye(35)
    chains = Chains(pattern_graph(patterns, n_chains), n_chains, 0, spins=starts)
    chains.descend(100)
    n_sweeps = chains.state.n_moves
    for start, end, count in zip(starts.tolist(), chains.spins.tolist(), n_sweeps, strict=True):
        assert (end, count) == reference.recall(weights.tolist(), start)


@pytest.mark.parametrize("n_units", [32_767, 32_768])
def test_overlaps_on_either_side_of_sixteen_bits(n_units):
    patterns = random_patterns(3, n_units)
    targets = np.concatenate([patterns, -patterns])
    chains = Chains(pattern_graph(patterns, 6), 6, 0, spins=flipped(targets, 0.2))
    chains.descend(5)
    assert_array_equal(chains.spins, targets)


@pytest.mark.parametrize("rule", ["heat-bath", "metropolis"])
def test_a_graph_of_one_vector_matches_enumeration_and_keeps_its_books(rule):
    model, held = glass(4, scale=0.6), np.int8([[0, 0, 0, 1]])
    chains = Chains(graph_of(model, "dense"), 4000, key=1, held=held)
    chains.state.energies[:] = energies(model, chains.spins)
    chains.run(rule, np.full(20, 2.0))
    assert follows(state_numbers(chains.spins[:, :3] > 0), probabilities(model, 2.0)[8:])
    assert_allclose(chains.state.energies, energies(model, chains.spins), atol=1e-4)


@pytest.mark.parametrize("n_spins", [7, 201, 1030])
def test_couplings_in_place_round_as_their_copy_does(n_spins):
    model, starts = glass(n_spins), random_patterns(3, n_spins)
    both = [Chains(graph_of(model, form), 3, 0, spins=starts) for form in ("dense", "in place")]
    for chains in both:
        chains.descend(100)
    assert_array_equal(*(chains.state.energies for chains in both))


@pytest.mark.parametrize("is_synchronous", [False, True])
@pytest.mark.parametrize("n_spins", [1, 64, 201])
def test_landmarks_change_no_result(n_spins, is_synchronous):
    """Near or far, and with clamped units. The couplings are whole numbers, which round alike."""
    graph = graph_of(Ising(np.round(3 * glass(n_spins).J)), "dense")
    landmarks = Chains(graph, 3, key=0)
    landmarks.descend(100)
    starts = np.concatenate([flipped(landmarks.spins, 0.1), random_patterns(67, n_spins)])
    held = starts * (np.arange(n_spins) % 7 == 3)
    plain, led = (Chains(graph, 70, 0, spins=starts, held=held) for _ in range(2))
    led.state.head_for(landmarks.state)
    for chains in plain, led:
        if is_synchronous:
            chains.state.synchronize()
        chains.descend(4)
    assert_array_equal(led.spins, plain.spins)
    assert_array_equal(led.state.n_moves, plain.state.n_moves)
    assert_array_equal(led.state.energies, plain.state.energies)


@pytest.mark.parametrize("rule", ["heat-bath", "metropolis"])
@pytest.mark.parametrize("largest", [1, 1000, 100_000])
def test_whole_couplings_give_a_wide_team_the_chains_of_narrow_ones(rule, largest):
    """Thirty-two chains may sum in 16 bits, which the largest couplings would overflow."""
    model = glass(90, density=0.1)
    model.J.data = np.sign(model.J.data) * np.ceil(largest * np.tanh(abs(model.J.data)))
    graph = graph_of(model, "sparse lanes")
    teams = [Chains(graph, size, 6, first) for size, first in [(75, 0), (16, 0), (11, 64)]]
    for chains in teams:
        chains.run(rule, np.full(10, 2.0 * largest))
    assert_array_equal(teams[0].spins[:16], teams[1].spins)
    assert_array_equal(teams[0].spins[64:], teams[2].spins)


@each_form
@pytest.mark.parametrize("rule", ["heat-bath", "metropolis"])
def test_ten_spins_match_enumeration(form, rule):
    model = glass(10, scale=0.6)
    chains = Chains(graph_of(model, form), 4000, key=1)
    chains.run(rule, np.full(20, 2.0))
    numbers = state_numbers(chains.spins > 0)
    assert follows(numbers, probabilities(model, 2.0))
    assert not follows(numbers, probabilities(model, 3.0))


@pytest.mark.parametrize("sweep", [reference.gibbs_sweep, reference.metropolis_sweep])
def test_the_reference_matches_enumeration(sweep):
    model, spins, uniform, draws = glass(3), [1, 1, 1], random.Random(0).random, []
    weights, biases = (-model.J).tolist(), (-model.h).tolist()
    for _ in range(4000):
        sweep(weights, biases, spins, 2.0, uniform)
        draws.append(list(spins))
    assert follows(state_numbers(np.array(draws[::8]) > 0), probabilities(model, 2.0))


@each_form
def test_replicas_units_and_sweeps_are_uncorrelated(form):
    chains, draws = Chains(graph_of(Ising(np.zeros((70, 70))), form), 40, key=2), []
    for _ in range(100):
        chains.hold(1.0, 1)
        draws.append(chains.spins.astype(float))
    for axis in range(3):
        series = np.moveaxis(draws, axis, 0).reshape(np.shape(draws)[axis], -1)
        correlations = series @ series.T / series.shape[1] - np.eye(len(series))
        assert np.abs(correlations).max() < 6 / np.sqrt(series.shape[1])


@each_form
def test_clamped_units_stay_and_energies_follow_the_flips(form):
    model = glass(70)
    held = random_patterns(35, 70) * (random_patterns(35, 70, seed=1) > 0)
    chains = Chains(graph_of(model, form), 35, key=3, held=held)
    chains.state.energies[:] = energies(model, chains.spins)
    chains.state.track_best()
    chains.run("metropolis", np.full(20, 8.0))
    state = chains.state
    assert_array_equal(chains.spins[held != 0], held[held != 0])
    assert_allclose(state.energies, energies(model, chains.spins), atol=2e-3)
    assert_allclose(state.best_energies, energies(model, state.best), atol=2e-3)
    assert state.best_energies.mean() < state.energies.mean()


@pytest.mark.parametrize("density", [1.0, 0.2])
@pytest.mark.parametrize(("n_states", "n_spins"), [(1, 37), (9, 83), (700, 101), (1100, 3)])
def test_energies_are_exact_and_the_same_alone(density, n_states, n_spins):
    model, spins = glass(n_spins, density=density), random_patterns(n_states, n_spins)
    found = model.energy(spins)
    assert_allclose(found, energies(model, spins), rtol=0, atol=1e-12)
    assert_array_equal(found[-3:], model.energy(spins[-3:]))


@pytest.mark.parametrize("shape", [(1, 1, 1), (7, 90, 13), (30, 9, 70), (700, 61, 8)], ids=str)
def test_signed_products_are_products(shape):
    spins, rng = random_patterns(*shape[:2]), np.random.default_rng(0)
    matrix, total = rng.normal(size=shape[1:]), rng.normal(size=shape[::2])
    assert_allclose(signed_product(spins, matrix), spins @ matrix, atol=1e-13)
    assert_allclose(signed_product(spins, matrix, total.copy()), total + spins @ matrix, atol=1e-13)


@pytest.mark.parametrize("scale", [1, 80, 1e4])
@pytest.mark.parametrize("n_hidden", [1, 6])
def test_hidden_units_are_summed_out_at_any_scale(n_hidden, scale):
    rng = np.random.default_rng(0)
    fields, terms = rng.normal(0, scale, (11, n_hidden)), rng.normal(0, scale, 2**n_hidden)
    expected = logsumexp(terms + fields @ all_spins(n_hidden).T, axis=1)
    assert_allclose(hidden_sums(fields, terms, 2), expected, rtol=0, atol=1e-13 * scale)


@pytest.mark.parametrize("n_units", [1, 5, 16])
def test_states_are_looked_up_and_summed(n_units):
    spins, table = random_patterns(300, n_units), all_spins(n_units).astype(np.int8)
    assert_array_equal(look_up(spins, table), spins)
    assert_array_equal(look_up(spins, np.arange(2**n_units)), state_numbers(spins > 0))
    assert_array_equal(column_sums(spins), spins.sum(axis=0))


@each_form
@pytest.mark.parametrize("n_spins", [3, 21, 75])
def test_draws_are_the_states_after_each_run_of_sweeps(form, n_spins):
    graph, held = graph_of(glass(n_spins), form), np.int8([np.arange(n_spins) < n_spins - 11])
    at_once, in_steps = (Chains(graph, 35, key=4, held=held) for _ in range(2))
    for draw in np.concatenate(list(at_once.draws(3.0, 7, thin=3))):
        in_steps.hold(3.0, 3)
        assert_array_equal(draw, in_steps.spins)


@pytest.mark.parametrize("n_units", [1, 64, 201])
def test_overlaps_are_dot_products(n_units):
    patterns, spins = random_patterns(3, n_units), random_patterns(5, n_units, seed=1)
    assert_array_equal(overlaps(patterns, spins, 2), spins.astype(int) @ patterns.T)


def test_random_starts_are_fair_and_independent():
    spins = Chains(graph_of(glass(70), "dense"), 4000, key=5).spins
    assert np.abs(moments(spins, 1.0) - np.eye(71)).max() < 5 / np.sqrt(4000)


@pytest.mark.parametrize(("n_states", "n_units"), [(1, 1), (33, 7), (600, 16), (1300, 139)])
def test_learning_follows_the_formulas(n_states, n_units):
    model, spins = glass(n_units, scale=0.3), random_patterns(n_states, n_units)
    weights, biases, rng = model.J, model.h, np.random.default_rng(0)
    padded = np.column_stack([spins, np.ones(n_states)])
    gaps = moments(spins, 0.5)
    assert_allclose(gaps, padded.T @ padded / (2 * n_states), atol=1e-15)

    centres, means = rng.uniform(-1, 1, n_units), gaps[-1, :-1]
    slopes = gaps[:-1, :-1] - np.outer(means, centres) - np.outer(centres, means) - 0.2 * weights
    np.fill_diagonal(slopes, 0)
    new_weights, new_biases, _ = take_step(weights, biases, gaps, centres, 0.1, 0.2)
    assert_allclose(new_weights, weights + 0.1 * slopes)
    assert_allclose(new_biases, biases + 0.1 * (means - slopes @ centres))
    assert_array_equal(new_weights, new_weights.T)

    shares, fields = rng.random(n_states), spins @ weights + biases
    losses, slopes = conditional_losses(spins, weights, biases, shares, 2)
    assert_allclose(losses, np.logaddexp(0, -2 * spins * fields).sum(axis=1))
    assert_allclose(slopes, padded.T @ (shares[:, None] * (np.tanh(fields) - spins)), atol=1e-10)


def test_mismatched_arrays_are_refused():
    couplings = surveyed(sparse.csr_array((3, 3)))
    with pytest.raises(ValueError, match="do not match"):
        Graph("sparse", couplings, np.zeros(4), 1, 1.0, np.arange(4))
    with pytest.raises(ValueError, match="order"):
        Graph("sparse lanes", couplings, np.zeros(3), 1, 1.0, np.array([0, 1, 3]))
    with pytest.raises(ValueError, match="ladders"):
        ChainState(graph_of(glass(3), "dense"), 5).exchange(2, 1.0, 0, 0)
