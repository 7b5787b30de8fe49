"""CSV and its relatives, parsed by Arrow once the layout is known."""

import csv
import io
import re
from collections.abc import Callable
from contextlib import suppress
from itertools import filterfalse
from typing import NamedTuple

import pyarrow as pa
from pyarrow import compute
from pyarrow import csv as arrow_csv

from fastrbm.io.cells import MISSING, is_missing, is_number
from fastrbm.io.layout import Layout, find_layout

MAX_LINE = 2**24  # characters
# The layout is found from the first lines, until they reach one of these (lines, characters).
SAMPLES = ((1000, 0), (50, 2**16), (8, 2**20), (2, MAX_LINE))
TOTAL = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|average|mean):?", re.IGNORECASE)

type Opener = Callable[[], pa.NativeFile]


class Cells(NamedTuple):
    """Columns as they were read: numbers where that was plain, and else text."""

    table: pa.Table
    names: list[str] | None
    decimal: str | None
    notes: list[str]


def read_delimited(
    open_file: Opener,
    as_text: Callable[[str], bool],
    encoding: str,
    header: int | None,
    decimal: str | None,
) -> Cells:
    """Read a table. A column whose name passes `as_text` keeps its spelling, as in 007."""
    try:
        text = _first_lines(open_file, encoding)
        layout = find_layout(text, header)
        decimal = decimal or layout.decimal
        names = layout.names or [str(i + 1) for i in range(len(layout.columns))]
        types = [
            pa.float64() if not as_text(name) and _is_plain(cells, decimal) else pa.string()
            for name, cells in zip(names, layout.columns, strict=True)
        ]
        parser = _Parser(open_file, layout, encoding, decimal or ".", max(map(len, text)))
        table = None
        with suppress(pa.ArrowInvalid):
            table = parser.read(types, multiline='"' in "".join(text[layout.n_skipped :]))
        if table is None:  # something further down is not as the first lines were
            table = parser.read_carefully(len(types))
    except UnicodeError:
        raise ValueError(
            f"it is not {encoding} text. Set the option encoding, as in cp1252 or utf-16"
        ) from None
    except csv.Error as error:
        raise ValueError(f"{error}; a quote may not be closed") from None
    _check_quotes(table, layout.separator)
    notes = layout.notes
    return Cells(_without_total(_without_empty_rows(table), notes), layout.names, decimal, notes)


def _first_lines(open_file: Opener, encoding: str) -> list[str]:
    lines: list[str] = []
    size = 0
    with io.TextIOWrapper(open_file(), encoding, newline="") as file:
        while not any(len(lines) >= n_lines and size >= least for n_lines, least in SAMPLES):
            if not (line := file.readline(MAX_LINE)):
                break
            if "\0" in line:
                raise ValueError(
                    f"line {len(lines) + 1} has a NUL, so it is not text, or its encoding is utf-16"
                )
            if len(line) == MAX_LINE:
                raise ValueError(f"line {len(lines) + 1} has over {MAX_LINE:,} characters")
            lines.append(line if lines else line.removeprefix("\ufeff"))
            size += len(line)
    return lines


def _is_plain(cells: tuple[str, ...], decimal: str | None) -> bool:
    """Whether these are numbers that Arrow's own parser reads rightly."""
    filled = list(filterfalse(is_missing, cells))
    others = "".join(filled).lstrip(f"0123456789eE+-{decimal or ''}")
    return bool(filled and not others and is_number(filled[0]))


class _Parser:
    def __init__(
        self, open_file: Opener, layout: Layout, encoding: str, decimal: str, line_length: int
    ) -> None:
        self.open_file, self.layout = open_file, layout
        self.encoding, self.decimal = encoding, decimal
        self.block_size = min(max(2**22, 1000 * line_length), 4 * MAX_LINE)
        self.problem = ""

    def read(self, types: list[pa.DataType], multiline: bool, careful: bool = False) -> pa.Table:
        names = [str(i) for i in range(len(types))]
        with self.open_file() as file:
            return arrow_csv.read_csv(
                file,
                arrow_csv.ReadOptions(
                    use_threads=not careful,  # only one thread knows the numbers of the lines
                    block_size=self.block_size,
                    skip_rows=self.layout.n_skipped,
                    column_names=names,
                    encoding=self.encoding,
                ),
                arrow_csv.ParseOptions(
                    delimiter=self.layout.separator,
                    newlines_in_values=multiline,
                    invalid_row_handler=self._judge if careful else None,
                ),
                arrow_csv.ConvertOptions(
                    column_types=dict(zip(names, types, strict=True)),
                    null_values=MISSING,
                    decimal_point=self.decimal,
                ),
            )

    def read_carefully(self, width: int) -> pa.Table:
        """Every column as text, past blank lines and comments."""
        try:
            return self.read([pa.string()] * width, multiline=True, careful=True)
        except pa.ArrowInvalid as error:
            if "invalid UTF8" in str(error):
                raise UnicodeError from error
            if "straddl" in str(error):
                raise csv.Error("a row has no end") from error
            raise ValueError(self.problem or str(error)) from None

    def _judge(self, row: arrow_csv.InvalidRow) -> str:
        content = row.text.strip(f' \t"{self.layout.separator}')
        if not content or (content.startswith(("#", "```")) and row.actual_columns == 1):
            return "skip"
        self.problem = (
            f"the line {row.text[:60]!r} (near line {row.number}) has {row.actual_columns} cells, "
            f"where the table has {row.expected_columns}"
        )
        return "error"


def _check_quotes(table: pa.Table, separator: str) -> None:
    """A quote that is never closed takes the following rows into its cell, without an error."""
    other_cells = min(max(table.num_columns - 1, 1), 100)
    swallowed = rf"[\r\n]([^\r\n{separator}]*[{separator}]){{{other_cells}}}[^\r\n]*[\r\n]"
    last = table.column(-1)  # in another column, the row would be short of cells
    if last.type == pa.string():
        row = compute.index(compute.match_substring_regex(last, swallowed), True).as_py()
        if row >= 0:
            raise ValueError(f"a quote that opens in data row {row + 1} is not closed")


def _without_empty_rows(table: pa.Table) -> pa.Table:
    if any(column.type != pa.string() and not column.null_count for column in table.itercolumns()):
        return table
    filled = None
    for column in sorted(table.columns, key=lambda column: column.type == pa.string()):
        if column.type == pa.string():
            has_value = compute.not_equal(compute.utf8_trim_whitespace(column), "")
        else:
            has_value = column.is_valid()
        filled = has_value if filled is None else compute.or_(filled, has_value)
        if compute.all(filled).as_py():
            return table
    return table.filter(filled)


def _without_total(table: pa.Table, notes: list[str]) -> pa.Table:
    """Drop a last row that starts with a word such as Total, if no other row has that word."""
    for column in table.itercolumns() if len(table) > 1 else []:
        label = column[-1].as_py()
        if label in (None, ""):
            continue
        is_total = isinstance(label, str) and TOTAL.fullmatch(label.strip())
        if is_total and compute.index(column, label).as_py() == len(table) - 1:
            notes.append(f"Skipped the last row, {label!r}.")
            return _without_total(table[:-1], notes)
        break
    return table
