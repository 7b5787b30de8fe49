"""The command on an RBM's unit types."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fastrbm.io import read_fasta, write_fasta

pytestmark = pytest.mark.filterwarnings("ignore::fastrbm._core.diagnostics.MixingWarning")


def test_sequences_go_in_and_come_out_as_fasta(run):
    write_fasta("family.fasta", 100 * ["AC-D", "ACED"])
    run("train rbm family.fasta --n-components 4 --seed 0 -o m.npz")
    run("sample m.npz -n 50 --seed 0 -o new.fasta")
    sequences = ["".join(row) for row in read_fasta("new.fasta").sequences]
    assert min(sequences.count("AC-D"), sequences.count("ACED")) > 10
    assert "only an RBM" in run.error("train dbm family.fasta -o other.npz")


@pytest.mark.parametrize("answers", [["yes", "no"], [5, 2]], ids=str)
def test_a_survey_is_scored_drawn_and_filled_in(run, answers):
    survey = pd.DataFrame(dict.fromkeys("abc", 100 * answers), dtype=object)
    survey.to_csv("whole.csv", index=False)
    survey.loc[0, "b"] = None
    survey.to_csv("gap.csv", index=False)
    options = f"--visible categorical --categories {answers[0]},{answers[1]} --n-components 4"
    run(f"train rbm gap.csv {options} --seed 0 -o m.npz")
    assert run.table("transform m.npz gap.csv --method impute").loc[0, "b"] == answers[0]
    assert run.json("score m.npz whole.csv")["score"] > -1
    assert run.json("plot m.npz whole.csv -o m.png")["drawn"] == ["filters", "curve"]


def test_numbers_beside_text_are_noted(run):
    Path("mixed.csv").write_text("colour,age\nred,31\nblue,45\n")
    notes = run("train rbm mixed.csv --columns colour,age --n-components 2 -o m.npz").stderr
    assert "each value of age counts as a category" in notes


def test_gaussian_units_fill_gaps_in_the_units_of_the_file(run, iris):
    iris.assign(petal=iris["petal"].mask(iris.index % 10 == 0)).to_csv("gaps.csv", index=False)
    run("train rbm gaps.csv --visible gaussian --n-components 16 --n-iter 100 --seed 0 -o m.npz")
    filled = run.table("transform m.npz gaps.csv --method impute --seed 0")["petal"]
    assert np.std((filled - iris["petal"])[::10]) < iris["petal"].std() / 2
