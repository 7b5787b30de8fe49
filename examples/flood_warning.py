"""Rain and earlier flow in; the next flow and an alarm out.

python flood_warning.py                  # on a catchment that it makes up
python flood_warning.py river.csv --date date --flow Q --driver Prec --driver tmean
"""

from collections.abc import Sequence
from typing import Any

import click
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.dates import ConciseDateFormatter

from fastrbm import NARX, count_alarms, kling_gupta, nash_sutcliffe, plot
from fastrbm.io import read_table


def made_up_catchment(n_days: int = 3000) -> pd.DataFrame:
    """Wet soil sheds more of the rain, which reaches the gauge through two reservoirs."""
    rng = np.random.default_rng(0)
    rain = rng.gamma(0.7, 9, n_days) * (rng.random(n_days) < 0.4)
    flow, soil, quick, slow = np.empty(n_days), 0.5, 0.0, 1.0
    for day in range(n_days):
        flow[day] = 10 * (quick + slow) * rng.lognormal(0, 0.04)
        runoff = rain[day] * soil**2
        soil = min(1, soil * (0.975 + 0.015 * np.cos(day / 58.13)) + (rain[day] - runoff) / 120)
        quick, slow = 0.6 * quick + 0.28 * runoff, 0.97 * slow + 0.009 * runoff
    return pd.DataFrame({"rain": rain, "flow": flow}, pd.date_range("2010", periods=n_days))


def main(
    path: str | None = None,
    date: str = "date",
    flow: str = "flow",
    drivers: Sequence[str] = ("rain",),
    lead: int = 1,
    threshold: float | None = None,
) -> dict[str, float]:
    table = read_table(path, [flow, *drivers], dates=date) if path else made_up_catchment()
    table = table.sort_index()
    y = table.pop(table.columns[0] if path else "flow")
    split = int(0.7 * len(y))
    threshold = y[:split].quantile(0.95) if threshold is None else threshold
    model = NARX(7, horizon=lead, non_negative=True, random_state=0).fit(table[:split], y[:split])

    predicted = model.predict(table, y)[split:]
    low, high = np.array(model.predict_interval(table, y))[:, split:]
    observed, earlier, dates = (
        y.to_numpy()[split:],
        y.shift(lead).to_numpy()[split:],
        y.index[split:],
    )
    usable = ~np.isnan(observed + predicted + earlier)
    scores = {
        "Nash-Sutcliffe": nash_sutcliffe(observed[usable], predicted[usable]),
        "Nash-Sutcliffe of persistence": nash_sutcliffe(observed[usable], earlier[usable]),
        "Kling-Gupta": kling_gupta(observed, predicted),
        **count_alarms(observed, predicted, threshold)._asdict(),
    }
    for name, score in scores.items():
        print(f"{name}: {round(score, 3)}")

    figure, axes = plt.subplots(1, 2, figsize=(10, 3.4), width_ratios=[3, 1], layout="constrained")
    peak = np.nanargmax(observed)
    near = slice(max(0, peak - 60), peak + 60)
    band = low[near], high[near]
    plot.forecast(predicted[near], observed[near], band, times=dates[near], ax=axes[0])
    axes[0].xaxis.set_major_formatter(ConciseDateFormatter(axes[0].xaxis.get_major_locator()))
    axes[0].axhline(threshold, color="r", linestyle=":", linewidth=1)
    axes[0].set_title(f"The largest flood of the test years, forecast {lead} step(s) ahead")
    states = np.where(np.array([observed, predicted])[:, usable] >= threshold, "flood", "calm")
    plot.confusion_matrix(*states, ax=axes[1]).set(xlabel="forecast", ylabel="observed")
    figure.savefig("flood_warning.png", dpi=80)
    return scores


@click.command(
    help="Forecast a river's flow from a table of dates, flows and drivers such as rain."
)
@click.argument("path", required=False, type=click.Path(exists=True, dir_okay=False))
@click.option("--date", default="date", help="The column of dates.")
@click.option("--flow", default="flow", help="The column to forecast.")
@click.option("--driver", "drivers", multiple=True, default=["rain"], help="May be repeated.")
@click.option("--lead", default=1, help="Steps ahead.")
@click.option("--threshold", type=float, help="The flow of a flood; by default the top 5%.")
def command(**options: Any) -> None:
    try:
        main(**options)
    except ValueError as error:
        raise click.ClickException(str(error)) from error


if __name__ == "__main__":
    command()
