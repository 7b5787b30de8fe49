"""Linear, polynomial and logistic regression by gradient descent, beside their exact solutions."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from fastrbm import LinearRegression, LogisticRegression, PolynomialRegression


def linear(rng: np.random.Generator, fit: Axes, curve: Axes, surface: Axes) -> dict[str, float]:
    x = rng.normal(size=(50, 1))
    x = (x - x.mean()) / x.std()
    y = 1 + 2 * x[:, 0] + 0.6 * rng.normal(size=50)
    normal = np.linalg.solve(np.c_[x**0, x].T @ np.c_[x**0, x], np.c_[x**0, x].T @ y)
    models = {
        "batch": LinearRegression(solver="gd", learning_rate_init=0.07, max_iter=1000),
        "LMS": LinearRegression(solver="sgd", max_iter=1000, random_state=0),
    }
    gaps = {}
    for name, model in models.items():
        model.fit(x, y)
        gaps[name] = np.abs([model.intercept_, *model.coef_] - normal).max()
        curve.semilogx(np.arange(1, model.n_iter_ + 1), model.loss_curve_, label=name)
    curve.set(xlabel="epoch", ylabel="cost", title="Cost curve")
    fit.plot(x, y, "k.")
    fit.plot(x, models["batch"].predict(x), label="batch descent")
    fit.set_title("Linear regression")

    intercepts, slopes = np.meshgrid(np.linspace(-2, 4, 60), np.linspace(-1, 5, 60))
    costs = np.mean((intercepts[..., None] + slopes[..., None] * x[:, 0] - y) ** 2, axis=-1) / 2
    surface.contour(intercepts, slopes, costs, 12, linewidths=0.8)
    walker = LinearRegression(solver="gd", learning_rate_init=0.07, max_iter=3, tol=0).fit(x, -y)
    walker.set_params(warm_start=True)
    path = [(walker.fit(x, y).intercept_, walker.coef_[0]) for _ in range(25)]
    surface.plot(*np.transpose(path), "r.-", label="every third step")
    surface.set(xlabel="intercept", ylabel="slope", title="Cost surface")
    return gaps


def polynomial(rng: np.random.Generator, cubic: Axes, degrees: Axes) -> dict[str, float]:
    grid = np.linspace(-2, 2, 200)[:, None]
    x = rng.uniform(-2, 2, (40, 1))
    y = (x**3 - 2 * x)[:, 0] + 0.4 * rng.normal(size=40)
    best = PolynomialRegression(3, solver="gd", max_iter=3000, n_init=20, random_state=0).fit(x, y)
    results = {"cubic": np.abs(best.coef_ - PolynomialRegression(3).fit(x, y).coef_).max()}
    cubic.plot(x, y, "k.")
    cubic.plot(grid, best.predict(grid), label="best of 20 starts")
    cubic.set_title("A cubic")

    x = np.array([[-2], [-1.6], [-1.2], [0.2], [0.5], [2]])
    y = x[:, 0] ** 2 + 0.4 * rng.normal(size=6)
    for degree in (1, 2, 5):
        values = PolynomialRegression(degree).fit(x, y).predict(grid)
        results[f"degree {degree}"] = np.sqrt(np.mean((values - grid[:, 0] ** 2) ** 2))
        degrees.plot(grid, values, label=f"degree {degree}")
    degrees.plot(x, y, "ko")
    degrees.set(ylim=(-3, 8), title="Too stiff, right, too free")
    return results


def logistic(rng: np.random.Generator, ax: Axes) -> dict[str, float]:
    y = np.arange(80) % 2
    x = rng.normal(2 * y, 1)[:, None]
    descent = LogisticRegression(alpha=0, solver="gd", tol=1e-7).fit(x, y)
    newton = LogisticRegression(alpha=0, solver="newton", tol=1e-10).fit(x, y)
    grid = np.linspace(-3, 5, 200)[:, None]
    ax.plot(x, y, "k|")
    ax.plot(grid, descent.predict_proba(grid)[:, 1], label="probability of 1")
    ax.set_title("Logistic regression")
    return {"logistic": np.abs(descent.coef_ - newton.coef_).max()}


def main() -> dict[str, float]:
    rng = np.random.default_rng(0)
    figure, (top, bottom) = plt.subplots(2, 3, figsize=(10, 5.6), layout="constrained")
    results = linear(rng, *top) | polynomial(rng, *bottom[:2]) | logistic(rng, bottom[2])
    for name, gap in results.items():
        print(f"{name}: {gap:.1e} from the {'true curve' if 'degree' in name else 'exact fit'}")
    for ax in figure.axes:
        ax.legend()
    figure.savefig("regressions.png", dpi=75)
    return results


if __name__ == "__main__":
    main()
