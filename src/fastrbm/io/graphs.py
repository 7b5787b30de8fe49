"""Gset and qbsolv files: lists of weighted pairs under a header that counts them."""

import math
import os
from array import array
from collections.abc import Iterator
from typing import TextIO

import numpy as np
from scipy import sparse

from fastrbm.spins.ising import Ising

MAX_NODES = 50_000_000
MAX_ENTRIES = 1_000_000_000
MAX_LINE = 100_000  # characters

FilePath = str | os.PathLike[str]
Lines = Iterator[tuple[int, list[str]]]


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
        lines = _lines(path, file, comments="#%c")
        number, words = next(lines, (1, []))
        if len(words) < 2 or (len(words) > 2 and _is_number(words[2])):
            raise _error(path, number, "expected the header 'nodes edges'", words)
        n_nodes = _count(path, number, words[0], "nodes", MAX_NODES)
        n_edges = _count(path, number, words[1], "edges", MAX_ENTRIES)
        weights = _entries(path, lines, number, range(1, n_nodes + 1), n_edges)
    return Ising.from_maxcut(weights)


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
        lines = _lines(path, file, comments="cC#")
        number, words = next(lines, (1, []))
        if len(words) != 6 or [word.lower() for word in words[:2]] != ["p", "qubo"]:
            raise _error(path, number, "expected 'p qubo 0 maxNodes nNodes nCouplers'", words)
        n_nodes = _count(path, number, words[3], "variables", MAX_NODES)
        n_terms = _count(path, number, words[4], "linear terms", n_nodes)
        n_terms += _count(path, number, words[5], "couplers", MAX_ENTRIES)
        terms = _entries(path, lines, number, range(n_nodes), n_terms)
    return Ising.from_qubo(terms, maximize)


def _open(path: FilePath) -> TextIO:
    # Only numbers are read, so a comment may be in any encoding that extends ASCII.
    return open(path, encoding="utf-8-sig", errors="replace")


def _error(path: FilePath, number: int, problem: str, words: list[str] | None = None) -> ValueError:
    found = "" if words is None else f", but found {' '.join(words)[:60]!r}"
    if words and "\0" in "".join(words):
        found = ". The file is not UTF-8 text"
    return ValueError(f"{path}, line {number}: {problem}{found}.")


def _lines(path: FilePath, file: TextIO, comments: str) -> Lines:
    """The number and the words of each line that is neither blank nor a comment."""
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE), ""), 1):
        if len(line) == MAX_LINE:
            raise _error(path, number, f"the line has {MAX_LINE:,} characters or more")
        words = line.split()
        if words and words[0][0] not in comments:
            yield number, words


def _is_number(word: str) -> bool:
    return word.lstrip("+-")[:1].isdecimal()


def _count(path: FilePath, number: int, word: str, what: str, limit: int) -> int:
    if not (word.isdecimal() and len(word) < 20 and int(word) <= limit):
        raise _error(path, number, f"expected a number of {what} from 0 to {limit:,}", [word])
    return int(word)


def _entries(
    path: FilePath, lines: Lines, header: int, nodes: range, n_entries: int
) -> sparse.csr_array:
    """The ``i j weight`` lines as an upper triangle. Memory follows the file, not its header."""
    places, weights, number = array("q"), array("d"), header
    for number, words in lines:
        try:
            first, second, weight = words
            i, j, value = int(first), int(second), float(weight)
        except ValueError:
            raise _error(path, number, "expected 'i j weight', as in '1 2 -0.5'", words) from None
        if i not in nodes or j not in nodes:
            raise _error(path, number, f"nodes run from {nodes.start} to {nodes.stop - 1}", words)
        if not math.isfinite(value):
            raise _error(path, number, "the weight must be finite", words)
        if len(weights) == n_entries:
            raise _error(path, number, f"the header announces only {n_entries:,} entries")
        places.extend((i, j, number))
        weights.append(value)
    if len(weights) < n_entries:
        problem = f"the file ends after {len(weights):,} of {n_entries:,} entries"
        raise _error(path, number, problem)

    ends, other_ends, numbers = np.asarray(places).reshape(-1, 3).T
    rows = np.minimum(ends, other_ends) - nodes.start
    columns = np.maximum(ends, other_ends) - nodes.start
    matrix = sparse.csr_array((np.asarray(weights), (rows, columns)), shape=(len(nodes),) * 2)
    if matrix.nnz < n_entries:  # to add the weights or to take one would both be a guess
        is_new = np.zeros(n_entries, bool)
        is_new[np.unique(rows * len(nodes) + columns, return_index=True)[1]] = True
        at = is_new.argmin()
        raise _error(path, numbers[at], f"the pair {ends[at]} {other_ends[at]} is listed twice")
    return matrix
