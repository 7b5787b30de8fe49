"""The Hopfield network: an associative memory of two-state patterns."""

from collections.abc import Callable, Iterator
from functools import cached_property, wraps
from typing import Any, Self

import numpy as np

from fastrbm._core.cluster import blockwise
from fastrbm._core.model import Model
from fastrbm._core.parameters import check_choice, check_fitted, check_int, check_real
from fastrbm._core.seeds import Seed, as_generator, draw_key
from fastrbm._core.slices import progress
from fastrbm._native.coding import look_up
from fastrbm.spins import storage_rules
from fastrbm.spins.coding import check_spins, from_spins, to_spins
from fastrbm.spins.products import all_spins, repeats_states
from fastrbm.spins.recall import Course, Dynamics, Recall, is_known, joined, settle
from fastrbm.spins.seal import Seal
from fastrbm.spins.synapses import PatternSynapses, Synapses, WeightSynapses
from fastrbm.spins.terms import fitted_weights

RULES = ("hebb", "storkey", "projection")
WEIGHTS: Seal[WeightSynapses] = Seal("weights_")


def _blockwise_if_cold(method: Callable[..., Any]) -> Callable[..., Any]:
    """A warm network takes Dask data whole, or every block would get the same noise."""
    by_block = blockwise(method)

    @wraps(by_block)
    def wrapper(self: Hopfield, *args: Any, **options: Any) -> Any:
        return (method if self.temperature else by_block)(self, *args, **options)

    return wrapper


class Hopfield(Model):
    """An associative memory of 0/1 or -1/+1 patterns, with energy ``-s'Ws / 2``.

    Parameters
    ----------
    rule : {"hebb", "storkey", "projection"}, default="hebb"
        How patterns are stored. Hebb's rule holds about 0.11 random patterns a unit, Storkey's 0.34
        and the projection 0.46. The last two also cope with correlated patterns.
    update : {"asynchronous", "synchronous"}, default="asynchronous"
        Whether a sweep updates the units one at a time, in their order, or all at once.
    temperature : float, default=0.0
        At 0 a unit takes the sign of its field, and a tie leaves it as it is. Above 0 it turns on
        with probability ``logistic(2 field / temperature)``, and all `max_sweeps` are run.
    max_sweeps : int, default=100
    random_state : int, Generator or RandomState, optional
        For temperatures above 0.
    verbose : int, default=0
        Show the progress of a recall.

    Attributes
    ----------
    patterns_ : int8 ndarray of shape (n_patterns, n_units)
        In the coding in which they were given.
    weights_ : ndarray of shape (n_units, n_units)
        Symmetric, with a zero diagonal. Hebb's rule recalls from `patterns_` and stores no weights:
        it gives a read-only matrix, and uses one that you assign.
    off_value_ : int
        0 or -1.

    Examples
    --------
    >>> memory = Hopfield().fit([[1, 1, 1, 0, 0, 0], [1, 0, 1, 0, 1, 0]])
    >>> memory.recall([1, 1, np.nan, 0, 0, np.nan])
    array([1., 1., 1., 0., 0., 0.])
    >>> memory.predict([[1, 0, 1, 0, 1, 0]])
    array([1])
    """

    off_value_: int

    def __init__(
        self,
        rule: str = "hebb",
        *,
        update: str = "asynchronous",
        temperature: float = 0.0,
        max_sweeps: int = 100,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.rule = rule
        self.update = update
        self.temperature = temperature
        self.max_sweeps = max_sweeps
        self.random_state = random_state
        self.verbose = verbose

    @property
    def weights_(self) -> np.ndarray:
        if "weights_" in self.__dict__:
            WEIGHTS.open(self)
            return self.__dict__["weights_"]
        weights = storage_rules.hebb(self._patterns())
        weights.flags.writeable = False
        return weights

    @weights_.setter
    def weights_(self, weights: np.ndarray) -> None:
        WEIGHTS.open(self)
        self.__dict__["weights_"] = weights

    def __getstate__(self) -> dict[str, Any]:
        WEIGHTS.open(self)  # a shallow copy shares them
        return super().__getstate__()

    @cached_property
    def _generator(self) -> np.random.Generator:
        return as_generator(self.random_state)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Store the rows of X, and forget all others."""
        WEIGHTS.open(self)
        for name in ("patterns_", "weights_", "_generator"):
            self.__dict__.pop(name, None)
        return self.partial_fit(X)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Store the rows of X beside the patterns that are there."""
        rule, is_first = check_choice("rule", self.rule, RULES), not hasattr(self, "patterns_")
        self._check_dynamics()
        new = check_spins(self, X, reset=is_first)
        n_units = new.shape[1]
        patterns = new if is_first else np.concatenate([self._patterns(), new])
        if rule == "projection":
            self.weights_ = storage_rules.projection(patterns)
        elif rule == "storkey":
            old = None if is_first else fitted_weights(self.weights_, n_units).matrix
            self.weights_ = storage_rules.storkey(new, None if old is None else old.copy())
        elif "weights_" in self.__dict__:
            self.weights_ = fitted_weights(self.weights_, n_units).matrix + storage_rules.hebb(new)
        if is_first and self.temperature:  # now, so that a saved copy draws alike
            self._generator = as_generator(self.random_state)
        self.patterns_ = from_spins(patterns, self.off_value_)
        return self

    @_blockwise_if_cold
    def recall(self, probes: Any, *, clamp: bool = False) -> np.ndarray:
        """The states in which the probes settle, in the type and shape of `probes`.

        NaN marks an unknown value, which starts from the field of the known ones. With `clamp`, the
        known values stay as they are.
        """
        if np.ndim(probes) == 1:
            return self.recall(np.asanyarray(probes)[None], clamp=clamp)[0]
        return self._coded(self._settle(probes, clamp, False)[0], probes)

    def trace(self, probes: Any, *, clamp: bool = False) -> Recall:
        """`recall` of rows of probes, with how each ended and its energy after every sweep."""
        spins, courses = self._settle(probes, clamp, True)
        return joined(self._coded(spins, probes), courses, self.max_sweeps)

    @_blockwise_if_cold
    def predict(self, X: Any, *, min_overlap: float = 0.95) -> np.ndarray:
        """The number of the stored pattern that each probe reaches, or -1 for none.

        A pattern is reached if the overlap with it is the highest and at least `min_overlap`. Its
        inverse does not count.
        """
        check_real("min_overlap", min_overlap, -1, 1)
        reached = []
        for overlaps in self._overlaps(self._settle(X, False, False)[0]):
            nearest = overlaps.argmax(axis=1)
            highest = overlaps[np.arange(len(nearest)), nearest]
            reached.append(np.where(highest >= min_overlap, nearest, -1))
        return np.concatenate(reached)

    @blockwise
    def overlap(self, states: Any) -> np.ndarray:
        """The mean product of each state's spins with each pattern's: 1 if they are equal."""
        return np.concatenate(list(self._overlaps(self._spins(states))))

    @blockwise
    def energy(self, states: Any) -> Any:
        """The energy of one state, or of each row."""
        if np.ndim(states) == 1:
            return float(self.energy(np.asanyarray(states)[None])[0])
        spins = self._spins(states)
        return self._synapses().energies(spins)

    def _patterns(self) -> np.ndarray:
        check_fitted(self, "patterns_")
        patterns = np.asarray(self.patterns_)
        if patterns.ndim != 2 or patterns.shape[1] != self.n_features_in_ or not patterns.size:
            raise ValueError(f"patterns_ must have rows of {self.n_features_in_} values.")
        return to_spins(patterns, self.off_value_, "patterns_")

    def _spins(self, X: Any, allow_nan: bool = False) -> np.ndarray:
        check_fitted(self, "patterns_")
        return check_spins(self, X, reset=False, allow_nan=allow_nan)

    def _coded(self, spins: np.ndarray, like: Any) -> np.ndarray:
        kept = "if" if self.off_value_ else "biuf"
        keeps_type = isinstance(like, np.ndarray) and like.dtype.kind in kept
        return from_spins(spins, self.off_value_, like.dtype if keeps_type else float)

    def _synapses(self) -> Synapses:
        if "weights_" not in self.__dict__:
            return PatternSynapses(self._patterns())
        return WEIGHTS.derived(self, self._weight_synapses)

    def _weight_synapses(self) -> WeightSynapses:
        weights = fitted_weights(self.__dict__["weights_"], self.n_features_in_)
        are_few = len(self.patterns_) < min(weights.n_units, 5e10 / weights.n_units**2)
        return WeightSynapses(weights, self._patterns() if are_few else None)

    def _overlaps(self, spins: np.ndarray) -> Iterator[np.ndarray]:
        for products in PatternSynapses(self._patterns()).products(spins):
            yield products / spins.shape[1]

    def _check_dynamics(self) -> None:
        check_choice("update", self.update, ("asynchronous", "synchronous"))
        check_real("temperature", self.temperature)
        check_int("max_sweeps", self.max_sweeps)

    def _settle(self, probes: Any, clamp: bool, traced: bool) -> tuple[np.ndarray, list[Course]]:
        self._check_dynamics()
        spins = self._spins(probes, allow_nan=True)
        key = draw_key(self._generator) if self.temperature else 0
        dynamics = Dynamics(self.update, self.temperature, self.max_sweeps, key, traced)
        with progress(len(spins), "Recall", "probe", self.verbose) as advance:
            if repeats_states(spins) and not (traced or self.temperature) and is_known(spins):
                ends = all_spins(spins.shape[1])
                settle(self._synapses(), ends, clamp, dynamics, lambda _: None)
                advance(len(spins))
                return look_up(spins, ends), []
            return spins, settle(self._synapses(), spins, clamp, dynamics, advance)
