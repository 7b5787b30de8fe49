"""A deep belief network as an expert would write it in float32 PyTorch."""

import numpy as np
import torch

from bench.deep_peers import dense
from bench.rbm_peers import TorchRBM, fresh

RBM_RATE = 0.1  # the mean of the falling rate that an `RBM` has by default


def dropped(rows, probability):
    """Several times quicker on a processor than PyTorch's own dropout."""
    if not probability:
        return rows
    return rows * torch.rand_like(rows).ge_(probability).div_(1 - probability)


class TorchDBN:
    """Follows the parameters of a `DBNClassifier`, but starts the output layer at 0."""

    def __init__(self, model):
        self.model = model

    def pretrain(self, X, batch_size):
        self.rbms = []
        for size in self.model.hidden_layer_sizes:
            if self.rbms:
                means = self.rbms[-1].up(X)
                X = self.rbms[-1].draw(means, means)
            rbm = fresh(TorchRBM, X, size)
            self.rbms.append(rbm.fit(X, batch_size, RBM_RATE, self.model.pretrain_iter, False))

    def fit(self, X, y, rbm_batch_size):
        model, X, y = self.model, torch.as_tensor(dense(X)), torch.as_tensor(y).long()
        self.pretrain(X, rbm_batch_size)
        top = torch.zeros(model.hidden_layer_sizes[-1], int(y.max()) + 1)
        self.layers = [(rbm.weights, rbm.hidden_bias) for rbm in self.rbms]
        self.layers.append((top, top[0].clone()))
        parameters = [each.requires_grad_() for layer in self.layers for each in layer]
        optimizer = torch.optim.AdamW(parameters, weight_decay=model.weight_decay, fused=True)
        n_updates = model.max_iter * -(-len(X) // model.batch_size)
        rates = iter(model.learning_rate_init * np.linspace(1, 0.01, n_updates))
        for _ in range(model.max_iter):
            for batch in torch.randperm(len(X)).split(model.batch_size):
                optimizer.param_groups[0]["lr"] = float(next(rates))
                optimizer.zero_grad()
                rows = dropped(X.index_select(0, batch), model.input_dropout)
                fields = self.top_fields(rows, model.dropout)
                torch.nn.functional.cross_entropy(fields, y[batch]).backward()
                optimizer.step()
        return self

    def top_fields(self, rows, dropout=0):
        for number, (weights, biases) in enumerate(self.layers):
            rows = dropped(rows.sigmoid_(), dropout) if number else rows
            rows = torch.addmm(biases, rows, weights)
        return rows

    @torch.no_grad()
    def score(self, X, y):
        return np.mean(self.top_fields(torch.as_tensor(dense(X))).argmax(1).numpy() == y)


def sample(dbn, n_samples, n_steps):
    """From the weights of a `DBN` of two layers."""
    lower, top = (
        TorchRBM(rbm.components_.T.copy(), rbm.intercept_visible_, rbm.intercept_hidden_)
        for rbm in dbn.rbms_
    )
    start = top.draw(torch.full((n_samples, len(top.visible_bias)), 0.5))
    return lower.down(top.gibbs(start, n_steps)).numpy()
