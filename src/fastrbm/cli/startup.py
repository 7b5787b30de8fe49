"""A quicker start for a process that does nothing but run the command."""

import sys

lazy import pyarrow

# These import far more than a run uses, and count on no import for its side effects. pandas,
# PyArrow and NumPy do, so they are not here.
LAZY_IMPORTERS = sys.stdlib_module_names | {"fastrbm", "joblib", "narwhals", "sklearn"}
UNUSED_OF_NUMPY = ("numpy.f2py", "numpy.testing")  # which SciPy loads with `from numpy import *`


def defer_imports() -> None:
    """From now on, let what these packages import load when they first use it."""
    sys.set_lazy_imports_filter(_may_wait)
    sys.set_lazy_imports("all")


def spare_pandas() -> None:
    """PyArrow would load pandas, a third of a short run, to see if a list is one of its types."""
    if sys.get_lazy_imports() == "all" and "pandas" not in sys.modules:
        sys.meta_path.insert(0, _NoPandas)
        try:
            pyarrow.array([])  # it looks once, and again only for a call that needs pandas
        finally:
            sys.meta_path.remove(_NoPandas)


class _NoPandas:
    @staticmethod
    def find_spec(name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def _may_wait(importer: str | None, imported: str, names: tuple[str, ...] | None) -> bool:
    importer = importer or ""
    return importer.partition(".")[0] in LAZY_IMPORTERS or importer.startswith(UNUSED_OF_NUMPY)
