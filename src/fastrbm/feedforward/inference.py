"""The answers of a trained network, from the fitted arrays as they are at the time of the call.

Nothing is checked beforehand, since that would cost as much as a narrow network. A field is finite
only if all that it depends on is, so the checks run only to explain a failure.
"""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from fastrbm._core.rows import Rows, as_rows, check_rows, has_known_columns, unread_matrix
from fastrbm._core.scaling import Scaling
from fastrbm._core.slices import slices
from fastrbm._core.threads import SMALL_JOB, n_threads
from fastrbm._native.inference import Propagation
from fastrbm._native.runtime import is_ready_for

type Layers = tuple[Sequence[np.ndarray], Sequence[np.ndarray]]  # weights, biases
type Matrix = Rows | np.ndarray


class RowJob(Protocol):
    def run(self, start: int, stop: int, n_threads: int) -> int | None: ...


def matrix_for(model: Any, X: Any) -> Matrix:
    """X, once its columns are seen to be the model's."""
    if is_ready_for(model, X):
        return X
    return unread_matrix(X) if has_known_columns(model, X) else check_rows(model, X, reset=False)


def propagate(
    data: Matrix,
    scaling: Scaling | None,
    layers: Layers,
    activations: Sequence[str],
    kind: str = "outputs",
    *,
    single: bool | None = True,
    undone: Scaling | None = None,
    check: Callable[[], object] = tuple,
) -> np.ndarray:
    """An answer for each row, in float32 if `single`, which None leaves to the weights.

    Parameters
    ----------
    kind : str
        "outputs" of the top layer; "targets", which are those with the scaling `undone`, in
        float64; "rows", which are the targets, or the outputs if there is nothing to undo;
        "probabilities" or "winners" of classes; or squared "errors" between outputs and rows.
    check : callable
        Raises an error that names the fitted array, if one is wrong.
    """
    try:
        job = Propagation(data, scaling, layers[0], layers[1], activations, kind, single, undone)
        run_rows(job, job.n_rows, job.work)
    except ValueError as error:
        failure = error
    else:
        return job.out
    check()
    rows = as_rows(data if isinstance(data, np.ndarray) else data.data)
    if scaling:
        scaling.source(rows)
    raise failure


def run_rows(job: RowJob, n_rows: int, work: float) -> None:
    """Run a job whose rows take about `work` scalar operations each."""
    if n_rows * work < SMALL_JOB and job.run(0, n_rows, 1) is None:
        return
    for start, stop in slices(n_rows, work / 4):
        suspect = job.run(start, stop, n_threads((stop - start) * work))
        if suspect is not None:
            rows = (row for row in range(suspect, stop) if job.run(row, row + 1, 1) is not None)
            raise ValueError(
                f"The model overflows on row {next(rows, suspect)}, whose values are too large."
            )
