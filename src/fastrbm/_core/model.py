"""The base of the estimators. Functions such as `anneal` need neither it nor scikit-learn."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin

from fastrbm._core.cluster import blockwise
from fastrbm._core.saveable import Saveable


class Model(Saveable, BaseEstimator):
    """The base of every estimator.

    Its `ROW_METHODS`, own or mixed in, answer each row alone, and so take Dask data block by block.
    """

    ROW_METHODS: ClassVar[tuple[str, ...]] = (
        *("transform", "inverse_transform", "score_samples", "free_energy"),
        *("predict", "predict_proba", "predict_log_proba", "decision_function"),
    )

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        for base in cls.__mro__:
            for name in cls.ROW_METHODS if base.__module__.startswith("fastrbm.") else ():
                method = vars(base).get(name)
                if inspect.isfunction(method) and not hasattr(method, "is_blockwise"):
                    setattr(base, name, blockwise(method))


class Transformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin):
    """Mixed into a `Model` whose `transform` gives features, named after the class."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "transform" in vars(cls) and cls.__module__.startswith("fastrbm."):
            cls.transform = _bare_for_arrays(cls.transform)


def _bare_for_arrays(transform: Callable[..., Any]) -> Callable[..., Any]:
    """The wrappers for Dask and for `set_output` take longer than the answer to one row."""
    bare = inspect.unwrap(transform)

    @functools.wraps(transform)
    def wrapper(self: Any, X: Any, *args: Any, **options: Any) -> Any:
        is_plain = type(X) is np.ndarray and not hasattr(self, "_sklearn_output_config")
        if is_plain and not (args or options) and get_config()["transform_output"] == "default":
            return bare(self, X)
        return transform(self, X, *args, **options)

    return wrapper
