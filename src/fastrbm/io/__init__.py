"""Readers of users' files."""

from typing import TYPE_CHECKING

from fastrbm._core.lazy import on_first_use
from fastrbm.io.fasta import Alignment, read_fasta, write_fasta
from fastrbm.io.idx import read_idx

if TYPE_CHECKING:
    from fastrbm.io.graphs import read_gset, read_qubo
    from fastrbm.io.tables import read_table

__getattr__ = on_first_use(
    __name__, {"read_gset": "graphs", "read_qubo": "graphs", "read_table": "tables"}
)

__all__ = [
    "Alignment",
    "read_fasta",
    "read_gset",
    "read_idx",
    "read_qubo",
    "read_table",
    "write_fasta",
]
