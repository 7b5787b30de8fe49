"""`fastrbm info`."""

import click

from fastrbm import __version__
lazy from fastrbm._core.threads import n_threads, pools
lazy from fastrbm._native import runtime


@click.command()
def info() -> None:
    """Print the instruction set, the threads and the BLAS in use."""
    click.echo(f"fastrbm {__version__}")
    available = ", ".join(runtime.INSTRUCTION_SETS)
    click.echo(f"Instruction set: {runtime.instruction_set()} (available: {available})")
    click.echo(f"Threads: {n_threads()}" + ("" if runtime.OPENMP else " (built without OpenMP)"))
    for pool in pools().info():
        if pool["user_api"] == "blas":
            click.echo(
                f"BLAS: {pool['internal_api']} {pool['version']} {pool.get('architecture', '')}"
            )
