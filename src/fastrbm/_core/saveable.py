"""Which classes a model file may hold."""

from typing import Any

CLASSES: dict[str, type] = {}


class Saveable:
    """An object that is wholly its `__dict__`. A model file names its class and lists that dict.

    The names of the class and of its attributes are therefore part of the file format.
    """

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__module__.startswith("fastrbm."):
            CLASSES[cls.__name__] = cls
