"""`fastrbm anneal`."""

import time
from functools import cached_property
from pathlib import Path
from typing import Any

import click

import fastrbm
from fastrbm.cli import options, parameters
from fastrbm.cli.messages import report, shows_progress
lazy from fastrbm.cli.output import emit, named

NOT_OPTIONS = ("model", "rng", "verbose", "initial_states", "clamp", "client")


class WithAnnealOptions(click.Command):
    """Adds the parameters of `fastrbm.anneal`, once this subcommand is chosen."""

    @cached_property
    def _drawn(self) -> list[click.Option]:
        return parameters.options_of(fastrbm.anneal, NOT_OPTIONS)

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        *own, help_option = super().get_params(ctx)
        return [*own, *self._drawn, help_option]


@click.command(cls=WithAnnealOptions)
@click.argument("file", type=options.FILE)
@click.option("--maximize", is_flag=True, help="Seek the highest value of a QUBO, not the lowest.")
@options.output("Write every read, best first", options.TABLE_SUFFIXES)
@options.together(options.seed, options.threads, options.as_json)
def anneal(
    file: Path, maximize: bool, output: Path | None, seed: int | None, as_json: bool, **values: Any
) -> None:
    """Solve a Max-Cut or QUBO problem by simulated annealing.

    FILE is a Gset graph, whose cut is always maximised, or a qbsolv file. Ctrl-C gives the best
    state so far.

    \b
    Examples:
      fastrbm anneal G1.txt --time-limit 5
      fastrbm anneal bqp250_1.qubo --maximize --json
    """
    options.keep_inputs(output, file)
    is_qubo = _is_qubo(file)
    model = fastrbm.io.read_qubo(file, maximize) if is_qubo else fastrbm.io.read_gset(file)
    start, stopped = time.perf_counter(), None
    try:
        reads = fastrbm.anneal(
            model, rng=seed, verbose=shows_progress(), **parameters.given(values)
        )
    except KeyboardInterrupt as interrupt:
        if not hasattr(interrupt, "result"):
            raise
        reads, stopped = interrupt.result, interrupt
    seconds = round(time.perf_counter() - start, 3)
    goal = "objective" if is_qubo else "cut"
    if output:
        order = (-reads.energies if reads.maximize else reads.energies).argsort(kind="stable")
        nodes = [f"x{node + (not is_qubo)}" for node in range(model.n_spins)]
        emit({goal: reads.energies[order]} | named(reads.states[order], nodes), {}, output, False)
    state = reads.best_state
    facts = {
        goal: reads.best_energy,
        "sought": "maximum" if reads.maximize else "minimum",
        "reads": len(reads.energies),
        "reads_at_best": (reads.energies == reads.best_energy).sum(),
        "seconds": seconds,
        "state": state if as_json else "".join("1" if on else "0" for on in state > 0),
    }
    report(facts, as_json)
    if stopped:
        raise stopped


def _is_qubo(path: Path) -> bool:
    """Whether the first line that is not a comment is qbsolv's "p" line."""
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        starts = (line.lstrip()[:1].lower() for line in iter(lambda: file.readline(2**20), ""))
        return next((start for start in starts if start not in "c#%"), "") == "p"
