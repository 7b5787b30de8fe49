"""Readers of users' files."""

from fastrbm.io.idx import read_idx

__all__ = ["read_idx"]
