"""Options made from the signature and the numpydoc of an estimator or a function."""

import inspect
import json
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

import click

import fastrbm

PREFIX = "parameter_"
SET_BY_COMMAND = ("random_state", "verbose", "warm_start")
CONSTANTS = {"none": None, "true": True, "false": False}


def options_of(target: Callable[..., Any], skip: Collection[str]) -> list[click.Option]:
    """An option for each parameter. `given` picks out those that the user typed."""
    described, options = descriptions(target), []
    for name, parameter in inspect.signature(target).parameters.items():
        if name in skip:
            continue
        kind, about = described.get(name, ("", ""))
        flag, default = f"--{name.replace('_', '-')}", parameter.default
        if default not in (None, parameter.empty):
            about += f"  [default: {spelling(default)}]"
        settings: dict[str, Any] = {"type": Value(default), "metavar": _metavar(kind, default)}
        if isinstance(default, bool):
            flag, settings = f"{flag}/--no-{flag[2:]}", {}
        required = default is parameter.empty
        options.append(
            click.Option([flag, PREFIX + name], help=about.strip(), required=required, **settings)
        )
    return options


def given(values: dict[str, Any]) -> dict[str, Any]:
    """Take the options of `options_of` out of `values`, and return the typed ones by parameter."""
    source = click.get_current_context().get_parameter_source
    ours = {name: values.pop(name) for name in list(values) if name.startswith(PREFIX)}
    typed = (name for name in ours if source(name) is click.core.ParameterSource.COMMANDLINE)
    return {name.removeprefix(PREFIX): ours[name] for name in typed}


class Value(click.ParamType):
    """A number, numbers as in 500,200 or 10x12, none, true, false, JSON, a word, or words."""

    name = "value"

    def __init__(self, default: Any) -> None:
        self.is_sequence = isinstance(default, tuple)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value.lower() in CONSTANTS:
            return CONSTANTS[value.lower()]
        if value.startswith("{"):
            try:
                return json.loads(value)
            except ValueError:
                self.fail("""expected JSON, as in '{"k": 2}'.""")
        with suppress(ValueError):
            parts = re.split("[,xX]", value.strip("()[]"))
            numbers = tuple(_number(part) for part in parts if part.strip())
            return numbers if self.is_sequence or len(parts) > 1 or not numbers else numbers[0]
        return tuple(map(str.strip, value.split(","))) if "," in value else value


def spelling(value: Any) -> str:
    """A value as it is typed."""
    if isinstance(value, tuple | list):
        return ",".join(map(spelling, value))
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def descriptions(target: Callable[..., Any]) -> dict[str, tuple[str, str]]:
    """(type, text) of each parameter, also from base classes and classes that are cited."""
    docs = [inspect.cleandoc(each.__doc__ or "") for each in getattr(target, "__mro__", [target])]
    cited = [name for name in re.findall(r"`(\w+)`", docs[0]) if name in fastrbm.__all__]
    docs += [inspect.getdoc(getattr(fastrbm, name)) or "" for name in cited]
    found: dict[str, tuple[str, str]] = {}
    for doc in docs:
        section = re.search(r"^Parameters\n-+\n(.*?)(\n\n\S|\Z)", doc, re.MULTILINE | re.DOTALL)
        for names, kind, text in re.findall(
            r"^(\w[\w, ]*?)(?: : (.*))?$((?:\n +.*)*)", section[1] if section else "", re.MULTILINE
        ):
            for name in re.findall(r"\w+", names):
                old_kind, old_text = found.get(name, ("", ""))
                found[name] = old_kind or kind, old_text or " ".join(text.replace("`", "").split())
    return found


def _metavar(kind: str, default: Any) -> str:
    if kind.startswith("{"):
        choices = dict.fromkeys(re.findall('"([^"]+)"', kind))
        return f"[{'|'.join(choices)}]"
    if isinstance(default, tuple):
        return "N,N"
    return {"int": "N", "flo": "X", "dic": "JSON"}.get(kind[:3], "VALUE")


def _number(text: str) -> int | float:
    return int(text) if text.strip().lstrip("-").isdecimal() else float(text)
