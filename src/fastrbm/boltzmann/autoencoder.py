"""The deep autoencoder."""

from collections.abc import Sequence
from functools import cache
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from fastrbm._core.cluster import blockwise
from fastrbm._core.model import Transformer
from fastrbm._core.rows import Rows, check_row_weights, check_rows, column_statistics, unread_matrix
from fastrbm._core.scaling import Scaling
from fastrbm._core.seeds import Seed, as_generator
from fastrbm._native.network import Examples
from fastrbm.boltzmann.code_layer import code_layers
from fastrbm.boltzmann.sources import source_of, take
from fastrbm.boltzmann.stack import Stack
from fastrbm.feedforward.base import NetworkModel, check_layer_sizes
from fastrbm.feedforward.inference import Layers, matrix_for, propagate
from fastrbm.feedforward.network import Network
from fastrbm.feedforward.settings import Run, Settings

SAMPLE_ROWS, SAMPLE_VALUES = 5000, 2**22  # the most from which the code layer is first set


class DeepAutoencoder(Transformer, Stack, NetworkModel):
    """Compresses rows into short real codes, and rebuilds them (Hinton and Salakhutdinov, 2006).

    A stack of RBMs, with its top layer's principal components as the code, is unrolled into an
    encoder and a decoder. Backpropagation then fine-tunes both on the cross-entropy between the
    rows and their reconstructions. The data may have any scale.

    Parameters
    ----------
    hidden_layer_sizes : tuple of int
        The layers of the encoder. The last is the code, which is linear; the others are logistic.
    pretrain_iter : int
        Epochs for each RBM.
    rbm_params : dict, optional
        Other parameters for every `RBM`.
    max_iter : int
        Epochs of fine-tuning.
    batch_size : int or "auto"
        Of fine-tuning. "auto" is a hundredth of the rows, from 10 to 200.
    solver, learning_rate, learning_rate_init, weight_decay, input_dropout, early_stopping, \
validation_fraction, n_iter_no_change
        Of fine-tuning, as in `MLPClassifier`. `input_dropout` makes a denoising autoencoder.
    warm_start : bool
        `fit` fine-tunes the present weights further.
    verbose : int
    random_state : int, Generator or RandomState, optional

    Attributes
    ----------
    coefs_, intercepts_ : list of ndarray
        The layers of the encoder, and then those of the decoder.
    input_scaling_ : Scaling
        Maps the training data into [0, 1]. Reconstructions stay within that range.
    rbms_ : list of RBM
        One for each logistic layer of the encoder, as pre-training left them.
    loss_curve_ : list of float

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X = load_digits().data
    >>> model = DeepAutoencoder((64, 8), random_state=0).fit(X)
    >>> codes = model.transform(X)
    >>> codes.shape, model.inverse_transform(codes).shape
    ((1797, 8), (1797, 64))
    """

    def __init__(
        self,
        hidden_layer_sizes: Any = (256, 128, 16),
        *,
        pretrain_iter: int = 10,
        rbm_params: dict[str, Any] | None = None,
        max_iter: int = 50,
        solver: str = "adam",
        learning_rate: str = "linear",
        learning_rate_init: float = 0.002,
        batch_size: int | str = "auto",
        weight_decay: float = 0.0,
        input_dropout: float = 0.0,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
        warm_start: bool = False,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.pretrain_iter = pretrain_iter
        self.rbm_params = rbm_params
        self.max_iter = max_iter
        self.solver = solver
        self.learning_rate = learning_rate
        self.learning_rate_init = learning_rate_init
        self.batch_size = batch_size
        self.weight_decay = weight_decay
        self.input_dropout = input_dropout
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.warm_start = warm_start
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Pre-train, unroll and fine-tune. After Ctrl-C, what was learnt is kept."""
        settings = Settings.of(self, title="Fine-tuning")
        fresh = not (self.warm_start and self.__sklearn_is_fitted__())
        if fresh:
            self.__dict__.pop("coefs_", None)
        rows = check_rows(self, X, reset=fresh)
        weights = check_row_weights(sample_weight, rows.n_rows)
        if settings.batch_size == "auto":
            n_counted = rows.n_rows if weights is None else int(np.count_nonzero(weights))
            settings.batch_size = min(max(n_counted // 100, 10), 200)
        if fresh:
            self._start(rows, weights)
        else:
            _check_range(rows, self.input_scaling_)
        inputs, start = self.input_scaling_.source(rows), (self.coefs_, self.intercepts_)
        examples, sizes = Examples(inputs, inputs, weights), tuple(map(len, self.intercepts_[:-1]))
        self._train(examples, sizes, "logistic", settings, self._run.generator, start)
        return self

    @blockwise
    def transform(self, X: Any) -> np.ndarray:
        """The code of each row."""
        encoder, activations = self._layers(0, 1)
        data = matrix_for(self, X)
        return propagate(data, self.input_scaling_, encoder, activations, check=self._fitted)

    @blockwise
    def inverse_transform(self, X: Any) -> np.ndarray:
        """The row that each code stands for, on the data's scale; float32 if that was [0, 1]."""
        (decoder, activations), codes = self._layers(1, 2), unread_matrix(X)
        width = codes.n_columns if isinstance(codes, Rows) else codes.shape[1]
        if width != self._n_features_out:
            raise ValueError(f"X has {width} columns, but a code has {self._n_features_out}.")
        scaling = self.input_scaling_
        return propagate(
            codes, None, decoder, activations, "rows", undone=scaling, check=self._fitted
        )

    @blockwise
    def reconstruction_error(self, X: Any) -> np.ndarray:
        """The summed squared difference between each row and its reconstruction."""
        (layers, activations), data = self._layers(0, 2), matrix_for(self, X)
        return propagate(
            data, self.input_scaling_, layers, activations, "errors", check=self._fitted
        )

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the mean `reconstruction_error`."""
        return -float(self.reconstruction_error(X).mean())

    def _start(self, rows: Rows, weights: np.ndarray | None) -> None:
        """Set the weights from which fine-tuning starts; after Ctrl-C, from the RBMs so far."""
        self.rbms_, generator = [], as_generator(self.random_state)
        try:
            self._pretrain(rows, weights, None, generator)
        except KeyboardInterrupt:
            if self.rbms_:
                self._complete_stack(generator)
                self._unroll(rows, weights, generator)
            raise
        self._unroll(rows, weights, generator)

    def _unroll(
        self, rows: Rows, weights: np.ndarray | None, generator: np.random.Generator
    ) -> None:
        sizes = rows.n_columns, *check_layer_sizes(self.hidden_layer_sizes)
        counted = np.arange(rows.n_rows) if weights is None else np.flatnonzero(weights)
        n_rows = min(len(counted), SAMPLE_ROWS, max(100, SAMPLE_VALUES // max(sizes)))
        chosen = np.sort(generator.choice(counted, n_rows, replace=False))
        means = take(self.input_scaling_.source(rows), chosen).astype(np.float32)
        up = [rbm._machine() for rbm in self.rbms_]
        for machine in up:
            means = machine.hidden_means(source_of(means))
        coefs, intercepts = code_layers(means, sizes[-1], generator)
        self._run = Run(generator)
        self.intercepts_ = [each.hidden_bias for each in up] + list(intercepts)
        self.intercepts_ += [each.visible_bias for each in up[::-1]]
        self.coefs_ = [each.weights for each in up] + list(coefs)
        self.coefs_ += [each.weights.T for each in up[::-1]]

    def _stack_sizes(self) -> tuple[int, ...]:
        return super()._stack_sizes()[:-1]

    def _network(self, hidden_sizes: Sequence[int]) -> Network:
        sizes = (self.n_features_in_, *hidden_sizes, self.n_features_in_)
        return Network(sizes, _activations(len(sizes) // 2), cross_entropy=True)

    def _layers(self, start: int, stop: int) -> tuple[Layers, tuple[str, ...]]:
        """The layers of these halves, of which the encoder is the first, and their activations."""
        self._check_fitted()
        coefs, intercepts, depth = self.coefs_, self.intercepts_, len(self.coefs_) // 2
        if (
            len(intercepts) != 2 * depth
            or getattr(intercepts[-1], "size", None) != self.n_features_in_
        ):
            self._fitted()
        part = slice(start * depth, stop * depth)
        return (coefs[part], intercepts[part]), _activations(depth)[part]

    @property
    def _n_features_out(self) -> int:
        return len(self.intercepts_[len(self.coefs_) // 2 - 1])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


@cache
def _activations(depth: int) -> tuple[str, ...]:
    return ("logistic",) * (depth - 1) + ("identity",) + ("logistic",) * depth


def _check_range(rows: Rows, scaling: Scaling) -> None:
    """Cross-entropy has no minimum for targets far outside what logistic outputs can reach."""
    columns = column_statistics(rows)
    is_outside = (scaling.apply(columns.low) < -0.5) | (scaling.apply(columns.high) > 1.5)
    if is_outside.any():
        raise ValueError(
            f"Column {is_outside.argmax()} of X lies far outside the range of the first fit. "
            "Scale it in the same way, or fit without warm_start."
        )
