import os
import random
import signal
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from fastrbm._core import threads
from fastrbm._native import runtime

settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _answer_ctrl_c():
    """A background job starts with SIGINT ignored, and the tests that send it would never end."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _repeatable(request, monkeypatch):
    """Unseeded generators differ from each other, but are the same in every run of a test."""
    entropy = random.Random(request.node.name)
    monkeypatch.setattr(np.random.bit_generator, "randbits", entropy.getrandbits)
    monkeypatch.setattr("secrets.randbits", entropy.getrandbits)
    np.random.seed(entropy.getrandbits(32))  # noqa: NPY002  (scikit-learn's default)


@pytest.fixture(params=runtime.INSTRUCTION_SETS)
def isa(request):
    """Run the test once on each instruction set that this processor has."""
    before = runtime.instruction_set()
    runtime.use_instruction_set(request.param)
    yield request.param
    runtime.use_instruction_set(before)


@pytest.fixture
def always_threaded(monkeypatch):
    """Give even small jobs every thread."""
    monkeypatch.setattr(threads, "SMALL_JOB", 0)


@pytest.fixture(scope="session")
def public_data():
    """A function from a name such as "gset" to that folder of FASTRBM_DATA; skips without it."""

    def folder(name):
        root = os.environ.get("FASTRBM_DATA")
        if not root or not (Path(root) / name).is_dir():
            pytest.skip(f"needs the public data set {name}/ in the folder FASTRBM_DATA")
        return Path(root) / name

    return folder


@pytest.fixture(scope="session")
def cluster():
    """Two worker processes of one thread each, on loopback. A worker that dies is replaced."""
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        worker_dashboard_address=None,
        memory_limit=0,
    ) as local:
        yield local


@pytest.fixture
def client(cluster):
    """A client of the shared cluster, which is Dask's default for the length of the test."""
    with cluster.get_client() as connected:
        connected.wait_for_workers(2, timeout=120)
        yield connected
