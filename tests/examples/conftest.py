import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def example(tmp_path, monkeypatch):
    """`example("hopfield")` calls `main` of examples/hopfield.py in `tmp_path`, for its result."""
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("agg")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLES)

    def run(name, *args, **options):
        return runpy.run_path(str(EXAMPLES / f"{name}.py"))["main"](*args, **options)

    yield run
    pyplot.close("all")
