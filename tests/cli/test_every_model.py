"""Each estimator of the contract goes through every subcommand that `show` lists for it."""

import inspect
import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastrbm
from fastrbm.cli.parameters import spelling
from fastrbm.cli.train import command_name
from tests.contract.cases import ModelCase, collect

CASES = {case.model: case for case in reversed(collect(ModelCase))}
CASES = [case for kind, case in CASES.items() if kind.__name__ in set(fastrbm.__all__) - {"NARX"}]


def as_options(parameters):
    for name, value in parameters.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            yield f"--{'' if value else 'no-'}{flag}"
        else:
            text = json.dumps(value) if isinstance(value, dict) else spelling(value)
            yield f"--{flag} {shlex.quote(text)}"


@pytest.mark.parametrize("case", CASES, ids=str)
def test_the_command_gives_the_model_that_python_does(case, run):
    X, y = case.data(60, 16)
    frame = pd.DataFrame(X).add_prefix("x")
    (frame if y is None else frame.assign(answer=y)).to_csv("data.csv", index=False)
    train = f"train {command_name(case.model.__name__)} data.csv -o model.npz --rescale none"
    train += " --target answer" * (y is not None)
    run(f"{train} --seed 0 {' '.join(as_options(case.params))}")
    model, expected = fastrbm.load("model.npz"), case.make().fit(X, y)
    assert model.get_params() == expected.get_params()
    vars(model).pop("feature_names_in_")
    np.testing.assert_allclose(case.output(model, X), case.output(expected, X), atol=1e-9)

    commands = run.json("show model.npz")["commands"]
    for command in set(commands) & {"predict", "transform"}:
        assert len(run.table(f"{command} model.npz data.csv")) == 60
    if "sample" in commands:
        assert list(run.table("sample model.npz -n 3")) == list(frame)
    assert len(run.json("score model.npz data.csv")) > 1
    assert run.json("plot model.npz data.csv -o picture.svg")["drawn"]
    assert "</svg>" in Path("picture.svg").read_text()
    if hasattr(model, "partial_fit") or hasattr(model, "warm_start"):
        assert run.json(f"{train} --resume")["rows"] == 60


@pytest.mark.parametrize("case", CASES, ids=str)
def test_help_has_every_parameter(case, run):
    text = run(f"train {case.model.__name__} --help").stdout
    names = set(inspect.signature(case.model).parameters) - {
        "random_state",
        "verbose",
        "warm_start",
    }
    assert all(f"--{name.replace('_', '-')} " in text for name in names)
