"""Keeping the work of a run that ends early."""

from typing import Any


def keep(error: Any, result: Any) -> None:
    """Hand the work so far to the user with any exception, Ctrl-C included."""
    error.partial_result = result
    error.add_note("The work so far is in this exception's `partial_result`.")
