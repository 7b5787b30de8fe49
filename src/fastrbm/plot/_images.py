"""Rows as small images, side by side."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from fastrbm._core.parameters import check_int
from fastrbm.plot._axes import axes, dense, literal

type Shape = tuple[int, int] | None


def images(
    rows: Any,
    shape: Shape = None,
    *,
    n_columns: int | None = None,
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """Tile rows as images, dark where their values are high.

    Parameters
    ----------
    rows : array of shape (n, n_pixels) or (n, height, width), or a dict of such arrays
        Each array of a dict is one line of images, with its key as the label.
    shape : (int, int), optional
        Of one image. By default a square if the pixels make one, and else a strip.
    n_columns : int, optional
        Images in a line.
    ax : Axes, optional
    **style
        For `imshow`, such as `cmap`, `vmin` and `vmax`.
    """
    lines = rows if isinstance(rows, Mapping) else {}
    parts = [_tiles(part, shape) for part in lines.values() or [rows]]
    if len({part.shape for part in parts}) > 1:
        raise ValueError("Each line must have as many images as the others, of the same shape.")
    tiles = np.concatenate(parts)
    n_tiles, height, width = tiles.shape
    if lines:
        n_columns = len(parts[0])
    elif n_columns is None:
        n_columns = 1 if height == 1 else min(n_tiles, max(10, math.isqrt(n_tiles)))
    n_columns = check_int("n_columns", n_columns)
    n_lines, gap = -(-n_tiles // n_columns), int(height > 1 or n_columns > 1)
    cells = np.full((n_lines * n_columns, height + gap, width + gap), np.nan)
    cells[:n_tiles, :height, :width] = tiles
    sheet = np.block([list(line) for line in np.split(cells, n_lines)])
    sheet = np.pad(sheet, (gap, 0), constant_values=np.nan)

    ratio = 0.7 if height == 1 else min(len(sheet) / sheet.shape[1], 1.5)
    ax = axes(ax, (6.4, 0.6 + 5.8 * ratio))
    style["cmap"] = colormaps.get_cmap(style.get("cmap", "gray_r")).with_extremes(bad="#b8c4d0")
    strips = {"interpolation": "nearest", "aspect": "auto"} if height == 1 else {}
    ax.imshow(sheet, **strips | style)
    ax.set_xticks([])
    centres = np.arange(len(lines)) * (height + gap) + gap + (height - 1) / 2
    ax.set_yticks(centres, [literal(label) for label in lines])
    ax.tick_params(length=0)
    ax.set_frame_on(False)
    return ax


def filters(
    model: Any,
    shape: Shape = None,
    n_filters: int = 100,
    *,
    n_columns: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The weights of the first hidden units, red where positive, each scaled to its largest."""
    weights = _first_weights(model)[: check_int("n_filters", n_filters)]
    largest = abs(weights).max(axis=1, keepdims=True)
    scaled = weights / np.where(largest > 0, largest, 1)
    ax = images(scaled, shape, n_columns=n_columns, ax=ax, cmap="RdBu_r", vmin=-1, vmax=1)
    ax.set_title("Filters")
    return ax


def samples(
    model: Any, shape: Shape = None, n_samples: int = 40, *, ax: Axes | None = None, **options: Any
) -> Axes:
    """New samples from a model. `options` go to its `sample`."""
    ax = images(_comparable(shape, model.sample(n_samples, **options))[0], shape, ax=ax)
    ax.set_title("Samples")
    return ax


def reconstructions(
    model: Any, X: Any, shape: Shape = None, n_rows: int = 10, *, ax: Axes | None = None
) -> Axes:
    """The first rows of X, above what the model rebuilds from their hidden features."""
    X = X[: check_int("n_rows", n_rows)]
    data, rebuilt = _comparable(shape, X, model.inverse_transform(model.transform(X)))
    return images({"data": data, "rebuilt": rebuilt}, shape, ax=ax)


def recall(
    memory: Any, probes: Any, shape: Shape = None, n_rows: int = 10, *, ax: Axes | None = None
) -> Axes:
    """The first probes, above the states in which a Hopfield network settles from them."""
    probes = probes[: check_int("n_rows", n_rows)]
    return images({"probe": probes, "recalled": memory.recall(probes)}, shape, ax=ax)


def _comparable(shape: Shape, *parts: Any) -> list[np.ndarray]:
    """Rows that are no images may have a unit for each column, so each is scaled to its range."""
    tiles = [_tiles(part, shape) for part in parts]
    if shape is not None or tiles[0].shape[1] > 1:
        return tiles
    low, high = np.nanmin(np.concatenate(tiles), axis=0), np.nanmax(np.concatenate(tiles), axis=0)
    if -1 <= low.min() <= high.max() <= 1:
        return tiles
    return [(part - low) / np.where(high > low, high - low, 1) for part in tiles]


def _tiles(rows: Any, shape: Shape) -> np.ndarray:
    values = dense(rows)
    if values.ndim not in (2, 3) or not values.size:
        raise ValueError(f"Expected rows of pixels, not an array of shape {values.shape}.")
    if shape is None and values.ndim == 3:
        return values
    n_pixels = values[0].size
    side = math.isqrt(n_pixels)
    shape = shape or ((side, side) if side**2 == n_pixels > 9 else (1, n_pixels))
    if np.shape(shape) != (2,) or math.prod(shape) != n_pixels:
        raise ValueError(f"An image of shape {shape} does not hold {n_pixels} pixels.")
    return values.reshape(-1, *shape)


def _first_weights(model: Any) -> np.ndarray:
    """A row for each unit that the data reaches first."""
    if hasattr(model, "components_"):
        return model.components_
    if hasattr(model, "coefs_"):
        return model.coefs_[0].T
    if hasattr(model, "rbms_"):
        return model.rbms_[0].components_
    if hasattr(model, "coef_"):
        return np.atleast_2d(model.coef_)
    if hasattr(model, "weights_"):  # of a fully connected machine, whose hidden units come last
        n_visible = model.n_features_in_
        return model.weights_[n_visible % len(model.weights_) :, :n_visible]
    raise ValueError(f"This {type(model).__name__} has no fitted weights to draw.")
