"""Gset and qbsolv files: lists of weighted pairs under a header that counts them."""

import os
import re
from typing import TextIO

import numpy as np
from scipy import sparse

from fastrbm._native.coding import both_ways
from fastrbm._native.text import read_entries
from fastrbm.spins.ising import Ising

MAX_NODES = 50_000_000
MAX_ENTRIES = 1_000_000_000
MAX_UNUSED = 1_000_000  # nodes beyond those that the entries can name
MAX_WEIGHT = 1e290  # so that sums are finite
MAX_LINE = 100_000  # characters
CHUNK = 2**18  # characters parsed at a time

type FilePath = str | os.PathLike[str]


def read_gset(path: FilePath) -> Ising:
    """The Max-Cut problem in a Gset (rudy) file.

    The header is ``nodes edges``, and each edge is ``i j weight``, with nodes numbered from 1.
    Node i is column i - 1 of a state. The limits are 50 million nodes and 1,000 million edges.

    Raises
    ------
    ValueError
        For a malformed file, with the number of the line.
    """
    with _open(path) as file:
        text = _Text(path, file, comments="#%c")
        words = text.header()
        if len(words) < 2 or (len(words) > 2 and words[2].lstrip("+-")[:1].isdecimal()):
            raise text.error("expected the header 'nodes edges'", " ".join(words))
        n_nodes = text.count(words[0], "nodes", MAX_NODES)
        n_edges = text.count(words[1], "edges", MAX_ENTRIES)
        rows, columns, weights = text.triangle(range(1, n_nodes + 1), n_edges)
    J = sparse.csr_array(both_ways(rows, columns, weights * -0.5, n_nodes), shape=(n_nodes,) * 2)
    return Ising._from_cut(J)


def read_qubo(path: FilePath, maximize: bool = False) -> Ising:
    """The QUBO problem in a qbsolv file. The format does not say whether to `maximize`.

    The header is ``p qubo 0 maxNodes nNodes nCouplers``, and each term is ``i j weight``, with
    variables numbered from 0. The limits are 50 million variables and 1,000 million terms.

    Raises
    ------
    ValueError
        For a malformed file, with the number of the line.
    """
    with _open(path) as file:
        text = _Text(path, file, comments="cC#")
        words = text.header()
        if len(words) != 6 or [word.lower() for word in words[:2]] != ["p", "qubo"]:
            raise text.error("expected 'p qubo 0 maxNodes nNodes nCouplers'", " ".join(words))
        n_nodes = text.count(words[3], "variables", MAX_NODES)
        n_terms = text.count(words[4], "linear terms", n_nodes)
        n_terms += text.count(words[5], "couplers", MAX_ENTRIES)
        rows, columns, terms = text.triangle(range(n_nodes), n_terms)
    places = rows.astype(np.int32), columns.astype(np.int32)
    return Ising.from_qubo(sparse.csr_array((terms, places), shape=(n_nodes,) * 2), maximize)


def _open(path: FilePath) -> TextIO:
    # Only numbers are read, so a comment may be in any encoding that extends ASCII.
    return open(path, encoding="utf-8-sig", errors="replace")


class _Text:
    """A file that is being read. Its lines that start with one of `comments` count as blank."""

    def __init__(self, path: FilePath, file: TextIO, comments: str) -> None:
        self.path, self.file, self.comments = path, file, comments
        self.line = 0  # the number of the last one read

    def error(self, problem: str, found: str | None = None, line: int | None = None) -> ValueError:
        detail = "" if found is None else f", but found {found.strip()[:60]!r}"
        if found and "\0" in found:
            detail = ". The file is not UTF-8 text"
        return ValueError(f"{self.path}, line {line or max(self.line, 1)}: {problem}{detail}.")

    def header(self) -> list[str]:
        while text := self._read(0):
            if words := text.split():
                return words
        return []

    def count(self, word: str, what: str, limit: int) -> int:
        if not (word.isdecimal() and len(word) < 20 and int(word) <= limit):
            raise self.error(f"expected a number of {what} from 0 to {limit:,}", word)
        return int(word)

    def triangle(self, nodes: range, n_entries: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rest as the sorted rows, columns and weights of an upper triangle, numbered from 0.

        Memory follows the file, not its header.
        """
        if len(nodes) > MAX_UNUSED + 2 * n_entries:
            raise self.error(f"{len(nodes):,} nodes are too many for {n_entries:,} entries")
        (i, j, lines), weights = self._entries(n_entries)
        rows, columns = np.minimum(i, j), np.maximum(i, j)
        rows -= nodes.start
        columns -= nodes.start

        def refuse(wrong: np.ndarray, problem: str) -> None:
            if wrong.any():
                at = wrong.argmax()
                raise self.error(problem.format(i[at], j[at]), line=lines[at])

        outside = (rows < 0) | (columns >= len(nodes))
        refuse(outside, f"nodes run from {nodes.start} to {nodes.stop - 1}, but found {{}} {{}}")
        refuse(
            ~(np.abs(weights) < MAX_WEIGHT), f"the weight must be finite, and under {MAX_WEIGHT}"
        )
        if len(i) > n_entries:
            problem = f"the header announces only {n_entries:,} entries"
            raise self.error(problem, line=lines[n_entries])
        if len(i) < n_entries:
            raise self.error(f"the file ends after {len(i):,} of {n_entries:,} entries")
        keys = rows * len(nodes) + columns
        if (keys[1:] > keys[:-1]).all():
            return rows, columns, weights
        order = np.argsort(keys)
        if not np.diff(keys[order]).all():  # to add the weights or to take one would be a guess
            is_repeat = np.ones(n_entries, bool)
            is_repeat[np.unique(keys, return_index=True)[1]] = False
            refuse(is_repeat, "the pair {} {} is listed twice")
        return rows[order], columns[order], weights[order]

    def _entries(self, limit: int) -> tuple[np.ndarray, np.ndarray]:
        """Rows of i, j and the line, and the weights, up to the end or a little past `limit`."""
        numbers, weights, first = [np.empty((3, 0), int)], [np.empty(0)], self.line + 1
        while limit >= 0 and (text := self._read(CHUNK)):
            plain = text if text.isascii() else re.sub(r"[^\S\n]", " ", text)
            whole, real, stop = read_entries(plain.encode(), first)
            if stop <= self.line:
                problem = "expected 'i j weight', as in '1 2 -0.5'"
                raise self.error(problem, text.split("\n")[stop - first], stop)
            numbers.append(whole)
            weights.append(real)
            limit, first = limit - len(real), stop
        return np.concatenate(numbers, axis=1), np.concatenate(weights)

    def _read(self, size: int) -> str:
        """About `size` characters, as whole lines: one at least, unless the file has ended."""
        start, rest = self.file.read(size), self.file.readline(MAX_LINE)
        if (text := start + rest) and not text.endswith("\n"):
            text += "\n"
        if any(mark in text for mark in self.comments):
            text = re.sub(rf"(?m)^[ \t]*[{self.comments}].*", "", text)
        self.line += text.count("\n")
        if len(rest) == MAX_LINE:
            raise self.error(f"the line has {MAX_LINE:,} characters or more")
        return text
