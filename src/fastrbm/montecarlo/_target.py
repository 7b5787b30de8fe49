"""The user's function: vectorised Python, or compiled for one point."""

import ctypes
import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import LowLevelCallable
lazy import numba
lazy from numba import types

from fastrbm._core.threads import n_threads
from fastrbm._native import chains as native

SIGNATURES = (
    "double (int, double *, void *)",
    "double (int, double const *, void *)",
    "double (int, double *)",
    "double (int, double const *)",
)
POINTERS = LowLevelCallable, ctypes._CFuncPtr  # type: ignore[attr-defined]
DOUBLE = np.dtype(float)


def is_compiled(function: Any) -> bool:
    return _kind(function.__class__) != "python"


class Target(native.Function):
    """A function of points with `n_dims` coordinates, which it is given as `dtype`."""

    _has_threads = False
    _guarded: Guarded | None = None

    def __init__(
        self, name: str, function: Any, n_dims: int, sign: float = 1.0, dtype: np.dtype = DOUBLE
    ) -> None:
        kind = _kind(function.__class__)
        if kind == "numba":
            self._guarded = guarded = _guard(function, n_dims, dtype)
            self.capsule, self._has_threads = guarded.capsule, guarded.has_threads
        elif kind == "pointer":
            if _calls_python(function):
                raise TypeError(
                    f"{name} is a Python function behind ctypes, which would hide its exceptions. "
                    "Pass a vectorised Python function or a Numba function."
                )
            self.capsule = _capsule(function)
        elif not callable(function):
            raise TypeError(f"{name} must be a function, not {type(function).__name__}.")
        elif dtype.type is not np.float64:
            self.function = lambda points: function(points.astype(dtype))

    @property
    def is_portable(self) -> bool:
        return self.capsule is None or hasattr(self.function, "py_func")

    def n_threads(self, work: float) -> int:
        return 1 if self._has_threads else n_threads(work)

    def replay(self, point: np.ndarray) -> None:
        """Raise the exception, if there was one, that a Numba function reported as NaN."""
        if self._guarded:
            self._guarded.raising(point.copy())

    def invalid(self, point: np.ndarray, place: str = "") -> ValueError:
        """The error for a value that is no log-density or energy."""
        self.replay(point)
        infinity = "+inf" if self.sign > 0 else "-inf"
        return ValueError(f"{self.name} is NaN or {infinity} at {describe(point)}{place}.")


def describe(point: Any) -> str:
    """A point with all its digits, so that the user can paste it into their function."""
    return np.array2string(np.asarray(point), separator=", ", floatmode="unique", threshold=100)


@lru_cache
def _kind(cls: type) -> str:
    if cls.__module__.startswith("numba.core."):
        return "numba"
    return "pointer" if issubclass(cls, POINTERS) else "python"


def _calls_python(function: Any) -> bool:
    kept = getattr(getattr(function, "function", function), "_objects", None) or {}
    return any(type(item).__name__ == "CThunkObject" for item in kept.values())


def _capsule(function: Any) -> Any:
    if not isinstance(function, LowLevelCallable) and function.argtypes is not None:
        function = LowLevelCallable(function)
    if getattr(function, "signature", None) not in SIGNATURES:
        raise TypeError(
            "A compiled function must be double f(int n, const double *x, void *data), with "
            f"its types declared, not {getattr(function, 'signature', function)}."
        )
    return tuple.__getitem__(function, 0)  # type: ignore[arg-type]


class Guarded(NamedTuple):
    compiled: Any  # which keeps the code behind `capsule` alive
    capsule: Any
    raising: Callable[[np.ndarray], Any]
    has_threads: bool  # Numba's own thread pool aborts the process if two threads enter it


@lru_cache(maxsize=64)
def _guard(function: Any, n_dims: int, dtype: np.dtype) -> Guarded:
    """A Numba function as a C function that gives NaN for errors.

    A bare `cfunc` returns 0 when it raises, which is a valid value. The length of the point is a
    constant here, so that the compiler can unroll the user's loops.
    """
    arguments = types.intc, types.CPointer(types.double), types.voidptr
    if hasattr(function, "ctypes"):  # a cfunc: its exceptions can only be caught in its source
        _capsule(function.ctypes)
        n_arguments = len(function.ctypes.argtypes)
        source = numba.njit(types.double(*arguments[:n_arguments]))(function.__wrapped__)
        at_point = numba.njit(lambda x: source(*(n_dims, x.ctypes, np.uintp(0))[:n_arguments]))
    elif dtype.type is np.float64:
        at_point = function
    else:
        at_point = numba.njit(lambda x: function(x.astype(dtype)))

    def guarded(n: int, x: Any, data: Any) -> float:
        try:
            return at_point(numba.carray(x, n_dims))
        except Exception:
            return math.nan

    try:
        compiled = numba.cfunc(types.double(*arguments))(guarded)
    except numba.TypingError as error:
        raise TypeError(
            "A Numba function must map one point, a float64 vector, to one number. "
            "Numba's own account of the mismatch is above."
        ) from error
    has_threads = bool(getattr(function, "targetoptions", {}).get("parallel"))
    return Guarded(compiled, _capsule(compiled.ctypes), at_point, has_threads)
