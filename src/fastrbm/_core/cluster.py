"""More than one machine, on Dask, which is imported only once the user has passed an object of it.

Tasks change nothing that they are given, so Dask may repeat those of a worker that dies.
"""

import copy
import functools
import inspect
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse
lazy import dask
lazy import dask.array as da
lazy from dask.base import get_scheduler
lazy from distributed import as_completed

from fastrbm._core.rows import check_columns
from fastrbm._core.slices import Advance

FAN_IN = 8  # results that one task adds up


def is_dask(X: Any) -> bool:
    """Whether X is a Dask array or data frame."""
    return hasattr(type(X), "npartitions") and hasattr(X, "to_delayed")


def default_client() -> Any:
    """The client on which Dask computes, or None if it computes in this process."""
    owner = getattr(get_scheduler(), "__self__", None)
    return owner if hasattr(owner, "nthreads") else None


def is_on_workers(X: Any) -> bool:
    return is_dask(X) and default_client() is not None


def shares(client: Any, n_runs: int, multiple: int = 1) -> list[tuple[int, int]]:
    """(start, stop) of near-equal shares of the runs, one for each thread of the workers.

    Shares start at multiples of `multiple`, such as the number of runs that fill a vector.
    """
    if not hasattr(client, "nthreads"):
        raise TypeError(f"client must be a dask.distributed.Client, not {type(client).__name__}.")
    n_groups = -(-n_runs // multiple)
    n_shares = min(n_groups, max(1, sum(client.nthreads().values())))
    cuts = [min(n_runs, n_groups * share // n_shares * multiple) for share in range(n_shares + 1)]
    return list(itertools.pairwise(cuts))


def spread(
    client: Any,
    run: Callable[[int, int], Any],
    n_runs: int,
    advance: Advance | None = None,
    multiple: int = 1,
) -> list[Any]:
    """`run(start, stop)` for each of the `shares`, in order; with no `client`, one call here."""
    ranges = [(0, n_runs)] if client is None else shares(client, n_runs, multiple)
    jobs = [functools.partial(run, start, stop) for start, stop in ranges]

    def count(share: int) -> None:
        if advance:
            advance(ranges[share][1] - ranges[share][0])

    return run_jobs(client, jobs, count)


def run_jobs(
    client: Any, jobs: Sequence[Callable[[], Any]], on_done: Callable[[int], Any] = id
) -> list[Any]:
    """The result of each job, in order. `on_done` gets a job's number when it ends."""
    if client is None:
        return [(job(), on_done(number))[0] for number, job in enumerate(jobs)]
    with _large_tasks():
        futures = [client.submit(_Job(job, ()).run, pure=False) for job in jobs]
    try:
        results = {}
        for future in as_completed(futures, loop=client.loop):
            results[future] = future.result()
            on_done(futures.index(future))
        return [results[future] for future in futures]
    finally:
        client.cancel(futures)


class Blocks:
    """The rows of a Dask array or data frame, for a fit that reads them many times.

    With a client, the blocks are loaded once and stay on its workers; only results come back.

    Attributes
    ----------
    n_rows, n_columns : int
    starts, sizes : list of int
        The first row and the number of rows of each block that is not empty.
    """

    def __init__(self, X: Any, sample_weight: Any = None) -> None:
        X = _whole_rows(X)
        self._header = X._meta if hasattr(X, "columns") else np.empty((0, X.shape[1]))
        array = _kept(X.to_dask_array() if hasattr(X, "columns") else X)
        self.n_rows, self.n_columns = array.shape
        if not self.n_rows:
            raise ValueError("X has no rows.")
        sizes = array.chunks[0]
        weights = [None] * len(sizes)
        if sample_weight is not None:
            column = _kept(da.asarray(sample_weight))
            if column.shape not in ((), (self.n_rows,)):
                raise ValueError(f"sample_weight must have shape ({self.n_rows},).")
            weights = _handles(da.broadcast_to(column, (self.n_rows,)).rechunk((sizes,)))
        starts = itertools.accumulate(sizes, initial=0)
        blocks = zip(starts, sizes, _handles(array), weights, strict=False)
        self.starts, self.sizes, self._blocks, self._weights = map(
            list, zip(*(block for block in blocks if block[1]), strict=True)
        )

    def check_columns(self, model: Any, *, reset: bool) -> None:
        """Record (`reset`) or compare the width and the column names, as `check_rows` does."""
        check_columns(model, self._header, reset)

    def each(self, function: Callable[..., Any], *shared: Any, own: Any = None) -> list[Any]:
        """`function(block, weights, *shared)` for each block; `weights` is unchecked, or None.

        `shared` travels once to each worker. `own[i]`, if given, is block i's last argument.
        """
        return list(_compute(self._tasks(function, shared, own)))

    def total(self, function: Callable[..., Any], *shared: Any, own: Any = None) -> Any:
        """The sum of `each`, added with `+` on the workers, in an order that the blocks fix."""
        terms = self._tasks(function, shared, own)
        while len(terms) > 1:
            groups = [terms[start : start + FAN_IN] for start in range(0, len(terms), FAN_IN)]
            terms = [dask.delayed(functools.reduce)(operator.add, group) for group in groups]
        return _compute(terms)[0]

    def first_rows(self, n_rows: int) -> Any:
        """Up to so many rows of the first block."""
        return _compute([self._blocks[0][:n_rows]])[0]

    def mapped(self, function: Callable[..., Any], *shared: Any, sizes: Sequence[int]) -> Blocks:
        """New blocks of these `sizes`, each with its weights, as `each` would give them. Lazy."""
        new, pairs = copy.copy(self), self._tasks(function, shared, None)
        return new._holding([(pair[0], pair[1]) for pair in pairs], sizes)

    def _holding(self, pairs: Sequence[Any], sizes: Sequence[int]) -> Blocks:
        self._blocks, self._weights = map(list, zip(*pairs, strict=True))
        *self.starts, self.n_rows = itertools.accumulate(sizes, initial=0)
        self.sizes = list(sizes)
        return self

    def shuffled(self, n_blocks: int, key: int) -> Blocks:
        """The rows in random order, in `n_blocks` blocks that lie on as many threads of the client.

        The rows cross the network once. Each new block has an equal share of each old one.
        """
        client = default_client()
        deal, stack = dask.delayed(_deal, nout=n_blocks), dask.delayed(_stack, nout=2)
        old = zip(self._blocks, self._weights, self.starts, strict=True)
        pieces = client.persist([piece for block in old for piece in deal(*block, n_blocks, key)])
        threads = sorted((i, name) for name, n in client.nthreads().items() for i in range(n))
        homes = itertools.cycle([[name] for _, name in threads] or [[]])
        new = [
            client.persist(
                list(stack(pieces[i::n_blocks], key)),
                workers=home or None,
                allow_other_workers=True,
            )
            for i, home in zip(range(n_blocks), homes, strict=False)
        ]
        sizes = [len(range(i, self.n_rows, n_blocks)) for i in range(n_blocks)]
        return copy.copy(self)._holding(new, sizes)

    def _tasks(self, function: Callable[..., Any], shared: tuple[Any, ...], own: Any) -> list[Any]:
        job = dask.delayed(_Job(function, shared), traverse=False)
        extras = [()] * len(self.sizes) if own is None else [(item,) for item in own]
        return [
            dask.delayed(_Job.on_block)(job, f"rows {start} and on", block, weights, last=last)
            for start, block, weights, last in zip(
                self.starts, self._blocks, self._weights, extras, strict=True
            )
        ]


def blockwise(method: Callable[..., Any]) -> Callable[..., Any]:
    """Let a method that answers each row on its own turn Dask data into a lazy Dask array."""
    name = list(inspect.signature(method).parameters)[1]

    @functools.wraps(method)
    def wrapper(self: Any, *args: Any, **options: Any) -> Any:
        if len(args) == 1 and not options and type(args[0]) is np.ndarray:
            return method(self, args[0])  # in a third of the time of a call that unpacks
        if not is_dask(args[0] if args else options.get(name)):
            return method(self, *args, **options)
        X, *rest = args or [options.pop(name)]
        # The copy answers, so that the model may be trained on before the result is computed.
        bound = functools.partial(getattr(copy.deepcopy(self), method.__name__), **options)
        return _map_rows(_Job(bound, tuple(rest)), _whole_rows(X))

    wrapper.is_blockwise = True  # type: ignore[attr-defined]
    return wrapper


class _Job:
    """A function with its shared arguments, into which Dask does not look."""

    def __init__(self, function: Callable[..., Any], shared: tuple[Any, ...]) -> None:
        self.function, self.shared = function, shared

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Arrays arrive as views of a message, at any address; the kernels need them aligned."""
        vars(self).update(copy.deepcopy(state))

    def run(self) -> Any:
        return self.function(*self.shared)

    def on_block(self, place: str, *block: Any, last: tuple[Any, ...] = ()) -> Any:
        try:
            return self.function(*block, *self.shared, *last)
        except ValueError as error:
            error.add_note(f"Rows are counted within the Dask block that holds {place}.")
            raise

    def answer(self, place: str, block: Any, if_empty: Any, n_rows: int | None = None) -> Any:
        return np.asarray(self.on_block(place, block[:n_rows])) if block.shape[0] else if_empty


def _map_rows(job: _Job, X: Any) -> Any:
    node, answer = dask.delayed(job, traverse=False), dask.delayed(_Job.answer)
    blocks = _handles(X)
    sizes = [np.nan] * len(blocks) if hasattr(X, "columns") else X.chunks[0]
    places = [
        f"partition {number}" if np.isnan(start) else f"rows {start} and on"
        for number, start in enumerate(itertools.accumulate(sizes[:-1], initial=0))
    ]
    # The first row tells the shape and type of the answers, and shows a wrong width at once.
    for place, block in zip(places, blocks, strict=True):
        if (first := _compute([answer(node, place, block, None, 1)])[0]) is not None:
            break
    else:
        raise ValueError("X has no rows.")
    empty = first[:0]
    parts = [
        da.from_delayed(answer(node, place, block, empty), (size, *empty.shape[1:]), meta=empty)
        for place, block, size in zip(places, blocks, sizes, strict=True)
    ]
    return da.concatenate(parts)


def _deal(block: Any, weights: Any, start: int, n_hands: int, key: int) -> list[tuple[Any, Any]]:
    """Deal a block's rows like cards, going on where the block before it stopped."""
    block = block.tocsr() if sparse.issparse(block) else block
    order = np.random.default_rng([key, start]).permutation(block.shape[0])
    hands = (order[(hand - start) % n_hands :: n_hands] for hand in range(n_hands))
    return [(block[rows], None if weights is None else weights[rows]) for rows in hands]


def _stack(pieces: list[tuple[Any, Any]], key: int) -> tuple[Any, Any]:
    """The rows of the pieces, and their weights, in random order."""
    blocks, weights = zip(*pieces, strict=True)
    ends = np.cumsum([block.shape[0] for block in blocks])
    places = np.random.default_rng(key).permutation(ends[-1])
    order = places.argsort()
    if sparse.issparse(blocks[0]):
        rows = sparse.vstack(blocks, "csr")[order]
    else:  # with one copy
        rows = np.empty((ends[-1], blocks[0].shape[1]), np.result_type(*blocks))
        for block, own in zip(blocks, np.split(places, ends[:-1]), strict=True):
            rows[own] = block
    return rows, None if weights[0] is None else np.concatenate(weights)[order]


def _whole_rows(X: Any) -> Any:
    if X.ndim != 2:
        raise ValueError(f"X must have rows and columns, not {X.ndim} dimensions.")
    return X.optimize() if hasattr(X, "columns") else X.rechunk({1: -1})


def _handles(X: Any) -> Any:
    """A task for each block. Optimising them would let go of blocks that the workers hold."""
    handles = X.to_delayed(optimize_graph=False)
    return handles if hasattr(X, "columns") else handles.ravel()


def _kept(array: Any) -> Any:
    """The array with known sizes, on the workers if there are any: one machine may lack room."""
    if default_client():
        array = array.persist()
    return array.copy().compute_chunk_sizes() if np.isnan(array.size) else array


def _compute(tasks: Sequence[Any]) -> tuple[Any, ...]:
    with _large_tasks():
        return dask.compute(*tasks)


def _large_tasks() -> Any:
    """Models travel inside tasks. Dask advises scattering, which a worker's death would undo."""
    return dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"})
