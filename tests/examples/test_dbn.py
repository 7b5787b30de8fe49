def test_the_deep_belief_network_learns_digits(example):
    errors = example("dbn")
    assert errors["training"] <= 0.0019
    assert errors["test"] < 0.04
    assert errors["100 labels, pre-trained"] < errors["100 labels, not pre-trained"] - 0.02
