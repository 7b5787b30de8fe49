"""Solvers that see all rows at each step: quasi-Newton, Levenberg-Marquardt and evolution."""

from dataclasses import replace

import numpy as np
from scipy import optimize
from scipy.linalg import blas, lapack

from fastrbm._core.quasi_newton import LimitedInverse, WholeInverse, descent_path
from fastrbm._core.slices import progress
from fastrbm._core.threads import single_thread_blas
from fastrbm._native.network import Examples
from fastrbm.feedforward.monitor import Monitor
from fastrbm.feedforward.network import Network
from fastrbm.feedforward.objective import Objective
from fastrbm.feedforward.settings import Run

WHITENING_FLOOR = 0.02  # of the inputs' mean variance: thinner directions are stretched no further
FIRST_GAIN, LATER_GAIN = 5.0, 0.5  # the loss curves less along the first layer than along others
MOST_PARAMETERS = {"bfgs": 4000, "lm": 4000, "evolution": 4000}
DAMPING_GROWTHS = [2.0**k for k in range(1, 13)]  # after each step that fails
SAMPLE_ROWS = 100  # for each weight: enough to show the curvature of a convex loss
EVOLUTION_REACH = 10.0  # the largest weight tried; on scaled inputs, it saturates a unit


class Search:
    """Minimises the mean loss plus ``alpha / 2 * sum(weights**2) / rows``, in `parameters`.

    A point is the free parameters: all of them, or without `fit_intercept` all but the top biases.
    """

    def __init__(
        self,
        network: Network,
        examples: Examples,
        parameters: np.ndarray,
        monitor: Monitor,
        rows: np.ndarray | None = None,
    ) -> None:
        self.settings, self.run, self.monitor = monitor.settings, monitor.run, monitor
        self.network, self.parameters = network, parameters
        most = MOST_PARAMETERS.get(self.settings.solver, np.inf)
        if len(parameters) > most:
            raise ValueError(
                f"This solver takes up to {most:,} weights, and the model has "
                f"{len(parameters):,}: use solver='lbfgs', or one that takes mini-batches."
            )
        self.objective = Objective(network, examples, parameters.dtype, rows)
        self.is_convex = len(network.sizes) == 2
        self.n_free = len(parameters) - (0 if self.settings.fit_intercept else network.sizes[-1])
        factors = np.ones(len(parameters))
        weights, biases = network.split(factors)
        for layer in [] if self.settings.bayesian else biases:
            layer[:] = 0
        if self.settings.input_penalties is not None:
            weights[0] *= self.settings.input_penalties[:, None]
        self.factors = factors[: self.n_free] / self.objective.total_weight

    def solve(self) -> None:
        methods = {"lm": self.levenberg_marquardt, "evolution": self.evolve}
        settings = self.settings
        self.run.solver = settings.solver
        with (
            single_thread_blas(),
            progress(settings.max_iter, settings.title, "step", settings.verbose) as self.advance,
        ):
            methods.get(settings.solver, self.quasi_newton)(
                self.parameters[: self.n_free].astype(float)
            )

    def whole(self, point: np.ndarray) -> np.ndarray:
        if self.n_free == len(self.parameters):
            return point.astype(self.parameters.dtype, copy=False)
        return np.concatenate([point, self.parameters[self.n_free :]], dtype=self.parameters.dtype)

    def penalty(self, points: np.ndarray) -> float:
        return self.run.alpha / 2 * (points * points @ self.factors)

    def accept(self, point: np.ndarray, loss: float) -> bool:
        """Record an iteration. Returns whether validation says to stop."""
        self.parameters[: self.n_free] = point
        self.run.n_updates += 1
        self.monitor.record(float(loss), self.parameters)
        self.advance(1)
        self.run.converged = bool(self.monitor.validation) and self.monitor.has_stalled
        return self.run.converged

    def callback(self, intermediate_result: optimize.OptimizeResult) -> None:
        point = intermediate_result.x
        if self.accept(point, intermediate_result.fun - self.penalty(point)):
            raise StopIteration

    def quasi_newton(self, point: np.ndarray) -> None:
        settings, ridge, n_calls = self.settings, self.run.alpha * self.factors, 0
        losses = {}

        def function(point: np.ndarray) -> tuple[float, np.ndarray]:
            nonlocal n_calls
            n_calls += 1
            loss, gradient = self.objective.gradient(self.whole(point))
            gradient, value = gradient[: self.n_free], loss
            if settings.alpha:
                pull = ridge * point
                gradient += pull
                value += blas.ddot(pull, point) / 2
            losses[value] = loss
            return value, gradient

        inverse: WholeInverse | LimitedInverse = LimitedInverse()
        if settings.solver == "bfgs":
            point, matrix = (
                self.convex_start(point) if self.is_convex else (point, self.whitening())
            )
            inverse = WholeInverse(matrix)
        path = descent_path(function, point, inverse)
        for n_steps, (point, value, gradient) in enumerate(path):
            is_flat = abs(gradient[blas.idamax(gradient)]) <= settings.tol
            if (n_steps or is_flat) and (self.accept(point, losses[value]) or is_flat):
                break
            if n_steps >= settings.max_iter or n_calls >= settings.max_fun:
                return
        self.run.converged = True

    def whitening(self) -> np.ndarray:
        """An inverse Hessian under which the inputs count as uncorrelated."""
        n_inputs, n_units = self.network.sizes[:2]
        layer = Network((n_inputs, 1), ("identity",))
        inputs = self.objective.examples.inputs
        examples = Examples(
            inputs, np.zeros(inputs.n_rows, np.int32), self.objective.examples.weights
        )
        moments = Objective(layer, examples, float).curvature(np.zeros(n_inputs + 1))[2]
        first = _inverse(
            moments, np.full(len(moments), WHITENING_FLOOR * moments.trace() / len(moments))
        )
        matrix = np.diag(np.full(self.n_free, LATER_GAIN))
        for unit in range(n_units):
            place = slice(unit, len(first) * n_units, n_units)
            matrix[place, place] = FIRST_GAIN * first
        return matrix

    def convex_start(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The optimum of a sample of the rows, if they are many, and the inverse Hessian there."""
        objective, n, ridge = self.objective, self.n_free, self.run.alpha * self.factors
        n_sample = max(SAMPLE_ROWS * n, len(objective.rows) // 64)
        if len(objective.rows) > 4 * n_sample and not point.any():
            picks = np.random.default_rng(0).integers(len(objective.rows), size=n_sample)
            rows, thinning = objective.rows[np.sort(picks)], len(objective.rows) / n_sample
            settings = replace(self.settings, solver="lm", tol=1e-3, max_iter=10, verbose=0)
            run = Run(self.run.generator, alpha=self.run.alpha + 1 / thinning)
            start = self.parameters.copy()
            sample = Search(self.network, objective.examples, start, Monitor(settings, run), rows)
            sample.solve()
            point, objective = start[:n], sample.objective
        matrix = objective.curvature(self.whole(point))[2][:n, :n]
        return point, _inverse(
            matrix, ridge + 1e-2 * matrix.diagonal().max() / len(objective.rows) ** 0.5
        )

    def levenberg_marquardt(self, point: np.ndarray) -> None:
        """Gauss-Newton steps, damped by the rule of Nielsen (1999)."""
        n, run = self.n_free, self.run
        is_convex = self.is_convex  # and so nearly every step is taken
        loss, gradient, matrix = self.objective.curvature(self.whole(point))
        damping = (1e-9 if is_convex else 0.1) * max(matrix.diagonal().max(), 1e-30)
        while len(run.losses) < self.settings.max_iter and not run.converged:
            if self.settings.bayesian and len(run.losses) >= 5:
                run.alpha = self.likeliest_alpha(point, loss, matrix[:n, :n])
            pull = (ridge := run.alpha * self.factors) * point
            value, slope = loss + blas.ddot(pull, point) / 2, gradient[:n] + pull
            if abs(slope[blas.idamax(slope)]) <= self.settings.tol:
                run.converged = True
                break
            for growth in DAMPING_GROWTHS:
                factor = _cholesky(matrix[:n, :n], ridge + damping)
                if factor is not None:
                    step = -lapack.dpotrs(factor, slope, lower=True)[0]
                    promised = (damping * blas.ddot(step, step) - blas.ddot(step, slope)) / 2
                    moved = point + step
                    trial = self.whole(moved)
                    sums = self.objective.curvature(trial) if is_convex else None
                    loss = sums[0] if sums else self.objective.loss(trial)
                    fall = value - loss - blas.ddot(ridge * moved, moved) / 2
                    if fall > 0 or promised < 1e-15 * value:
                        break
                damping *= growth
            if factor is None or not fall > 0:  # rounding hides any further gain
                run.converged = True
                break
            point = moved
            damping *= max(0.1, 1 - (2 * min(fall / promised, 1) - 1) ** 3)
            if not self.accept(point, loss) and len(run.losses) < self.settings.max_iter:
                loss, gradient, matrix = sums or self.objective.curvature(trial)

    def likeliest_alpha(self, point: np.ndarray, loss: float, matrix: np.ndarray) -> float:
        """MacKay's (1992) re-estimate of alpha, which moves by a factor of 2 at most.

        With `used` the number of weights that the data determine, their prior variance is
        |w|^2 / used, that of the noise is SSE / (targets - used), and alpha is their ratio.
        """
        alpha, ridge = self.run.alpha, self.run.alpha * self.factors
        factor = _cholesky(matrix, ridge)
        if factor is None:
            return 2 * alpha
        inverse = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0].ravel("K")
        used = len(point) - ridge[0] * (inverse @ inverse)
        noise = 1.0
        if not self.network.cross_entropy:
            spare = len(self.objective.rows) * self.network.sizes[-1] - used
            noise = 2 * loss * self.objective.total_weight / max(spare, 1)
        wanted = noise * used / max(point @ point, 1e-30)
        return float(np.clip(wanted, max(alpha / 2, 1e-10), 2 * alpha))

    def evolve(self, point: np.ndarray) -> None:
        """Differential evolution. The whole population is scored in one call."""
        generator, reach = self.run.generator, max(EVOLUTION_REACH, np.abs(point).max())
        size = np.clip(10 * len(point), 60, 300)
        spreads = np.geomspace(0.03, 1, size)[:, None] * reach
        population = spreads * generator.uniform(-1, 1, (size, len(point)))
        population[0] = point

        def values(columns: np.ndarray) -> np.ndarray:
            members = np.ascontiguousarray(columns.T, self.parameters.dtype)
            return self.objective.losses(members) + self.penalty(members)

        result = optimize.differential_evolution(
            values,
            [(-reach, reach)] * len(point),
            maxiter=self.settings.max_iter,
            tol=0,
            atol=self.settings.tol,
            mutation=(0.4, 0.9),
            recombination=0.9,
            rng=generator,
            callback=self.callback,
            polish=False,
            init=population,
            updating="deferred",
            vectorized=True,
        )
        self.run.converged |= bool(result.success)


def _inverse(upper: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
    """Of the symmetric matrix plus `diagonal`; the identity if rounding leaves that singular."""
    factor, identity = _cholesky(upper, diagonal), np.eye(len(upper))
    return identity if factor is None else lapack.dpotrs(factor, identity, lower=True)[0]


def _cholesky(upper: np.ndarray, diagonal: np.ndarray) -> np.ndarray | None:
    """The lower factor of the symmetric matrix plus `diagonal`, if that is positive definite."""
    matrix = upper.copy()
    matrix.ravel()[:: len(matrix) + 1] += diagonal
    factor, failure = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    return None if failure else factor
