import numpy as np
from sklearn.utils import check_array
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import validate_data

from fastrbm import BoltzmannMachine, Hopfield, ModernHopfield


def bits(X):
    """The checks' real-valued data, mapped into the models' domain."""
    return np.floor(3 * check_array(X).astype(float)) % 2


class Bits:
    def fit(self, X, y=None):
        super().fit(bits(X))
        validate_data(self, X, skip_check_array=True)
        return self

    def _spins(self, X, allow_nan=False):
        return super()._spins(bits(X))


class BitHopfield(Bits, Hopfield):
    def partial_fit(self, X, y=None):
        return super().partial_fit(bits(X))


class BitMachine(Bits, BoltzmannMachine):
    pass


class BitHiddenMachine(Bits, BoltzmannMachine):
    def partial_fit(self, X, y=None):
        return super().partial_fit(bits(X))


class FiniteModernHopfield(ModernHopfield):
    """Probes may hold NaN but patterns may not, which scikit-learn's one tag cannot say."""

    def predict(self, X):
        check_array(X)
        return super().predict(X)


@parametrize_with_checks(
    [BitHopfield(), BitMachine(), BitHiddenMachine(2, n_iter=2), FiniteModernHopfield()]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)
