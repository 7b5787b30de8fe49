"""`fastrbm predict`, `transform`, `sample` and `score`: a saved model at work."""

from pathlib import Path
from typing import Any
lazy import secrets

import click

from fastrbm.cli import options
from fastrbm.cli.messages import report
lazy from fastrbm.cli import results, series
lazy from fastrbm.cli.data import Data
lazy from fastrbm.cli.fitted import Fitted
lazy from fastrbm.cli.output import emit
lazy from fastrbm.io import write_fasta

data_file = click.argument("data_file", metavar="DATA", type=options.FILE)
on_rows = options.together(
    options.model_file, data_file, options.seed, options.threads, options.as_json, options.reading
)


def _model_and_data(
    model_file: Path, data_file: Path, seed: int | None, reading: dict[str, Any]
) -> tuple[Fitted, Data]:
    data = Data.read(data_file, **reading)
    return Fitted.load(model_file, seed), data


@click.command()
@options.table_output
@click.option("--probabilities", is_flag=True, help="Add the probability of each class.")
@click.option("--hindcast", is_flag=True, help="Forecast each row from those before it.")
@click.option("--level", default=0.9, show_default=True, help="Of a forecast's interval.")
@on_rows
def predict(
    model_file: Path,
    data_file: Path,
    output: Path | None,
    probabilities: bool,
    hindcast: bool,
    level: float,
    seed: int | None,
    as_json: bool,
    **reading: Any,
) -> None:
    """Predict classes, values or map units, or forecast a series.

    Columns are matched by name. The ids, dates and text of each row stand before its result.

    \b
    Examples:
      fastrbm predict grapes.npz new.csv --probabilities
      fastrbm predict map.npz wines.csv -o units.xlsx
      fastrbm predict river.npz river.csv
    """
    options.keep_inputs(output, model_file, data_file)
    fitted, data = _model_and_data(model_file, data_file, seed, reading)
    if series.is_forecaster(fitted.model):
        X, y = fitted.series(data, fitted.targets)
        emit(series.forecast(fitted.model, X, y, level, hindcast), {}, output, as_json)
        return
    X, used = fitted.rows(data)
    with data.locating(fitted.columns):
        columns = results.predictions(fitted, fitted.prepare(data, X), probabilities)
    emit(columns, data.keys(used), output, as_json)


@click.command()
@options.table_output
@click.option(
    "--method",
    type=click.Choice(["transform", "recall", "impute", "score-samples", "free-energy", "energy"]),
    help="The model's method.  [default: the first of these that it has]",
)
@on_rows
def transform(
    model_file: Path,
    data_file: Path,
    output: Path | None,
    method: str | None,
    seed: int | None,
    as_json: bool,
    **reading: Any,
) -> None:
    """Turn rows into features, recall them, or fill their gaps.

    \b
    Examples:
      fastrbm transform digits.npz t10k-images-idx3-ubyte.gz -o features.npy
      fastrbm transform map.npz survey.csv --method impute -o filled.csv
    """
    options.keep_inputs(output, model_file, data_file)
    fitted, data = _model_and_data(model_file, data_file, seed, reading)
    X, used = fitted.rows(data)
    with data.locating(fitted.columns):
        columns = results.transformed(fitted, X, fitted.prepare(data, X), method)
    emit(columns, data.keys(used), output, as_json)


@click.command()
@options.model_file
@options.output(
    "Write a file in place of CSV on standard output", (*options.TABLE_SUFFIXES, ".fasta")
)
@click.option(
    "-n", "--n-samples", default=10, show_default=True, type=click.IntRange(1), metavar="N"
)
@click.option("--n-steps", type=click.IntRange(1), metavar="N", help="Gibbs steps for each sample.")
@options.together(options.seed, options.threads, options.as_json)
def sample(
    model_file: Path,
    output: Path | None,
    n_samples: int,
    n_steps: int | None,
    seed: int | None,
    as_json: bool,
) -> None:
    """Draw new rows from a Boltzmann machine or a belief network.

    \b
    Examples:
      fastrbm sample digits.npz -n 100 --seed 1 -o samples.npy
      fastrbm sample family.npz -n 1000 -o designs.fasta
    """
    options.keep_inputs(output, model_file)
    fitted = Fitted.load(model_file, secrets.randbits(64) if seed is None else seed)
    is_fasta = output is not None and output.suffix.lower() == ".fasta"
    if is_fasta and not fitted.takes_text:
        raise click.UsageError("Only a model of sequences can write FASTA.")
    rows = fitted.method("sample")(n_samples, **({"n_steps": n_steps} if n_steps else {}))
    if output and is_fasta:
        write_fasta(output, rows)
    else:
        emit(results.like_data(fitted, rows), {}, output, as_json)


@click.command()
@options.targets
@click.option("--likelihood", is_flag=True, help="Estimate a Boltzmann machine's log-likelihood.")
@on_rows
def score(
    model_file: Path,
    data_file: Path,
    target: tuple[str, ...],
    labels: Path | None,
    likelihood: bool,
    seed: int | None,
    as_json: bool,
    **reading: Any,
) -> None:
    """Measure how well a model fits a file.

    The answers are in the column that the model was trained on, unless an option names others.

    \b
    Examples:
      fastrbm score grapes.npz held-out.csv
      fastrbm score digits.npz t10k-images-idx3-ubyte.gz --likelihood --json
    """
    fitted = Fitted.load(model_file, seed)
    data, X, y = fitted.examples(data_file, target, labels, reading)
    with data.locating(fitted.columns):
        report({"rows": data.n_rows} | results.scores(fitted, X, y, likelihood), as_json)
