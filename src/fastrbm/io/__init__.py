"""Readers of users' files."""

from fastrbm.io.fasta import Alignment, read_fasta, write_fasta
from fastrbm.io.idx import read_idx
lazy from fastrbm.io.graphs import read_gset, read_qubo
lazy from fastrbm.io.tables import read_table

__all__ = [
    "Alignment",
    "read_fasta",
    "read_gset",
    "read_idx",
    "read_qubo",
    "read_table",
    "write_fasta",
]
