from numpy.testing import assert_allclose


def test_hopfield(example):
    results = example("hopfield")
    assert results[0.30]["recalled"] > 0.95
    assert results[0.36]["spurious"] > 0.03 > results[0.30]["spurious"]
    assert all(result["largest rise in energy"] <= 0 for result in results.values())


def test_boltzmann_machine(example):
    shares, divergences = example("boltzmann_machine")
    assert_allclose(shares, [0.25, 0.25, 0.25, 0.25, 0], atol=0.1)
    assert divergences[-1] < 0.1 < divergences[0]


def test_ising(example):
    measured, exact = example("ising")
    assert_allclose(measured[:6], exact[:6], atol=0.01)
    assert measured[-4:].max() < 0.1
