import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit, softmax
from scipy.stats import chisquare

from fastrbm._core.rows import as_rows
from fastrbm._native.layer import Source
from fastrbm._native.runtime import shuffle
from fastrbm.boltzmann.coding import SPIN
from fastrbm.boltzmann.machine import Machine
from fastrbm.boltzmann.sources import compact, source_of, take
from fastrbm.boltzmann.units import Categorical

pytestmark = pytest.mark.usefixtures("isa")
LAYOUTS = [np.uint8, np.float32, np.float64, lambda X: sparse.csr_array(X.astype(np.float32))]


def random_bits(*shape):
    return np.random.default_rng(0).random(shape) < 0.5


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("n_columns", [1, 17, 64, 131])
def test_bits_come_back_as_they_were_packed(layout, n_columns):
    X, bits = random_bits(9, n_columns), Source.of_bits(9, n_columns)
    source_of(layout(X)).pack(bits, 0, 9, 1)
    for rows in slice(None), slice(2, 5), slice(7, 99), np.array([8, 0, 8]):
        assert_array_equal(take(bits, rows), X[rows])
    with pytest.raises(IndexError, match="no row 9"):
        take(bits, np.array([9]))


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize(("n_sites", "n_categories"), [(1, 2), (53, 21), (64, 3), (131, 300)])
def test_codes_are_packed_category_by_category(dtype, n_sites, n_categories):
    highest = min(n_categories, 256) if dtype is np.uint8 else n_categories
    codes = np.random.default_rng(0).integers(highest, size=(5, n_sites)).astype(dtype)
    one_hot = (codes[:, None] == np.arange(n_categories)[:, None]).reshape(5, -1)
    assert_array_equal(take(compact(Source.of_codes(as_rows(codes), n_categories))), one_hot)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(48, 1, 1), (50, 67, 33), (1100, 128, 150)])
def test_products_by_tables_are_right(layout, shape):
    rng, X = np.random.default_rng(0), random_bits(*shape[:2])
    sizes = shape[1:], shape[1], shape[2]
    weights, visible_bias, hidden_bias = (rng.normal(size=size).astype("f4") for size in sizes)
    machine, source = Machine(weights, visible_bias, hidden_bias), source_of(layout(X))
    assert source.suits_tables
    fields = X @ weights.astype(float) + hidden_bias
    assert_allclose(machine.hidden_means(source), expit(fields), atol=1e-5)
    energies = -(X @ visible_bias.astype(float)) - np.logaddexp(0, fields).sum(axis=1)
    assert_allclose(machine.free_energy(source), energies, rtol=1e-12)


@pytest.mark.parametrize("level", [-200, -59, 0, 59, 200])
def test_categories_are_drawn_alike_at_any_level_of_their_fields(level):
    fields = np.float32([-2, 0, 2])
    machine = Machine(np.zeros((1, 3), "f4"), np.zeros(1), fields + level, hidden=Categorical(3))
    counts = take(machine.sample_hidden(source_of(np.zeros((5000, 1))), 0)).sum(axis=0)
    assert chisquare(counts, 5000 * softmax(fields.astype(float))).pvalue > 1e-4


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_variance_is_that_of_the_widest_axis_and_of_all(layout):
    X = random_bits(200, 1) ^ (np.random.default_rng(1).random((200, 37)) < 0.1)
    variances = np.linalg.eigvalsh(np.cov(X[::2].T, bias=True))
    measured = source_of(layout(X)).variance(np.arange(0, 200, 2))
    assert_allclose(measured, [variances[-1], variances.sum()], rtol=1e-3)


@pytest.mark.parametrize("layout", [np.float32, np.float64, np.int8, sparse.csr_array])
def test_spins_are_told_from_other_values(layout):
    spins = 2 * random_bits(3, 37) - 1
    assert as_rows(layout(spins)).are_spins
    assert_array_equal(take(SPIN.source(as_rows(layout(spins)))), spins > 0)
    spins[2, 36] = 0
    assert not as_rows(layout(spins)).are_spins


def test_every_order_is_as_likely():
    orders = np.tile(np.arange(4), (4800, 1))
    shuffle(orders, 0, 0)
    counts = np.unique(orders, axis=0, return_counts=True)[1]
    assert len(counts) == 24
    assert chisquare(counts).pvalue > 1e-4
    long = np.arange(1000)[None]
    shuffle(long, 0, 1)
    assert_array_equal(np.sort(long[0]), np.arange(1000))
    assert abs(np.corrcoef(long[0], np.arange(1000))[0, 1]) < 4 / 1000**0.5
