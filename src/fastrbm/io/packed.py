"""Compressed containers of tables, each checked so that a small file cannot fill the memory."""

import csv
import datetime
import gzip
import io
import warnings
import zipfile
from pathlib import Path
from typing import Any

import pyarrow as pa
lazy import openpyxl
lazy from pyarrow import parquet

MAX_BYTES = 2**30  # once unpacked: of a gzipped table, and of a Parquet file past its ratio
PARQUET_RATIO = 1000
MAX_WORKBOOK_BYTES = 2**26  # once unpacked, for a workbook past its ratio
WORKBOOK_RATIO = 50  # real ones shrink 5 to 20 times
MAX_EMPTY_CELLS = 2**24  # more than the filled ones, between the corners of a sheet


def check_gzip(path: Path) -> None:
    with gzip.open(path) as file:
        if file.seek(MAX_BYTES + 1) > MAX_BYTES:
            raise ValueError(f"it unpacks to over {MAX_BYTES:,} bytes; unpack it first")


def read_parquet(path: Path) -> pa.Table:
    with parquet.ParquetFile(path, pre_buffer=False) as file:
        about = file.metadata
        groups = [about.row_group(i) for i in range(about.num_row_groups)]
        n_values = sum(g.column(i).num_values for g in groups for i in range(about.num_columns))
        size = max(8 * n_values, sum(group.total_byte_size for group in groups))
        _check_ratio(path, size, MAX_BYTES, PARQUET_RATIO)
    # As dictionaries, a long string that many rows repeat is held once.
    texts = [
        field.name for field in file.schema_arrow if field.type in (pa.string(), pa.large_string())
    ]
    with parquet.ParquetFile(path, pre_buffer=False, read_dictionary=texts) as file:
        return file.read()


def sheet_as_csv(path: Path, sheet: str | None, notes: list[str]) -> bytes:
    """A sheet of a workbook as tab-separated UTF-8, a line for each row. By default the first."""
    with zipfile.ZipFile(path) as archive:  # which never yields more than a member declares
        size = sum(member.file_size for member in archive.infolist())
    _check_ratio(path, size, MAX_WORKBOOK_BYTES, WORKBOOK_RATIO)
    with open(path, "rb") as file, warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        titles = [each.title for each in book.worksheets if each.sheet_state == "visible"]
        if sheet is not None and sheet not in book.sheetnames:
            raise ValueError(f"it has no sheet {sheet!r}, only {', '.join(map(repr, titles))}")
        if sheet is None and len(titles) > 1:
            others = ", ".join(map(repr, titles[1:]))
            notes.append(f"Read the sheet {titles[0]!r}. The option sheet may name {others}.")
        rows = _rows(book[sheet or titles[0]])
    width, text = max(map(len, rows), default=0), io.StringIO()
    csv.writer(text, delimiter="\t").writerows(row + [""] * (width - len(row)) for row in rows)
    return text.getvalue().encode()


def _rows(sheet: Any) -> list[list[str]]:
    sheet.reset_dimensions()  # the size that a sheet declares is often wrong
    rows: list[list[str]] = []
    width = n_filled = n_rows = 0
    for values in sheet.values:
        row = [_spelling(value) for value in values]
        while row and not row[-1]:
            row.pop()
        rows.append(row)
        if row:
            width, n_filled, n_rows = (
                max(width, len(row)),
                n_filled + sum(map(bool, row)),
                len(rows),
            )
        if width * n_rows > 2 * n_filled + MAX_EMPTY_CELLS or len(rows) > 2**20:
            raise ValueError(f"it has a stray cell far from the table, by row {len(rows):,}")
    return rows[:n_rows]


def _spelling(value: Any) -> str:
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, float) and f"{value}"[-4:-3] == ".":
        return f"{value}0"  # 1.234 could be taken for a number of thousands
    return "" if value is None else str(value)


def _check_ratio(path: Path, size: int, always_allowed: int, ratio: int) -> None:
    if size > max(always_allowed, ratio * path.stat().st_size):
        raise ValueError(f"it unpacks to {size:,} bytes, which is over {ratio} times its size")
