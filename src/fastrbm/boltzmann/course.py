"""The course of a fit: its cut into rounds, its history, and early stopping."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fastrbm._core.epochs import Epoch, even_bounds
from fastrbm._core.saveable import Saveable
from fastrbm._native.layer import Source
from fastrbm._native.runtime import shuffle
from fastrbm.boltzmann.coding import Coding
from fastrbm.boltzmann.sources import source_of, take
from fastrbm.boltzmann.training import Data, Run, State
from fastrbm.boltzmann.units import count_sites

LAP_ROWS = 2**20  # row numbers that are shuffled at a time
MAX_RECORDS = 50  # in the history of one fit without validation
LARGE, RECORD_WORK = 2**18, 1000  # with so many weights, so much work on each between records
N_PROBES = 24  # training rows on which the history is measured, at most
N_HELD_OUT = 5000  # at most
VALIDATION_VALUES = 2**23  # in the rows that are scored after each epoch, at most
MIN_SITES = 8  # from which a pseudo-likelihood is estimated

type Selection = tuple[Data, np.ndarray, np.ndarray | None]  # row numbers; weights of all rows


@dataclass
class Course(Saveable):
    """What must be kept, beside the state, to finish an interrupted fit as it would have ended."""

    key: int
    first_update: int
    n_epochs: int
    n_batches: int
    first_epoch: int = 0
    best_score: float = -math.inf
    best_epoch: int = 0
    best: dict[str, Any] = field(default_factory=dict)  # the parameters that scored best
    was_stopped: bool = False

    @property
    def n_updates(self) -> int:
        return self.n_epochs * self.n_batches

    @property
    def last_update(self) -> int:
        return self.first_update + self.n_updates

    def epoch_at(self, update: int) -> int:
        return self.first_epoch + (update - self.first_update) // self.n_batches

    def has_ended(self, update: int) -> bool:
        return self.was_stopped or update >= self.last_update

    def goes_on(self, n_epochs: int, n_batches: int, update: int) -> bool:
        same = (n_epochs, n_batches) == (self.n_epochs, self.n_batches)
        return same and not self.has_ended(update)

    def gives_up(self, update: int, patience: int) -> bool:
        self.was_stopped = (
            self.epoch_at(update) - max(self.best_epoch, self.first_epoch) >= patience
        )
        return self.was_stopped

    def rounds(self, run: Run, state: State, stride: int) -> Iterator[Epoch]:
        """The batches that are still to come, in rounds. One ends with every `stride`-th epoch.

        The first are short, so that an early Ctrl-C keeps something.
        """
        rows, n_batches, longest = run.batches.rows, self.n_batches, run.longest_round(state)
        lap = max(1, min(stride, longest // n_batches, LAP_ROWS // len(rows)))  # in epochs
        epoch, start = divmod(state.n_updates - self.first_update, n_batches)
        while epoch < self.n_epochs:
            n_epochs = min(lap, epoch + 1, self.n_epochs - epoch, stride - epoch % stride)
            order = rows[None].repeat(n_epochs, axis=0)
            if run.shuffle:
                shuffle(order, self.key, self.first_update + epoch * n_batches)
            length, order = n_epochs * n_batches, order.ravel()
            bounds, n_rounds = even_bounds(len(order), length), -(-length // longest)
            for number in range(1, n_rounds + 1):
                if (stop := length * number // n_rounds) > start:
                    first, own, start = int(bounds[start]), bounds[start : stop + 1], stop
                    yield Epoch(order[first : int(own[-1])], own - first if first else own)
            epoch, start = epoch + n_epochs, 0


def hold_out(
    n_rows: int, weights: np.ndarray | None, fraction: float, key: int
) -> tuple[tuple[np.ndarray, np.ndarray | None], np.ndarray]:
    """The numbers and weights for validation, and the weights that leave those rows out."""
    counted = np.arange(n_rows) if weights is None else np.flatnonzero(weights)
    if len(counted) < 2:
        raise ValueError("early_stopping needs X_val, or at least two rows.")
    n_held = min(max(1, int(fraction * len(counted))), N_HELD_OUT)
    held = np.sort(np.random.default_rng(key).choice(counted, n_held, replace=False))
    rest = np.ones(n_rows) if weights is None else weights.copy()
    rest[held] = 0
    return (held, weights), rest


class Watch:
    """Adds to the history after every `stride`-th epoch, at a small part of their cost."""

    def __init__(
        self,
        run: Run,
        course: Course,
        state: State,
        validation: Selection | None,
        history: dict[str, list[float]],
    ) -> None:
        self.course = course
        self.history = {name: list(values) for name, values in history.items()}
        size, epoch_work = state.machine.weights.size, course.n_batches * run.work(state)
        affordable = RECORD_WORK * size / epoch_work if size > LARGE else 1
        self.stride = 1 if validation else math.ceil(max(course.n_epochs / MAX_RECORDS, affordable))
        work = self.stride * epoch_work
        n_sites = count_sites(state.machine.visible, len(state.visible_mean))
        least_work = state.machine.pseudo_likelihood_work * min(1, MIN_SITES / n_sites)
        probes = run.some_rows(min(max(4, int(work / 200 / least_work)), N_PROBES))
        self.training = _Probe((run.data, probes, None), work / 200, state)
        self.validation = validation and _Probe(validation, work / 8, state)

    def finds_best(self, state: State) -> bool:
        """Records this state if that is due, and tells whether its validation score is the best."""
        course = self.course
        n_done = state.n_updates - course.first_update
        if n_done % (self.stride * course.n_batches) and n_done < course.n_updates:
            return False
        record = {
            "epoch": course.epoch_at(state.n_updates),
            "learning_rate": state.rate,
            "pseudo_likelihood": self.training.pseudo_likelihood(state),
            "reconstruction_error": self.training.reconstruction_error(state),
        }
        if self.validation:
            record["validation_score"] = self.validation.pseudo_likelihood(state)
        n_records = len(self.history.get("epoch", ()))
        for name in [*self.history, *(name for name in record if name not in self.history)]:
            self.history.setdefault(name, [math.nan] * n_records).append(record.get(name, math.nan))
        if not record.get("validation_score", -math.inf) > course.best_score:
            return False
        course.best_score, course.best_epoch = record["validation_score"], int(record["epoch"])
        return True


class _Probe:
    """Some rows. Where their exact score would cost over `budget`, a few sites stand for all."""

    def __init__(self, selection: Selection, budget: float, state: State) -> None:
        (self.data, numbers, weights), n_units = selection, len(state.machine.visible_bias)
        self.numbers = numbers[:: -(-len(numbers) // max(100, VALIDATION_VALUES // n_units))]
        counted = np.ones(len(self.numbers)) if weights is None else weights[self.numbers]
        self.shares = counted / counted.sum()
        work = (len(self.numbers) + 4) * state.machine.pseudo_likelihood_work
        n_sites = count_sites(state.machine.visible, n_units)
        self.coding: Coding | None = None  # by which `rows` were last read
        self.every = max(1, min(int(work / budget), n_sites // MIN_SITES))

    def pseudo_likelihood(self, state: State) -> float:
        scores = state.machine.pseudo_likelihood(self._rows(state), self.every)
        return float((scores * self.shares).sum()) - state.coding.log_volume

    def reconstruction_error(self, state: State) -> float:
        machine, rows = state.machine, self._rows(state)
        rebuilt = machine.mirrored.hidden_means(source_of(machine.hidden_means(rows)))
        errors = state.coding.means(rebuilt) - self.values
        return float(np.square(errors).sum()) / len(errors)

    @cached_property
    def values(self) -> np.ndarray:
        assert self.coding
        return self.coding.means(take(self.rows).astype(np.float32))

    def _rows(self, state: State) -> Source:
        if self.data.has_gaps or self.coding is not state.coding:
            self.rows, self.coding = self.data.completed(state, self.numbers, 0), state.coding
            self.__dict__.pop("values", None)
        return self.rows
