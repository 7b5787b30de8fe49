"""The activation functions, and a stochastic unit that becomes the step as it cools."""

import matplotlib.pyplot as plt
import numpy as np

from fastrbm import RBM, MLPRegressor

FIELDS = np.linspace(-4, 4, 160)


def response(activation: str) -> np.ndarray:
    """The output of a network of one hidden unit, with weights 1 and biases 0."""
    unit = MLPRegressor(1, activation, scale=False, max_iter=1, tol=0).fit([[0], [1]], [0, 1])
    unit.coefs_, unit.intercepts_ = [np.ones((1, 1))] * 2, [np.zeros(1)] * 2
    return unit.predict(FIELDS[:, None])


def share_on(temperature: float, n_draws: int = 500) -> np.ndarray:
    """How often each unit of an RBM without weights is on, given the biases field / T."""
    machine = RBM(1, n_iter=1, random_state=0).fit(np.eye(len(FIELDS)))
    machine.components_[:] = 0
    machine.intercept_visible_[:] = FIELDS / temperature
    return machine.gibbs(np.zeros((n_draws, len(FIELDS)))).mean(axis=0)


def main() -> dict[float, float]:
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
    for activation in ("identity", "step", "logistic", "tanh", "relu", "gaussian"):
        left.plot(FIELDS, response(activation), label=activation)
    left.set(xlabel="field", ylabel="output", ylim=(-1.3, 1.6))
    distances = {}
    for temperature in (2, 1, 0.25, 0.002):
        shares = share_on(temperature)
        distances[temperature] = np.abs(shares - response("step")).mean()
        print(f"T = {temperature}: mean distance from the step {distances[temperature]:.3f}")
        right.plot(FIELDS, shares, label=f"T = {temperature}")
    right.set(xlabel="field", ylabel="share of draws that are on")
    left.legend()
    right.legend()
    figure.savefig("activations.png", dpi=90)
    return distances


if __name__ == "__main__":
    main()
