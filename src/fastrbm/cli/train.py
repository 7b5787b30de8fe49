"""`fastrbm train`: a subcommand for each estimator."""

import inspect
import re
from typing import Any

import click

import fastrbm
from fastrbm.cli import options, parameters
lazy from fastrbm.cli import training

EXAMPLES = """\b
Examples:
  fastrbm train som wines.csv --shape 12x16 --topology hexagonal -o map.npz
  fastrbm train rbm train-images-idx3-ubyte.gz --binarize 127 -o digits.npz
  fastrbm train mlp-regressor houses.xlsx --target price --columns area,age -o prices.npz
  fastrbm train narx river.csv --target flow -o river.npz
"""
COMMON = options.together(
    click.argument("data", type=options.FILE),
    options.output("Where to save the model", required=True),
    click.option(
        "--columns",
        multiple=True,
        metavar="NAMES",
        help="The columns to learn from.  [default: all numbers, other than ids and dates]",
    ),
    click.option("--ignore", multiple=True, metavar="NAMES", help="Columns to leave out."),
    click.option("--weights", metavar="NAME", help="The column of row weights."),
    click.option("--drop-incomplete", is_flag=True, help="Leave out rows that lack a value."),
    click.option(
        "--rescale",
        type=click.Choice(["standard", "range", "none"]),
        help="Give each column mean 0 and variance 1, or the range 0 to 1.  "
        "[default: standard for a SOM on a table, else none]",
    ),
    click.option("--binarize", type=float, metavar="X", help="Values over X are 1, and others 0."),
    click.option("--resume", is_flag=True, help="Go on training the model in the output file."),
    options.seed,
    options.threads,
    options.as_json,
    options.reading,
)


class Estimators(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(command_name(name) for name in fastrbm.__all__ if _estimator(name))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        wanted = re.sub("[-_]", "", cmd_name.lower())
        kind = next((_estimator(name) for name in fastrbm.__all__ if name.lower() == wanted), None)
        if kind is None:
            known = ", ".join(self.list_commands(ctx))
            raise click.UsageError(f"There is no model {cmd_name!r}. Choose from {known}.")
        return _command(kind)


@click.group(cls=Estimators, subcommand_metavar="MODEL DATA -o FILE", epilog=EXAMPLES)
def train() -> None:
    """Train a model on a file, and save it.

    DATA is CSV, TSV, Excel, Parquet, npy, IDX or FASTA. 'fastrbm train MODEL --help' lists the
    options of a model. Ctrl-C saves what was learnt, and --resume goes on from there.
    """


def command_name(class_name: str) -> str:
    return re.sub(r"(?<=.)([A-Z][a-z])", r"-\1", class_name).lower()


def _estimator(name: str) -> Any:
    kind = getattr(fastrbm, name, None)
    return kind if hasattr(kind, "fit") else None


def _command(kind: type) -> click.Command:
    def run(**values: Any) -> None:
        typed = parameters.given(values)
        training.run(kind, typed, **values)

    name, summary = command_name(kind.__name__), (inspect.getdoc(kind) or "").split("\n\n")[0]
    supervised = inspect.signature(kind.fit).parameters["y"].default is not None  # type: ignore[attr-defined]
    run = options.targets(run) if supervised else run
    if hasattr(kind, "forecast"):
        run = click.option("--dates", metavar="NAME", help="The column of dates, of several.")(run)
    example = f"fastrbm train {name} data.csv{' --target NAME' * supervised} -o model.npz"
    command = click.command(
        name, help=summary.replace("`", ""), epilog=f"\b\nExample:\n  {example}"
    )(COMMON(run))
    command.params += parameters.options_of(kind, parameters.SET_BY_COMMAND)
    return command
