import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit

import fastrbm
from fastrbm import NARX, count_alarms, kling_gupta, nash_sutcliffe

STRATEGIES = ["direct", "closed_loop"]


def reservoir(n=600, noise=0.1, seed=0):
    """Outflow that answers yesterday's rain."""
    rng = np.random.default_rng(seed)
    rain, flow = rng.exponential(size=n), np.full(n, 3.0)
    for t in range(1, n):
        flow[t] = 0.7 * flow[t - 1] + rain[t - 1] + noise * rng.normal()
    return rain[:, None], flow


def dated(freq="D", n=600, **options):
    rain, flow = reservoir(n)
    dates = pd.date_range("2001-01-01", periods=n, freq=freq, **options)
    return pd.DataFrame({"rain": rain[:, 0]}, dates), pd.Series(flow, dates)


def small(lags=2, **params):
    params = {"hidden_layer_sizes": 3, "n_estimators": 2, "max_iter": 20, **params}
    return NARX(lags, random_state=0, **params)


def test_the_fulda_is_forecast_one_and_three_days_ahead(public_data):
    table = pd.read_csv(public_data("fulda") / "fulda_climate.csv", skiprows=[1])
    table.index = pd.to_datetime(table["date"], format="%d.%m.%Y")
    past, later = table[:"1985"], table["1986":]
    model = NARX(7, horizon=3, random_state=0).fit(past[["Prec", "tmean"]], past["Q"])
    X, y = later[["Prec", "tmean"]], later["Q"]
    low, high = model.predict_interval(X, y)
    assert not np.isnan(model.predict(X, y)).any()
    assert model.score(X, y, lead=1) >= 0.94
    assert model.score(X, y, lead=3) >= 0.68
    assert 0.85 < np.mean((low <= y) & (y <= high)) < 0.95


@pytest.mark.parametrize("known_ahead", [False, True])
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_forecast_sees_all_that_it_may_and_nothing_later(strategy, known_ahead):
    X, y = reservoir()
    model = small(3, exog_lags=2, horizon=3, strategy=strategy, known_ahead=known_ahead).fit(X, y)
    plain = model.predict(X, y)
    for column, first in ("y", 303), ("X", 300 if known_ahead else 303):
        changed = {"X": X.copy(), "y": y.copy()}
        changed[column][300:] += 1
        assert np.flatnonzero(np.abs(model.predict(**changed) - plain) > 0)[0] == first
    assert_array_equal(np.isnan(plain), np.arange(600) < 5)


def test_the_held_out_steps_are_not_learnt_before_they_are_scored():
    X, y = reservoir()
    options = {"horizon": 2, "target_transform": None}
    whole = small(validation_fraction=0.25, **options).fit(X, y)
    early = small(validation_fraction=0, **options).fit(X[:450], y[:450])
    expected = [
        nash_sutcliffe(y[449 + k :], early.predict(X, y, lead=k)[449 + k :]) for k in (1, 2)
    ]
    assert_allclose(whole.validation_scores_, expected)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_intervals_hold_their_share_of_new_steps(strategy):
    model = small(horizon=2, strategy=strategy, validation_fraction=0.5).fit(*reservoir(3000))
    X, y = reservoir(3000, seed=1)
    for lead in 1, 2:
        low, high = model.predict_interval(X, y, 0.8, lead=lead)
        error = np.sqrt(0.8 * 0.2 * (1 / 1500 + 1 / 3000))
        assert np.mean((low <= y) & (y <= high)) == pytest.approx(0.8, abs=4 * error)
    with pytest.raises(ValueError, match="held-out"):
        model.predict_interval(X, y, 0.9999)


@pytest.mark.parametrize("known_ahead", [False, True])
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_forecast_is_what_predict_gives_once_the_steps_have_come(strategy, known_ahead):
    X, y = dated()
    model = small(horizon=3, strategy=strategy, known_ahead=known_ahead).fit(X[:500], y[:500])
    expected = [model.predict(X, y, lead=lead)[499 + lead] for lead in (1, 2, 3)]
    unknown = y[:503].where(np.arange(503) < 500)
    for forecast in model.forecast(X[500:503]), model.forecast(X[:503], unknown):
        assert_allclose(forecast.values, expected)
        assert_array_equal(forecast.times, y.index[500:503])
        assert forecast.low[2] == pytest.approx(model.predict_interval(X, y)[0][502])
    if known_ahead:
        with pytest.raises(ValueError, match="X for 3 more"):
            model.forecast()
    else:
        assert_allclose(model.forecast().values, expected)


def test_a_simulation_follows_the_series_from_its_drivers_alone():
    X, y = reservoir(noise=0.01)
    model = small().fit(X[:400], y[:400])
    assert nash_sutcliffe(y[400:], model.predict(X[400:])) > 0.99
    X[450] = np.nan
    assert_array_equal(np.flatnonzero(np.isnan(model.predict(X[400:]))), [51, 52])


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
@pytest.mark.parametrize("freq", ["D", "h", "15min", "W", "MS", "ME", "QE"])
def test_rows_left_out_of_a_dated_table_are_gaps(freq, zone):
    X, y = dated(freq, 400, tz=zone)
    kept = np.random.default_rng(0).permutation(np.r_[:100, 101:200, 260:400])
    holes = np.where(np.isin(np.arange(400), kept), 1, np.nan)
    plain = X.to_numpy() * holes[:, None], y.to_numpy() * holes
    expected = small().fit(*plain).predict(*plain)[kept]
    X, y = X.iloc[kept], y.iloc[kept]
    assert_allclose(small().fit(X, y).predict(X, y), expected)
    X, y = X.reset_index(), y.to_numpy()
    assert_allclose(small().fit(X, y).predict(X, y), expected)
    assert np.isnan(expected[np.isin(kept, [101, 102, 260, 261])]).all()


def test_short_gaps_repeat_the_last_known_value():
    X, y = reservoir()
    model, filled = small(max_gap=2).fit(X, y), y.copy()
    y[100:103], filled[100:102], filled[102] = np.nan, y[99], np.nan
    assert_array_equal(model.predict(X, y), model.set_params(max_gap=0).predict(X, filled))


def test_bad_dates_are_named():
    X, y = dated()
    with pytest.raises(ValueError, match=r"2001-01-04.*more than one row"):
        small().fit(X.iloc[np.r_[:50, 3]], y.iloc[np.r_[:50, 3]])
    with pytest.raises(ValueError, match="different indexes"):
        small().fit(X[1:], y[:-1])
    X.index = y.index = X.index + pd.to_timedelta(5 * (np.arange(600) == 9), "h")
    with pytest.raises(ValueError, match="2001-01-10 05:00:00 falls between"):
        small().fit(X, y)
    with pytest.raises(ValueError, match="fewer lags"):
        small(30).fit(None, np.arange(20.0))


def test_forecasts_can_be_kept_non_negative():
    y = np.maximum(0, np.random.default_rng(0).normal(size=400))
    model = small(target_transform=None).fit(None, y)
    assert np.nanmin(model.predict_interval(None, y)[0]) < 0
    assert np.nanmin(model.set_params(non_negative=True).predict_interval(None, y)[0]) == 0


def test_a_saved_model_keeps_its_dates_and_trains_on(tmp_path):
    X, y = dated()
    model = small(max_iter=1, target_transform="sqrt", warm_start=True).fit(X, y)
    fastrbm.save(model, tmp_path / "narx.npz")
    loaded = fastrbm.load(tmp_path / "narx.npz")
    assert_array_equal(loaded.forecast().times, [np.datetime64("2002-08-24")])
    assert loaded.set_params(max_iter=20).fit(X, y).score(X, y) > model.score(X, y)


def test_lags_can_be_searched_in_time_order():
    y = np.sin(np.arange(300)) + 0.01 * np.random.default_rng(0).normal(size=300)
    search = GridSearchCV(small(), {"lags": [1, 2]}, cv=TimeSeriesSplit(2))
    assert search.fit(np.zeros((300, 1)), y).best_params_ == {"lags": 2}


def test_scores_by_hand():
    observed, predicted = [1, 2, 3, np.nan, 9], [2, 4, 6, 1, np.nan]
    assert nash_sutcliffe(observed, predicted) == pytest.approx(1 - 14 / 2)
    assert kling_gupta(observed, predicted) == pytest.approx(1 - np.sqrt(2))
    assert kling_gupta([1, 2, 3], [2, 2, 2]) == pytest.approx(1 - np.sqrt(2))
    assert count_alarms([9, 9, 9, 0, 0, 0], [9, 0, 0, 9, 9, 9], 5) == (1, 2, 3, 0)
    with pytest.raises(ValueError, match="constant"):
        nash_sutcliffe([1, 1], [1, 2])


def test_forecasts_follow_further_training():
    y = np.sin(np.arange(100) / 3)
    first, second = (NARX(2, n_estimators=2, max_iter=2, random_state=0) for _ in range(2))
    before = first.fit(None, y).predict(None, y)
    second.fit(None, y)
    for model in first, second:
        model.set_params(warm_start=True).fit(None, y**2)
    assert_array_equal(first.predict(None, y), second.predict(None, y))
    assert not np.allclose(first.predict(None, y)[2:], before[2:])


@pytest.mark.parametrize("dated", [False, True])
@pytest.mark.parametrize("n_unknown", [2, 1200])
def test_a_forecast_from_a_long_series_is_that_from_its_end(dated, n_unknown):
    X = np.random.default_rng(0).normal(size=(3000, 2))
    y = np.cumsum(X[:, 0]) / 50
    y[-n_unknown:] = y[-n_unknown - 5 : -n_unknown - 2] = np.nan
    if dated:
        dates = pd.date_range("2000", periods=len(y), freq="h")
        X, y = pd.DataFrame(X, dates), pd.Series(y, dates)
    options = {"horizon": 2, "max_gap": 3, "known_ahead": True, "n_estimators": 2, "max_iter": 3}
    narx = NARX(3, **options, random_state=0).fit(X[:300], y[:300])
    end = slice(-n_unknown - 20, None)
    whole, part = narx.forecast(X, y), narx.forecast(X[end], y[end])
    assert all((one == other).all() for one, other in zip(whole, part, strict=True))
    (X.iloc if dated else X)[2999, 1] = np.inf
    with pytest.raises(ValueError, match="row 2999"):
        narx.forecast(X, y)


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("transform", [None, "log"])
@pytest.mark.parametrize("form", ["arrays", "float32", "alone", "frames", "D", "MS", "h"])
def test_a_whole_last_window_gives_the_forecast_of_the_grid(form, transform, strategy, monkeypatch):
    X, y = dated(form, 90, tz="Europe/Berlin") if form in ("D", "MS", "h") else reservoir(90)
    X, y = {
        "float32": lambda: (np.asfortranarray(np.c_[X, X**2], "f4"), y.astype("f4")),
        "alone": lambda: (None, y),
        "frames": lambda: (pd.DataFrame(X).add_prefix("x"), pd.Series(y)),
    }.get(form, lambda: (X, y))()
    model = small(horizon=3, exog_lags=3, target_transform=transform, strategy=strategy).fit(X, y)
    assert model._whole_end(X, y)
    found = model.forecast(X, y, 0.5)
    monkeypatch.setattr(NARX, "_whole_end", lambda *_: None)
    for part, expected in zip(found, model.forecast(X, y, 0.5), strict=True):
        assert_array_equal(part, expected, strict=True)


def test_a_forecast_refuses_dates_at_another_step():
    model = small(1).fit(*dated("D", 90))
    with pytest.raises(ValueError, match="between the steps"):
        model.forecast(*dated("h", 49))
    with pytest.raises(ValueError, match="without a gap"):
        small(3).fit(*dated("D", 90)).forecast(*dated("2D", 49))
