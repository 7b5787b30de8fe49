"""From a file of any kind to the rows that a model takes."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from fastrbm.cli.messages import listed, note
from fastrbm.cli.options import FASTA_SUFFIXES
from fastrbm.cli.startup import spare_pandas
from fastrbm.io import read_fasta, read_idx
from fastrbm.io.tables import Table, folded

type Names = Sequence[str]


@dataclass
class Data:
    """A file's rows: a table, whose columns are chosen by name, or else an array."""

    path: Path
    table: Table | None = None
    array: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    record_names: list[str] | None = None
    kept: np.ndarray | None = None  # the rows that are left, if some were dropped

    @classmethod
    def read(cls, path: Path, text: Names = (), **reading: Any) -> Data:
        """`text` names the columns that hold labels, and `reading` is for `Table`."""
        name = path.name.lower().removesuffix(".gz")
        if name.endswith(FASTA_SUFFIXES):
            return cls(path, None, *read_fasta(path))
        if name.endswith(".npy") or re.search(r"(\.idx\d?|idx\d-[a-z]+)$", name):
            array = _read_npy(path) if name.endswith(".npy") else read_idx(path)
            if not array.ndim or not array.size or array.dtype.kind not in "biufU":
                raise ValueError(f"{path} holds no rows of numbers: {array.dtype} {array.shape}.")
            return cls(path, None, array.reshape(len(array), -1))
        if name.endswith(".npz"):
            raise ValueError(f"{path} is where the data should be, but .npz is for models.")
        spare_pandas()
        table = Table(path, text=[*text, *",".join(text).split(",")], **reading)
        for remark in table.notes:
            note(remark)
        return cls(path, table)

    @property
    def n_rows(self) -> int:
        return self.table.n_rows if self.table else len(self.array)

    @property
    def named(self) -> Table:
        if self.table is None:
            raise ValueError(f"{self.path} has no named columns to choose from.")
        return self.table

    def find(self, typed: Names) -> list[str]:
        """The columns that options name: each is one name, or several with commas between."""
        parts = [[each] if self.named.has(each) else each.split(",") for each in typed]
        return list(dict.fromkeys(self.named.find(name) for part in parts for name in part))

    def usual_columns(self, without: Names, text: bool | None = False) -> list[str]:
        """The numbers, and the `text` too: by None, if there are none. Says what is left out."""
        by_kind = defaultdict(list)
        kinds = self._kinds(without)
        text = "number" not in kinds.values() if text is None else text
        wanted = ("number", "text") if text else ("number",)
        for name, kind in kinds.items():
            by_kind["used" if kind in wanted else kind].append(name)
        used = by_kind.pop("used", [])
        if by_kind:
            note(f"Left out: {'; '.join(f'{listed(v)} ({k})' for k, v in by_kind.items())}.")
        return used

    def _kinds(self, without: Names) -> dict[str, str]:
        unwanted = set(without)
        return {name: self.named.kind(name) for name in self.named.names if name not in unwanted}

    def matrix(self, columns: Names, text: bool) -> np.ndarray:
        """These columns, as text or as numbers, with NaN where a value is missing."""
        if not text:
            return self.named.numbers(columns)
        values = np.column_stack([self.named.labels(name) for name in columns])
        return np.where(values == "", np.nan, values)

    def labels(self, column: str | None) -> np.ndarray:
        """Classes as they are spelt, or as integers if they all are. A missing one is ""."""
        if column is None:
            return self.array[:, 0] if self.array.shape[1] == 1 else self.array
        distinct, codes = self.named.coded_labels(column)
        whole = [re.fullmatch(r"(0|-?[1-9][0-9]{0,17})([.,]0|[.,]00|\.)?", x) for x in distinct]
        if all(match or not label for match, label in zip(whole, distinct, strict=True)):
            numbers = [int(match[1]) if match else "" for match in whole]
            return np.array(numbers, int if all(whole) else object)[codes]
        spellings: dict[str, str] = {}
        for label in distinct:
            twin = spellings.setdefault(folded(label).rstrip("."), label)
            if twin != label and len(label) > 1:
                raise ValueError(
                    f"{self.path}: column {column!r} has both {twin!r} and {label!r}. Spell them "
                    "alike if they are one class, or further apart if they are two."
                )
        return distinct.astype(str)[codes]

    def keys(self, without: Names) -> dict[str, Any]:
        """The ids, dates and names that tell which row of a result is which."""
        if self.table is None:
            return {} if self.record_names is None else {"name": self.record_names}
        kinds = self._kinds(without)
        keys = [name for name, kind in kinds.items() if kind in ("id", "date", "text")]
        return {name: self.table.labels(name) for name in keys}

    @contextmanager
    def locating(self, columns: Names | None) -> Iterator[None]:
        """Turn the place in a model's error into the row and the column of the file."""
        try:
            yield
        except ValueError as error:
            place = re.search(r"(?<!data )row (\d+), column (\d+)", str(error))
            if place is None:
                raise
            text = str(error).replace("X contains NaN", f"{self.path} has no value")
            if columns and not text.startswith("y "):
                row, column = int(place[1]), columns[int(place[2])]
                row = row if self.kept is None else self.kept[row]
                text = text.replace(place[0], f"data row {row + 1}, column {column!r}")
            raise ValueError(re.sub(r"^X\b", lambda _: str(self.path), text)) from error


def read_targets(
    data: Data, columns: Names, labels: Path | None, are_classes: bool, encoding: str = "utf-8"
) -> np.ndarray:
    """The answers, from `columns` of the data or from all of the file `labels`."""
    source = data
    if labels:
        source = _read_labels(labels, data, encoding)
        names = source.table.names if source.table else []
        columns = [name for name in names if len(names) == 1 or source.named.kind(name) != "id"]
    if are_classes and len(columns) > 1:
        raise ValueError(f"A classifier takes one target, not {listed(columns)}.")
    if are_classes or not columns:
        return source.labels(columns[0] if columns else None)
    values = source.named.numbers(columns)
    return values[:, 0] if len(columns) == 1 else values


def _read_labels(path: Path, data: Data, encoding: str) -> Data:
    """A file whose rows go with those of `data`, in order."""
    source = Data.read(path, encoding=encoding)
    if (
        (table := source.table)
        and table.has_header
        and table.names[0] in table.labels(table.names[0])
    ):
        source = Data.read(path, encoding=encoding, header=0)  # the first line is a label too
    if source.n_rows != data.n_rows:
        raise ValueError(f"{data.path} has {data.n_rows:,} rows, but {path} has {source.n_rows:,}.")
    for name in source.table.names if source.table and data.table else []:
        if source.named.kind(name) == "id" and data.named.has(name):
            differs = source.named.labels(name) != data.named.labels(data.named.find(name))
            if differs.any():
                raise ValueError(
                    f"{data.path} and {path} differ in {name!r} at data row "
                    f"{differs.argmax() + 1}. Put their rows in the same order."
                )
    return source


def missing(values: Any) -> np.ndarray:
    """Which rows lack a value."""
    values = np.asarray(values)
    blank = values != values
    if values.dtype.kind in "OU":
        blank |= values == ""
    return blank.reshape(len(values), -1).any(axis=1)


def _read_npy(path: Path) -> np.ndarray:
    try:
        return np.asarray(np.lib.format.open_memmap(path, "r"))
    except Exception as error:
        raise ValueError(f"Cannot read {path} as npy: {str(error).rstrip('.')}.") from error
