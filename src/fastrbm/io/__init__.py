"""Readers of users' files."""

from fastrbm.io.graphs import read_gset, read_qubo
from fastrbm.io.idx import read_idx

__all__ = ["read_gset", "read_idx", "read_qubo"]
