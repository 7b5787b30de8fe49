"""Machines with given parameters, and their exact distributions."""

import numpy as np
from scipy.special import log_ndtr, logsumexp, softmax

from fastrbm import RBM
from fastrbm._core.enumeration import states
from tests.statistics import state_numbers

BATCHED_CHECKS = dict.fromkeys(
    [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")],
    "repeating a row changes the batches, which weighting it does not",
)


def random_rbm(n_visible, n_hidden, spread=1.0, seed=0, **params):
    rng = np.random.default_rng(seed)
    rbm = RBM(n_hidden, random_state=seed, **params)
    rbm.components_ = rng.normal(0, spread, (n_hidden, n_visible)).astype(np.float32)
    rbm.intercept_visible_ = rng.normal(0, 0.5, n_visible).astype(np.float32)
    rbm.intercept_hidden_ = rng.normal(0, 0.5, n_hidden).astype(np.float32)
    return rbm


def probabilities(rbm):
    """Of every visible state of a binary machine, without its kernels."""
    visible = states(rbm.components_.shape[1]).astype(float)
    fields = visible @ rbm.components_.T + rbm.intercept_hidden_
    return softmax(visible @ rbm.intercept_visible_ + np.logaddexp(0, fields).sum(axis=1))


VISIBLE_TYPES = ("binary", "spin", "categorical", "gaussian")
HIDDEN_TYPES = {
    "binary": lambda f: np.logaddexp(0, f),
    "spin": lambda f: np.logaddexp(f, -f),
    "gaussian": lambda f: f**2 / 2 + np.log(2 * np.pi) / 2,
    "relu": lambda f: f**2 / 2 + np.log(2 * np.pi) / 2 + log_ndtr(f),
}
GRID_STEP = 0.25


def typed_rbm(visible, hidden, n_hidden=3, strength=1.0, seed=0, **params):
    """A machine with a visible layer that `Exact` can list."""
    n_units = {"binary": 5, "spin": 5, "categorical": 9, "gaussian": 2}[visible]
    spread = {"binary": 1, "spin": 0.5, "categorical": 1, "gaussian": 0.5}[visible]
    spread *= strength * (1 if hidden == "binary" else 0.5) * (3 / n_hidden) ** 0.5
    rbm = random_rbm(n_units, n_hidden, spread, seed, visible=visible, hidden=hidden, **params)
    if visible == "categorical":
        rbm.categories_ = np.array(["A", "C", "G"])
    if visible == "gaussian":
        rbm.visible_center_, rbm.visible_std_ = np.array([100.0, -3.0]), np.array([2.0, 0.1])
    return rbm


class Exact:
    """Every visible state, or a fine grid of them, in float64 and without the kernels."""

    def __init__(self, rbm):
        self.rbm, self.log_cell = rbm, 0.0
        if rbm.visible == "categorical":
            self.shape, self.values = (3,) * 3, rbm.categories_[states(3, n_values=3)]
        elif rbm.visible == "gaussian":
            self.shape, self.log_cell = (97,) * 2, np.log(GRID_STEP * rbm.visible_std_).sum()
            grid = GRID_STEP * (states(2, n_values=97) - 48.0)
            self.values = rbm.visible_center_ + rbm.visible_std_ * grid
        else:
            self.shape, self.values = (2,) * 5, states(5).astype(float)
            self.values = 2 * self.values - 1 if rbm.visible == "spin" else self.values
        energies = self.free_energy(self.values)
        self.log_z, self.probabilities = logsumexp(-energies) + self.log_cell, softmax(-energies)

    def inputs(self, values):
        """What the parameters act on."""
        if self.rbm.visible == "categorical":
            return (values[:, :, None] == self.rbm.categories_).reshape(len(values), -1) * 1.0
        if self.rbm.visible == "gaussian":
            return (values - self.rbm.visible_center_) / self.rbm.visible_std_
        return values * 1.0

    def fields(self, values):
        return self.inputs(values) @ self.rbm.components_.T + self.rbm.intercept_hidden_

    def hidden_means(self, values):
        fields, log_normalizer = self.fields(values), HIDDEN_TYPES[self.rbm.hidden]
        return (log_normalizer(fields + 1e-5) - log_normalizer(fields - 1e-5)) / 2e-5

    def free_energy(self, values):
        inputs = self.inputs(values)
        own = (inputs**2).sum(axis=1) / 2 if self.rbm.visible == "gaussian" else 0
        hidden = HIDDEN_TYPES[self.rbm.hidden](self.fields(values)).sum(axis=1)
        return own - inputs @ self.rbm.intercept_visible_ - hidden

    def pseudo_likelihood(self):
        """Of each of the `values`."""
        table = -self.free_energy(self.values).reshape(self.shape)
        each = (table - logsumexp(table, axis, keepdims=True) for axis in range(table.ndim))
        return sum(each).ravel() - self.log_cell

    def numbers(self, values):
        """The place among the `values` of each row, or of its nearest grid point."""
        if self.rbm.visible == "categorical":
            return state_numbers(np.searchsorted(self.rbm.categories_, values), 3)
        if self.rbm.visible == "gaussian":
            return state_numbers(np.rint(self.inputs(values) / GRID_STEP) + 48, 97)
        return state_numbers(values > 0)

    def draw(self, n_rows, seed=0):
        rng = np.random.default_rng(seed)
        return self.values[rng.choice(len(self.values), n_rows, p=self.probabilities)]
