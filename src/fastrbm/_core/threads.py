"""How many threads a kernel gets, and the guard that keeps BLAS to one."""

import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

import joblib
from threadpoolctl import ThreadpoolController

from fastrbm._native import runtime

# Scalar operations: below this, waking a second thread costs more than it saves. Work is reckoned
# for AVX-512, and takes two or three times as long on a processor without it.
SMALL_JOB = 2e5 if runtime.instruction_set() == "avx512" else 7e4

_forked = False
_usable_cores = cache(joblib.cpu_count)
_guard_lock = threading.Lock()
_guard_holders = 0
_old_limits: dict[Any, int] = {}  # of the pools that the guard has limited


def n_threads(work: float = math.inf) -> int:
    """The threads for a job of about `work` scalar operations between two synchronisations."""
    if _forked or work < SMALL_JOB:
        return 1
    limit = runtime.max_threads()
    if limit <= _usable_cores():
        return limit
    chosen_by_user = limit != runtime.n_processors() or "OMP_NUM_THREADS" in os.environ
    return limit if chosen_by_user else _usable_cores()


@cache
def pools() -> ThreadpoolController:
    """The thread pools of OpenMP and of both BLAS libraries."""
    import scipy.linalg  # noqa: F401  (the controller finds only what is loaded)

    return ThreadpoolController()


@cache
def _blas_pools() -> list[Any]:
    return pools().select(user_api="blas").lib_controllers


@contextmanager
def single_thread_blas() -> Iterator[None]:
    """Keep BLAS and LAPACK on one thread, where their bits do not depend on the thread count.

    The limit is global to the process, so the first holder sets it and the last one lifts it.
    """
    global _guard_holders
    with _guard_lock:
        if _guard_holders == 0:
            for pool in _blas_pools():  # in a quarter of the time of the controller's `limit`
                _old_limits[pool] = pool.get_num_threads()
                pool.set_num_threads(1)
        _guard_holders += 1
    try:
        yield
    finally:
        with _guard_lock:
            _guard_holders -= 1
            if _guard_holders == 0:
                for pool, limit in _old_limits.items():
                    pool.set_num_threads(limit)


def map_blocks[Result](
    function: Callable[[Any], Result], blocks: Sequence[Any], work: float
) -> Iterator[Result]:
    """`map` on threads, for NumPy code that takes about `work` scalar operations in all.

    BLAS stays on one thread. Ctrl-C waits for the blocks that have begun, so keep them short.
    """
    size = min(n_threads(work / 50), len(blocks))  # these threads must be started, not just woken
    with single_thread_blas():
        if size <= 1:
            yield from map(function, blocks)
            return
        with ThreadPoolExecutor(size) as pool:
            for start in range(0, len(blocks), 8 * size):  # which bounds the results that wait
                yield from pool.map(function, blocks[start : start + 8 * size])


def _after_fork() -> None:
    # libgomp's pool does not survive a fork: a child that asked for a team would wait for ever.
    global _forked, _guard_lock
    _forked, _guard_lock = True, threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
