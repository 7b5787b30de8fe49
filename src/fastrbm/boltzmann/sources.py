"""Making and reading the sources from which a machine takes its visible states."""

from collections.abc import Iterator

import numpy as np

from fastrbm._core.epochs import Batches
from fastrbm._core.rows import as_rows, dense
from fastrbm._core.slices import slices
from fastrbm._core.threads import n_threads
from fastrbm._native.layer import Source

BLOCK_VALUES = 2**21


def compact(source: Source) -> Source:
    """The same rows for reading many times: dense 0/1 data is packed into bits."""
    is_compact = source.rows is None or source.rows.is_sparse or not source.is_binary
    return source if is_compact else ones_of(source)


def ones_of(source: Source, density: float = 0) -> Source:
    """Bits that tell where the user's rows hold a 1."""
    bits = Source.of_bits(source.n_rows, source.n_columns, density)
    for start, stop in slices(source.n_rows, source.n_columns / 4):
        source.pack(bits, start, stop, n_threads((stop - start) * source.n_columns / 2))
    return bits


def put(states: Source, values: np.ndarray, rows: slice = slice(None)) -> None:
    """Overwrite some of the states that are a kernel's own. One row of `values` serves for all."""
    if states.rows is not None:
        states.rows.data[rows] = values
    else:
        assert states.bits is not None
        packed = np.packbits(values != 0, axis=-1, bitorder="little")
        states.bits[rows, : packed.shape[-1]] = packed


def source_of(values: np.ndarray) -> Source:
    return Source.of_rows(as_rows(values))


def blocks(n_rows: int, width: int) -> Iterator[slice]:
    """Runs of rows that are small enough to hold as dense states."""
    size = max(1, BLOCK_VALUES // width)
    return (slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size))


def take(source: Source, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    """A few rows of a source, as a layer would read them."""
    if source.rows is None:
        return source.unpack(rows, n_threads)
    values = dense(source.rows, rows)
    if source.shift is not None:
        values = values - source.shift
    return values if source.scale is None else values * source.scale


def column_means(source: Source, batches: Batches) -> np.ndarray:
    block, sums = 1024, np.zeros(source.n_columns)
    weights = np.empty(source.n_rows, np.float32)
    weights[:] = 1 if batches.weights is None else batches.weights
    for start in range(0, source.n_rows, block):
        source.add_rows(start, min(start + block, source.n_rows), weights, sums)
    return sums / (source.n_rows if batches.weights is None else weights.sum(dtype=float))
