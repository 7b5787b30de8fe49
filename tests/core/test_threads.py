import os
import subprocess
import sys

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from fastrbm._core import threads
from fastrbm._native import runtime

needs_openmp = pytest.mark.skipif(not runtime.OPENMP, reason="built without OpenMP")


def run_python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


@needs_openmp
def test_threads_follow_threadpoolctl_and_small_jobs_get_one():
    with threadpool_limits(runtime.n_processors() + 1):
        assert threads.n_threads() == runtime.n_processors() + 1
        assert threads.n_threads(100) == 1


@needs_openmp
def test_threads_follow_the_environment():
    code = "from fastrbm._native.runtime import max_threads; print(max_threads())"
    assert run_python(code, OMP_NUM_THREADS="5").stdout == "5\n"


def test_by_default_a_container_quota_counts(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(threads, "_usable_cores", lambda: 1)
    with threadpool_limits(runtime.n_processors()):
        assert threads.n_threads() == 1


def test_the_blas_guard_lifts_with_its_last_holder():
    def blas_threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2):
        before = blas_threads()
        first, second = threads.single_thread_blas(), threads.single_thread_blas()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert blas_threads() <= {1}
        second.__exit__(None, None, None)
        assert blas_threads() == before


def test_the_environment_picks_the_instruction_set():
    code = "from fastrbm._native.runtime import instruction_set; print(instruction_set())"
    assert run_python(code, FASTRBM_ISA="baseline").stdout == "baseline\n"
    assert "FASTRBM_ISA is 'mmx'" in run_python(code, FASTRBM_ISA="mmx").stderr


@pytest.mark.parametrize(("given", "used"), [({}, "5000"), ({"GOMP_SPINCOUNT": "7"}, "7")])
def test_waiting_threads_spin_briefly_and_the_environment_is_left_alone(given, used):
    plain = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    code = "import os, fastrbm._native.runtime; print(os.environ.get('GOMP_SPINCOUNT'))"
    environment = plain | given | {"OMP_DISPLAY_ENV": "verbose"}
    run = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True
    )
    assert run.stdout.strip() == str(given.get("GOMP_SPINCOUNT"))
    assert "GOMP_SPINCOUNT" not in run.stderr or f"GOMP_SPINCOUNT = '{used}'" in run.stderr
