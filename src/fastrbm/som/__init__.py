"""Self-organising maps."""

from fastrbm.som._grid import Grid
from fastrbm.som._som import SOM

__all__ = ["SOM", "Grid"]
