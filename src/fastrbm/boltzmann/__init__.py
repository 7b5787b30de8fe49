"""Restricted Boltzmann machines, and the deep models that are stacked from them."""

from fastrbm.boltzmann.autoencoder import DeepAutoencoder
from fastrbm.boltzmann.comparison import Comparison
from fastrbm.boltzmann.dbm import DBM
from fastrbm.boltzmann.dbn import DBN, DBNClassifier, DBNRegressor
from fastrbm.boltzmann.likelihood import AnnealedEstimate
from fastrbm.boltzmann.rbm import RBM

__all__ = [
    "DBM",
    "DBN",
    "RBM",
    "AnnealedEstimate",
    "Comparison",
    "DBNClassifier",
    "DBNRegressor",
    "DeepAutoencoder",
]
