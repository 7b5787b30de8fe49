"""The record of a run's iterations, and the rule for stopping it."""

import numpy as np

from fastrbm.feedforward.objective import Objective
from fastrbm.feedforward.settings import Run, Settings


class Monitor:
    """Follows the training loss or, given `validation`, the loss on that and its best point."""

    def __init__(self, settings: Settings, run: Run, validation: Objective | None = None) -> None:
        self.settings, self.run, self.validation = settings, run, validation
        self.best_loss, self.n_stalled = np.inf, 0
        self.best_parameters: np.ndarray | None = None

    def record(self, loss: float, parameters: np.ndarray) -> None:
        self.run.losses.append(loss)
        if self.validation:
            loss = self.validation.loss(parameters)
            self.run.validation_losses.append(loss)
            if loss < self.best_loss:
                self.best_parameters = parameters.copy()
        moves = loss < self.best_loss - self.settings.tol
        if self.settings.watches_change and len(self.run.losses) > 1:
            moves = abs(loss - self.run.losses[-2]) > self.settings.tol
        self.n_stalled = 0 if moves else self.n_stalled + 1
        self.best_loss = min(self.best_loss, loss)

    @property
    def has_stalled(self) -> bool:
        return self.n_stalled > self.settings.n_iter_no_change
