"""Long jobs run as short calls into C, so that Python sees Ctrl-C and can show progress."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

SLICE_SECONDS = 0.1
FIRST_SLICE = 2e7  # scalar operations: some milliseconds, even without vectors

Advance = Callable[[int], object]


def slices(
    n_steps: int, work: float, advance: Advance | None = None, stretch: float = 1
) -> Iterator[tuple[int, int]]:
    """Cut `n_steps` of about `work` operations each into (start, stop) runs of ~0.1 s * `stretch`.

    The cuts depend on the clock, so the result of the job must not depend on the cuts.
    """
    start, size = 0, max(1, int(stretch * FIRST_SLICE / max(work, 1)))
    while start < n_steps:
        stop = min(start + size, n_steps)
        began = time.perf_counter()
        yield start, stop
        growth = min(8.0, stretch * SLICE_SECONDS / max(time.perf_counter() - began, 1e-9))
        if advance:
            advance(stop - start)
        start, size = stop, max(1, int(size * growth))


@contextmanager
def progress(total: int, title: str, unit: str, verbose: int) -> Iterator[Advance]:
    """Yield a function that moves a bar on standard error by n; with no `verbose`, no bar."""
    if not verbose:
        yield lambda n: None
        return
    from tqdm.auto import tqdm

    with tqdm(total=total, desc=title, unit=unit, unit_scale=total >= 10_000) as bar:
        yield bar.update
