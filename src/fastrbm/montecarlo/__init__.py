"""Monte Carlo for a plain function: answers with error bars, and no gradients needed."""

from fastrbm._core.diagnostics import MixingWarning
from fastrbm.montecarlo._annealing import minimize
from fastrbm.montecarlo._averages import AccuracyWarning
from fastrbm.montecarlo._chains import Chains
from fastrbm.montecarlo._chi_square import chi_square
from fastrbm.montecarlo._gibbs import gibbs
from fastrbm.montecarlo._integration import integrate
from fastrbm.montecarlo._lcg import LCG
from fastrbm.montecarlo._metropolis import metropolis
from fastrbm.montecarlo._simulation import SimulationEstimate, estimate
from fastrbm.montecarlo._variates import inverse_transform_sample, rejection_sample

__all__ = [
    "LCG",
    "AccuracyWarning",
    "Chains",
    "MixingWarning",
    "SimulationEstimate",
    "chi_square",
    "estimate",
    "gibbs",
    "integrate",
    "inverse_transform_sample",
    "metropolis",
    "minimize",
    "rejection_sample",
]
