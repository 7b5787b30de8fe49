"""The deep models as an expert would write them in PyTorch and NumPy, from fastrbm's weights."""

import numpy as np
import torch
from scipy import sparse

from bench.rbm_peers import logistic_in_place

CHUNK = 1000


def dense(X):
    return np.asarray(X.toarray() if sparse.issparse(X) else X, np.float32)


def chunks(X):
    X = X if sparse.issparse(X) else np.asarray(X)
    return (X[start : start + CHUNK] for start in range(0, X.shape[0], CHUNK))


class NumpyLayers:
    """Logistic layers, but for the one numbered `linear`. Sparse rows stay sparse."""

    def __init__(self, coefs, intercepts, linear=None):
        self.layers, self.linear = list(zip(coefs, intercepts, strict=True)), linear

    def up(self, rows):
        rows = rows.astype(np.float32, copy=False)
        for number, (weights, biases) in enumerate(self.layers):
            rows = rows @ weights
            rows += biases
            rows = rows if number == self.linear else logistic_in_place(rows)
        return rows

    def outputs(self, X):
        return np.concatenate([self.up(rows) for rows in chunks(X)])

    def errors(self, X):
        differences = (self.up(rows) - dense(rows) for rows in chunks(X))
        return np.concatenate([np.einsum("ij,ij->i", each, each) for each in differences])


class TorchLayers:
    def __init__(self, coefs, intercepts, linear=None):
        self.coefs = [torch.tensor(each, requires_grad=True) for each in coefs]
        self.intercepts = [torch.tensor(each, requires_grad=True) for each in intercepts]
        self.linear = linear

    def top_fields(self, rows):
        for number, layer in enumerate(zip(self.intercepts, self.coefs, strict=True)):
            rows = rows if number == 0 or number - 1 == self.linear else rows.sigmoid_()
            rows = torch.addmm(layer[0], rows, layer[1])
        return rows

    def up(self, rows):
        fields = self.top_fields(rows)
        return fields if self.linear == len(self.coefs) - 1 else fields.sigmoid_()

    @torch.no_grad()
    def outputs(self, X):
        return torch.cat([self.up(torch.as_tensor(dense(rows))) for rows in chunks(X)]).numpy()

    @torch.no_grad()
    def errors(self, X):
        parts = (torch.as_tensor(dense(rows)) for rows in chunks(X))
        return torch.cat([self.up(rows).sub_(rows).square_().sum(1) for rows in parts]).numpy()

    def fit(self, X, batch_size, rate):
        """One epoch of fused Adam, with the rate falling to a hundredth."""
        X = torch.as_tensor(dense(X))
        optimizer = torch.optim.Adam(self.coefs + self.intercepts, rate, fused=True)
        batches = torch.randperm(len(X)).split(batch_size)
        for number, batch in enumerate(batches):
            rows = X[batch]
            optimizer.param_groups[0]["lr"] = rate * (1 - 0.99 * number / len(batches))
            optimizer.zero_grad()
            loss = torch.nn.functional.binary_cross_entropy_with_logits(
                self.top_fields(rows), rows, reduction="sum"
            )
            (loss / len(rows)).backward()
            optimizer.step()
        return self


def first_guess(dbm, gain):
    """What the middle layer's first field has beside `gain` times its field from the held one."""
    usual = dbm.intercepts_[1] + dbm.activities_[0] @ dbm.coefs_[0]
    return (dbm.coefs_[1] @ dbm.activities_[2] + (1 - gain) * usual).astype(np.float32)


class NumpyDBM:
    """Two hidden layers. Mean field stops as fastrbm's does, but for a whole chunk at once."""

    def __init__(self, dbm, gain=1):
        self.lower, self.upper = map(np.ascontiguousarray, dbm.coefs_)
        _, self.bias, self.top_bias = dbm.intercepts_
        self.guess, self.n_sweeps = first_guess(dbm, gain), dbm.mean_field_iter
        self.tolerance, self.gain = dbm.mean_field_tol, gain

    def top_means(self, rows):
        fields = rows.astype(np.float32, copy=False) @ self.lower + self.bias
        middle = logistic_in_place((fields if self.gain == 1 else self.gain * fields) + self.guess)
        for _ in range(self.n_sweeps):
            top = logistic_in_place(middle @ self.upper + self.top_bias)
            before, middle = middle, logistic_in_place(top @ self.upper.T + fields)
            if abs(middle - before).max() <= self.tolerance:
                break
        return top

    def transform(self, X):
        return np.concatenate([self.top_means(rows) for rows in chunks(X)])


class TorchDBM:
    """The same, with uncentred training. Its mean field takes the customary 10 sweeps at most."""

    def __init__(self, dbm, gain=1):
        self.lower, self.upper = (torch.tensor(np.ascontiguousarray(each)) for each in dbm.coefs_)
        self.visible_bias, self.bias, self.top_bias = map(torch.tensor, dbm.intercepts_)
        self.guess = torch.tensor(first_guess(dbm, gain))
        self.tolerance, self.gain = dbm.mean_field_tol, gain

    def mean_field(self, rows):
        fields = torch.addmm(self.bias, rows, self.lower)
        middle = self.guess.add(fields, alpha=self.gain).sigmoid_()
        for _ in range(10):
            top = torch.addmm(self.top_bias, middle, self.upper).sigmoid_()
            before, middle = middle, torch.addmm(fields, top, self.upper.T).sigmoid_()
            if before.sub_(middle).abs_().max() <= self.tolerance:
                break
        return fields, middle, top

    def transform(self, X):
        return torch.cat([self.mean_field(torch.as_tensor(dense(r)))[2] for r in chunks(X)]).numpy()

    def free_energy(self, X):
        energies = []
        for rows in (torch.as_tensor(dense(rows)) for rows in chunks(X)):
            fields, _, top = self.mean_field(rows)
            summed_out = torch.nn.functional.softplus(fields.addmm_(top, self.upper.T)).sum(1)
            entropy = (torch.special.entr(top) + torch.special.entr(1 - top)).sum(1)
            energies.append(
                -(rows @ self.visible_bias + top @ self.top_bias + summed_out + entropy)
            )
        return torch.cat(energies).numpy()

    def sweep(self, middle):
        """From the means of the middle layer, to states of the other two and its next means."""
        states = draw(middle)
        visible = draw(torch.addmm(self.visible_bias, states, self.lower.T).sigmoid_())
        top = draw(torch.addmm(self.top_bias, states, self.upper).sigmoid_())
        fields = torch.addmm(self.bias, visible, self.lower).addmm_(top, self.upper.T)
        return visible, fields.sigmoid_(), top

    def sample(self, n_samples, n_steps):
        middle = (self.bias + self.guess).sigmoid().repeat(n_samples, 1)
        for _ in range(n_steps):
            visible, middle, _ = self.sweep(middle)
        return visible.numpy()

    def fit(self, X, batch_size, rate, k):
        X = torch.as_tensor(dense(X))
        middle = self.bias.sigmoid().repeat(batch_size, 1)
        for batch in torch.randperm(len(X)).split(batch_size):
            rows = X[batch]
            _, data_middle, data_top = self.mean_field(rows)
            for _ in range(k):
                visible, middle, top = self.sweep(middle)
            steps = torch.tensor([rate / len(rows)] * len(rows) + [-rate / batch_size] * batch_size)
            below, above = torch.cat([rows, visible]), torch.cat([data_top, top])
            between = torch.cat([data_middle, middle]).mul_(steps[:, None])
            self.lower.addmm_(below.T, between)
            self.upper.addmm_(between.T, above)
            self.visible_bias.addmv_(below.T, steps)
            self.bias += between.sum(0)
            self.top_bias.addmv_(above.T, steps)
        return self


def draw(means):
    return torch.lt(torch.rand_like(means), means, out=torch.empty_like(means))
