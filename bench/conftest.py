"""The `race` fixture, and the table of ratios that `pytest bench` prints at its end."""

import os
import time
import timeit
from collections import defaultdict
from typing import NamedTuple

import pytest
from threadpoolctl import threadpool_info

# PyTorch and Numba may share fastrbm's OpenMP library. They get its default, not our shorter spin.
os.environ.setdefault("GOMP_SPINCOUNT", "300000")

from fastrbm._core.threads import n_threads
from fastrbm._native.runtime import instruction_set
from tests.conftest import public_data  # noqa: F401


class Entry(NamedTuple):
    seconds: float
    quality: str


ROWS = defaultdict(dict)


@pytest.fixture
def race(benchmark):
    """Time `run` as contender `who` of a row: "fastrbm", or a peer's name.

    The best of `rounds` counts, after calls of `warm_up`: one, or as many as fill `settle` seconds,
    in which the last contender's threads stop spinning. A short call, anyone's, gets up to 300 more
    rounds in 0.1 s, since three say little on a noisy machine. `quality` turns the result into the
    text beside the time. `scale` turns the time into the row's unit: a float, or a function of the
    result.
    """

    def measure(row, who, run, *, quality=None, rounds=3, warm_up=None, settle=0.0, scale=1.0):
        settled = time.perf_counter() + settle
        while warm_up:
            warm_up()
            if time.perf_counter() >= settled:
                break
        benchmark.group = row
        result = benchmark.pedantic(run, rounds=rounds)
        text = benchmark.extra_info["quality"] = quality(result) if quality else ""
        if benchmark.stats:
            factor = scale(result) if callable(scale) else scale
            best = benchmark.stats.stats.min
            n_more = min(int(0.1 / best), 300) if rounds > 1 else 0
            more = timeit.repeat(run, number=1, repeat=n_more)
            ROWS[row][who] = Entry(min([best, *more]) * factor, text)
        return result

    return measure


def pytest_terminal_summary(terminalreporter):
    write = terminalreporter.write_line
    terminalreporter.section("ratio to the fastest peer")
    kernels = {pool.get("architecture") for pool in threadpool_info()} - {None}
    write(f"{instruction_set()}, {n_threads()} threads; BLAS kernel {', '.join(sorted(kernels))}\n")
    write("| Work | fastrbm | Peers, fastest first | Ratio |\n|---|---|---|---|")
    for row, entries in ROWS.items():
        ours = entries.get("fastrbm")
        peers = sorted((entry, who) for who, entry in entries.items() if who != "fastrbm")
        listed = "; ".join(f"{who} {describe(entry)}" for entry, who in peers)
        ratio = f"{peers[0][0].seconds / ours.seconds:,.1f}x" if ours and peers else ""
        write(f"| {row} | {describe(ours) if ours else ''} | {listed} | {ratio} |")


def describe(entry):
    unit, size = next(
        pair
        for pair in (("s", 1), ("ms", 1e-3), ("us", 1e-6), ("ns", 1e-9))
        if entry.seconds >= pair[1] or pair[0] == "ns"
    )
    return f"{entry.seconds / size:.3g} {unit}" + (f" ({entry.quality})" if entry.quality else "")
