"""Greedy layer-wise pre-training: a stack of RBMs, each fitted to the hidden states of the last."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from fastrbm._core.model import Model
from fastrbm._core.parameters import check_choice, check_int
from fastrbm._core.rows import Rows, as_rows, check_rows
from fastrbm._core.scaling import Scaling, unit_scaling
from fastrbm._core.seeds import draw_key
from fastrbm.boltzmann.coding import GaussianCoding, check_binary
from fastrbm.boltzmann.rbm import RBM
from fastrbm.boltzmann.sources import compact
from fastrbm.feedforward.base import check_layer_sizes
from fastrbm.feedforward.inference import Layers


class Stack(Model):
    """An estimator that starts from `rbms_`, the first of which reads `input_scaling_`'s rows."""

    hidden_layer_sizes: Any
    pretrain_iter: int
    rbm_params: dict[str, Any] | None
    verbose: int
    visible = "binary"

    def _pretrain(
        self,
        rows: Rows,
        weights: np.ndarray | None,
        X_unlabeled: Any,
        generator: np.random.Generator,
        generative: bool = False,
    ) -> None:
        """Set `input_scaling_` and `rbms_`. After Ctrl-C, the stack ends at the layer in hand.

        The top of a `generative` stack will be sampled from, and so learns by persistent chains.
        """
        sizes = self._stack_sizes()
        if X_unlabeled is not None:
            extra = check_rows(self, X_unlabeled, reset=False)
            rows = _joined(rows, extra)
            if weights is not None:
                weights = np.append(weights, np.full(extra.n_rows, weights[weights > 0].mean()))
        if weights is not None and not weights.all():  # absent rows must not use up random draws
            rows, weights = as_rows(rows.data[weights > 0]), weights[weights > 0]
        self.rbms_: list[RBM] = []

        def next_rbm() -> RBM:
            layer = len(self.rbms_)
            method = "pcd" if generative and layer == len(sizes) - 1 else "cd"
            return self._new_rbm(sizes[layer], method, generator)

        if check_choice("visible", self.visible, ("binary", "gaussian")) == "gaussian":
            self._pretrain_gaussian(next_rbm(), rows, weights)
        else:
            self.input_scaling_: Scaling = unit_scaling([rows], weights)
        data = compact(self.input_scaling_.source(rows))
        for _ in sizes[len(self.rbms_) :]:
            if self.rbms_:  # drawn, not averaged: states are sparse, and take one bit each
                data = self.rbms_[-1]._machine().sample_hidden(data, draw_key(generator))
            rbm = next_rbm()
            rbm.n_features_in_ = data.n_columns
            try:
                rbm._fit(data, weights)
            finally:
                if rbm.__sklearn_is_fitted__():
                    self.rbms_.append(rbm)

    def _pretrain_gaussian(self, rbm: RBM, rows: Rows, weights: np.ndarray | None) -> None:
        """The scaling that the first RBM learns becomes the stack's own."""
        try:
            rbm.set_params(visible="gaussian").fit(rows.data, sample_weight=weights)
        finally:
            if rbm.__sklearn_is_fitted__():
                coding, n = rbm._visible_coding(), rows.n_columns
                assert isinstance(coding, GaussianCoding)
                self.input_scaling_ = Scaling(coding.center, 1 / coding.std)
                scaled = GaussianCoding(np.zeros(n), np.ones(n), coding.spread / coding.std)
                rbm.__dict__.update(scaled.attributes())
                self.rbms_.append(rbm)

    def _stack_sizes(self) -> tuple[int, ...]:
        """The hidden units of each RBM."""
        sizes = check_layer_sizes(self.hidden_layer_sizes)
        check_int("The number of hidden layers", len(sizes))
        return sizes

    def _complete_stack(self, generator: np.random.Generator) -> None:
        """Add, untrained, the layers that an interrupted `_pretrain` did not reach."""
        for size in self._stack_sizes()[len(self.rbms_) :]:
            rbm = self._new_rbm(size, "cd", generator).set_params(n_iter=0)
            self.rbms_.append(rbm.fit(self.rbms_[-1].hidden_mean_[None]))

    def _new_rbm(self, size: int, method: str, generator: np.random.Generator) -> RBM:
        n_epochs = check_int("pretrain_iter", self.pretrain_iter, 0)
        params, seed = self.rbm_params or {}, draw_key(generator)
        if {params.get("visible", "binary"), params.get("hidden", "binary")} != {"binary"}:
            raise ValueError("rbm_params cannot choose unit types: a stack's layers are binary.")
        rbm = RBM(size, method=method, n_iter=n_epochs, verbose=self.verbose, random_state=seed)
        return rbm.set_params(**params)

    def _recognition_layers(self) -> Layers:
        """The stack's upward weights and biases, as the layers of a network."""
        machines = [rbm._machine() for rbm in self.rbms_]
        return [each.weights for each in machines], [each.hidden_bias for each in machines]


def check_top_means(top: Rows, n_units: int) -> None:
    if top.n_columns != n_units:
        raise ValueError(f"X has {top.n_columns} columns, but the top layer has {n_units} units.")
    check_binary(top)


def _joined(*parts: Rows) -> Rows:
    data: Sequence[Any] = [rows.data for rows in parts]
    if any(rows.is_sparse for rows in parts):
        return as_rows(sparse.vstack([sparse.csr_array(part) for part in data]))
    return as_rows(np.vstack(data))
