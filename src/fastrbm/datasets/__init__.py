"""Public data sets."""

from fastrbm.datasets.mnist import load_fashion_mnist, load_mnist

__all__ = ["load_fashion_mnist", "load_mnist"]
