"""Where the table lies in a file that a person saved: its separator, its header and its body."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import NamedTuple

from fastrbm.io.cells import MISSING, clean, is_number, is_numeric, marks_of

SEPARATORS = "\t;|,"  # a comma may be a decimal mark, so it loses a tie
MAX_UNIT_ROWS = 2
SET_HEADER = "Set the option header to the line of the column names, or to 0 if there are none"


class Line(NamedTuple):
    first: int  # from 1; a quoted cell may span lines
    last: int
    cells: list[str]

    @property
    def n_filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith("#")


@dataclass
class Layout:
    separator: str
    names: list[str] | None
    body: list[Line]  # its first lines
    n_skipped: int  # lines above the body
    notes: list[str]

    @property
    def columns(self) -> list[tuple[str, ...]]:
        """The cells of each column in the first lines."""
        return list(zip(*(line.cells for line in self.body), strict=True))

    @property
    def decimal(self) -> str | None:
        """The decimal mark, unless the first lines leave it in doubt."""
        cells = list(chain.from_iterable(line.cells for line in self.body))
        certain = {mark for mark in ".," if any(marks_of(x) == mark for x in cells if mark in x)}
        if not certain and self.separator != ";":
            return None if any(marks_of(cell) for cell in cells if "," in cell) else "."
        return certain.pop() if len(certain) == 1 else None


def find_layout(text: list[str], header: int | None) -> Layout:
    """The layout of a file that starts with these lines. `header` is a line number, or 0."""
    separator, lines = _split(text, header or 0)
    width = _usual_width(lines)
    full = [line for line in lines if len(line.cells) == width]
    settled = [line.cells for line in full[len(full) // 2 :]]
    numeric = [i for i, cells in enumerate(zip(*settled, strict=True)) if is_numeric(cells)]
    rows = _Rows(full, numeric)

    if header:
        head: Line | None = lines[0]
    else:
        head = None if header == 0 else rows.find_header()
    if head is None:
        start = next(filter(rows.has_number, rows.lines), rows.lines[0])
        above = [line for line in lines if line.first < start.first and not line.is_comment]
        if above and (header is None or rows.has_number(above[-1])):
            raise ValueError(
                f"line {above[-1].first} has {len(above[-1].cells)} cells, but line {start.first} "
                f"has {width}. Numbers with a decimal comma need quotes, or semicolons between "
                f"them. Otherwise: {SET_HEADER.lower()}"
            )
        body = [line for line in rows.lines if line.first >= start.first]
        return Layout(separator, None, body, start.first - 1, [])

    if len(head.cells) != width:
        raise ValueError(f"line {head.first} has {len(head.cells)} names for {width} columns")
    body, n_skipped = [line for line in rows.lines if line.first > head.first], head.last
    notes: list[str] = []
    while body and len(notes) < MAX_UNIT_ROWS and rows.is_text(body[0]):
        units = body.pop(0)
        notes.append(f"Skipped line {units.first}, as units: {' '.join(units.cells).strip()[:60]}")
        n_skipped = units.last
    if not body:
        raise ValueError("it has no rows under its header")
    names = [" ".join(clean(cell).split()).removeprefix("# ") for cell in head.cells]
    return Layout(separator, names, body, n_skipped, notes)


class _Rows:
    """The lines of full width, judged by what they hold in the columns that hold numbers."""

    def __init__(self, lines: list[Line], numeric: list[int]) -> None:
        self.lines, self.numeric = lines, numeric

    def has_number(self, line: Line) -> bool:
        return any(is_number(line.cells[i]) for i in self.numeric if i < len(line.cells))

    def n_words(self, line: Line) -> int:
        cells = (line.cells[i] for i in self.numeric)
        return sum(cell not in MISSING and not is_number(cell) for cell in cells)

    def is_text(self, line: Line) -> bool:
        return not self.has_number(line) and any(line.cells[i] not in MISSING for i in self.numeric)

    def find_header(self) -> Line | None:
        if not self.numeric:
            fullest = max(line.n_filled for line in self.lines)
            enough = fullest - (fullest > 2)  # row labels may have no name
            return next(line for line in self.lines if line.n_filled >= enough)
        # A line such as "Station,42" above the table has a number too, but only two cells.
        enough = min(3, max(line.n_filled for line in self.lines))
        start = next((x for x in self.lines if x.n_filled >= enough and self.has_number(x)), None)
        start = start or next(filter(self.has_number, self.lines))
        above = [line for line in self.lines if line.first < start.first and self.is_text(line)]
        if above:
            return _most_like_a_header(above)
        n_words = self.n_words(start)
        if 2 * n_words > len(self.numeric) or (n_words and self._counts_up(start)):
            return start
        following = self.lines[self.lines.index(start) + 1 :]
        if n_words or (following and self._counts_up(start) and not self._counts_up(following[0])):
            raise ValueError(f"line {start.first} may be names or data. {SET_HEADER}")
        return None

    def _counts_up(self, line: Line) -> bool:
        """Whether the numbers rise as years, wavelengths or column numbers do."""
        cells = [line.cells[i].replace(",", ".") for i in self.numeric if marks_of(line.cells[i])]
        if len(cells) < 3 or not all(re.fullmatch(r"\d+\.?\d*", cell) for cell in cells):
            return False
        steps = {round(float(b) - float(a), 6) for a, b in pairwise(cells)}
        return min(steps) > 0 and (len(steps) == 1 or len(cells) > 8)


def _most_like_a_header(lines: list[Line]) -> Line:
    """The line with the most names. Of equals, the first in the last block: units follow it."""

    def n_names(line: Line) -> int:  # the row labels of a data frame often have no name
        return 1 + len(set(line.cells[1:]) - {""}) if any(line.cells[1:]) else 0

    most = max(map(n_names, lines))
    best, *others = [line for line in lines if n_names(line) == most]
    previous = best
    for line in others:
        if line.first > previous.last + 1 or (best.is_comment and not line.is_comment):
            best = line
        previous = line
    return best


def _split(text: list[str], first: int) -> tuple[str, list[Line]]:
    """The separator that gives most lines one width, and the lines with content from `first`."""

    def split(separator: str) -> list[Line]:
        reader, lines, last = csv.reader(text, delimiter=separator), [], 0
        for cells in reader:
            line, last = Line(last + 1, reader.line_num, [*map(str.strip, cells)]), reader.line_num
            if line.n_filled and line.first >= first and not re.match("sep=.?$", cells[0]):
                lines.append(line)
        return lines

    def agreement(separator: str) -> int:
        lines = splits[separator]
        width = _usual_width(lines) if lines else 0
        return sum(len(line.cells) == width > 1 for line in lines)

    whole = "".join(text)
    splits = {each: split(each) for each in SEPARATORS if each in whole or each == ","}
    if not all(splits.values()):
        raise ValueError(f"it is empty{f' from line {first}' if first else ''}")
    separator = max(splits, key=agreement)
    if not agreement(separator):  # one column, or numbers between spaces as numpy.savetxt has them
        words = splits[separator][-1].cells[0].split(" ")
        if len(words) > 1 and all(map(marks_of, words)):
            text = [line.removeprefix("# ") for line in text]
            return " ", split(" ")
        separator = ","
    return separator, splits[separator]


def _usual_width(lines: list[Line]) -> int:
    """The commonest number of cells, and the greatest of equally common ones."""
    widths = Counter(len(x.cells) for x in [x for x in lines if not x.is_comment] or lines)
    return max(widths, key=lambda width: (widths[width], width))
