"""Self-organising maps in plain Python loops, on lists."""

import math


def distance(x, w, metric="euclidean"):
    pairs = [(a, b) for a, b in zip(x, w, strict=True) if not math.isnan(a)]
    if metric == "euclidean":
        return math.sqrt(sum((a - b) ** 2 for a, b in pairs))
    if metric == "manhattan":
        return sum(abs(a - b) for a, b in pairs)
    lengths = math.hypot(*(a for a, _ in pairs)) * math.hypot(*(b for _, b in pairs))
    return 1 - sum(a * b for a, b in pairs) / lengths if lengths else 1.0


def winner(x, codebook, metric="euclidean"):
    return min(range(len(codebook)), key=lambda unit: distance(x, codebook[unit], metric))


def neighborhood_function(shape, topology="rectangular", toroidal=False, neighborhood="gaussian"):
    """h(unit, unit, radius)."""
    shift, height = (0.5, math.sqrt(3) / 2) if topology == "hexagonal" else (0, 1)

    def h(first, second, radius):
        (row, column), (other_row, other_column) = divmod(first, shape[1]), divmod(second, shape[1])
        dx = abs(column + shift * (row % 2) - other_column - shift * (other_row % 2))
        dy = abs(row - other_row)
        if toroidal:
            dx, dy = min(dx, shape[1] - dx), min(dy, shape[0] - dy)
        dy *= height
        if neighborhood == "gaussian":
            return math.exp(-(dx**2 + dy**2) / (2 * radius**2))
        reach = {"round": math.hypot(dx, dy), "square": max(dx, dy), "diamond": dx + dy}
        return float(reach[neighborhood] <= radius + 1e-4)

    return h


def batch_epoch(rows, codebook, h, radius, metric="euclidean", weights=None):
    """The next codebook: each unit is the mean of the rows, weighted by h to their winners."""
    winners = [winner(x, codebook, metric) for x in rows]
    moved = []
    for unit, w in enumerate(codebook):
        totals, counts = [0.0] * len(w), [0.0] * len(w)
        for i, x in enumerate(rows):
            pull = h(unit, winners[i], radius) * (1 if weights is None else weights[i])
            for j, value in enumerate(x):
                if not math.isnan(value):
                    totals[j] += pull * value
                    counts[j] += pull
        moved.append([t / c if c else old for t, c, old in zip(totals, counts, w, strict=True)])
    return moved


def online_steps(rows, codebook, h, rates, radii, metric="euclidean"):
    """The codebook after Kohonen's rule has seen the rows in order."""
    codebook = [list(w) for w in codebook]
    for x, rate, radius in zip(rows, rates, radii, strict=True):
        best = winner(x, codebook, metric)
        for unit, w in enumerate(codebook):
            pull = rate * h(unit, best, radius)
            for j, value in enumerate(x):
                if not math.isnan(value):
                    w[j] += pull * (value - w[j])
    return codebook
