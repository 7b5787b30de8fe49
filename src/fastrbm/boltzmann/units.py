"""Unit types. A type is its domain, its log-normaliser, and the mean and draw that follow from it.

These are the readable definitions. csrc/rbm/units.h holds their twins for the hot loops.
"""

import numpy as np
from scipy.special import expit, logit

from fastrbm._core.rows import Rows, first_cell


class Binary:
    """A unit that is 0 or 1, with energy -field * state. Data between the two is a probability."""

    @staticmethod
    def check(rows: Rows) -> None:
        if rows.low < 0 or rows.high > 1:
            place = first_cell(rows, lambda values: (values < 0) | (values > 1))
            raise ValueError(
                f"Binary units take values in [0, 1], but these run from {rows.low:g} to "
                f"{rows.high:g} (first outside at {place}). Scale them: for 8-bit pixels, use "
                "X / 255 or X > 127."
            )

    @staticmethod
    def log_normalizer(field: np.ndarray) -> np.ndarray:
        return np.logaddexp(0, field)

    @staticmethod
    def mean(field: np.ndarray) -> np.ndarray:
        return expit(field)

    @staticmethod
    def field_of_mean(mean: np.ndarray) -> np.ndarray:
        return logit(mean)

    @staticmethod
    def sample(field: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        return generator.random(field.shape, np.float32) < expit(field)


UNITS = {"binary": Binary}
