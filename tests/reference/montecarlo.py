"""The Metropolis chain in plain Python."""

import math


def metropolis(log_density, point, widths, noise, bounds=None):
    """One chain's points. `noise` yields, per step, a uniform number and a move per coordinate."""
    value, points = log_density(point), []
    for uniform, moves in noise:
        proposal = [x + width * move for x, width, move in zip(point, widths, moves, strict=True)]
        if bounds is None or all(a <= x <= b for x, (a, b) in zip(proposal, bounds, strict=True)):
            proposed_value = log_density(proposal)
            if math.log(uniform) < proposed_value - value:
                point, value = proposal, proposed_value
        points.append(point)
    return points


def box_muller(uniforms):
    """Two normal numbers from each two uniform ones."""
    normals = []
    for first, second in zip(uniforms[::2], uniforms[1::2], strict=True):
        radius, angle = math.sqrt(-2 * math.log(first)), 2 * math.pi * (second - 0.5)
        normals += [radius * math.cos(angle), radius * math.sin(angle)]
    return normals
