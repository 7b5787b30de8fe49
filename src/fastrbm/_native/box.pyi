from typing import Any

import numpy as np

FAR: float

def check_bounds(
    bounds: Any, n_dims: int | None = None, finite: bool = False
) -> tuple[np.ndarray, np.ndarray]: ...
