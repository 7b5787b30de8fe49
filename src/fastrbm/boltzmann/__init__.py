"""Restricted Boltzmann machines, and the deep models that are stacked from them."""

from fastrbm.boltzmann.rbm import RBM

__all__ = ["RBM"]
