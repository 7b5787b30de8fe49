"""Forecasts of a series from its own past and from other series."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import RegressorMixin

from fastrbm._core.parameters import check_choice, check_fitted, check_int, check_real
from fastrbm._core.seeds import Seed, as_generator
from fastrbm._core.slices import progress
from fastrbm._native.runtime import all_finite
from fastrbm.feedforward.base import check_layer_sizes
from fastrbm.feedforward.ensemble import Ensemble, Errors
from fastrbm.feedforward.forecaster import Forecaster, means_and_memories
from fastrbm.feedforward.history import SeriesModel
from fastrbm.feedforward.series import TRANSFORMS, Window
from fastrbm.feedforward.settings import Settings
from fastrbm.feedforward.skill import nash_sutcliffe

ACTIVATIONS = ("tanh", "logistic", "relu", "gaussian", "identity")
MOST_STEPS = 10_000  # of lags, of the horizon, and of a gap that is filled


class Forecast(NamedTuple):
    """The steps after the last known value. `times` are dates, or else leads from 1."""

    times: np.ndarray
    values: np.ndarray
    low: np.ndarray | None
    high: np.ndarray | None


class NARX(RegressorMixin, SeriesModel):
    """Forecasts the series y from its own latest steps and from those of its drivers X.

    Rows are steps in time order, with NaN for what is missing. A pandas table with dates, in its
    index or in one column, may be in any order and may leave rows out. X may be None.

    Parameters
    ----------
    lags : int, default=7
        The steps of y that a forecast sees, up to the one at which it is made.
    exog_lags : int, optional
        The same for X. By default `lags`.
    horizon : int, default=1
        The most steps ahead.
    strategy : {"direct", "closed_loop"}, default="direct"
        An ensemble for each lead, or one for a single step that is fed its own forecasts.
    known_ahead : bool, default=False
        X is known up to the step that is forecast, as a timetable or a weather forecast is.
    hidden_layer_sizes : int or sequence of int, default=(6,)
    activation : {"tanh", "logistic", "relu", "gaussian", "identity"}, default="tanh"
    n_estimators : int, default=10
        The networks of an ensemble.
    target_transform : {"auto", "sqrt", "log", None}, default="auto"
        What is learnt. "auto" is the square root if y is never negative and has a skew over 1.
    non_negative : bool, default=False
        Raise forecasts and intervals that are under 0 to 0.
    max_gap : int, default=0
        So many missing steps repeat the last known value. A window with other gaps is not learnt
        from, and its forecast is NaN.
    validation_fraction : float, default=0.2
        The last steps are first held out, to measure the errors that set the intervals. Training
        then goes on with all steps. With 0 there are no intervals.
    solver : {"lm", "lbfgs", "adam"}, default="lm"
    alpha : float or "auto", default="auto"
        As in `MLPRegressor`. "auto" is inferred by Levenberg-Marquardt, and is otherwise 1.
    max_iter : int, default=40
        For each network, and half as many again with all steps.
    warm_start : bool, default=False
        Train the present networks on. The intervals stay as they were measured.
    random_state : int, Generator or None, default=None
    verbose : int, default=0

    Attributes
    ----------
    validation_scores_ : ndarray
        The Nash-Sutcliffe efficiency of each lead on the held-out steps, or NaN.
    target_transform_ : str or None
    horizon_ : int

    Examples
    --------
    >>> wave = np.sin(np.arange(200) * np.pi / 4)
    >>> NARX(lags=4, horizon=2, random_state=0).fit(None, wave[:-2]).forecast().values.round(2)
    array([-1.  , -0.71])
    """

    _forecaster: Forecaster

    def __init__(
        self,
        lags: int = 7,
        *,
        exog_lags: int | None = None,
        horizon: int = 1,
        strategy: str = "direct",
        known_ahead: bool = False,
        hidden_layer_sizes: Any = (6,),
        activation: str = "tanh",
        n_estimators: int = 10,
        target_transform: str | None = "auto",
        non_negative: bool = False,
        max_gap: int = 0,
        validation_fraction: float = 0.2,
        solver: str = "lm",
        alpha: float | str = "auto",
        max_iter: int = 40,
        warm_start: bool = False,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.lags = lags
        self.exog_lags = exog_lags
        self.horizon = horizon
        self.strategy = strategy
        self.known_ahead = known_ahead
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.n_estimators = n_estimators
        self.target_transform = target_transform
        self.non_negative = non_negative
        self.max_gap = max_gap
        self.validation_fraction = validation_fraction
        self.solver = solver
        self.alpha = alpha
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from every complete window."""
        settings, window = self._check_parameters()
        warm = self.warm_start and self.__sklearn_is_fitted__()
        if warm and (window, self.horizon) != (self._forecaster.window, self.horizon_):
            raise ValueError("warm_start cannot change the lags or the horizon.")
        if not warm:
            self.__dict__.pop("_forecaster", None)
            self.horizon_, self._reach = self.horizon, max(window[:2])
            self._errors: list[Errors] = []
            self.validation_scores_ = np.full(self.horizon, np.nan)
        table, seen = self._training_grid(X, y, reset=not warm)
        known = np.flatnonzero(~np.isnan(seen))
        n_held = 0 if self._errors else int(self.validation_fraction * len(known))
        early, generator = known[: len(known) - n_held], as_generator(self.random_state)
        if not warm:
            self._forecaster = self._untrained(window, table, early)
        self._train(table, early, settings, generator)
        if n_held:
            self._validate(table, seen, early[-1])
            settings = replace(settings, max_iter=-(-settings.max_iter // 2), title="All steps")
            self._train(table, known, settings, generator)
        self.n_iter_ = self.max_iter
        return self

    def predict(self, X: Any, y: Any = None, *, lead: int | None = None) -> np.ndarray:
        """For each row, the forecast of it that was made `lead` steps before (default `horizon`).

        Where the steps before are not known, it is NaN. Dated rows that follow the training data
        see its end. Without `y`, the series is simulated from X in closed loop: from the end of
        the training data or, if the dates do not follow that, from its mean. It crosses a gap in X
        on X's mean, and gives NaN for the steps that would have seen the gap.
        """
        if y is not None:
            return self._restore(self._hindcast(X, y, lead)[0])
        if lead is not None:
            raise ValueError("A forecast at a given lead needs y, the series so far.")
        history = self._history(X, y)
        floor = 0 if self.non_negative and self.target_transform_ != "log" else -np.inf
        return self._restore(self._forecaster.simulate(history.table, history.places, floor))

    def predict_interval(
        self, X: Any, y: Any, level: float = 0.9, *, lead: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The low and high ends around `predict`, which should hold the share `level` of steps."""
        return self._interval(*self._hindcast(X, y, lead), lead or self.horizon_, level)

    def forecast(self, X: Any = None, y: Any = None, level: float | None = 0.9) -> Forecast:
        """The `horizon` steps after the last known value of y, or of the training data.

        With `known_ahead`, X must reach that far: end y with NaN, or pass only the X that follows
        the training data. The interval is None if `level` is, or if no steps were held out.
        """
        check_fitted(self, "_forecaster")
        forecaster, horizon = self._forecaster, self.horizon_
        known_ahead = forecaster.window.known_ahead
        table, origin, step = (not known_ahead and self._whole_end(X, y)) or self._end(X, y)
        pooled = forecaster.at_leads(table, np.array([origin]), range(1, horizon + 1))
        values = pooled[0][0] if horizon == 1 else np.concatenate([mean for mean, _ in pooled])
        if not all_finite(values):
            ahead = f", and X for {horizon} more" if known_ahead else ""
            raise ValueError(
                f"A forecast needs the last {self._reach} steps without a gap{ahead}. "
                "max_gap fills short gaps."
            )
        low = high = None
        if level is not None and self._errors:
            ends = [self._interval(*pair, lead, level) for lead, pair in enumerate(pooled, 1)]
            low, high = np.hstack(ends)
        times = np.arange(1, horizon + 1)
        if self._calendar and step is not None:
            times = self._calendar.dates(step + times)
        return Forecast(times, self._restore(values), low, high)

    def score(self, X: Any, y: Any, *, lead: int | None = None) -> float:
        """The Nash-Sutcliffe efficiency (R squared) of `predict(X, y)`."""
        return nash_sutcliffe(y, self.predict(X, y, lead=lead))

    def _check_parameters(self) -> tuple[Settings, Window]:
        lags = check_int("lags", self.lags, 1, MOST_STEPS)
        exog_lags = lags if self.exog_lags is None else self.exog_lags
        check_int("exog_lags", exog_lags, 1, MOST_STEPS)
        check_int("horizon", self.horizon, 1, MOST_STEPS)
        check_int("max_gap", self.max_gap, 0, MOST_STEPS)
        check_int("n_estimators", self.n_estimators, 1, 1000)
        check_real("validation_fraction", self.validation_fraction, 0, 1, "[)")
        check_choice("strategy", self.strategy, ("direct", "closed_loop"))
        check_choice("activation", self.activation, ACTIVATIONS)
        check_choice("target_transform", self.target_transform, ("auto", *TRANSFORMS))
        for name in ("known_ahead", "non_negative"):
            check_choice(name, getattr(self, name), (True, False))
        solver = check_choice("solver", self.solver, ("lm", "lbfgs", "adam"))
        automatic = self.alpha == "auto"
        settings = Settings(
            solver,
            self.max_iter,
            tol=1e-6,
            alpha={"lm": 0.01}.get(solver, 1.0) if automatic else check_real("alpha", self.alpha),
            bayesian=automatic and solver == "lm",
            learning_rate="linear",
            learning_rate_init=0.02,
        )
        return settings, Window(lags, exog_lags, bool(self.known_ahead))

    def _untrained(self, window: Window, table: np.ndarray, targets: np.ndarray) -> Forecaster:
        closed_loop, hidden = (
            self.strategy == "closed_loop",
            check_layer_sizes(self.hidden_layer_sizes),
        )
        ensembles = [
            Ensemble(*_whole_windows(window, table, targets, lead), hidden, self.activation)
            for lead in range(1, 2 if closed_loop else self.horizon + 1)
        ]
        statistics = means_and_memories(table[: targets[-1] + 1])
        return Forecaster(window[:], ensembles, closed_loop, *statistics)

    def _train(
        self,
        table: np.ndarray,
        targets: np.ndarray,
        settings: Settings,
        generator: np.random.Generator,
    ) -> None:
        window, ensembles = self._forecaster.window, self._forecaster.ensembles
        total = len(ensembles) * self.n_estimators
        with progress(total, settings.title, "network", self.verbose) as advance:
            for lead, ensemble in enumerate(ensembles, 1):
                examples = ensemble.examples(*_whole_windows(window, table, targets, lead))
                for member in range(self.n_estimators):
                    ensemble.train(member, examples, settings, generator)
                    advance(1)

    def _validate(self, table: np.ndarray, seen: np.ndarray, last_learnt: int) -> None:
        """Measure forecasts that are made once the last target that was learnt is known."""
        origins = np.arange(last_learnt, len(table) - self.horizon_ - 1)
        pooled = self._forecaster.at_leads(table, origins, range(1, self.horizon_ + 1))
        measured = []
        for lead, (mean, doubts) in enumerate(pooled, 1):
            usable = ~np.isnan(seen[origins + lead] - mean)
            truth, mean = seen[origins + lead][usable], mean[usable]
            measured.append(Errors.of(truth - mean, doubts[usable]))
            if len(truth) and np.ptp(truth):
                observed = TRANSFORMS[self.target_transform_][1](truth)
                self.validation_scores_[lead - 1] = nash_sutcliffe(observed, self._restore(mean))
        self._errors = measured

    def _hindcast(self, X: Any, y: Any, lead: int | None) -> tuple[np.ndarray, np.ndarray]:
        history = self._history(X, y)
        lead = check_int("lead", self.horizon_ if lead is None else lead, 1, self.horizon_)
        return self._forecaster.at_leads(history.table, history.places - lead, [lead])[0]

    def _interval(
        self, mean: np.ndarray, doubts: np.ndarray, lead: int, level: float
    ) -> tuple[np.ndarray, np.ndarray]:
        if not self._errors:
            raise ValueError("Intervals need held-out steps: raise validation_fraction.")
        low, high = self._restore(mean + self._errors[lead - 1].bounds(doubts, level))
        return low, high

    def _restore(self, learnt: np.ndarray) -> np.ndarray:
        values = TRANSFORMS[self.target_transform_][1](learnt)
        return np.maximum(values, 0) if self.non_negative else values

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_forecaster")


def _whole_windows(
    window: Window, table: np.ndarray, targets: np.ndarray, lead: int
) -> tuple[np.ndarray, np.ndarray]:
    """The inputs and the values of those of the steps `targets` whose window has no gap."""
    inputs = window.inputs(table, targets - lead, lead) if len(targets) else np.empty((0, 0))
    whole = ~np.isnan(inputs).any(axis=1)
    if whole.sum() < 2:
        raise ValueError(
            f"Of {len(targets)} sample(s) to learn from, {whole.sum()} follow {max(window[:2])} "
            "steps without a gap. Use fewer lags, or fill short gaps with max_gap."
        )
    return inputs[whole], table[targets[whole], 0]
