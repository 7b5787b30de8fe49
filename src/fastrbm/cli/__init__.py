"""The `fastrbm` command. Each subcommand imports what it needs when it runs."""

import click

from fastrbm import __version__
from fastrbm.cli.demo import demo
from fastrbm.cli.info import info


@click.group(commands=[demo, info])
@click.version_option(__version__)
def main() -> None:
    """Fast Boltzmann machines, deep belief networks and their relatives."""
