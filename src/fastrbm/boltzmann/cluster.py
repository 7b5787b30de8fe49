"""Training an RBM on Dask's workers: replicas learn from hands of the rows, and are averaged.

Each replica keeps chains of its own. Sharing one set, or moving beyond the average, costs a nat or
more on MNIST.
"""

import copy
import itertools
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fastrbm._core.cluster import Blocks, default_client, shares
from fastrbm._core.epochs import Batches, Epoch
from fastrbm._core.parameters import check_int
from fastrbm._core.rows import as_rows, check_row_weights
from fastrbm._core.slices import Advance
from fastrbm.boltzmann.categories import CategoricalCoding, as_symbols, find_categories
from fastrbm.boltzmann.coding import PLAIN_BINARY, SPIN, Coding, GaussianCoding
from fastrbm.boltzmann.course import Course
from fastrbm.boltzmann.training import Data, Run, State

MIN_UPDATES = 6000  # of each replica, or all that one machine makes
MIN_ROUNDS = 40
ROUND_UPDATES = 1500  # at most: replicas that drift too far apart have a poor average
SAMPLE = 2**20  # numbers that come to the client, to start from and to watch

type Weights = np.ndarray | None


def spread_run(rbm: Any, X: Any, sample_weight: Any, key: int) -> tuple[SpreadRun, Coding]:
    """Check Dask data, deal its rows to the replicas, and plan a fit on them."""
    blocks, n_epochs = Blocks(X, sample_weight), check_int("n_iter", rbm.n_iter, 0)
    is_fitted = rbm.__sklearn_is_fitted__()
    blocks.check_columns(rbm, reset=not is_fitted)
    reader = copy.copy(rbm)
    vars(reader).pop("feature_names_in_", None)  # blocks have none
    codings, counts, means = zip(*blocks.each(_survey, reader), strict=True)
    n_rows = sum(counts)
    mean_weight = np.dot(means, np.divide(counts, max(n_rows, 1)))
    check_row_weights(mean_weight, 1)
    coding = rbm._visible_coding() if is_fitted else _common(codings, rbm.categories)

    n_replicas, n_batches = _cut(n_rows, check_int("batch_size", rbm._batch_size(n_rows)), n_epochs)
    hands = blocks.mapped(_encoded, coding, mean_weight, sizes=counts)
    hands = hands.shuffled(n_replicas, key)
    if isinstance(coding, GaussianCoding) and not is_fitted:
        coding = _common_scale(hands.each(_scale))

    sample = as_rows(hands.first_rows(max(SAMPLE // blocks.n_columns, 100)), allow_nan=True)
    data = _Sample(sample, np.mean(hands.each(_mean, coding), axis=0))
    batches = Batches(sample.n_rows, 1)  # the rows are the sample's, and the cuts a replica's
    batches.n_batches, batches.largest = n_batches, -(-max(hands.sizes) // n_batches)
    run = rbm._run(data, batches, key, n_epochs)
    return SpreadRun(**vars(run), hands=hands), coding


def _cut(n_rows: int, batch_size: int, n_epochs: int) -> tuple[int, int]:
    """How many replicas, and the batches in an epoch of each.

    The average learns by the updates of one replica. So two replicas halve the batches. More would
    leave each too few chains, so they make fewer updates, and none is added that leaves too few.
    """
    n_batches = -(-n_rows // batch_size)
    fewest = min(n_batches, -(-MIN_UPDATES // max(n_epochs, 1)))
    smallest = max(batch_size // 2, min(batch_size, 10))
    n_replicas = len(shares(default_client(), max(1, n_rows // (fewest * smallest))))
    return n_replicas, max(fewest, min(n_batches, n_rows // (n_replicas * smallest)))


@dataclass
class _Sample(Data):
    """Some rows, which stand for all."""

    mean_of_all: np.ndarray

    def mean(self, coding: Coding, batches: Batches) -> np.ndarray:
        return self.mean_of_all


@dataclass(kw_only=True)
class SpreadRun(Run):
    """`data` is a sample of the rows. An epoch has the batches of one replica."""

    hands: Blocks

    @property
    def n_rows(self) -> int:
        return self.hands.n_rows

    @property
    def n_replicas(self) -> int:
        return len(self.hands.sizes)

    def longest_round(self, state: State) -> int:
        n_updates = (self.schedule.n_updates or 0) // MIN_ROUNDS
        return max(1, min(n_updates, ROUND_UPDATES, self.batches.n_batches))

    def round(self, state: State, part: Epoch, first_update: int, advance: Advance) -> State:
        """Each replica starts from `state`, and makes as many updates as `part` has batches."""
        first = (state.n_updates - first_update) % self.batches.n_batches
        task = _Task(
            self.recipe,
            (self.schedule, self.shuffle, self.n_rungs, self.noise_floor),
            first_update,
            range(first, first + part.n_batches),
            self.batches.n_batches,
        )
        n, hot = self.n_replicas, state.hot_chains
        ladders = [None] * n if hot is None else np.array_split(hot, n, axis=1)
        own = list(zip(range(n), np.array_split(state.chains, n), ladders, strict=True))
        common = state._replace(chains=state.chains[:0], hot_chains=None)
        total = self.hands.total(_learn, common, task, own=own).state
        advance(part.n_batches)
        return _with_arrays(total, [array / n for array in _arrays(total)])


class _Task(NamedTuple):
    recipe: dict[str, Any]
    settings: tuple[Any, ...]  # the rest of a `Run`
    first_update: int
    batches: range
    n_batches: int  # in an epoch


def _learn(hand: Any, weights: Weights, state: State, task: _Task, own: Any) -> _Total:
    """A hand lies in random order, so a round takes a stretch of it, and shuffles only that."""
    replica, chains, hot_chains = own
    state = state._replace(chains=chains, hot_chains=hot_chains)
    ends = task.batches.start, task.batches.stop
    stretch = slice(*(hand.shape[0] * end // task.n_batches for end in ends))
    rows = as_rows(hand[stretch], allow_nan=True)
    batches = Batches(rows.n_rows, -(-rows.n_rows // len(task.batches)))
    batches.n_batches = len(task.batches)
    batches.weights = None if weights is None else weights[stretch]
    recipe = task.recipe | {"key": task.recipe["key"] ^ replica}
    run = Run(recipe, Data(rows), batches, *task.settings)
    for part in Course(run.key, state.n_updates, 1, batches.n_batches).rounds(run, state, 1):
        state = run.round(state, part, task.first_update, lambda n: None)
    return _Total(state)


@dataclass
class _Total:
    """The sums of some replicas' arrays, and the chains of them all."""

    state: State

    def __add__(self, other: _Total) -> _Total:
        ours, theirs = self.state, other.state
        sums = [a + b for a, b in zip(_arrays(ours), _arrays(theirs), strict=True)]
        total = _with_arrays(ours, sums)._replace(chains=np.vstack([ours.chains, theirs.chains]))
        if ours.hot_chains is not None and theirs.hot_chains is not None:
            total = total._replace(hot_chains=np.hstack([ours.hot_chains, theirs.hot_chains]))
        return _Total(total)


def _arrays(state: State) -> list[np.ndarray]:
    """All that is averaged."""
    arrays = [*state.machine.arrays, state.visible_mean, state.hidden_mean]
    arrays += [*(state.pending or ()), *(state.squares or ())]
    return [*arrays, state.coding.std] if isinstance(state.coding, GaussianCoding) else arrays


def _with_arrays(state: State, arrays: list[np.ndarray]) -> State:
    rest, coding = iter(arrays), state.coding
    return state._replace(
        machine=state.machine.with_arrays(*itertools.islice(rest, 3)),
        visible_mean=next(rest),
        hidden_mean=next(rest),
        pending=state.pending and tuple(itertools.islice(rest, 3)),
        squares=state.squares and tuple(itertools.islice(rest, 3)),
        coding=replace(coding, std=next(rest)) if isinstance(coding, GaussianCoding) else coding,
    )


def _survey(block: Any, weights: Any, rbm: Any) -> tuple[Coding, int, float]:
    """The coding that suits a block, which this checks; its rows that count; their mean weight."""
    coding = copy.copy(rbm)._training_data(block, None)[0]
    if weights is None or not weights.any():
        return coding, block.shape[0] if weights is None else 0, 1.0
    check_row_weights(weights, len(weights))
    count = int(np.count_nonzero(weights))
    return coding, count, float(np.sum(weights / count))


def _common(codings: tuple[Coding, ...], categories: Any) -> Coding:
    alphabets = [each.categories for each in codings if isinstance(each, CategoricalCoding)]
    if alphabets and categories is None:
        symbols = [symbol for alphabet in alphabets for symbol in alphabet.tolist()]
        return CategoricalCoding(find_categories(np.array([symbols], object)))
    return {"binary": PLAIN_BINARY, "spin": SPIN}.get(max(c.name for c in codings), codings[0])


def _encoded(block: Any, weights: Any, coding: Coding, mean_weight: float) -> tuple[Any, Weights]:
    """The rows that count, as the numbers that `coding` reads, and weights with a mean of 1."""
    if isinstance(coding, CategoricalCoding):
        rows = coding.encode(as_symbols(block))
    else:
        rows = as_rows(block, allow_nan=True)
        if not isinstance(coding, GaussianCoding):
            coding.check(rows)
    values = rows.data.astype(np.uint8, copy=False) if rows.is_binary else rows.data
    if weights is None:
        return values, None
    counted = np.flatnonzero(weights)
    return values[counted], weights[counted] / mean_weight


def _scale(hand: Any, weights: Weights) -> GaussianCoding:
    return GaussianCoding.of_data(as_rows(hand, allow_nan=True), weights)


def _common_scale(codings: list[GaussianCoding]) -> GaussianCoding:
    """Each hand is a fair sample, but only one may hold the rare value that widens a column."""
    spread = np.max([coding.spread for coding in codings], axis=0)
    return GaussianCoding(np.mean([coding.center for coding in codings], axis=0), spread, spread)


def _mean(hand: Any, weights: Weights, coding: Coding) -> np.ndarray:
    rows = as_rows(hand, allow_nan=True)
    return Data(rows).mean(coding, Batches(rows.n_rows, 1, weights))
