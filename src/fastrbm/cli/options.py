"""Options that several subcommands take."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click
lazy import pyarrow

lazy from fastrbm._core.threads import pools

type Decorator = Callable[[Any], Any]

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", ".npy")
FASTA_SUFFIXES = (".fasta", ".fa", ".faa", ".fna", ".fas", ".afa", ".a2m", ".a3m")


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def output(about: str, suffixes: Sequence[str] = (), **settings: Any) -> Decorator:
    """-o, checked before the work begins."""

    def check(ctx: click.Context, param: click.Parameter, path: Path | None) -> Path | None:
        if path is None:
            return None
        if not path.resolve().parent.is_dir():
            raise click.BadParameter(f"there is no folder {path.parent}.")
        if suffixes and path.suffix.lower() not in suffixes:
            raise click.BadParameter(f"the name must end in one of {', '.join(suffixes)}.")
        return path

    kind = click.Path(dir_okay=False, writable=True, path_type=Path)
    about += f" ({', '.join(suffixes)})." if suffixes else "."
    return click.option("-o", "--output", type=kind, callback=check, help=about, **settings)


def keep_inputs(output: Path | None, *inputs: Path | None) -> None:
    if output and output.exists() and any(path and output.samefile(path) for path in inputs):
        raise click.UsageError(f"{output} is an input, and would be lost. Choose another output.")


def _limit_threads(ctx: click.Context, param: click.Parameter, n_threads: int | None) -> None:
    if n_threads:
        ctx.with_resource(pools().limit(limits=n_threads))
        pyarrow.set_cpu_count(n_threads)


threads = click.option(
    "--threads",
    type=click.IntRange(1, 4096),
    metavar="N",
    expose_value=False,
    callback=_limit_threads,
    help="Use N threads, not all cores.",
)
seed = click.option("--seed", type=click.IntRange(0), metavar="N", help="Make the run repeatable.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
model_file = click.argument("model_file", metavar="MODEL_FILE", type=FILE)
table_output = output("Write a file in place of CSV on standard output", TABLE_SUFFIXES)
targets = together(
    click.option("--target", multiple=True, metavar="NAMES", help="The column(s) of the answers."),
    click.option("--labels", type=FILE, help="A file of the answers, in place of --target."),
)
reading = together(
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook.  [default: the first]"),
    click.option(
        "--header",
        type=click.IntRange(0),
        metavar="LINE",
        help="The line of the column names, or 0 for none.  [default: found]",
    ),
    click.option("--encoding", default="utf-8", metavar="NAME", help="Such as cp1252 or utf-16."),
    click.option("--decimal", type=click.Choice([".", ","]), help="Where the file leaves a doubt."),
    click.option("--date-format", metavar="FORMAT", help="Likewise, as in %d/%m/%Y."),
)
