"""Long jobs run as short calls into C, so that Python sees Ctrl-C and can show progress."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

lazy from tqdm.auto import tqdm

SLICE_SECONDS = 0.1
FIRST_SLICE = 2e7  # scalar operations: some milliseconds, even without vectors

type Advance = Callable[[int], object]

_SILENT: AbstractContextManager[Advance] = nullcontext(lambda n: None)


def slices(
    n_steps: int, work: float, advance: Advance | None = None, stretch: float = 1
) -> Iterator[tuple[int, int]]:
    """Cut `n_steps` of about `work` operations each into (start, stop) runs of ~0.1 s * `stretch`.

    The cuts depend on the clock, so the result of the job must not depend on the cuts.
    """
    start, size = 0, int(stretch * FIRST_SLICE / (work + 1)) or 1
    while start < n_steps:
        stop = start + size if start + size < n_steps else n_steps
        began = time.perf_counter()
        yield start, stop
        if stop < n_steps:
            growth = stretch * SLICE_SECONDS / max(time.perf_counter() - began, 1e-9)
            size = int(size * min(growth, 8)) or 1
        if advance:
            advance(stop - start)
        start = stop


def progress(total: int, title: str, unit: str, verbose: int) -> AbstractContextManager[Advance]:
    """Enter this for a function that moves a bar on standard error by n. No `verbose`, no bar."""
    return _bar(total, title, unit) if verbose else _SILENT


@contextmanager
def _bar(total: int, title: str, unit: str) -> Iterator[Advance]:
    with tqdm(total=total, desc=title, unit=unit, unit_scale=total >= 10_000) as bar:
        yield bar.update
