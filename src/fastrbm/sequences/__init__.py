"""Aligned sequences: weights against oversampling."""

from fastrbm.sequences._weights import identity_weights

__all__ = ["identity_weights"]
