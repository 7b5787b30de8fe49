"""Keeping the work of a run that ends early."""

from collections.abc import Callable
from typing import Any


class keeping:
    """Hand the work so far to the user with any exception, Ctrl-C included."""

    def __init__(self, result: Callable[[], Any]) -> None:
        self.result = result

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        if error is not None:
            error.partial_result = self.result()
            error.add_note("The work so far is in this exception's `partial_result`.")
