import numpy as np
import pandas as pd
import pytest

from fastrbm import NARX
from fastrbm.io import read_table

TRAIN = "train narx river.csv --target flow --lags 3 --horizon 2 --n-estimators 2 --seed 0 -o m.npz"


@pytest.fixture
def river(run):
    rain = np.random.default_rng(0).random(200).round(3)
    days = pd.date_range("2023-01-01", periods=200, name="day")
    flow = np.convolve(rain, [0, 0, 2, 1])[:200].round(3)
    frame = pd.DataFrame({"rain": rain, "flow": flow}, days).drop(days[50])
    frame[::-1].to_csv("river.csv", sep=";", decimal=",", date_format="%d.%m.%Y")
    return frame


def test_a_forecast_from_a_file_with_a_gap_and_the_newest_row_first(run, river):
    run(TRAIN)
    model = NARX(3, horizon=2, n_estimators=2, random_state=0).fit(river[["rain"]], river["flow"])
    found, expected = run.table("predict m.npz river.csv --level 0.5"), model.forecast(level=0.5)
    assert found["day"].tolist() == ["2023-07-20", "2023-07-21"]
    np.testing.assert_allclose(found[["forecast flow", "low", "high"]].T, expected[1:])
    every = run.table("predict m.npz river.csv --hindcast")
    assert (every["forecast flow"] - every["flow"]).abs().mean() < 0.02
    assert min(run.json("score m.npz river.csv")["nash_sutcliffe"]) > 0.99
    assert run.json("plot m.npz river.csv -o m.png")["drawn"] == ["forecast", "hindcast"]
    assert run.json(f"{TRAIN} --resume")["columns"] == ["rain"]


def test_a_series_alone(run):
    pd.Series(np.sin(np.arange(100) * np.pi / 4), name="flow").to_csv("river.csv", index=False)
    assert "no column of dates" in run(TRAIN).stderr
    found = run.table("predict m.npz river.csv")
    np.testing.assert_allclose(found[["step", "forecast flow"]], [[1, 0], [2, -0.707]], atol=0.02)
    assert run.json("plot m.npz river.csv --kind forecast -o m.png")["drawn"] == ["forecast"]


def test_one_of_several_columns_of_dates_must_be_chosen(run, river):
    river.assign(checked="2024-01-01").to_csv("river.csv")
    assert "--dates" in run.error(TRAIN)
    run(f"{TRAIN} --dates day")
    run("predict m.npz river.csv -o next.csv")
    assert read_table("next.csv", dates="day").index[0] == pd.Timestamp("2023-07-20")


def test_the_fulda_file(run, public_data):
    path = (public_data("fulda") / "fulda_climate.csv").as_posix()
    run(f"train narx '{path}' --target Q --n-estimators 1 --seed 0 -o m.npz")
    (tomorrow,) = run.json(f"predict m.npz '{path}'")
    assert tomorrow["date"] == "1989-01-01"
    assert 20 < tomorrow["low"] < tomorrow["forecast Q"] < tomorrow["high"] < 40
