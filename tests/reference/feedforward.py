"""Backpropagation and its updates in plain Python loops, one row and one weight at a time.

A layer is a list of rows of weights, one for each input, and last the biases.
"""

import math


def logistic(field):
    return 1 / (1 + math.exp(-field))


RESPONSES = {  # the output and its slope
    "identity": lambda z: (z, 1.0),
    "logistic": lambda z: (logistic(z), logistic(z) * logistic(-z)),
    "tanh": lambda z: (math.tanh(z), 1 - math.tanh(z) ** 2),
    "relu": lambda z: (max(z, 0.0), float(z > 0)),
    "gaussian": lambda z: (math.exp(-z * z), -2 * z * math.exp(-z * z)),
    "step": lambda z: (float(z > 0), 0.0),
    "softmax": lambda z: (math.exp(z), 1.0),
}


def forward(layers, activations, row):
    """The outputs of every level, from the row itself up, and the slopes of every layer."""
    levels, slopes = [list(row)], []
    for layer, activation in zip(layers, activations, strict=True):
        inputs = [*levels[-1], 1.0]
        fields = [
            sum(x * weights[j] for x, weights in zip(inputs, layer, strict=True))
            for j in range(len(layer[0]))
        ]
        outputs, slope = zip(*map(RESPONSES[activation], fields), strict=True)
        total = sum(outputs) if activation == "softmax" else 1.0
        levels.append([output / total for output in outputs])
        slopes.append(slope)
    return levels, slopes


def gradient(layers, activations, cross_entropy, rows, targets):
    """Of the mean loss, in the shape of `layers`."""
    sums = [[[0.0] * len(weights) for weights in layer] for layer in layers]
    for row, target in zip(rows, targets, strict=True):
        levels, slopes = forward(layers, activations, row)
        deltas = [
            (output - wanted) * (1.0 if cross_entropy else slope) / len(rows)
            for output, wanted, slope in zip(levels[-1], target, slopes[-1], strict=True)
        ]
        for level in reversed(range(len(layers))):
            for i, x in enumerate([*levels[level], 1.0]):
                for j, delta in enumerate(deltas):
                    sums[level][i][j] += x * delta
            if level:
                deltas = [
                    slope * sum(w * delta for w, delta in zip(weights, deltas, strict=True))
                    for weights, slope in zip(layers[level][:-1], slopes[level - 1], strict=True)
                ]
    return sums


def train(layers, activations, cross_entropy, batches, method, rate, alpha=0.0, decay=0.0):
    """Update `layers` in place on each (rows, targets), with momentum or betas of 0.9 and 0.999."""
    moments = {}
    for t, (rows, targets) in enumerate(batches, 1):
        gradients = gradient(layers, activations, cross_entropy, rows, targets)
        for level, layer in enumerate(layers):
            for i, weights in enumerate(layer):
                is_weight = i < len(layer) - 1
                for j, weight in enumerate(weights):
                    slope = gradients[level][i][j] + is_weight * alpha * weight / len(rows)
                    first, second = moments.get((level, i, j), (0.0, 0.0))
                    if method == "adam":
                        first, second = 0.9 * first + 0.1 * slope, 0.999 * second + 0.001 * slope**2
                        corrected = rate * math.sqrt(1 - 0.999**t) / (1 - 0.9**t)
                        move = -corrected * first / (math.sqrt(second) + 1e-8)
                    else:
                        first = 0.9 * first - rate * slope
                        move = 0.9 * first - rate * slope if method == "nesterov" else first
                    moments[level, i, j] = first, second
                    weights[j] = weight * (1 - is_weight * rate * decay) + move
    return layers


def perceptron(rows, labels, weights, rate, threshold, n_epochs):
    """Rosenblatt's rule for 0/1 labels, rows in order. The last weight is the bias."""
    weights = list(weights)
    for _ in range(n_epochs):
        for row, label in zip(rows, labels, strict=True):
            inputs = [*row, 1.0]
            error = label - (sum(w * x for w, x in zip(weights, inputs, strict=True)) > threshold)
            for i, x in enumerate(inputs):
                weights[i] += rate * error * x
    return weights
