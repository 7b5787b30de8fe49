"""`fastrbm show`."""

from pathlib import Path
from typing import Any

import click

from fastrbm.cli import options
from fastrbm.cli.messages import report

COMMANDS = {  # and the methods that serve each
    "predict": ["predict"],
    "transform": ["transform", "recall", "impute"],
    "sample": ["sample"],
    "score": ["score", "predict", "inverse_transform"],
}


@click.command()
@options.model_file
@options.as_json
def show(model_file: Path, as_json: bool) -> None:
    """Describe a saved model: its columns, its parameters and what it can do.

    \b
    Example:
      fastrbm show map.npz --json
    """
    from fastrbm.cli.fitted import Fitted

    fitted = Fitted.load(model_file)
    model = fitted.model
    facts: dict[str, Any] = {
        "model": fitted.name,
        "columns": fitted.columns or getattr(model, "n_features_in_", []),
        "target": fitted.targets,
        "classes": list(getattr(model, "classes_", [])),
        "rescaled": [type(step).__name__ for step in fitted.steps],
        "commands": [
            command
            for command, methods in COMMANDS.items()
            if any(hasattr(model, name) for name in methods)
        ],
    }
    facts = {name: fact for name, fact in facts.items() if fact != []}
    shown = ("n_iter_", "n_updates_", "loss_", "coef_", "intercept_")
    learnt = {name: getattr(model, name) for name in shown if hasattr(model, name)}
    parameters = model.get_params(deep=False)
    if as_json:
        report(facts | {"fitted": learnt, "parameters": parameters}, as_json)
    else:
        flags = {f"--{name.replace('_', '-')}": value for name, value in parameters.items()}
        report(facts | learnt | flags, as_json)
