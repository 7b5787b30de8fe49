"""Where the units of a map lie: the one geometry of training, errors and pictures."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from fastrbm._core.parameters import check_choice, check_int
from fastrbm._core.saveable import Saveable
from fastrbm._native.sketch import MAX_UNITS
from fastrbm._native.winner import Neighbors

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
        if np.array(self.shape, object).shape != (2,):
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
        table = touch_table(self)
        return table.touches[table.shifted_keys[first] - table.keys[second]]

    def touching_pairs(self) -> np.ndarray:
        """Each pair of neighbours once, as a row (lower unit, higher unit). Read-only."""
        return _touching_pairs(self)

    def neighbors(self) -> np.ndarray:
        """Each pair of neighbours as a row (unit, neighbour), in both orders."""
        pairs = np.vstack([self.touching_pairs(), self.touching_pairs()[:, ::-1]])
        return pairs[np.lexsort(pairs.T[::-1])]

    def influence(self, first: Any, second: Any, neighborhood: str, radius: float) -> np.ndarray:
        """The neighbourhood function h between units, from 0 to 1. The arguments broadcast."""
        dx, dy = self.offsets(first, second)
        return profile(neighborhood, radius, dx, dy)


def profile(neighborhood: str, radius: float, dx: Any, dy: Any) -> np.ndarray:
    """h at the given offsets."""
    if neighborhood == "gaussian":
        power = (dx**2 + dy**2) / (-2 * max(radius, 1e-3) ** 2)
        return np.exp(np.maximum(power, -200)) * (power > -200)  # products of two stay normal
    if neighborhood == "round":
        reach = np.sqrt(dx**2 + dy**2)
    else:
        reach = np.maximum(dx, dy) if neighborhood == "square" else dx + dy
    return (reach < radius + EDGE).astype(float)


@lru_cache(4)
def touch_table(grid: Grid) -> Neighbors:
    """Whether units touch follows from the rows and the columns between them, and the parity of
    the first one's row. That is the place `shifted_keys[first] - keys[second]` in the table."""
    n_rows, n_columns = grid.shape
    row, column = np.divmod(np.arange(grid.n_units), n_columns)
    keys = row * 2 * n_columns + column
    shifted_keys = keys + (n_rows * 2 + 1) * n_columns + row % 2 * 4 * grid.n_units
    touches = np.zeros(8 * grid.n_units, bool)
    first, second = grid.touching_pairs().T
    touches[shifted_keys[first] - keys[second]] = touches[shifted_keys[second] - keys[first]] = True
    return Neighbors(keys.astype(np.int64), shifted_keys.astype(np.int64), touches)


@lru_cache(4)
def _touching_pairs(grid: Grid) -> np.ndarray:
    rows, columns = ((np.arange(n)[:, None] + [-1, 0, 1]) % n for n in grid.shape)
    near = rows[:, None, :, None] * grid.shape[1] + columns[None, :, None, :]
    near = np.sort(near.reshape(-1, 9))  # on a small grid, some are there twice
    units, places = np.nonzero(
        (near > np.arange(grid.n_units)[:, None]) & (np.diff(near, prepend=-1) > 0)
    )
    pairs = np.column_stack([units, near[units, places]]).astype(np.int64)
    pairs = pairs[grid.distance(*pairs.T) < 1.5]
    pairs.flags.writeable = False
    return pairs
