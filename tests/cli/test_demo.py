import re

import numpy as np
import pytest
from click.testing import CliRunner

import fastrbm
from fastrbm.cli import main


def errors(output):
    return [float(number) for number in re.findall(r"error: ([\d.]+)%", output)]


def test_the_demo_learns_the_digits_and_saves_its_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(main, ["demo"])
    assert max(errors(result.stdout)) < 4
    assert list(fastrbm.load("fastrbm-demo.npz").classes_) == list(range(10))
    assert (tmp_path / "fastrbm-demo.png").read_bytes().startswith(b"\x89PNG")


def test_a_folder_without_mnist_is_one_line(tmp_path):
    result = CliRunner().invoke(main, ["demo", "--mnist", str(tmp_path)])
    assert result.exit_code == 1
    assert len(result.stderr.splitlines()) == 1


def test_info_names_the_instruction_set():
    assert re.search("set: (baseline|avx2|avx512)", CliRunner().invoke(main, ["info"]).stdout)


@pytest.mark.slow
def test_the_demo_on_mnist(public_data, tmp_path):
    command = ["demo", "--mnist", str(public_data("mnist")), "-o", str(tmp_path / "model.npz")]
    runs = [CliRunner().invoke(main, [*command, "--seed", seed]).stdout for seed in "012"]
    training, test = np.mean([errors(run) for run in runs], axis=0)
    assert training <= 0.19
    assert test <= 1.15
