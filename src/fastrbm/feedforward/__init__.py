"""Supervised models on one feed-forward network."""

from fastrbm.feedforward.mlp import MLPClassifier, MLPRegressor

__all__ = ["MLPClassifier", "MLPRegressor"]
