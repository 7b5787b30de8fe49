"""Models of coupled two-state units: Ising and QUBO problems, Hopfield nets, Boltzmann machines."""

from fastrbm._core.diagnostics import MixingWarning
from fastrbm.spins.annealing import Reads, anneal
from fastrbm.spins.ising import Ising
from fastrbm.spins.recall import Recall
from fastrbm.spins.sampling import sample
lazy from fastrbm.spins.hopfield import Hopfield
lazy from fastrbm.spins.machine import BoltzmannMachine
lazy from fastrbm.spins.modern_hopfield import ModernHopfield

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
