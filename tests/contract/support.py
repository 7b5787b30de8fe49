import gc
import itertools
import os
import signal
import threading
import time
from types import SimpleNamespace

import pytest

from fastrbm._core import slices
from fastrbm._core.threads import n_threads


def only(applies):
    """Run a contract test on the cases for which `applies(case)` holds."""

    def mark(test):
        test.applies = applies
        return test

    return mark


def has_parameter(*names):
    return lambda case: all(name in case.make().get_params() for name in names)


def ticking(seconds, ctrl_c=None):
    """A stand-in for `time`, whose readings are `seconds` apart. Number `ctrl_c` is interrupted."""
    readings = itertools.count()

    def perf_counter():
        number = next(readings)
        if number == ctrl_c:
            raise KeyboardInterrupt
        return number * seconds

    return SimpleNamespace(perf_counter=perf_counter)


def cut_short(function, n_readings=40):
    """Interrupt `function` at the same point in every run, by counting readings of the clock."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(slices, "time", ticking(slices.SLICE_SECONDS, ctrl_c=n_readings))
        with pytest.raises(KeyboardInterrupt) as caught:
            function()
    return caught.value


def interrupt(function, after=0.4):
    """Press Ctrl-C once `function` has had `after` seconds; return the seconds it took to stop.

    Both are processor time of the calling thread, so a busy machine does not matter. If that thread
    only waits for a pool, the pool's time for each thread counts toward `after`. How far the job
    gets differs from run to run: to test what it has learnt by then, use `cut_short`.
    """
    if not hasattr(time, "pthread_getcpuclockid"):
        pytest.skip("needs a per-thread clock")
    clock = time.pthread_getcpuclockid(threading.get_ident())
    start, pressed, finished = time.clock_gettime(clock), [], threading.Event()
    all_at_start = time.process_time()

    def press():
        while not finished.wait(0.01):
            shared = (time.process_time() - all_at_start) / (n_threads() + 1)
            if max(time.clock_gettime(clock) - start, shared) > after:
                pressed.append(time.clock_gettime(clock))
                os.kill(os.getpid(), signal.SIGINT)
                return

    watcher = threading.Thread(target=press)
    gc.disable()  # a full collection of the whole suite's objects is not the job's delay
    watcher.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            function()
        return time.clock_gettime(clock) - pressed[0]
    finally:
        finished.set()
        watcher.join()
        gc.enable()
