"""PCD-1 and Gibbs sampling as an expert would write them in NumPy and in PyTorch."""

import itertools

import numpy as np


def logistic_in_place(x):
    """By way of tanh, which NumPy vectorises, and SciPy's expit does not."""
    x *= 0.5
    np.tanh(x, out=x)
    x *= 0.5
    x += 0.5
    return x


class NumpyRBM:
    def __init__(self, weights, visible_bias, hidden_bias):
        self.weights, self.visible_bias, self.hidden_bias = weights, visible_bias, hidden_bias
        self.rng = np.random.Generator(np.random.SFC64(0))

    def up(self, visible, out=None):
        out = np.matmul(visible, self.weights, out=out)
        out += self.hidden_bias
        return logistic_in_place(out)

    def down(self, hidden, out=None):
        out = np.matmul(hidden, self.weights.T, out=out)
        out += self.visible_bias
        return logistic_in_place(out)

    def draw(self, means, out):
        return np.less(self.rng.random(means.shape, np.float32), means, out=out)

    def fit(self, X, batch_size, rate, n_epochs):
        n_visible, n_hidden = self.weights.shape
        visible = np.zeros((2 * batch_size, n_visible), np.float32)  # the data, then the chains
        means = np.zeros((2 * batch_size, n_hidden), np.float32)
        hidden, gradient = means[batch_size:].copy(), np.empty_like(self.weights)
        steps = np.repeat(np.float32([rate, -rate]) / batch_size, batch_size)
        for _ in range(n_epochs):
            for batch in self.rng.permutation(len(X)).reshape(-1, batch_size):
                np.take(X, batch, axis=0, out=visible[:batch_size], mode="clip")
                self.draw(self.down(hidden, visible[batch_size:]), visible[batch_size:])
                self.up(visible, means)
                self.draw(means[batch_size:], hidden)
                self.hidden_bias += steps @ means
                self.visible_bias += steps @ visible
                means *= steps[:, None]
                self.weights += np.matmul(visible.T, means, out=gradient)
        return self

    def transform(self, X):
        out = np.empty((len(X), len(self.hidden_bias)), np.float32)
        for start in range(0, len(X), 1000):
            self.up(X[start : start + 1000], out[start : start + 1000])
        return out

    def gibbs(self, visible, n_steps):
        visible, hidden = visible.copy(), None
        for _ in range(n_steps):
            hidden = self.up(visible, hidden)
            self.draw(self.down(self.draw(hidden, hidden), visible), visible)
        return visible


class TorchRBM:
    def __init__(self, *parameters):
        import torch

        self.torch = torch
        self.weights, self.visible_bias, self.hidden_bias = map(torch.tensor, parameters)

    def up(self, visible, out=None):
        return self.torch.addmm(self.hidden_bias, visible, self.weights, out=out).sigmoid_()

    def down(self, hidden, out=None):
        return self.torch.addmm(self.visible_bias, hidden, self.weights.T, out=out).sigmoid_()

    def draw(self, means, out=None):
        out = self.torch.empty_like(means) if out is None else out
        return self.torch.lt(self.torch.rand_like(means), means, out=out)

    def step_down(self, hidden, out):
        self.draw(self.down(hidden, out), out)

    def fit(self, X, batch_size, rate, n_epochs, persistent=True):
        torch, X = self.torch, self.torch.as_tensor(X)
        visible = torch.zeros(2 * batch_size, X.shape[1])  # the data, then the chains
        means = torch.zeros(2 * batch_size, len(self.hidden_bias))
        hidden = means[batch_size:].clone()
        steps = torch.tensor([rate, -rate]).repeat_interleave(batch_size) / batch_size
        for _ in range(n_epochs):
            for batch in torch.randperm(len(X)).view(-1, batch_size):
                torch.index_select(X, 0, batch, out=visible[:batch_size])
                if not persistent:
                    self.draw(self.up(visible[:batch_size], means[:batch_size]), hidden)
                self.step_down(hidden, visible[batch_size:])
                if persistent:
                    self.draw(self.up(visible, means)[batch_size:], hidden)
                else:
                    self.up(visible[batch_size:], means[batch_size:])
                self.hidden_bias.addmv_(means.T, steps)
                self.visible_bias.addmv_(visible.T, steps)
                self.weights.addmm_(visible.T, means.mul_(steps[:, None]))
        return self

    def transform(self, X):
        return self.up(self.torch.as_tensor(X))

    def gibbs(self, visible, n_steps):
        visible = self.torch.as_tensor(visible)
        for _ in range(n_steps):
            visible = self.draw(self.down(self.draw(self.up(visible))))
        return visible

    def free_energy(self, visible):
        visible = self.torch.as_tensor(visible)
        fields = self.torch.addmm(self.hidden_bias, visible, self.weights)
        return -(visible @ self.visible_bias) - self.torch.nn.functional.softplus(fields).sum(1)

    def anneal(self, visible, base, betas):
        """The log-weights of AIS with the hidden units summed out. One product serves both."""
        torch, softplus = self.torch, self.torch.nn.functional.softplus
        excess, log_weights = self.visible_bias - base, torch.zeros(len(visible), dtype=float)
        for old, beta in itertools.pairwise(betas):
            fields = torch.addmm(self.hidden_bias, visible, self.weights)
            tempered = fields * beta
            log_weights += (softplus(tempered) - softplus(fields.mul_(old))).sum(1)
            log_weights += (beta - old) * (visible @ excess)
            hidden = self.draw(tempered.sigmoid_())
            down = torch.addmm(base + beta * excess, hidden, self.weights.T, alpha=beta)
            self.draw(down.sigmoid_(), visible)
        return log_weights


class TorchGaussianRBM(TorchRBM):
    """For standardised data. It learns no variance."""

    def step_down(self, hidden, out):
        self.torch.addmm(self.visible_bias, hidden, self.weights.T, out=out)
        out += self.torch.randn_like(out)


class TorchPottsRBM(TorchRBM):
    """For one-hot data that runs category by category, so that a draw is a few whole-row steps."""

    n_categories = 21

    def step_down(self, hidden, out):
        fields = self.torch.addmm(self.visible_bias, hidden, self.weights.T)
        sums = fields.view(len(out), self.n_categories, -1).exp_().cumsum_(1)
        chosen = sums[:, -1:] * self.torch.rand_like(sums[:, :1])
        codes = sums[:, :-1].lt_(chosen).sum(1, keepdim=True).long()
        out.zero_().view(sums.shape).scatter_(1, codes, 1.0)


def fresh(kind, X, n_hidden):
    """An untrained machine, with the visible biases of independent units."""
    weights = np.random.default_rng(0).normal(0, 0.01, (X.shape[1], n_hidden)).astype(np.float32)
    mean = np.clip(np.asarray(X[:2000]).mean(axis=0), 1e-3, 1 - 1e-3)
    return kind(weights, np.log(mean / (1 - mean)), np.zeros(n_hidden, np.float32))
