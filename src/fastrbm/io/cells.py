"""What the text in a column means: numbers, dates or labels."""

import re
import unicodedata
import warnings
from collections.abc import Iterable
from itertools import filterfalse, islice

import numpy as np
import pyarrow as pa
from pyarrow import compute
lazy import pandas as pd
lazy from pandas.tseries.api import guess_datetime_format

MISSING = ["", "NA", "N/A", "n/a", "na", "#N/A", "NaN", "nan", "NAN", "null", "NULL", "None", "?"]
GROUPING = " '\u00a0\u2019\u202f"  # between thousands, besides the mark that is not the decimal one
MINUS = "\u2212"
OTHER_MARK = {".": ",", ",": "."}
FORMULA = r"[=+\-@\t\r]"  # a spreadsheet runs a cell that starts so, unless an apostrophe leads


def _number_pattern(mark: str) -> str:
    whole = rf"([0-9]+|[1-9][0-9]{{0,2}}([{OTHER_MARK[mark]}{GROUPING}][0-9]{{3}})+)"
    digits = rf"({whole}([{mark}][0-9]*)?|[{mark}][0-9]+)(e[+-]?[0-9]+)?"
    return f"^[-+{MINUS}]?(?i:{digits}|inf|infinity)$"


PATTERNS = {mark: _number_pattern(mark) for mark in OTHER_MARK}  # for both re and Arrow's RE2
_MATCHERS = {mark: re.compile(pattern).match for mark, pattern in PATTERNS.items()}
is_number = re.compile("|".join(PATTERNS.values())).match
is_missing = frozenset(MISSING).__contains__


def marks_of(cell: str) -> str:
    """The decimal marks under which a cell is a number: "", ".", "," or, as for 1.234, both."""
    return "".join(mark for mark, matches in _MATCHERS.items() if matches(cell))


def is_numeric(cells: Iterable[str]) -> bool:
    """Whether half the cells that have a value are numbers, so that the others are mistakes."""
    filled = list(filterfalse(is_missing, cells))
    half = islice(filter(is_number, filled), (len(filled) + 1) // 2)
    return 2 * len(list(half)) >= len(filled) > 0


def to_numbers(text: pa.ChunkedArray, decimal: str | None) -> pa.ChunkedArray:
    """Float64, with null for a missing value. `decimal` settles cells that could go either way."""
    text = compute.utf8_trim_whitespace(text)
    text = compute.if_else(compute.is_in(text, pa.array(MISSING)), None, text)
    if compute.all(compute.match_substring_regex(text, "(?i)^(true|false)$"), min_count=0).as_py():
        return text.cast(pa.bool_()).cast(pa.float64())
    fits = {mark: compute.match_substring_regex(text, PATTERNS[mark]) for mark in PATTERNS}
    marks = [mark for mark in fits if compute.all(fits[mark]).as_py()]
    if not marks:
        best = max(fits, key=lambda mark: compute.sum(fits[mark]).as_py())
        row = compute.index(fits[best], False).as_py()
        hint = f" with {best!r} as its decimal mark" if marks_of(text[row].as_py()) else ""
        raise ValueError(f"{_at(text, row)}, which is not a number{hint}")
    if len(marks) == 2 and decimal is None:
        row = compute.index(compute.match_substring_regex(text, "[.,]"), True).as_py()
        if row >= 0:
            raise ValueError(
                f"{_at(text, row)}, whose mark may be decimal or part thousands. Set the option "
                "decimal to . or ,"
            )
    mark = decimal if decimal in marks else marks[0]
    text = compute.replace_substring_regex(text, f"[{OTHER_MARK[mark]}{GROUPING}+]", "")
    text = compute.replace_substring(compute.replace_substring(text, ",", "."), MINUS, "-")
    return text.cast(pa.float64())


def to_labels(text: pa.ChunkedArray) -> np.ndarray:
    """An array of strings, trimmed and with one spelling of each accent; "" where there is none."""
    labels, codes = to_coded_labels(text)
    return labels[codes]


def to_coded_labels(text: pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """The same as a short array of labels, and the place in it of each cell's."""
    coded = text.fill_null("").cast(pa.large_string()).combine_chunks().dictionary_encode()
    labels = [clean(label) for label in coded.dictionary.to_pylist()]
    return np.array(labels, object), coded.indices.to_numpy()


def clean(text: str) -> str:
    text = unicodedata.normalize("NFC", text).replace("\u00a0", " ").strip()
    return text[1:] if text[:1] == "'" and re.match(FORMULA, text[1:]) else text


def to_dates(text: pa.ChunkedArray, date_format: str | None) -> pd.DatetimeIndex:
    """Dates that share one format. The order of day and month must follow from the whole column."""
    labels = to_labels(text)
    formats = [date_format] if date_format else _date_formats(labels[0])
    zoned = bool(re.search(r":\d\d.*(Z|[+-]\d\d:?\d\d)$", labels[0]))
    readings = [pd.to_datetime(labels, format=each, errors="coerce", utc=zoned) for each in formats]
    whole = [dates for dates in readings if not dates.hasnans]
    if not whole:
        row = max((dates.isna().argmax() for dates in readings), default=0)
        raise ValueError(
            f"{_at(text, int(row))}, which is not a date like the others. If it is one, set the "
            "option date_format, as in %d/%m/%Y"
        )
    if not whole[0].equals(whole[-1]):
        row = int(np.argmax(whole[0] != whole[-1]))
        raise ValueError(
            f"{_at(text, row)}, where the day or the month may come first. Set the option "
            f"date_format to {' or '.join(formats)}"
        )
    return whole[0]


def _date_formats(example: str) -> list[str]:
    if re.match(r"\d{4}-\d\d", example):
        return ["ISO8601"]
    if re.fullmatch(r"\d{5}(\.\d+)?", example):  # a spreadsheet's serial number, of unknown epoch
        return []
    day_first = [False] if re.match(r"\d{4}", example) else [True, False]
    if re.match(r"\d+\.\d+\.", example):
        day_first = day_first[:1]  # nobody writes month.day.year
    with warnings.catch_warnings(action="ignore"):
        guesses = [guess_datetime_format(example, dayfirst=order) for order in day_first]
    return list(dict.fromkeys(filter(None, guesses)))


def _at(text: pa.ChunkedArray, row: int) -> str:
    return f"has {(text[row].as_py() or '')[:40]!r} in data row {row + 1}"
