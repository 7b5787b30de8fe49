"""Results as files, in which users' text stays text."""

import codecs
import os
import re
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
from pyarrow import compute, csv
lazy from openpyxl import Workbook
lazy from openpyxl.cell import WriteOnlyCell
lazy from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
lazy from pyarrow import parquet

from fastrbm._core.files import replacing
from fastrbm.io.cells import FORMULA, PATTERNS

SHEET_SHAPE = (2**20 - 1, 2**14)  # rows under the header, and columns


def write_table(path: str | os.PathLike[str], table: pa.Table) -> None:
    """Write in the format that the name ends with. An existing file yields only to a whole one."""
    suffix = Path(path).suffix.lower()
    with replacing(path) as file:
        if suffix == ".parquet":
            # Dictionaries, compression and statistics cost time, and gain little on real numbers.
            exact = [field.name for field in table.schema if not pa.types.is_floating(field.type)]
            packing = {name: "snappy" if name in exact else "none" for name in table.column_names}
            parquet.write_table(
                table, file, use_dictionary=exact, compression=packing, write_statistics=exact
            )
        elif suffix == ".npy":
            matrix = np.column_stack([column.to_numpy() for column in table.columns])
            np.save(file, matrix.astype(str) if matrix.dtype == object else matrix)
        elif suffix == ".xlsx":
            _write_sheet(file, table)
        else:
            if not _is_ascii(table):
                file.write(codecs.BOM_UTF8)  # without it, Excel assumes the local code page
            write_csv(file, table, "\t" if suffix == ".tsv" else ",")


def write_csv(file: BinaryIO, table: pa.Table, separator: str = ",") -> None:
    """Text is quoted, and gets an apostrophe where a spreadsheet would run it as a formula."""
    columns = [_guarded(column) if _is_text(column) else column for column in table.columns]
    names = table.column_names
    if any(re.match(FORMULA, name) for name in names):  # else `compute` need not be loaded
        names = _guarded(pa.array(names)).to_pylist()
    csv.write_csv(pa.table(columns, names), file, csv.WriteOptions(delimiter=separator))


def _is_text(column: pa.ChunkedArray) -> bool:
    return column.type in (pa.string(), pa.large_string())


def _is_ascii(table: pa.Table) -> bool:
    return "".join(table.column_names).isascii() and all(
        compute.all(compute.string_is_ascii(text), min_count=0).as_py()
        for text in filter(_is_text, table.columns)
    )


def _guarded(text: pa.ChunkedArray) -> pa.ChunkedArray:
    guarded = compute.replace_substring_regex(
        text, f"(?s)^({FORMULA}.)", r"'\1", max_replacements=1
    )
    return compute.if_else(compute.match_substring_regex(text, PATTERNS["."]), text, guarded)


def _write_sheet(file: BinaryIO, table: pa.Table) -> None:
    if np.greater(table.shape, SHEET_SHAPE).any():
        raise ValueError(f"A sheet cannot hold {table.shape} cells: write .csv or .parquet.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(value: object) -> object:
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", value))
        text.data_type = "s"
        return text

    sheet.append([cell(name) for name in table.column_names])
    for batch in table.to_batches(1024):
        for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
            sheet.append([cell(value) for value in row])
    book.save(file)
