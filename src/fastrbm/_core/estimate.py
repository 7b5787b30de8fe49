"""A number with its error bar."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

from fastrbm._core.parameters import check_real
from fastrbm._core.saveable import Saveable


@dataclass(frozen=True)
class Estimate(Saveable):
    """A value and its standard error, which is 0 for an exact answer.

    Attributes
    ----------
    value, stderr : float or ndarray

    Examples
    --------
    >>> low, high = Estimate(3.0, 0.5).interval(0.95)
    >>> round(low, 2), round(high, 2)
    (2.02, 3.98)
    """

    value: Any
    stderr: Any = 0.0

    def interval(self, level: float = 0.95) -> tuple[Any, Any]:
        """The normal confidence interval at `level`."""
        check_real("level", level, 0, 1, "()")
        reach = NormalDist().inv_cdf((1 + level) / 2) * self.stderr
        return self.value - reach, self.value + reach

    def __float__(self) -> float:
        return float(self.value)
