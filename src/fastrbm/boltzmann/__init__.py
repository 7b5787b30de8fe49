"""Restricted Boltzmann machines, and the deep models that are stacked from them."""

from fastrbm.boltzmann.dbn import DBN, DBNClassifier, DBNRegressor
from fastrbm.boltzmann.rbm import RBM

__all__ = ["DBN", "RBM", "DBNClassifier", "DBNRegressor"]
