"""What the command says: results on standard output, and notes and errors on standard error."""

import gc
import json
import math
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from fastrbm.cli.startup import defer_imports

INTERRUPTED = 130  # the shell's status for Ctrl-C


class Program(click.Group):
    """The group of subcommands, whose every error is one line."""

    owns_process = False

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        self.owns_process = True
        # Collections while the libraries load, and at exit, would be a quarter of a short run.
        gc.set_threshold(500_000)
        try:
            return super().__call__(*args, **kwargs)
        finally:
            gc.freeze()

    def make_context(self, *args: Any, **kwargs: Any) -> click.Context:
        with _one_line():
            return super().make_context(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        with _one_line(), warnings.catch_warnings():
            if self.owns_process:
                defer_imports()
            warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")
            return super().invoke(ctx)


@contextmanager
def _one_line() -> Iterator[None]:
    try:
        yield
        return
    except click.exceptions.Exit, click.exceptions.NoArgsIsHelpError, BrokenPipeError:
        raise
    except KeyboardInterrupt as interrupt:
        status, text = INTERRUPTED, f"Interrupted. {interrupt}"
    except click.ClickException as error:
        status, text = error.exit_code, f"Error: {error.format_message()}"
    except MemoryError:
        status, text = 1, "Error: There is not enough memory for this."
    except OSError as error:
        about = f"{error.filename}: {error.strerror}." if error.filename else error
        status, text = 1, f"Error: {about}"
    except (ValueError, ImportError) as error:
        status, text = 1, f"Error: {error}"
    except Exception as error:
        status, text = 1, f"Error: {type(error).__name__}: {error}"
    note(text)
    raise click.exceptions.Exit(status)


def note(text: str) -> None:
    click.echo(_printable(" ".join(text.split())), err=True)


def shows_progress() -> int:
    return int(sys.stderr.isatty())


def listed(names: Sequence[Any], most: int = 12) -> str:
    shown = ", ".join(map(str, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def report(facts: dict[str, Any], as_json: bool) -> None:
    """Print a line for each fact, or one JSON object."""
    if as_json:
        print_json(facts)
        return
    width = max(map(len, facts))
    for name, value in facts.items():
        click.echo(_printable(f"{name.replace('_', ' '):{width}}  {_words(_plain(value))}"))


def print_json(value: Any) -> None:
    click.echo(json.dumps(_plain(value), default=str, allow_nan=False))


def _plain(value: Any) -> Any:
    """Lists for arrays, and None for what JSON has no number for."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _words(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}={item}" for key, item in value.items())
    if isinstance(value, list):
        return listed([_words(item) for item in value])
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _printable(text: str) -> str:
    """Text from a file must not steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", "?", text)
