"""Tables with named columns: CSV and its relatives, Excel workbooks and Parquet."""

import difflib
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute
lazy import pandas as pd

from fastrbm._core.parameters import check_choice
from fastrbm.io import cells, packed
from fastrbm.io.delimited import Cells, read_delimited

ID_NAME = re.compile(r"(?i:(.*[ _.-])?id|id[ _.-].*|__index_level_\d+__|unnamed: 0)|.*[a-z]I[dD]")
DATE_NAME = re.compile(r"(.*[ _.-])?(date|datum|datetime|timestamp)", re.IGNORECASE)
COUNTER_NAME = re.compile(r"column 1|#|(index|idx|no|nr|number|row|obs|sample)\.?", re.IGNORECASE)
DATE = re.compile(r"\d{4}[-/]\d\d?\b|\d\d?([-/.])\d\d?\1\d\d|\d\d?[ -][A-Za-z]{3,9}[ -]\d\d")
DOUBLE = pa.float64()
N_PROBES = 200  # cells that show what a column of text holds


def read_table(
    path: str | os.PathLike[str],
    columns: Sequence[str] | None = None,
    *,
    dates: str | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Read a CSV, TSV, .xlsx or Parquet file as people save them. See docs/files.md.

    Parameters
    ----------
    path : str or Path
    columns : list of str, optional
        The columns to keep, in this order. Letter case need not match.
    dates : str, optional
        The column of dates that is to be the index.
    header : int, optional
        The line of the column names, from 1, or 0 if there are none. By default it is found.
    sheet : str, optional
        Of a workbook; by default the first.
    encoding : str, default="utf-8"
    decimal : {".", ","}, optional
    date_format : str, optional
        As for `strptime`. These two are needed only where the file leaves a doubt.

    Returns
    -------
    DataFrame
        Numbers have NaN where they are missing, and text has "". Ids and dates are text.
        ``attrs["notes"]`` lists the lines that were skipped, other than titles and empty ones.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = Path(folder, "river.csv")
    ...     _ = path.write_text("Gauge\\n\\nday;flow\\n;m3/s\\n31.01.2024;1,5\\n01.02.2024;2\\n")
    ...     read_table(path, dates="day")
                flow
    day
    2024-01-31   1.5
    2024-02-01   2.0
    """
    table = Table(path, **options)
    index = None if dates is None else table.dates(table.find(dates))
    names = table.names if columns is None else [table.find(name) for name in columns]
    content = {
        name: table.numbers([name])[:, 0] if table.kind(name) == "number" else table.labels(name)
        for name in names
        if index is None or name != index.name
    }
    frame = pd.DataFrame(content, index, copy=False)
    frame.attrs["notes"] = table.notes
    return frame


class Table:
    """A file's columns, each converted when it is asked for, so that an unused one cannot fail.

    The options are those of `read_table`. Columns named in `text` keep their spelling. Without a
    header, the columns are named "1", "2" and so on.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        header: int | None = None,
        sheet: str | None = None,
        encoding: str = "utf-8",
        decimal: str | None = None,
        date_format: str | None = None,
        text: Collection[str] = (),
    ) -> None:
        self.path, self._date_format = Path(path), date_format
        check_choice("decimal", decimal, (None, ".", ","))
        self.path.open("rb").close()  # a missing file is an OSError, and all else a ValueError
        try:
            read = _read(self.path, text, sheet, encoding, header, decimal)
            self._columns = _named_columns(read)
        except MemoryError:
            raise
        except Exception as error:
            raise ValueError(f"Cannot read {path}: {str(error).rstrip('.')}.") from error
        self.has_header, self._decimal = read.names is not None, read.decimal
        self.names, self.n_rows, self.notes = list(self._columns), len(read.table), read.notes
        self._folded: dict[str, list[str]] = {}
        for name in self.names:
            self._folded.setdefault(folded(name), []).append(name)

    def has(self, name: str) -> bool:
        return name in self._columns or len(self._folded.get(folded(name), ())) == 1

    def find(self, name: str) -> str:
        """The file's spelling of a column's name, which may differ in case and spacing."""
        if self.has(name):
            return name if name in self._columns else self._folded[folded(name)][0]
        near = difflib.get_close_matches(name, self.names, 3) or self.names
        listed = ", ".join(map(repr, near[:8])) + (", ..." if len(near) > 8 else "")
        raise ValueError(f"{self.path} has no column {name!r}. It has {listed}.")

    def kind(self, name: str) -> str:
        """What a column holds: "number", "id", "date", "text" or "empty"."""
        column = self._columns[name]
        if pa.types.is_temporal(column.type) or DATE_NAME.fullmatch(name):
            return "date"
        if ID_NAME.fullmatch(name) or (COUNTER_NAME.fullmatch(name) and self._counts(name)):
            return "id"
        if _is_number(column.type):
            return "number" if column.null_count < self.n_rows else "empty"
        text = compute.utf8_trim_whitespace(self._text(name))
        filled = text.filter(compute.invert(compute.is_in(text, pa.array(cells.MISSING))))
        probes = filled.drop_null()[:N_PROBES].to_pylist()
        if not probes:
            return "empty"
        if cells.is_numeric(probes) or {cell.lower() for cell in probes} <= {"true", "false"}:
            return "number"
        return (
            "date" if 2 * sum(bool(DATE.match(cell)) for cell in probes) > len(probes) else "text"
        )

    def numbers(self, names: Sequence[str]) -> np.ndarray:
        """These columns as one matrix, row by row, with NaN where a value is missing."""
        columns = [self._numbers(name) for name in names]
        chosen = pa.table(columns, list(names))
        types = {column.type.to_pandas_dtype() for column in columns}
        if any(column.null_count for column in columns):
            types.add(np.float32)
        matrix = np.empty(chosen.shape, np.result_type(*types))
        batches = chosen.to_batches(max(1024, 2**19 // len(names)))  # transposed within the cache

        def fill(batch: pa.RecordBatch, stop: int) -> None:
            block = batch.to_tensor(null_to_nan=matrix.dtype.kind == "f", row_major=False)
            matrix[stop - len(batch) : stop] = block.to_numpy()

        stops = np.cumsum([len(batch) for batch in batches])
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            list((pool.map if matrix.size > 2**20 else map)(fill, batches, stops))
        return matrix

    def labels(self, name: str) -> np.ndarray:
        """A column as strings, with "" where it is empty."""
        return cells.to_labels(self._text(name))

    def coded_labels(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return cells.to_coded_labels(self._text(name))

    def dates(self, name: str) -> pd.DatetimeIndex:
        text = self._text(name)
        with self._blaming(name):
            return cells.to_dates(text, self._date_format).rename(name)

    def _text(self, name: str) -> pa.ChunkedArray:
        with self._blaming(name):
            return self._columns[name].cast(pa.string())

    def _numbers(self, name: str) -> pa.ChunkedArray:
        column = self._columns[name]
        if column.type == DOUBLE:
            return column
        if not _is_number(column.type):
            text = self._text(name)
            with self._blaming(name):
                return cells.to_numbers(text, self._decimal)
        if pa.types.is_decimal(column.type):
            return column.cast(pa.float64())
        return column.cast(pa.uint8()) if column.type == pa.bool_() else column

    def _counts(self, name: str) -> bool:
        """Whether a column holds distinct whole numbers, as row numbers are."""
        try:
            values = self.numbers([name])[:, 0]
        except ValueError:
            return True  # row labels
        return bool((values % 1 == 0).all()) and len(np.unique(values)) == len(values)

    @contextmanager
    def _blaming(self, name: str) -> Iterator[None]:
        try:
            yield
        except pa.ArrowNotImplementedError:
            kind = self._columns[name].type
            raise ValueError(f"{self.path}: column {name!r} holds {kind}, not cells.") from None
        except ValueError as error:
            raise ValueError(f"{self.path}: column {name!r} {error}.") from None


def folded(name: str) -> str:
    """What two spellings of one name have in common."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _read(
    path: Path,
    text: Collection[str],
    sheet: str | None,
    encoding: str,
    header: int | None,
    decimal: str | None,
) -> Cells:
    suffix, spelt = path.suffix.lower(), set(map(folded, text))

    def as_text(name: str) -> bool:
        return folded(name) in spelt or bool(ID_NAME.fullmatch(name) or DATE_NAME.fullmatch(name))

    if suffix in (".parquet", ".pq"):
        table = packed.read_parquet(path)
        return Cells(table, [cells.clean(name) for name in table.column_names], decimal or ".", [])
    if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
        raise ValueError("save it as .xlsx or .csv")
    if suffix in (".xlsx", ".xlsm"):
        notes: list[str] = []
        content = packed.sheet_as_csv(path, sheet, notes)
        read = read_delimited(lambda: pa.BufferReader(content), as_text, "utf-8", header, decimal)
        return read._replace(notes=notes + read.notes)
    if suffix == ".gz":
        packed.check_gzip(path)
    packing = "gzip" if suffix == ".gz" else None
    return read_delimited(
        lambda: pa.input_stream(path, packing),
        as_text,
        encoding,
        header,
        decimal,
    )


def _named_columns(read: Cells) -> dict[str, pa.ChunkedArray]:
    if not len(read.table):
        raise ValueError("it has no rows")
    given = read.names or [str(i + 1) for i in range(read.table.num_columns)]
    names = [name or f"column {i + 1}" for i, name in enumerate(given)]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise ValueError(
            f"{count} columns are named {name!r}. Rename them or, if the file has no column names, "
            "set the option header to 0"
        )
    named, columns = set(read.names or ()), zip(names, read.table.columns, strict=True)
    return {name: column for name, column in columns if name in named or not _is_blank(column)}


def _is_blank(column: pa.ChunkedArray) -> bool:
    return column.type == pa.string() and not compute.max(column).as_py().strip()


def _is_number(kind: pa.DataType) -> bool:
    tests = pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_boolean
    return kind == DOUBLE or any(test(kind) for test in tests)
