"""A quicker start for a process that does nothing but run the command."""

import sys

# These import far more than a run uses, and count on no import for its side effects. pandas,
# PyArrow and NumPy do, so they are not here.
LAZY_IMPORTERS = sys.stdlib_module_names | {"fastrbm", "joblib", "narwhals", "sklearn"}
UNUSED_OF_NUMPY = ("numpy.f2py", "numpy.testing")  # which SciPy loads with `from numpy import *`


def defer_imports() -> None:
    """From now on, let what these packages import load when they first use it."""
    sys.set_lazy_imports_filter(_may_wait)
    sys.set_lazy_imports("all")


def _may_wait(importer: str | None, imported: str, names: tuple[str, ...] | None) -> bool:
    importer = importer or ""
    return importer.partition(".")[0] in LAZY_IMPORTERS or importer.startswith(UNUSED_OF_NUMPY)
