"""Where the units of a map lie: the one geometry of training, errors and pictures."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastrbm._core.parameters import check_choice, check_int
from fastrbm._core.saveable import Saveable
from fastrbm._native.winner import MAX_UNITS

TOPOLOGIES = ("rectangular", "hexagonal")
EDGE = 1e-4  # added to a radius, so that rounding cannot drop a unit that lies on the rim


@dataclass(frozen=True)
class Grid(Saveable):
    """The lattice of a map. Units are numbered row by row, and the nearest lie 1 apart.

    Parameters
    ----------
    shape : (int, int)
        Rows and columns.
    topology : {"rectangular", "hexagonal"}
        A hexagonal grid shifts its odd rows right by 1/2, and has them sqrt(3)/2 apart.
    toroidal : bool
        Whether opposite edges are joined.

    Examples
    --------
    >>> grid = Grid((4, 3), "hexagonal")
    >>> grid.positions[4].round(3).tolist()
    [1.5, 0.866]
    >>> int((grid.neighbors()[:, 0] == 4).sum())
    6
    """

    shape: tuple[int, int]
    topology: str = "rectangular"
    toroidal: bool = False

    def __post_init__(self) -> None:
        if np.shape(self.shape) != (2,):
            raise ValueError(f"shape must be (rows, columns), not {self.shape!r}.")
        sides = tuple(check_int("Each side of shape", side) for side in self.shape)
        object.__setattr__(self, "shape", sides)
        check_int("The number of units in shape", self.n_units, high=MAX_UNITS)
        check_choice("topology", self.topology, TOPOLOGIES)
        check_choice("toroidal", self.toroidal, (False, True))
        if self.toroidal and self.is_hexagonal and self.shape[0] % 2:
            raise ValueError(f"A hexagonal torus needs an even number of rows, not {sides[0]}.")

    @property
    def n_units(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def is_hexagonal(self) -> bool:
        return self.topology == "hexagonal"

    @property
    def row_height(self) -> float:
        return math.sqrt(3) / 2 if self.is_hexagonal else 1.0

    @property
    def row_shift(self) -> float:
        return 0.5 if self.is_hexagonal else 0.0

    @property
    def positions(self) -> np.ndarray:
        """(x, y) of each unit in the plane."""
        across, down = self._places(np.arange(self.n_units))
        return np.column_stack([across, down * self.row_height])

    def _places(self, units: Any) -> tuple[np.ndarray, np.ndarray]:
        """How many columns across, and rows down, the given units are."""
        row, column = np.divmod(units, self.shape[1])
        return column + row % 2 * self.row_shift, row

    def offsets(self, first: Any, second: Any) -> tuple[np.ndarray, np.ndarray]:
        """|dx| and |dy| between units, the short way round a torus. The arguments broadcast."""
        dx, rows = (abs(a - b) for a, b in zip(*map(self._places, (first, second)), strict=True))
        if self.toroidal:
            dx, rows = np.minimum(dx, self.shape[1] - dx), np.minimum(rows, self.shape[0] - rows)
        return dx, rows * self.row_height

    def distance(self, first: Any, second: Any) -> np.ndarray:
        """The distance in the plane between units. The arguments broadcast."""
        return np.hypot(*self.offsets(first, second))

    def are_neighbors(self, first: Any, second: Any) -> np.ndarray:
        """Whether two units touch: a hexagon has six neighbours, and a square has eight."""
        distance = self.distance(first, second)
        return (distance > 0) & (distance < 1.5)

    def neighbors(self) -> np.ndarray:
        """Each pair of neighbours as a row (unit, neighbour), in both orders."""
        units = np.arange(self.n_units)[:, None]
        row, column = np.divmod(units, self.shape[1])
        down, across = np.indices((3, 3)).reshape(2, 9) - 1
        near = np.ravel_multi_index((row + down, column + across), self.shape, mode="wrap")
        pairs = np.unique((units * self.n_units + near)[self.are_neighbors(units, near)])
        return np.column_stack(np.divmod(pairs, self.n_units))

    def influence(self, first: Any, second: Any, neighborhood: str, radius: float) -> np.ndarray:
        """The neighbourhood function h between units, from 0 to 1. The arguments broadcast."""
        dx, dy = self.offsets(first, second)
        return _profile(neighborhood, radius, dx, dy)

    def smooth(self, values: np.ndarray, neighborhood: str, radius: float) -> np.ndarray:
        """For each unit, the sum over all units of h times their row of `values`."""
        n_rows, n_columns = self.shape
        if neighborhood in ("round", "diamond") or max(self.shape) > 2048:
            return self._smooth_in_blocks(values, neighborhood, radius)
        # h(dx, dy) = h(dx, 0) h(0, dy): mix along the rows, then down the columns. Between the
        # even and the odd rows of a hexagonal grid, dx has another half step.
        heads, line = np.arange(n_rows) * n_columns, np.arange(n_columns)
        down = _profile(neighborhood, radius, 0.0, self.offsets(heads[:, None], heads)[1])
        kinds = min(1 + self.is_hexagonal, n_rows)
        cube = values.reshape(n_rows, n_columns, -1)
        mixed, smooth = np.empty(cube.shape), np.empty(cube.shape)
        for to in range(kinds):
            for source in range(kinds):
                dx = self.offsets(heads[to] + line[:, None], heads[source] + line)[0]
                across = _profile(neighborhood, radius, dx, 0.0)
                np.matmul(across, cube[source::kinds], out=mixed[source::kinds])
            out = smooth.reshape(n_rows, -1)[to::kinds]
            np.matmul(down[to::kinds], mixed.reshape(n_rows, -1), out=out)
        return smooth.reshape(values.shape)

    def _smooth_in_blocks(self, values: np.ndarray, neighborhood: str, radius: float) -> np.ndarray:
        smooth, units = np.empty(values.shape), np.arange(self.n_units)
        size = max(1, min(self.shape[1], 2**20 // self.n_units))
        for start in range(0, self.n_units, size):
            block = units[start : start + size]
            dy = self.offsets(block[[0, -1], None], units[:: self.shape[1]])[1].min(axis=0)
            reached = np.repeat(_profile(neighborhood, radius, 0.0, dy) > 0, self.shape[1])
            near = units[reached]
            h = self.influence(block[:, None], near, neighborhood, radius)
            smooth[block] = h @ values[near]
        return smooth


def _profile(neighborhood: str, radius: float, dx: Any, dy: Any) -> np.ndarray:
    if neighborhood == "gaussian":
        power = (dx**2 + dy**2) / (-2 * max(radius, 1e-3) ** 2)
        return np.exp(np.maximum(power, -200)) * (power > -200)  # products of two stay normal
    if neighborhood == "round":
        reach = np.sqrt(dx**2 + dy**2)
    else:
        reach = np.maximum(dx, dy) if neighborhood == "square" else dx + dy
    return (reach < radius + EDGE).astype(float)
