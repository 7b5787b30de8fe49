"""One run of `fastrbm train`: fit and save, also after Ctrl-C."""

import signal
import time
from pathlib import Path
from typing import Any

import click
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from fastrbm._core.slices import progress
from fastrbm.cli.fitted import Fitted
from fastrbm.cli.messages import report, shows_progress
from fastrbm.cli.options import TABLE_SUFFIXES, keep_inputs
from fastrbm.cli.selection import Selection


def run(
    kind: Any,
    parameters: dict[str, Any],
    output: Path,
    resume: bool,
    seed: int | None,
    as_json: bool,
    **values: Any,
) -> None:
    selection = Selection.of(values)
    keep_inputs(output, selection.data, selection.labels)
    if output.suffix.lower() in TABLE_SUFFIXES:
        raise click.UsageError(f"A model file is not a table: name it {output.stem}.npz.")
    fitted = Fitted.load(output) if resume else Fitted(kind())
    if type(fitted.model) is not kind:
        raise ValueError(f"{output} holds a {fitted.name}, not a {kind.__name__}.")
    fitted.model.set_params(**parameters)
    if seed is not None:
        _set_known(fitted.model, random_state=seed)
    fitted, data, X, others = selection.read(fitted, resume)

    start = time.perf_counter()
    with data.locating(fitted.columns):
        _fit(fitted, X, others, output, resume)
    seconds = round(time.perf_counter() - start, 3)
    fitted.save(output)
    facts = {"model": fitted.name, "rows": data.n_rows if X is None else len(X)} | fitted.facts()
    report(facts | {"seconds": seconds, "saved": str(output)}, as_json)


def _fit(fitted: Fitted, X: Any, others: dict[str, Any], output: Path, resume: bool) -> None:
    model = fitted.model
    before = _set_known(model, verbose=shows_progress(), warm_start=resume)
    on_term = signal.signal(signal.SIGTERM, signal.default_int_handler)  # as from a scheduler
    try:
        try:
            if resume and "warm_start" not in before:
                _go_on(fitted, X, others)
            else:
                model.fit(X, **others)
        finally:
            signal.signal(signal.SIGTERM, on_term)
            model.set_params(**before)
    except KeyboardInterrupt:
        raise KeyboardInterrupt(_rescue(fitted, output, resume)) from None
    except ValueError as error:
        if "scale " in str(error).lower() and not fitted.steps:
            error.args = (f"{error} The options for that are --rescale and --binarize.",)
        raise


def _go_on(fitted: Fitted, X: Any, others: dict[str, Any]) -> None:
    """By `partial_fit`: the epochs that are left of `n_iter`, or as many again."""
    model, planned = fitted.model, getattr(fitted.model, "n_iter", 1)
    if not hasattr(model, "partial_fit"):
        raise click.UsageError(f"A {fitted.name} cannot resume: train it again.")
    n_left = planned - getattr(model, "n_iter_", 0)
    n_epochs = n_left if n_left > 0 else planned
    _set_known(model, verbose=0)
    with progress(n_epochs, fitted.name, "epoch", shows_progress()) as advance:
        for _ in range(n_epochs):
            model.partial_fit(X, **others)
            advance(1)


def _rescue(fitted: Fitted, path: Path, resume: bool) -> str:
    """Save a half-trained model, but never over another. Says what happened."""
    try:
        check_is_fitted(fitted.model)
    except NotFittedError:
        return "Nothing was learnt yet."
    while path.exists() and not resume:
        path = path.with_stem(f"{path.stem}-interrupted")
    fitted.save(path)
    return f"Saved what was learnt. To go on, run the command with --resume -o {path}"


def _set_known(model: Any, **parameters: Any) -> dict[str, Any]:
    """Set those of the parameters that the model has, and return their old values."""
    old = {name: value for name, value in model.get_params(False).items() if name in parameters}
    model.set_params(**{name: parameters[name] for name in old})
    return old
