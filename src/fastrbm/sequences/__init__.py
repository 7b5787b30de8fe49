"""Aligned sequences: weights against oversampling, and what a categorical RBM says of them."""

from fastrbm.sequences._scores import coupling_scores, mutation_scores, strongest_pairs
from fastrbm.sequences._weights import identity_weights

__all__ = ["coupling_scores", "identity_weights", "mutation_scores", "strongest_pairs"]
