"""The binary RBM in plain Python loops."""

import math
import random
from typing import NamedTuple


class Machine(NamedTuple):
    weights: list  # visible by hidden
    visible_bias: list
    hidden_bias: list

    @classmethod
    def of(cls, rbm):
        arrays = rbm.components_.T, rbm.intercept_visible_, rbm.intercept_hidden_
        return cls(*(array.tolist() for array in arrays))


def softplus(x):
    return max(x, 0) + math.log1p(math.exp(-abs(x)))


def sigmoid(x):
    return math.exp(-softplus(-x))


def dot(a, b):
    return sum(x * y for x, y in zip(a, b, strict=True))


def hidden_fields(machine, visible):
    columns = zip(*machine.weights, strict=True)
    return [c + dot(visible, w) for c, w in zip(machine.hidden_bias, columns, strict=True)]


def hidden_means(machine, visible):
    return [sigmoid(field) for field in hidden_fields(machine, visible)]


def visible_means(machine, hidden):
    rows = zip(machine.visible_bias, machine.weights, strict=True)
    return [sigmoid(b + dot(hidden, w)) for b, w in rows]


def draw(means):
    return [float(random.random() < mean) for mean in means]


def free_energy(machine, visible):
    return -dot(machine.visible_bias, visible) - sum(map(softplus, hidden_fields(machine, visible)))


def pseudo_likelihood(machine, visible):
    energy = free_energy(machine, visible)
    flips = ([*visible[:i], 1 - x, *visible[i + 1 :]] for i, x in enumerate(visible))
    return -sum(softplus(energy - free_energy(machine, flipped)) for flipped in flips)


def train(machine, rows, batch_size, rate):
    """One epoch of plain CD-1, in place."""
    for start in range(0, len(rows), batch_size):
        batch = rows[start : start + batch_size]
        chains = [draw(visible_means(machine, draw(hidden_means(machine, v)))) for v in batch]
        terms = [(rate / len(batch), v, hidden_means(machine, v)) for v in batch]
        terms += [(-rate / len(batch), v, hidden_means(machine, v)) for v in chains]
        for step, visible, hidden in terms:
            for j, h in enumerate(hidden):
                machine.hidden_bias[j] += step * h
            for i, v in enumerate(visible):
                machine.visible_bias[i] += step * v
                for j, h in enumerate(hidden):
                    machine.weights[i][j] += step * v * h
    return machine
