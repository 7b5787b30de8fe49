import io
import json
import shlex

import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.datasets import load_iris

from fastrbm.cli import main


class Shell:
    """Runs `fastrbm ...` in this process."""

    def __call__(self, command):
        result = CliRunner().invoke(main, shlex.split(command))
        assert result.exit_code == 0, result.stderr
        return result

    def json(self, command):
        return json.loads(self(f"{command} --json").stdout)

    def table(self, command):
        return pd.read_csv(io.StringIO(self(command).stdout))

    def error(self, command):
        """The one line of a failure, after any notes."""
        result = CliRunner().invoke(main, shlex.split(command))
        assert result.exit_code
        assert not result.stdout
        assert result.stderr.splitlines()[-1].startswith(("Error: ", "Interrupted. "))
        return result.stderr.splitlines()[-1]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Shell()


@pytest.fixture
def iris(run):
    """The flowers, which are also in iris.csv."""
    bunch = load_iris()
    frame = pd.DataFrame(bunch.data, columns=["sepal", "sepal width", "petal", "petal width"])
    frame.insert(0, "id", [f"{i:03}" for i in range(150)])
    frame["species"] = bunch.target_names[bunch.target]
    frame.to_csv("iris.csv", index=False)
    return frame
