import numpy as np
import pytest

from fastrbm.io import read_fasta, write_fasta


def test_autoencoder(example):
    errors = example("autoencoder")
    assert errors["autoencoder, 2"] < 0.75 * errors["PCA, 2"]
    assert errors["autoencoder, 6"] < 0.6 * errors["PCA, 6"]


@pytest.mark.filterwarnings("ignore::fastrbm.MixingWarning")
def test_dbm_on_a_few_digits(example, public_data):
    public_data("mnist")
    results = example("dbm", 2000, 10, 500)
    assert results["bound"] > -150
    assert results["error"] < 0.25


@pytest.mark.slow
def test_dbm(example, public_data):
    public_data("mnist")
    results = example("dbm")
    assert results["bound"] > -85.76
    assert results["error"] <= 0.0105


def test_proteins_on_a_made_up_fold(example):
    bases = np.random.default_rng(0).integers(4, size=(200, 8))
    bases[:, 7] = 3 - bases[:, 0]
    write_fasta("family.fasta", np.array(list("ACGU"))[bases])
    np.savetxt("fold.dat", [[1, 8, 0, 3.0], [2, 8, 0, 9.0]])
    results = example("proteins", "family.fasta", "fold.dat", n_samples=1000)
    assert results["Pearson"] > 0.8
    assert results["contacts"] == 1
    assert read_fasta("samples.fasta").sequences.shape == (1000, 8)


@pytest.mark.slow
def test_proteins_on_the_kunitz_domain(example, public_data):
    folder = public_data("protein")
    results = example("proteins", folder / "PF00014.fasta.gz", folder / "PF00014_struct.dat")
    assert results["Pearson"] >= 0.9
    assert results["contacts"] >= 48
