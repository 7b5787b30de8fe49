"""Self-organising maps, drawn with the positions and the neighbours of their own grid."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps, pyplot
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.ticker import MaxNLocator

from fastrbm.plot._axes import axes, dense, feature_names, literal
from fastrbm.som import SOM

MAX_PLANES = 36
MAX_POINTS = 5000  # of the data under a mesh


def unit_values(
    som: SOM, values: Any, *, label: str | None = "", cmap: str = "viridis", ax: Axes | None = None
) -> Axes:
    """Colour each unit's square or hexagon by its value, with row 0 on top.

    Numbers get a colour bar with this `label` (None for no bar), and text gets a legend.
    """
    grid, values = som.grid_, np.ravel(values)
    if len(values) != grid.n_units:
        raise ValueError(f"There are {len(values)} values for {grid.n_units} units.")
    n_corners = 6 if grid.is_hexagonal else 4
    angles = (2 * np.arange(n_corners) + 1) * np.pi / n_corners
    corners = np.column_stack([np.cos(angles), np.sin(angles)]) / (2 * np.cos(angles[0]))
    outlines = grid.positions[:, None] + corners
    cells = PolyCollection(list(outlines), cmap=cmap, edgecolors="face", linewidths=0.3)
    ax = axes(ax, (5.6, 4.6))
    ax.add_collection(cells)
    if values.dtype.kind in "iuf":
        cells.set_array(values)
        if label is not None:
            ticks = MaxNLocator(6, steps=[1, 2, 5, 10], integer=values.dtype.kind != "f")
            bar = ax.inset_axes((1.03, 0, 0.04, 1))
            ax.figure.colorbar(cells, cax=bar, label=literal(label), ticks=ticks)
    else:
        names, codes = np.unique(values, return_inverse=True)
        colors = colormaps["tab10" if len(names) <= 10 else "tab20"](np.arange(len(names)) % 20)
        cells.set_facecolor(colors[codes])
        keys = [pyplot.Rectangle((0, 0), 1, 1, color=color) for color in colors]
        ax.legend(keys, map(literal, names), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    (left, top), (right, bottom) = outlines.min(axis=(0, 1)), outlines.max(axis=(0, 1))
    ax.set(xlim=(left, right), ylim=(bottom, top), aspect=1, xticks=[], yticks=[], frame_on=False)
    return ax


def u_matrix(som: SOM, *, ax: Axes | None = None) -> Axes:
    """Each unit's distance to its neighbours: clusters are light, and their borders dark."""
    ax = unit_values(som, som.u_matrix(), label="distance to neighbours", cmap="bone_r", ax=ax)
    ax.set_title("U-matrix")
    return ax


def hits(som: SOM, X: Any, *, ax: Axes | None = None) -> Axes:
    """How many rows of X each unit wins."""
    ax = unit_values(som, som.hit_counts(X), label="rows", cmap="Blues", ax=ax)
    ax.collections[-1].set_clim(vmin=0)
    ax.set_title("Hits")
    return ax


def component_plane(som: SOM, feature: int | str, *, ax: Axes | None = None) -> Axes:
    """The value of one feature, given by its number or name, at each unit."""
    index = _index(som, feature)
    ax = unit_values(som, som.cluster_centers_[:, index], ax=ax)
    ax.set_title(feature_names(som)[index])
    return ax


def component_planes(
    som: SOM, features: Sequence[int | str] | None = None, *, ax: Any = None
) -> np.ndarray:
    """A `component_plane` for each feature, by default the first 36, on an array of axes."""
    if features is None:
        features = range(min(som.n_features_in_, MAX_PLANES))
    if ax is None:
        n_columns = math.ceil(math.sqrt(len(features)))
        n_lines = math.ceil(len(features) / n_columns)
        height = 0.5 + 1.8 * min(som.grid_.shape[0] / som.grid_.shape[1], 2)
        figure = pyplot.figure(figsize=(2.6 * n_columns, height * n_lines), layout="constrained")
        ax = [figure.add_subplot(n_lines, n_columns, i + 1) for i in range(len(features))]
    panels = np.ravel(ax)
    if len(panels) < len(features):
        raise ValueError(f"There are {len(panels)} axes for {len(features)} features.")
    for panel, feature in zip(panels, features, strict=False):
        component_plane(som, feature, ax=panel)
    return panels


def mesh(
    som: SOM, X: Any = None, features: Sequence[int | str] = (0, 1), *, ax: Axes | None = None
) -> Axes:
    """The units in the plane of two features, joined as on the grid, over up to 5,000 rows of X."""
    across, up = pair = [_index(som, feature) for feature in features]
    units, links = som.cluster_centers_[:, pair], som.grid_.neighbors()
    links = links[(links[:, 0] < links[:, 1]) & (som.grid_.distance(*links.T) < 1.1)]
    ax = axes(ax, (5.2, 4.8))
    if X is not None:
        some = X[:: -(-np.shape(X)[0] // MAX_POINTS)]
        if hasattr(some, "columns") and hasattr(som, "feature_names_in_"):
            some = some[list(som.feature_names_in_)]
        ax.scatter(*dense(some)[:, pair].T, s=5, color="0.7", linewidths=0)
    ax.add_collection(LineCollection(list(units[links]), colors="C0", linewidths=0.9))
    ax.scatter(*units.T, s=12, color="C0", zorder=3)
    ax.set(xlabel=feature_names(som)[across], ylabel=feature_names(som)[up])
    return ax


def _index(som: SOM, feature: int | str) -> int:
    known = getattr(som, "feature_names_in_", []) if isinstance(feature, str) else None
    choices = list(range(som.n_features_in_) if known is None else known)
    if feature not in choices:
        raise ValueError(f"There is no feature {feature!r} among the map's {som.n_features_in_}.")
    return choices.index(feature)
