"""Unit types. A type is its log-normaliser, and the mean and the draw that follow from it.

A unit with state x and field f has the weight exp(f x) times its own measure. These are the
readable definitions: csrc/rbm/units.h and draws.h hold their twins for the hot loops.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import erfcx, log_ndtr, logsumexp, softmax

LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


class Binary:
    """0 or 1."""

    kind, n_categories = "binary", 2

    def log_normalizer(self, field: np.ndarray) -> np.ndarray:
        return np.logaddexp(0, field)

    def mean(self, field: np.ndarray) -> np.ndarray:
        return np.exp(-self.log_normalizer(-field))

    def field_near(self, mean: np.ndarray, n_rows: int) -> np.ndarray:
        """A finite field that gives about the mean which was seen in `n_rows` rows."""
        return np.log((n_rows * mean + 1 / 2) / (n_rows * (1 - mean) + 1 / 2))


@dataclass(frozen=True)
class Categorical:
    """Exactly one unit of each site is 1. Category q of site i is unit q * n_sites + i."""

    n_categories: int
    kind = "categorical"

    def log_normalizer(self, field: np.ndarray) -> np.ndarray:
        return logsumexp(self.by_category(field), axis=-2)

    def mean(self, field: np.ndarray) -> np.ndarray:
        return softmax(self.by_category(field), axis=-2).reshape(field.shape)

    def field_near(self, mean: np.ndarray, n_rows: int) -> np.ndarray:
        return np.log((n_rows * mean + 1 / self.n_categories) / (n_rows + 1))

    def by_category(self, units: np.ndarray) -> np.ndarray:
        """With the last axis split into categories and sites."""
        return units.reshape(*units.shape[:-1], self.n_categories, -1)


class Gaussian:
    """Any real x, with the measure exp(-x^2 / 2)."""

    kind, n_categories = "gaussian", 0

    def log_normalizer(self, field: np.ndarray) -> np.ndarray:
        return field**2 / 2 + LOG_ROOT_TWO_PI

    def mean(self, field: np.ndarray) -> np.ndarray:
        return field

    def field_near(self, mean: np.ndarray, n_rows: int) -> np.ndarray:
        return mean


class Rectified:
    """x >= 0, with the measure exp(-x^2 / 2). Its mean is a smooth max(field, 0)."""

    kind, n_categories = "relu", 0

    def log_normalizer(self, field: np.ndarray) -> np.ndarray:
        return field**2 / 2 + LOG_ROOT_TWO_PI + log_ndtr(field)

    def mean(self, field: np.ndarray) -> np.ndarray:
        return field + math.sqrt(2 / math.pi) / erfcx(-field / math.sqrt(2))

    def field_near(self, mean: np.ndarray, n_rows: int) -> np.ndarray:
        return mean - 2 / math.pi / np.maximum(mean, 1 / n_rows)


type Units = Binary | Categorical | Gaussian | Rectified
BINARY, GAUSSIAN, RECTIFIED = Binary(), Gaussian(), Rectified()


def is_discrete(units: Units) -> bool:
    return units.n_categories > 0


def count_sites(units: Units, n_units: int) -> int:
    return n_units // units.n_categories if isinstance(units, Categorical) else n_units


def variance_near(units: Units, mean: np.ndarray) -> np.ndarray:
    """About the variance of independent units with these means."""
    return mean * (1 - mean) if is_discrete(units) else np.ones_like(mean)
