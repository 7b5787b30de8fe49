"""Aligned FASTA: records of a ``>name`` line and a sequence, all of one length."""

import gzip
import io
import os
import re
import string
import zlib
from collections import Counter
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastrbm._core.files import replacing
from fastrbm._core.parameters import check_int
from fastrbm._native.text import read_records

MAX_BYTES = 2**30  # of a file once unpacked; a million sequences of 1,000 sites fit
SHORT_FILE = 2**24  # bytes; a longer one is measured before it is held
SYMBOLS = string.ascii_letters + string.digits + "-.*?"
NOT_A_SYMBOL = re.compile(f"[^{re.escape(SYMBOLS)}]")
PREAMBLE = re.compile(r"\s*+(?:[#;].*+\s*+)*+")
COMMENT = re.compile(r"\n;.*")
SPACES, INSERTIONS = b" \t\n", string.ascii_lowercase.encode() + b"."
NORMALIZED = bytes.maketrans(INSERTIONS, string.ascii_uppercase.encode() + b"-")

type FilePath = str | os.PathLike[str]


class Alignment(NamedTuple):
    """`sequences` is an array of single characters, records by sites, and `names` their headers."""

    sequences: np.ndarray
    names: list[str]


def read_fasta(path: FilePath, drop_insertions: bool | None = None) -> Alignment:
    """Read an alignment, gzipped if its name ends in .gz. Wrapped lines are joined.

    Parameters
    ----------
    path : str or Path
        A file of up to 1 GiB once unpacked.
    drop_insertions : bool, optional
        Whether lower-case letters and dots are insertions, which are left out. By default they are
        in files named .a2m or .a3m. Elsewhere they are read as capitals and gaps (``-``).

    Raises
    ------
    ValueError
        For a malformed file or sequences of unequal length, with the record at fault.
    """
    if drop_insertions is None:
        drop_insertions = Path(path).name.lower().removesuffix(".gz").endswith((".a2m", ".a3m"))
    try:
        return _parse(_read_text(path), SPACES + INSERTIONS if drop_insertions else SPACES)
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"Cannot read {path} as aligned FASTA: {error}.") from error


def write_fasta(
    path: FilePath, sequences: Any, names: Iterable[Any] | None = None, width: int = 60
) -> None:
    """Write strings, or rows of single characters, in lines of `width`; gzipped if named .gz.

    Records without `names` are numbered from 1. An existing file is replaced only by a whole one.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_fasta(f"{folder}/two.fasta", ["AC-", "ACD"], ["short", "long"])
    ...     sequences, names = read_fasta(f"{folder}/two.fasta")
    >>> sequences.tolist(), names
    ([['A', 'C', '-'], ['A', 'C', 'D']], ['short', 'long'])
    """
    check_int("width", width)
    rows = _as_strings(sequences)
    headers = [str(name) for name in (range(1, len(rows) + 1) if names is None else names)]
    if len(headers) != len(rows):
        raise ValueError(f"There are {len(rows)} sequences, but {len(headers)} names.")
    lines = []
    for header, row in zip(headers, rows, strict=True):
        if "\n" in header or "\r" in header:
            raise ValueError(f"The name {header!r} has a line break, which would end it.")
        lines += [f">{header}", *(row[at : at + width] for at in range(0, len(row), width))]
    try:
        _check_aligned(rows, headers)
    except ValueError as error:
        raise ValueError(f"Cannot write {path} as aligned FASTA: {error}.") from None
    content = "\n".join([*lines, ""]).encode()
    with replacing(path) as file:
        file.write(gzip.compress(content, 6, mtime=0) if _is_zipped(path) else content)


def _is_zipped(path: FilePath) -> bool:
    return os.fspath(path).lower().endswith(".gz")


def _read_text(path: FilePath) -> str:
    # Sequences are ASCII, so a header in another encoding can spoil nothing but itself.
    opener: Any = gzip.open if _is_zipped(path) else open
    with opener(path, "rb") as file:
        likely = 20 * os.path.getsize(path)  # `read` allocates all that it is asked for
        content = file.read(min(likely, SHORT_FILE, MAX_BYTES))
        if file.read(1):
            if file.seek(MAX_BYTES) == MAX_BYTES and file.read(1):
                raise ValueError(f"it has more than the limit of {MAX_BYTES:,} bytes")
            file.seek(0)
            content = file.read()
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", "replace").read()
    if "\0" in text:
        raise ValueError("it is not UTF-8 text (a gzipped file's name must end in .gz)")
    return text


def _parse(text: str, dropped: bytes) -> Alignment:
    text = PREAMBLE.sub("", text, count=1)
    text = COMMENT.sub("", text) if ";" in text else text
    if not text.startswith(">"):
        found = f"it starts with {text[:30]!r}" if text else "it is empty"
        raise ValueError(f"{found}, where a line '>name' should be")
    names, letters, lengths, are_symbols = read_records(text.encode(), _table(dropped))
    if not (are_symbols and lengths[0] and lengths.count(lengths[0]) == len(lengths)):
        bodies = (record.partition("\n")[2].encode() for record in text.split("\n>"))
        _check_aligned([body.translate(None, dropped).decode() for body in bodies], names)
    return Alignment(letters.view("U1").reshape(len(names), -1), names)


@cache
def _table(dropped: bytes) -> bytes:
    """The letter that each byte stands for: 0 for none, and 255 for one that is no symbol."""
    return bytes(
        0 if byte in dropped else NORMALIZED[byte] if chr(byte) in SYMBOLS else 255
        for byte in range(256)
    )


def _check_aligned(rows: list[str], names: list[str]) -> None:
    def record(number: int) -> str:
        return f"record {number + 1} ({names[number][:60]!r})"

    if not rows:
        raise ValueError("there are no sequences")
    if "".join(rows).encode().translate(None, SYMBOLS.encode()):
        number, found = next(pair for pair in enumerate(map(NOT_A_SYMBOL.search, rows)) if pair[1])
        assert found
        raise ValueError(
            f"{record(number)} has {found[0]!r} at site {found.start() + 1}, which is not a "
            "letter, a digit or one of - . * ?"
        )
    lengths = list(map(len, rows))
    if 0 in lengths:
        raise ValueError(f"{record(lengths.index(0))} has no sequence")
    usual = Counter(lengths).most_common(1)[0][0]
    for number, length in enumerate(lengths):
        if length != usual:
            raise ValueError(
                f"{record(number)} has {length} sites, but {record(lengths.index(usual))} has "
                f"{usual}. Align the sequences or, if lower case marks insertions, name the "
                "file .a3m"
            )


def _as_strings(sequences: Any) -> list[str]:
    array = np.asarray(sequences).astype(str)
    if array.ndim == 2 and array.size and (np.strings.str_len(array) == 1).all():
        array = np.ascontiguousarray(array, "U1").view(f"U{array.shape[1]}")[:, 0]
    if array.ndim != 1:
        raise ValueError("sequences must be a list of strings, or a table of single characters.")
    return array.tolist()
