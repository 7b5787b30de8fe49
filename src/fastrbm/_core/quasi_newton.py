"""Quasi-Newton descent, with a whole inverse Hessian (BFGS) or its last few updates (L-BFGS).

A step of SciPy's versions takes several times as long as a small network's gradient, and they
cannot start from a known curvature.
"""

from collections import deque
from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg.blas import daxpy, ddot, dscal

from fastrbm._native.bfgs import Symmetric

type Function = Callable[[np.ndarray], tuple[float, np.ndarray]]  # the value and the gradient
type Point = tuple[np.ndarray, float, np.ndarray]  # with its value and its gradient

MEMORY = 10
ENOUGH_FALL, ENOUGH_BEND = 1e-4, 0.9  # Wolfe's conditions


class WholeInverse:
    """Starts as a symmetric `matrix`, H. An update adds ``outer(s, u) + outer(u, s)``.

    H is gone over once a step: it takes each update a step late, as it multiplies the gradient.
    H times the change of the gradient is then that product plus the last direction.
    """

    def __init__(self, matrix: np.ndarray) -> None:
        self.matrix = Symmetric(matrix)
        self.no_update = self.update = (np.zeros(len(matrix)),) * 2
        self.lesson: tuple[np.ndarray, np.ndarray, float] | None = None
        self.last = self.update[0]

    def direction(self, gradient: np.ndarray) -> np.ndarray:
        product = self.matrix.update_and_multiply(*self.update, gradient)
        self.update = self.no_update
        if self.lesson:
            (s, change, bend), self.lesson = self.lesson, None
            u = dscal(-1 / bend, product + self.last)
            self.update = s, daxpy(s, u, a=(1 - ddot(change, u)) / (2 * bend))
            daxpy(s, product, a=ddot(u, gradient))
            daxpy(u, product, a=ddot(s, gradient))
        self.last = dscal(-1.0, product)
        return self.last

    def learn(self, step: np.ndarray, change: np.ndarray, bend: float) -> None:
        self.lesson = step, change, bend


class LimitedInverse:
    """Nocedal's two-loop recursion."""

    def __init__(self) -> None:
        self.pairs: deque[tuple[np.ndarray, np.ndarray, float]] = deque(maxlen=MEMORY)

    def direction(self, gradient: np.ndarray) -> np.ndarray:
        direction, shares = -gradient, []
        for step, change, bend in reversed(self.pairs):
            shares.append(ddot(step, direction) / bend)
            daxpy(change, direction, a=-shares[-1])
        if not self.pairs:
            return direction / np.sqrt(max(ddot(gradient, gradient), 1e-300))
        _, change, bend = self.pairs[-1]
        direction *= bend / ddot(change, change)
        for step, change, bend in self.pairs:
            daxpy(step, direction, a=shares.pop() - ddot(change, direction) / bend)
        return direction

    def learn(self, step: np.ndarray, change: np.ndarray, bend: float) -> None:
        self.pairs.append((step, change, bend))


def descent_path(
    function: Function, point: np.ndarray, inverse: WholeInverse | LimitedInverse
) -> Iterator[Point]:
    """The start, and then ever lower points, until rounding hides any further gain."""
    here: Point | None = (point, *function(point))
    while here:
        yield here
        point, _, gradient = here
        if here := _search_line(function, here, inverse.direction(gradient)):
            step, change = here[0] - point, here[2] - gradient
            if (bend := ddot(step, change)) > 1e-150:
                inverse.learn(step, change, bend)


def _search_line(function: Function, start: Point, direction: np.ndarray) -> Point | None:
    """Wolfe's weak conditions, which also suit the kinks of rectifiers."""
    point, value, gradient = start
    slope, best = ddot(gradient, direction), None
    low, length, high = 0.0, 1.0, np.inf
    for _ in range(40):
        if not -slope * length > 1e-16 * abs(value):
            break
        moved = daxpy(direction, point.copy(), a=length)
        trial = moved, *function(moved)
        if trial[1] < value + ENOUGH_FALL * length * slope:
            best, low = trial, length
            if high < np.inf or ddot(trial[2], direction) > ENOUGH_BEND * slope:
                break
            length *= 4
        elif low:
            break
        else:  # to the bottom of a parabola, or a tenth of the way if the value overflowed
            high, excess = length, trial[1] - value - length * slope
            length *= max(0.1, -slope * length / (2 * excess))
    return best
