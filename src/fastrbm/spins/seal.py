"""Keeping what was worked out from a fitted array, for as long as nobody can have edited it.

An array that only its model holds is sealed: it turns read-only until the model hands it out again.
What is kept lies outside the model, so that it is neither saved nor copied.
"""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from fastrbm._native.runtime import holds_alone


class Seal[Derived]:
    """For the attribute `name`, whose getter and setter must call `open`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._kept: WeakKeyDictionary[Any, tuple[np.ndarray, Derived]] = WeakKeyDictionary()

    def derived(self, model: Any, derive: Callable[[], Derived]) -> Derived:
        """What `derive` gave when the array was sealed, or else what it gives now."""
        if kept := self._kept.get(model):
            if kept[0] is vars(model)[self.name] and not kept[0].flags.writeable:
                return kept[1]
            self.open(model)
        if not holds_alone(vars(model), self.name):
            return derive()
        array = vars(model)[self.name]
        array.flags.writeable = False
        try:
            result = derive()
        except BaseException:
            array.flags.writeable = True
            raise
        self._kept[model] = array, result
        return result

    def open(self, model: Any) -> None:
        if kept := self._kept.pop(model, None):
            kept[0].flags.writeable = True
