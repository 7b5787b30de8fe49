"""Small networks that forecast one step of a series together, and the spread of their errors."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, optimize
from sklearn.exceptions import NotFittedError

from fastrbm._core.parameters import check_real, check_shaped
from fastrbm._core.rows import as_rows
from fastrbm._core.saveable import Saveable
from fastrbm._core.scaling import Scaling, checked_statistics, standard_scaling
from fastrbm._core.threads import single_thread_blas
from fastrbm._native.layer import Source
from fastrbm._native.network import Examples
from fastrbm._native.runtime import all_finite
from fastrbm.feedforward.inference import propagate
from fastrbm.feedforward.network import Network
from fastrbm.feedforward.settings import Run, Settings
from fastrbm.feedforward.training import train


class Ensemble(Saveable):
    """Networks on the same windows, whose last column is the series' latest value.

    Even members learn the change from that value, and so follow a series past its records. Odd
    ones learn the value itself, and so return to normal. Their errors differ, and partly cancel.
    """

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
            self.members[member : member + 1] = [parameters]
            self.alphas[member : member + 1] = [run.alpha]

        train(network, examples[member % 2], lambda: start, settings, generator, keep)

    def forecaster(self) -> Callable[[np.ndarray], np.ndarray]:
        """A function from windows to each member's forecast, by one wide network of them all."""
        if not self.members:
            raise NotFittedError("Training was interrupted before it reached this lead.")
        n, layers = len(self.members), map(self._network(self.sizes).split, self.members)
        weights, biases = (list(zip(*part, strict=True)) for part in zip(*layers, strict=True))
        coefs = [np.hstack(weights[0]), *(linalg.block_diag(*layer) for layer in weights[1:])]
        intercepts = [np.concatenate(layer) for layer in biases]
        activations, kinds = self._network(self.sizes).activations, np.arange(n) % 2
        undone = Scaling(self.target_scaling.shift[kinds], self.target_scaling.scale[kinds])
        scaling, carried = self.input_scaling, 1.0 - kinds

        def forecast(windows: np.ndarray) -> np.ndarray:
            if not all_finite(windows):
                outputs = np.full((len(windows), n), np.nan)
                whole = np.isfinite(windows).all(axis=1)
                if whole.any():
                    outputs[whole] = forecast(windows[whole])
                return outputs
            wide = coefs, intercepts
            outputs = propagate(
                windows, scaling, wide, activations, "targets", single=False, undone=undone
            )
            return outputs + carried * windows[:, -1:]

        return forecast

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
    def of(cls, errors: np.ndarray, doubts: np.ndarray) -> "Errors":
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


def pool(members: np.ndarray, latest: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean forecast, and the three `doubts` on which the size of its error depends."""
    mean = members.mean(axis=1)
    return mean, np.column_stack([np.ones(len(mean)), members.std(axis=1), np.abs(mean - latest)])
