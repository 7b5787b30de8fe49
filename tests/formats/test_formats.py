"""A model that was saved in any released format opens whole. Never rewrite these files."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.pipeline import Pipeline

import fastrbm
from fastrbm._core.model_file import FORMAT_VERSION
from fastrbm._core.saveable import Saveable, class_named
from tests.formats.write import answers, as_fitted

FILES = sorted(Path(__file__).parent.glob("v*/*.npz"))


def test_every_public_class_has_a_file_of_the_present_version():
    present = [path for path in FILES if path.parent.name == f"v{FORMAT_VERSION}"]
    public = {getattr(fastrbm, name, None) for name in fastrbm.__all__}
    classes = {kind for kind in public if isinstance(kind, type) and issubclass(kind, Saveable)}
    assert classes <= {type(fastrbm.load(path)) for path in present}


def test_every_class_that_can_be_saved_is_found_by_its_name():
    for name in [*fastrbm.__all__, "montecarlo", "sequences"]:
        getattr(fastrbm, name)
    kinds = [Saveable]
    for kind in kinds:
        kinds += [each for each in kind.__subclasses__() if each.__module__.startswith("fastrbm.")]
    leaves = [kind for kind in kinds if not kind.__subclasses__()]
    assert [kind for kind in leaves if class_named(kind.__name__) is not kind] == []


def test_files_open_whatever_has_been_imported():
    script = """if True:
        import sys, fastrbm, fastrbm.cli.startup
        fastrbm.cli.startup.defer_imports()
        print(*(type(fastrbm.load(path)).__name__ for path in sys.argv[1:]))
    """
    found = subprocess.check_output([sys.executable, "-c", script, *FILES], text=True)
    assert found.split() == [type(fastrbm.load(path)).__name__ for path in FILES]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_kept_model_answers_as_it_did_and_trains_on(path):
    with np.load(path.parent / "answers" / path.name) as file:
        expected = dict(file)
    model, X, y = fastrbm.load(path), expected.pop("X"), expected.pop("y", None)
    found = answers(model, X, y)
    assert expected
    for method, values in expected.items():
        np.testing.assert_allclose(found[method], values, rtol=1e-4, atol=1e-4, err_msg=method)

    if not hasattr(model, "fit") or isinstance(model, Pipeline):
        return
    X = as_fitted(model, X)
    assert [name for name in vars(clone(model).fit(X, y)) if not hasattr(model, name)] == []
    if hasattr(model, "partial_fit"):
        model.partial_fit(X, y)
    elif hasattr(model, "warm_start"):
        model.set_params(warm_start=True).fit(X, y)
    assert answers(model, X, y).keys() == found.keys()
