"""`fastrbm info`."""

import click


@click.command()
def info() -> None:
    """Print the instruction set, the threads and the BLAS in use."""
    from threadpoolctl import threadpool_info

    from fastrbm import __version__
    from fastrbm._core.threads import n_threads
    from fastrbm._native import runtime

    click.echo(f"fastrbm {__version__}")
    available = ", ".join(runtime.INSTRUCTION_SETS)
    click.echo(f"Instruction set: {runtime.instruction_set()} (available: {available})")
    click.echo(f"Threads: {n_threads()}" + ("" if runtime.OPENMP else " (built without OpenMP)"))
    for pool in threadpool_info():
        if pool["user_api"] == "blas":
            click.echo(
                f"BLAS: {pool['internal_api']} {pool['version']} {pool.get('architecture', '')}"
            )
