"""`fastrbm show`."""

from pathlib import Path

import click

from fastrbm.cli import options
from fastrbm.cli.messages import report
from fastrbm.cli.parameters import SET_BY_COMMAND, spelling
lazy from fastrbm.cli.fitted import Fitted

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
    """Describe a saved model, and what it can do.

    \b
    Example:
      fastrbm show map.npz --json
    """
    fitted = Fitted.load(model_file)
    model = fitted.model
    commands = [name for name, methods in COMMANDS.items() if set(methods) & set(dir(model))]
    facts = {"model": fitted.name} | fitted.facts() | {"commands": commands}
    shown = ("n_iter_", "n_updates_", "loss_", "coef_", "intercept_", "validation_scores_")
    learnt = {name: getattr(model, name) for name in shown if hasattr(model, name)}
    parameters = model.get_params(deep=False)
    if as_json:
        report(facts | {"fitted": learnt, "parameters": parameters}, as_json)
    else:
        parameters["seed"] = parameters.get("random_state")
        typed = [name for name in parameters if name not in SET_BY_COMMAND]
        flags = {f"--{name.replace('_', '-')}": spelling(parameters[name]) for name in typed}
        report(facts | learnt | flags, as_json)
