"""The `fastrbm` command. Each subcommand imports what it needs when it runs."""

import click

from fastrbm import __version__
from fastrbm.cli.anneal import anneal
from fastrbm.cli.apply import predict, sample, score, transform
from fastrbm.cli.demo import demo
from fastrbm.cli.info import info
from fastrbm.cli.messages import Program
from fastrbm.cli.plot import plot
from fastrbm.cli.show import show
from fastrbm.cli.train import train


@click.group(
    cls=Program,
    commands=[train, predict, transform, sample, score, plot, show, anneal, demo, info],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__)
def main() -> None:
    """Fast Boltzmann machines, deep belief networks and their relatives.

    \b
    Examples:
      fastrbm train som wines.csv -o map.npz
      fastrbm plot map.npz wines.csv -o map.png
      fastrbm train mlp-classifier wines.csv --target grape -o grapes.npz
      fastrbm predict grapes.npz new.xlsx -o predicted.csv
      fastrbm anneal G1.txt
    """
