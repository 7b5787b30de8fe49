"""Named columns, and where they go."""

import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from fastrbm._core.threads import n_threads
from fastrbm.cli.messages import print_json
from fastrbm.io.writing import write_csv, write_table

type Columns = dict[str, Any]


def named(values: Any, names: Sequence[str], stem: str = "") -> Columns:
    """The columns of a vector or a matrix, under `names` or else under `stem` and a number."""
    values = np.asarray(values)
    values = values.reshape(len(values), -1)
    values = values.view(np.uint8) if values.dtype == bool else values
    width = values.shape[1]
    names = names or ([stem] if width == 1 else [f"{stem} {i}" for i in range(width)])
    columns = np.empty((width, len(values)), values.dtype)

    def turn(start: int) -> None:  # in one go, each column would pass over all the rows
        for at in range(start, min(start + 4096, len(values)), 128):
            columns[:, at : at + 128] = values[at : at + 128].T

    with ThreadPoolExecutor(n_threads(values.size / 10)) as pool:
        list(pool.map(turn, range(0, len(values), 4096)))
    return dict(zip(names, columns, strict=True))


def _as_arrow(values: Any) -> pa.Array:
    """With null for NaN, for which NumPy looks faster than Arrow."""
    is_whole = getattr(values, "dtype", None) in ("f4", "f8") and not np.isnan(values).any()
    return pa.array(values, from_pandas=not is_whole)


def emit(columns: Columns, keys: Columns, output: Path | None, as_json: bool) -> None:
    """Write the columns, after the `keys` of their rows, to a file or to standard output."""
    if output is None or output.suffix.lower() != ".npy":
        columns = {f"{k} (input)" if k in columns else k: v for k, v in keys.items()} | columns
    table = pa.table({name: _as_arrow(values) for name, values in columns.items()})
    if output:
        write_table(output, table)
        if as_json:
            print_json({"rows": len(table), "columns": table.column_names, "saved": str(output)})
    elif as_json:
        print_json(table.to_pylist())
    else:
        write_csv(sys.stdout.buffer, table)
