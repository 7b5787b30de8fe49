"""Models of coupled two-state units: Ising and QUBO problems, Hopfield nets, Boltzmann machines."""

from typing import TYPE_CHECKING

from fastrbm._core.diagnostics import MixingWarning
from fastrbm._core.lazy import on_first_use
from fastrbm.spins.annealing import Reads, anneal
from fastrbm.spins.ising import Ising
from fastrbm.spins.recall import Recall
from fastrbm.spins.sampling import sample

if TYPE_CHECKING:
    from fastrbm.spins.hopfield import Hopfield
    from fastrbm.spins.machine import BoltzmannMachine
    from fastrbm.spins.modern_hopfield import ModernHopfield

__getattr__ = on_first_use(
    __name__,
    {"BoltzmannMachine": "machine", "Hopfield": "hopfield", "ModernHopfield": "modern_hopfield"},
)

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
