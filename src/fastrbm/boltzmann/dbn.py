"""Deep belief networks."""

from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from fastrbm._core.model import Transformer
from fastrbm._core.parameters import check_fitted, check_shaped
from fastrbm._core.rows import as_rows, check_row_weights, check_rows, unread_matrix
from fastrbm._core.scaling import Scaling
from fastrbm._core.seeds import Seed, as_generator, draw_key
from fastrbm._native.network import Examples
from fastrbm.boltzmann.rbm import RBM
from fastrbm.boltzmann.readout import least_squares_layer
from fastrbm.boltzmann.sources import source_of, take
from fastrbm.boltzmann.stack import Stack, check_top_means
from fastrbm.feedforward.base import (
    NetworkClassifier,
    NetworkModel,
    NetworkRegressor,
)
from fastrbm.feedforward.inference import Matrix, matrix_for, propagate
from fastrbm.feedforward.settings import Run, Settings


class DBN(Transformer, Stack):
    """A deep belief network without labels: features from the top layer, and samples.

    Parameters
    ----------
    hidden_layer_sizes : tuple of int
    visible : {"binary", "gaussian"}
        The first layer reads the data as probabilities, after scaling it into [0, 1], or as
        measurements with a noise that it learns.
    pretrain_iter : int
        Epochs for each layer.
    rbm_params : dict, optional
        Parameters for every `RBM`. Unless they say otherwise, the top one is trained by persistent
        chains, since it is sampled from, and the others by CD-1.
    verbose : int
    random_state : int, Generator or RandomState, optional

    Attributes
    ----------
    rbms_ : list of RBM
    input_scaling_ : Scaling
        Maps the data for the first RBM. For binary units, data in [0, 1] is left alone.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> dbn = DBN((50, 20), random_state=0).fit(load_digits().data)
    >>> dbn.transform(load_digits().data).shape, dbn.sample(3).shape
    ((1797, 20), (3, 64))
    """

    def __init__(
        self,
        hidden_layer_sizes: Any = (256, 256),
        *,
        visible: str = "binary",
        pretrain_iter: int = 20,
        rbm_params: dict[str, Any] | None = None,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.visible = visible
        self.pretrain_iter = pretrain_iter
        self.rbm_params = rbm_params
        self.verbose = verbose
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any = None, X_unlabeled: Any = None, sample_weight: Any = None
    ) -> Self:
        """Train the layers one after the other, on X and `X_unlabeled` alike."""
        rows = check_rows(self, X, reset=True)
        weights = check_row_weights(sample_weight, rows.n_rows)
        generator = as_generator(self.random_state)
        try:
            self._pretrain(rows, weights, X_unlabeled, generator, generative=True)
        finally:
            if not self.__sklearn_is_fitted__():
                self.__dict__.pop("rbms_", None)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The means of the top layer, as float32, with means passed up from layer to layer."""
        self._check_fitted()
        coefs = [np.asarray(rbm.components_).T for rbm in self.rbms_]
        intercepts = [rbm.intercept_hidden_ for rbm in self.rbms_]
        data, logistic = matrix_for(self, X), ("logistic",) * len(coefs)
        return propagate(
            data, self.input_scaling_, (coefs, intercepts), logistic, check=self._check_arrays
        )

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The data that these top-layer means stand for; float32 if it needed no scaling."""
        self._check_fitted()
        top = as_rows(X)
        check_top_means(top, self._n_features_out)
        return self._pass_down(top, self.rbms_)

    def sample(self, n_samples: int = 1, n_steps: int = 1000, **options: Any) -> np.ndarray:
        """`RBM.sample` in the top layers, then one pass down that ends in the means of the data."""
        self._check_fitted()
        *lower, top = self.rbms_
        drawn = top.sample(n_samples, n_steps, **options)
        if not lower:
            return self.input_scaling_.undo(drawn)
        for rbm in reversed(lower[1:]):
            states, key = source_of(drawn), draw_key(top._generator())
            drawn = take(rbm._machine().mirrored.sample_hidden(states, key))
        return self._pass_down(unread_matrix(drawn), lower[:1])

    def _pass_down(self, top: Matrix, rbms: list[RBM]) -> np.ndarray:
        """Float32 if the data needed no scaling, and otherwise float64."""
        down, scaling = rbms[::-1], self.input_scaling_
        layers = [rbm.components_ for rbm in down], [rbm.intercept_visible_ for rbm in down]
        bottom = "identity" if rbms[0].visible == "gaussian" else "logistic"
        return propagate(
            top,
            None,
            layers,
            ["logistic"] * (len(rbms) - 1) + [bottom],
            "rows",
            undone=scaling,
            check=self._check_arrays,
        )

    def _check_arrays(self) -> None:
        n_visible = self.n_features_in_
        for layer, rbm in enumerate(self.rbms_):
            n_hidden = np.size(rbm.intercept_hidden_)
            shapes = {
                "components_": (n_hidden, n_visible),
                "intercept_hidden_": (n_hidden,),
                "intercept_visible_": (n_visible,),
            }
            for name, shape in shapes.items():
                check_shaped(f"rbms_[{layer}].{name}", getattr(rbm, name), shape, np.float32)
            n_visible = n_hidden

    def _check_fitted(self) -> None:
        check_fitted(self, "rbms_")

    @property
    def _n_features_out(self) -> int:
        return len(self.rbms_[-1].components_)

    def __sklearn_is_fitted__(self) -> bool:
        return bool(getattr(self, "rbms_", None))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


class SupervisedDBN(Stack, NetworkModel):
    """What the classifier and the regressor share. `DBNClassifier` describes the parameters."""

    def __init__(
        self,
        hidden_layer_sizes: Any = (256, 256),
        *,
        visible: str = "binary",
        pretrain_iter: int = 20,
        rbm_params: dict[str, Any] | None = None,
        max_iter: int = 50,
        solver: str = "adam",
        learning_rate: str = "linear",
        learning_rate_init: float = 0.002,
        batch_size: int = 100,
        alpha: float = 0.0,
        weight_decay: float = 0.0,
        dropout: float = 0.0,
        input_dropout: float = 0.0,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.visible = visible
        self.pretrain_iter = pretrain_iter
        self.rbm_params = rbm_params
        self.max_iter = max_iter
        self.solver = solver
        self.learning_rate = learning_rate
        self.learning_rate_init = learning_rate_init
        self.batch_size = batch_size
        self.alpha = alpha
        self.weight_decay = weight_decay
        self.dropout = dropout
        self.input_dropout = input_dropout
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any, X_unlabeled: Any = None, sample_weight: Any = None) -> Self:
        """Pre-train on X and `X_unlabeled`, set the output layer, and fine-tune on X and y."""
        self.__dict__.pop("coefs_", None)
        self.rbms_ = []
        settings = Settings.of(self, title="Fine-tuning")
        rows = check_rows(self, X, reset=True)
        weights = check_row_weights(sample_weight, rows.n_rows)
        generator = as_generator(self.random_state)
        self.input_scaling_ = Scaling.identity(rows.n_columns)
        unscaled = self._examples(rows, y, weights)  # type: ignore[attr-defined]
        try:
            self._pretrain(rows, weights, X_unlabeled, generator)
            examples = Examples(self.input_scaling_.source(rows), unscaled.targets, weights)
            coefs, intercepts = hidden = self._recognition_layers()
            coef, intercept = least_squares_layer(hidden, examples, self.n_outputs_, generator)
        except KeyboardInterrupt:
            self._keep_pretrained(generator)
            raise
        sizes, start = tuple(map(len, intercepts)), ([*coefs, coef], [*intercepts, intercept])
        self._train(examples, sizes, "logistic", settings, generator, start)
        return self

    def _keep_pretrained(self, generator: np.random.Generator) -> None:
        """Leave the layers so far as a network, under an output layer that has learnt nothing."""
        if self.rbms_:
            coefs, intercepts = self._recognition_layers()
            blank = np.zeros((len(intercepts[-1]), self.n_outputs_), np.float32)
            self.coefs_, self.intercepts_ = [*coefs, blank], [*intercepts, blank[0].copy()]
            self.activation_, self._run = "logistic", Run(generator)


class DBNClassifier(NetworkClassifier, SupervisedDBN):
    """A deep belief network that classifies.

    A stack of RBMs is pre-trained by CD-1, the output layer is set by least squares, and the whole
    is fine-tuned by backpropagation. The data may have any scale.

    Parameters
    ----------
    hidden_layer_sizes : tuple of int
    visible : {"binary", "gaussian"}
        The first layer reads the data as probabilities, after scaling it into [0, 1], or as
        measurements with a noise that it learns.
    pretrain_iter : int
        Epochs for each RBM; 0 leaves them random.
    rbm_params : dict, optional
        Other parameters for every `RBM`.
    max_iter : int
        Epochs of fine-tuning.
    solver, learning_rate, learning_rate_init, batch_size, alpha, weight_decay, dropout, \
input_dropout, early_stopping, validation_fraction, n_iter_no_change
        Of fine-tuning, as in `MLPClassifier`.
    verbose : int
    random_state : int, Generator or RandomState, optional

    Attributes
    ----------
    rbms_ : list of RBM
        As pre-training left them.
    coefs_, intercepts_ : list of ndarray
        The fine-tuned layers, which act on the rows as `input_scaling_` maps them.
    loss_curve_ : list of float

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> model = DBNClassifier((100,), random_state=0).fit(X[:300], y[:300], X_unlabeled=X[300:])
    >>> model.score(X[300:], y[300:]) > 0.8
    True
    """


class DBNRegressor(NetworkRegressor, SupervisedDBN):
    """A deep belief network with linear outputs. The parameters are those of `DBNClassifier`.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> DBNRegressor((100,), random_state=0).fit(X, y).score(X, y) > 0.8
    True
    """
