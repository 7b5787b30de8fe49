"""From strings, or tables of symbols, to numbers."""

from typing import Any

import numpy as np


def encode(sequences: Any) -> tuple[np.ndarray, np.ndarray]:
    """The sorted symbols that occur, and a table of each cell's number among them."""
    table = np.asarray(sequences)
    if table.dtype.kind in "OS":
        table = table.astype(str)
    if table.ndim == 1 and table.dtype.kind == "U" and table.size:
        lengths = np.strings.str_len(table)
        if row := np.argmax(lengths != lengths[0]):
            raise ValueError(
                f"Sequence {row} has {lengths[row]} sites, but the first has {lengths[0]}."
            )
        table = np.ascontiguousarray(table, f"U{lengths[0]}").view("U1").reshape(len(table), -1)
    if table.ndim != 2 or not table.size:
        raise ValueError("Sequences must be a list of strings, or a table of symbols.")
    if table.dtype.kind == "f" and np.isnan(table).any():
        row, site = np.argwhere(np.isnan(table))[0]
        raise ValueError(f"The sequences contain NaN at row {row}, column {site}.")
    numbers = table.view(np.uint32) if table.dtype == "U1" else table
    if numbers.dtype.kind in "iu" and 0 <= (low := numbers.min()) <= (high := numbers.max()) < 256:
        text = numbers.astype(np.uint8).tobytes()
        present = np.array([byte for byte in range(low, int(high) + 1) if byte in text], np.uint8)
        ranks = bytes.maketrans(present.tobytes(), bytes(range(len(present))))
        codes = np.frombuffer(text.translate(ranks), np.uint8).reshape(table.shape)
        return present.astype(numbers.dtype).view(table.dtype), codes
    symbols, places = np.unique(table, return_inverse=True)
    return symbols, places.reshape(table.shape)
