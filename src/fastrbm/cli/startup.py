"""A quicker start for a process that does nothing but run the command."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

# scikit-learn and SciPy import these at once, which is a third of a short run. Few runs use them.
SELDOM_USED = ("numpy.f2py", "numpy.testing", "scipy.stats")


def defer_imports() -> None:
    """Let the seldom used packages load when something is first taken from them."""
    for name in SELDOM_USED:
        parent, child = name.split(".")
        package = import_module(parent)
        if name not in sys.modules:
            sys.modules[name] = _stand_in(name)
            setattr(package, child, sys.modules[name])


def _stand_in(name: str) -> ModuleType:
    """Unlike a module of `importlib.util.LazyLoader`, it is not loaded by a second `import`."""

    def find(attribute: str) -> Any:
        if sys.modules.get(name) is module:
            del sys.modules[name]
        return getattr(import_module(name), attribute)

    module = ModuleType(name)
    vars(module)["__getattr__"] = find
    return module
