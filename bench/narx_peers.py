"""Ensembles of small networks on lagged series, for rows that are in order and have no gaps."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.neural_network import MLPRegressor


class ScikitNARX:
    """One step ahead, with the parameters of a `NARX`."""

    def __init__(self, narx):
        self.narx, self.lags = narx, narx.lags

    def table(self, X, y):
        return (np.column_stack([y, X]) - self.mean) / self.std

    def windows(self, table):
        """Step by step, oldest first. The last window ends with the last row."""
        width = table.shape[1]
        return np.ascontiguousarray(sliding_window_view(table.ravel(), self.lags * width)[::width])

    def fit(self, X, y):
        columns = np.column_stack([y, X])
        self.mean, self.std = columns.mean(axis=0), columns.std(axis=0)
        table, narx = self.table(X, y), self.narx
        examples = self.windows(table)[:-1], table[self.lags :, 0]
        options = {"solver": narx.solver, "max_iter": narx.max_iter, "alpha": 1.0}
        self.members = [
            MLPRegressor(hidden_layer_sizes=narx.hidden_layer_sizes, activation="tanh", **options)
            .set_params(random_state=seed)
            .fit(*examples)
            for seed in range(narx.n_estimators)
        ]
        return self

    def mean_output(self, windows):
        return np.mean([member.predict(windows) for member in self.members], axis=0)

    def predict(self, X, y=None):
        if y is None:
            table = self.table(X, np.full(len(X), self.mean[0]))
            for step in range(self.lags, len(table)):
                table[step, 0] = self.mean_output(table[step - self.lags : step].reshape(1, -1))[0]
            outputs = table[self.lags :, 0]
        else:
            outputs = self.mean_output(self.windows(self.table(X, y))[:-1])
        return np.concatenate([np.full(self.lags, np.nan), outputs * self.std[0] + self.mean[0]])

    def forecast(self, X, y):
        table = self.table(np.asarray(X)[-self.lags :], np.asarray(y)[-self.lags :])
        return self.mean_output(table.reshape(1, -1)) * self.std[0] + self.mean[0]


class NumpyNARX(ScikitNARX):
    """The members side by side, as one wide network."""

    def fit(self, X, y):
        members = super().fit(X, y).members
        self.lower = np.hstack([member.coefs_[0] for member in members])
        self.biases = np.hstack([member.intercepts_[0] for member in members])
        self.upper = np.vstack([member.coefs_[1] for member in members])[:, 0] / len(members)
        self.bias = np.mean([member.intercepts_[1] for member in members])
        return self

    def mean_output(self, windows):
        fields = windows @ self.lower
        fields += self.biases
        return np.tanh(fields, out=fields) @ self.upper + self.bias
