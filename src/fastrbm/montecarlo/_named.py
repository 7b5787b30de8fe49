"""SciPy's named distributions, through the standard forms on which SciPy builds them.

Their public methods take 20 to 40 us to check the parameters, at every call, and then repeat each
parameter for each point. The standard forms are those of the manual of `rv_continuous`.
"""

import math
from typing import Any, Self

import numpy as np
from scipy import stats

PUBLIC_METHODS = frozenset({"ppf", "cdf", "support", "rvs", "logpdf"})
NUMBERS = (float, int, np.floating, np.integer)


class Named:
    """`loc + scale * x`, where x follows a `family` with these `shapes`."""

    def __init__(self, family: Any, shapes: list[float], loc: float, scale: float) -> None:
        self.family, self.shapes, self.loc, self.scale = family, shapes, loc, scale
        self.columns = [np.array([shape]) for shape in shapes]

    @classmethod
    def of(cls, frozen: Any) -> Self | None:
        """None, unless this is such a distribution with one valid number for each parameter."""
        family: Any = getattr(frozen, "dist", None)
        if not (is_scipys(frozen) and type(family).__base__ is stats.rv_continuous):
            return None
        if not PUBLIC_METHODS.isdisjoint(vars(type(family))):
            return None
        given = parameters(frozen)
        if not all(isinstance(value, NUMBERS) and math.isfinite(value) for value in given):
            return None
        *shapes, loc, scale = given
        named = cls(family, shapes, loc, scale)
        return named if scale > 0 and family._argcheck(*named.columns) else None

    def ppf(self, levels: np.ndarray) -> np.ndarray:
        """Of a vector of levels between 0 and 1."""
        return self._placed(self.family._ppf(levels, *self.columns))

    def support(self) -> tuple[float, float]:
        low, high = np.ravel(self.family._get_support(*self.shapes)).tolist()
        return low * self.scale + self.loc, high * self.scale + self.loc

    def cdf(self, points: np.ndarray) -> np.ndarray:
        """Of a vector of points."""
        x, (low, high) = (points - self.loc) / self.scale, self.family._get_support(*self.shapes)
        if len(x) and low < x.min() and x.max() < high:
            return self.family._cdf(x, *self.columns)
        return self.family.cdf(x, *self.shapes)

    def draw(self, n: int, generator: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A vector of draws, and the log-density at each."""
        x = self.family._rvs(*map(np.asarray, self.shapes), size=(n,), random_state=generator)
        return self._placed(x), self.family._logpdf(x, *self.columns) - math.log(self.scale)

    def _placed(self, x: np.ndarray) -> np.ndarray:
        return x if (self.loc, self.scale) == (0, 1) else x * self.scale + self.loc


def is_scipys(thing: Any) -> bool:
    """Whether this is one of SciPy's named distributions, with no code of the user's in it."""
    return type(getattr(thing, "dist", None)).__module__.startswith("scipy.stats._continuous")


def parameters(frozen: Any) -> list[Any]:
    """The shapes, the location and the scale of one of SciPy's named distributions."""
    names = [*(frozen.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
    given = {"loc": 0, "scale": 1, **dict(zip(names, frozen.args, strict=False)), **frozen.kwds}
    return [given[name] for name in names]
