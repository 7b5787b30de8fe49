"""The base of the estimators. Functions such as `anneal` need neither it nor scikit-learn."""

import inspect
from typing import Any, ClassVar

from sklearn.base import BaseEstimator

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
