"""Pictures of models, with matplotlib. Each function takes `ax` and returns the axes it drew on.

Without `ax`, a function opens a new figure.
"""

from importlib.util import find_spec

if find_spec("matplotlib") is None:
    raise ModuleNotFoundError("Plots need matplotlib: pip install matplotlib", name="matplotlib")

from fastrbm.plot._curves import annealing, density, learning_curve, recall_energy, traces
from fastrbm.plot._images import filters, images, recall, reconstructions, samples
from fastrbm.plot._maps import component_plane, component_planes, hits, mesh, u_matrix, unit_values
from fastrbm.plot._predictions import confusion_matrix, decision_regions, forecast, prediction_error

__all__ = [
    "annealing",
    "component_plane",
    "component_planes",
    "confusion_matrix",
    "decision_regions",
    "density",
    "filters",
    "forecast",
    "hits",
    "images",
    "learning_curve",
    "mesh",
    "prediction_error",
    "recall",
    "recall_energy",
    "reconstructions",
    "samples",
    "traces",
    "u_matrix",
    "unit_values",
]
