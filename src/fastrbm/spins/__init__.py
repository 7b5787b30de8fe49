"""Models of coupled two-state units: Ising and QUBO problems, Hopfield nets, Boltzmann machines."""

from fastrbm._core.diagnostics import MixingWarning
from fastrbm.spins.annealing import Reads, anneal
from fastrbm.spins.hopfield import Hopfield
from fastrbm.spins.ising import Ising
from fastrbm.spins.machine import BoltzmannMachine
from fastrbm.spins.modern_hopfield import ModernHopfield
from fastrbm.spins.recall import Recall
from fastrbm.spins.sampling import sample

__all__ = [
    "BoltzmannMachine",
    "Hopfield",
    "Ising",
    "MixingWarning",
    "ModernHopfield",
    "Reads",
    "Recall",
    "anneal",
    "sample",
]
