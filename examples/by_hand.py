"""Two sums to follow on paper: a perceptron learns OR, and a linear 2-2-2 net takes one step."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from fastrbm import MLPRegressor, Perceptron


def or_gate(ax: Axes) -> list[int]:
    """Prints each step, and returns its error."""
    X, y = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 1])
    model = Perceptron(eta0=0.2, threshold=0.5, fit_intercept=False, shuffle=False, history="row")
    model.fit(X, y, coef_init=[0.1, 0.3]).partial_fit(X, y)  # the last epoch only confirms
    history, errors = np.vstack(model.coef_history_), []
    print("epoch  x1 x2  target   w1   w2   sum  output  error")
    for step, weights in enumerate(history[:-1]):
        x, target = X[step % 4], y[step % 4]
        output = int(x @ weights > 0.5)
        errors.append(int(target - output))
        print(
            f"{step // 4 + 1:5}  {x[0]:2} {x[1]:2}  {target:6}  {weights[0]:.1f}  {weights[1]:.1f}"
            f"   {x @ weights:.1f}  {output:6}  {errors[-1]:5}"
        )
    ax.plot(history, ".-", drawstyle="steps-post", label=["w1", "w2"])
    ax.set(xlabel="row", title="Weights of the OR gate")
    return errors


def one_step(ax: Axes) -> tuple[list[np.ndarray], np.ndarray]:
    """With all biases 1, the input (0, 1) gives hidden outputs (1, 2) and outputs (2, 2).

    The errors at the top are (1, 2). Sent down through the top weights they are (-1, 2).
    Each weight then loses 0.1 times its input times its unit's error.
    """
    x, target = [[0, 1]], [[1, 0]]
    net = MLPRegressor(2, "identity", solver="sgd", learning_rate_init=0.1, momentum=0, alpha=0)
    net.set_params(scale=False).partial_fit(x, target)  # makes the layers
    net.coefs_ = [np.array([[-1.0, 0.0], [0.0, 1.0]]), np.array([[1.0, -1.0], [0.0, 1.0]])]
    net.intercepts_ = [np.ones(2), np.ones(2)]
    outputs = np.vstack([net.predict(x), net.partial_fit(x, target).predict(x)])
    print("new weights:", *net.coefs_, "outputs before and after:", outputs, sep="\n")
    ax.plot(*outputs.T, "o-", label="output, from (2, 2)")
    ax.plot(1, 0, "*", markersize=12, label="target")
    ax.set(xlim=(0, 2.5), title="One step of backpropagation")
    return net.coefs_, outputs


def main() -> tuple[list[int], list[np.ndarray], np.ndarray]:
    figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3.2), layout="constrained")
    results = or_gate(left), *one_step(right)
    left.legend()
    right.legend()
    figure.savefig("by_hand.png", dpi=90)
    return results


if __name__ == "__main__":
    main()
