from collections.abc import Callable

import numpy as np

from fastrbm._native.runtime import Rows

class Source:
    n_rows: int
    n_columns: int
    is_binary: bool  # all values are 0 or 1, as they are read
    suits_tables: bool  # see csrc/layer/tables.h
    rows: Rows | None
    bits: np.ndarray | None
    shift: np.ndarray | None
    scale: np.ndarray | None
    @staticmethod
    def of_rows(
        rows: Rows, shift: np.ndarray | None = None, scale: np.ndarray | None = None
    ) -> Source: ...
    @staticmethod
    def of_bits(n_rows: int, n_columns: int, density: float = 0) -> Source: ...
    @staticmethod
    def of_codes(rows: Rows, n_categories: int) -> Source: ...
    @staticmethod
    def of_values(n_rows: int, n_columns: int) -> Source: ...
    def add_rows(self, start: int, stop: int, weights: np.ndarray, sums: np.ndarray) -> None: ...
    def variance(self, numbers: np.ndarray) -> tuple[float, float]: ...
    def unpack(self, rows: np.ndarray | slice, n_threads: Callable[[float], int]) -> np.ndarray: ...
    def pack(self, out: Source, start: int, stop: int, n_threads: int) -> None: ...
