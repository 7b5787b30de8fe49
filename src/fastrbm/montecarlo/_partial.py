"""Keeping the work of a run that ends early."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def keeping(result: Callable[[], Any]) -> Iterator[None]:
    """Hand the work so far to the user with any exception, Ctrl-C included."""
    try:
        yield
    except BaseException as error:
        error.partial_result = result()  # type: ignore[attr-defined]
        error.add_note("The work so far is in this exception's `partial_result`.")
        raise
