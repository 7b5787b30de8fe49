"""`fastrbm plot`."""

from pathlib import Path
from typing import Any

import click

from fastrbm.cli import options
from fastrbm.cli.messages import report
from fastrbm.cli.parameters import Value
lazy from fastrbm.cli.fitted import Fitted
lazy from fastrbm.cli.pictures import Scene


@click.command()
@options.model_file
@click.argument("data_file", metavar="[DATA]", type=options.FILE, required=False)
@options.output("The picture", (".png", ".svg", ".pdf", ".jpg"), required=True)
@click.option(
    "--kind",
    multiple=True,
    metavar="NAMES",
    help="Of u-matrix, hits, labels, planes, mesh, filters, samples, reconstructions, patterns, "
    "recall, energy, curve, regions, confusion, errors, forecast and hindcast.  "
    "[default: an overview]",
)
@click.option(
    "--shape", type=Value(()), metavar="HxW", help="Of a row as an image.  [default: square]"
)
@options.together(options.targets, options.seed, options.threads, options.as_json, options.reading)
def plot(
    model_file: Path,
    data_file: Path | None,
    output: Path,
    kind: tuple[str, ...],
    shape: tuple[int, int] | None,
    target: tuple[str, ...],
    labels: Path | None,
    seed: int | None,
    as_json: bool,
    **reading: Any,
) -> None:
    """Draw a saved model, and with DATA how it fits.

    \b
    Examples:
      fastrbm plot map.npz wines.csv --target grape -o map.png
      fastrbm plot digits.npz --kind filters,samples -o digits.pdf
    """
    scene = Scene(Fitted.load(model_file, seed), shape)
    kinds = ",".join(kind).split(",") if kind else []
    if data_file is None:
        kinds = scene.draw(kinds, output)
    else:
        data, scene.X, scene.y = scene.fitted.examples(data_file, target, labels, reading)
        with data.locating(scene.fitted.columns):
            kinds = scene.draw(kinds, output)
    report({"drawn": kinds, "saved": str(output)}, as_json)
