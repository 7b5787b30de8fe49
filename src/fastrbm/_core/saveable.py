"""Which classes a model file may hold."""

from importlib import import_module

PARTS = frozendict(  # the modules of those that are not in `fastrbm` itself
    Calendar=".feedforward.dates",
    Course=".boltzmann.course",
    Ensemble=".feedforward.ensemble",
    Errors=".feedforward.ensemble",
    Forecaster=".feedforward.forecaster",
    Grid=".som._grid",
    Reads=".spins.annealing",
    Recall=".spins.recall",
    Run=".feedforward.settings",
    Scaling="._core.scaling",
    SimulationEstimate=".montecarlo._simulation",
)


class Saveable:
    """An object that is wholly its `__dict__`. A model file names its class and lists that dict.

    The names of the class and of its attributes are therefore part of the file format.
    """


def class_named(name: str) -> type[Saveable] | None:
    module = import_module(PARTS.get(name, "."), "fastrbm")
    kind = getattr(module, name) if name in PARTS or name in module.__all__ else None
    return kind if isinstance(kind, type) and issubclass(kind, Saveable) else None
