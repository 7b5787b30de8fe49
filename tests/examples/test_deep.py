def test_autoencoder(example):
    errors = example("autoencoder")
    assert errors["autoencoder, 2"] < 0.75 * errors["PCA, 2"]
    assert errors["autoencoder, 6"] < 0.6 * errors["PCA, 6"]
