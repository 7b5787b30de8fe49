"""Small networks that forecast one step of a series together, and the spread of their errors."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, optimize
from sklearn.exceptions import NotFittedError

from fastrbm._core.parameters import check_real, check_shaped
from fastrbm._core.rows import as_rows
from fastrbm._core.saveable import Saveable
from fastrbm._core.scaling import Scaling, checked_statistics, standard_scaling
from fastrbm._core.threads import single_thread_blas
from fastrbm._native.inference import Propagation
from fastrbm._native.layer import Source
from fastrbm._native.network import Examples
from fastrbm._native.series import blank_gaps, pool
from fastrbm.feedforward.inference import Layers, propagate
from fastrbm.feedforward.network import Network
from fastrbm.feedforward.settings import Run, Settings
from fastrbm.feedforward.training import train

type Pooled = tuple[np.ndarray, np.ndarray]  # forecasts, and their doubts


class Ensemble(Saveable):
    """Networks on the same windows, whose last column is the series' latest value.

    Even members learn the change from that value, and so follow a series past its records. Odd
    ones learn the value itself, and so return to normal. Their errors differ, and partly cancel.
    """

    __slots__ = ("_wide",)  # follows from the members, and so is not saved

    def __init__(
        self, windows: np.ndarray, targets: np.ndarray, hidden: tuple[int, ...], activation: str
    ) -> None:
        self.sizes, self.activation = (windows.shape[1], *hidden, 1), activation
        self.input_scaling = standard_scaling(checked_statistics(as_rows(windows), name="A window"))
        both = as_rows(np.column_stack([targets - windows[:, -1], targets]))
        self.target_scaling = standard_scaling(checked_statistics(both, name="y"))
        self.members: list[np.ndarray] = []  # flat parameters
        self.alphas: list[float] = []

    def examples(self, windows: np.ndarray, targets: np.ndarray) -> list[Examples]:
        """For the even members, and for the odd."""
        inputs = self.input_scaling.source(as_rows(windows))
        both = self.target_scaling.apply(np.column_stack([targets - windows[:, -1], targets]))
        return [Examples(inputs, Source.of_rows(as_rows(column[:, None]))) for column in both.T]

    def train(
        self,
        member: int,
        examples: list[Examples],
        settings: Settings,
        generator: np.random.Generator,
    ) -> None:
        """Train a member on, or add it if it is the next."""
        network = self._network(self.sizes)
        if member == len(self.members):
            start = network.random_parameters(generator, float)
        else:
            start = self.members[member].copy()
            if settings.bayesian:
                settings = replace(settings, alpha=self.alphas[member])

        def keep(parameters: np.ndarray, run: Run) -> None:
            self._wide: tuple[Layers, tuple[str, ...], Scaling] | None = None
            self.members[member : member + 1] = [parameters]
            self.alphas[member : member + 1] = [run.alpha]

        train(network, examples[member % 2], lambda: start, settings, generator, keep)

    def forecast(self, windows: np.ndarray, latest: np.ndarray | None = None) -> Pooled:
        """NaN for a window with a gap, which is written over.

        `latest` is the last known value, unless that ends the window.
        """
        (layers, activations, undone), has_gap = self._as_one_network(), blank_gaps(windows)
        outputs = propagate(
            windows, self.input_scaling, layers, activations, "targets", single=False, undone=undone
        )
        return pool(outputs, windows, has_gap, latest)

    def job(self, windows: np.ndarray) -> Propagation:
        """Each run gives the members' outputs for what the windows hold then."""
        layers, activations, undone = self._as_one_network()
        scaling = self.input_scaling
        return Propagation(windows, scaling, *layers, activations, "targets", False, undone)

    def _as_one_network(self) -> tuple[Layers, tuple[str, ...], Scaling]:
        """The members side by side, their activations, and the scaling of each one's target."""
        if wide := getattr(self, "_wide", None):
            return wide
        if not self.members:
            raise NotFittedError("Training was interrupted before it reached this lead.")
        network, kinds = self._network(self.sizes), np.arange(len(self.members)) % 2
        layers = map(network.split, self.members)
        weights, biases = (list(zip(*part, strict=True)) for part in zip(*layers, strict=True))
        coefs = [np.hstack(weights[0]), *(linalg.block_diag(*layer) for layer in weights[1:])]
        undone = Scaling(self.target_scaling.shift[kinds], self.target_scaling.scale[kinds])
        self._wide = (coefs, list(map(np.concatenate, biases))), network.activations, undone
        return self._wide

    def _network(self, sizes: tuple[int, ...]) -> Network:
        return Network(sizes, (*[self.activation] * (len(sizes) - 2), "identity"))


@dataclass(eq=False)
class Errors(Saveable):
    """The errors of forecasts on held-out steps, each divided by the size expected of it.

    That size grows with the members' disagreement and with the change that they forecast, so that
    an interval is narrow in a dry spell and wide before a flood.
    """

    factors: np.ndarray
    ratios: np.ndarray  # sorted

    @classmethod
    def of(cls, errors: np.ndarray, doubts: np.ndarray) -> Errors:
        if not len(errors):
            return cls(np.ones(3), errors)
        with single_thread_blas():
            factors = optimize.nnls(doubts, np.abs(errors))[0]
        factors[0] = max(factors[0], 0.1 * np.abs(errors).mean(), 1e-300)
        return cls(factors, np.sort(errors / (doubts * factors).sum(axis=1)))

    def bounds(self, doubts: np.ndarray, level: float) -> np.ndarray:
        """The low and the high end of the error, by the ranks of split conformal prediction."""
        n, tail = len(self.ratios), (1 - check_real("level", level, 0, 1, "()")) / 2
        rank = int(tail * (n + 1) + 1e-9)
        if rank < 1:
            raise ValueError(
                f"An interval of level {level} needs {np.ceil(1 / tail - 1 - 1e-9):.0f} held-out "
                f"steps, and there were {n}: raise validation_fraction, or lower the level."
            )
        sizes = (doubts * check_shaped("The factors", self.factors, (3,))).sum(axis=1)
        return np.outer([min(self.ratios[rank - 1], 0), max(self.ratios[-rank], 0)], sizes)
