"""Aligned FASTA: records of a ``>name`` line and a sequence, all of one length."""

import gzip
import os
import re
import string
import zlib
from collections import Counter
from collections.abc import Iterable
from functools import cache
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
COMMENT = re.compile(rb"\n;.*")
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
        drop_insertions = os.fspath(path).lower().removesuffix(".gz").endswith((".a2m", ".a3m"))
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


def _read_text(path: FilePath) -> bytes:
    """With lines that end in a line feed."""
    is_zipped = _is_zipped(path)
    opener: Any = gzip.open if is_zipped else open
    with opener(path, "rb") as file:
        likely = os.path.getsize(path) * (20 if is_zipped else 1)  # `read` allocates all of it
        text: bytes = file.read(min(likely, SHORT_FILE, MAX_BYTES))
        if file.read(1):
            if file.seek(MAX_BYTES) == MAX_BYTES and file.read(1):
                raise ValueError(f"it has more than the limit of {MAX_BYTES:,} bytes")
            file.seek(0)
            text = file.read()
    if b"\0" in text:
        raise ValueError("it is not UTF-8 text (a gzipped file's name must end in .gz)")
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _parse(text: bytes, dropped: bytes) -> Alignment:
    # Sequences are ASCII, so a header in another encoding can spoil nothing but itself.
    if not text.startswith(b">"):
        rest = PREAMBLE.sub("", text.decode("utf-8-sig", "replace"), count=1)
        if not rest.startswith(">"):
            found = f"it starts with {rest[:30]!r}" if rest else "it is empty"
            raise ValueError(f"{found}, where a line '>name' should be")
        text = rest.encode()
    text = COMMENT.sub(b"", text) if b";" in text else text
    names, letters, is_sound = read_records(text, _table(dropped))
    if not (is_sound and len(letters)):
        bodies = (record.partition(b"\n")[2] for record in text.split(b"\n>"))
        rows = [body.translate(None, dropped).decode(errors="replace") for body in bodies]
        _check_aligned(rows, names)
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
