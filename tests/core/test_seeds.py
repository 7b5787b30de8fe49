"""Keys are those of NumPy's generator, however the seed is given."""

import pickle

import numpy as np
import pytest

from fastrbm._core.seeds import Keys, as_generator, draw_key


@pytest.mark.parametrize(
    "seed", [0, 1, 2**32, 2**64 - 1, 2**64, 3**80, 2**128 - 1, 2**128, np.int64(5), [1, 2]]
)
def test_keys_and_their_generator_are_numpys(seed):
    keys, generator = Keys(seed), np.random.default_rng(seed)
    assert [keys.draw() for _ in range(200)] == [draw_key(generator) for _ in range(200)]
    assert keys.generator.random() == generator.random()
    assert keys.draw() == draw_key(generator)


@pytest.mark.parametrize("seed", [0, 3**80])
def test_a_generator_spawns_and_pickles_as_numpys_does(seed):
    ours, numpys = pickle.loads(pickle.dumps(as_generator(seed))), np.random.default_rng(seed)
    for _ in range(2):
        assert ours.spawn(2)[1].random() == numpys.spawn(2)[1].random()
    assert ours.random() == numpys.random()


@pytest.mark.parametrize("bits", [np.random.PCG64, np.random.MT19937])
def test_keys_advance_the_users_generator(bits):
    own, twin = (np.random.Generator(bits(0)) for _ in range(2))
    assert Keys(own).draw() == twin.integers(2**64, dtype=np.uint64)
    assert own.random() == twin.random()


def test_unseeded_keys_differ():
    assert Keys(None).draw() != Keys(None).draw()


@pytest.mark.parametrize("make", [Keys, as_generator])
def test_a_negative_seed_is_refused(make):
    with pytest.raises(ValueError, match="negative"):
        make(-1)
