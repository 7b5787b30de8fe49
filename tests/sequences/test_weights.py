import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist

from fastrbm.io import read_fasta
from fastrbm.sequences import identity_weights
from tests.reference.deep import sequence_weights
from tests.sequences.families import family


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(1, 25), st.integers(1, 300), st.integers(1, 256), st.integers(1, 100))
def test_weights_are_those_of_the_reference(isa, n_rows, n_sites, n_symbols, percent):
    codes = family(n_rows, n_sites, n_symbols)
    expected = sequence_weights(codes.tolist(), percent / 100)
    assert_array_equal(identity_weights(codes, percent / 100), expected)


@pytest.mark.parametrize("shape", [(2100, 13), (1100, 40), (530, 117)], ids=str)
def test_many_blocks_of_sequences(isa, shape):
    codes = family(*shape, 5)
    counts = (cdist(codes, codes, "hamming") <= 0.2 + 1e-9).sum(axis=1)
    assert_array_equal(identity_weights(codes), 1 / counts)


def test_sequences_that_are_all_alike(isa):
    assert_array_equal(identity_weights(["AC"] * 2500), 1 / 2500)


def test_every_form_of_an_alignment_gives_the_same_weights():
    codes = family(50, 10, 4)
    letters = np.array(list("ACG\u2013"))[codes]
    strings = ["".join(row) for row in np.array(list("ACG-"))[codes]]
    forms = [letters, letters.tolist(), np.asfortranarray(letters), pd.DataFrame(letters)]
    forms += [strings, pd.Series(strings), np.array(strings, "S"), np.array(strings, "U99")]
    forms += [codes - 1, 1000 * codes, codes.astype(">i4"), codes / 2, codes[:, ::-1]]
    for form in forms:
        assert_array_equal(identity_weights(form), identity_weights(codes))


@pytest.mark.parametrize(
    ("sequences", "identity", "message"),
    [
        (["ACD", "ACD", "AC"], 0.8, "2 letters"),
        (["ACD"], 80, "identity"),
        ([], 0.8, "list of strings|0 sample"),
        (np.arange(300)[:, None], 0.8, "256"),
        ([[0, np.nan]], 0.8, "NaN at row 0, column 1"),
    ],
)
def test_bad_input_is_refused(sequences, identity, message):
    with pytest.raises(ValueError, match=message):
        identity_weights(sequences, identity)


def test_the_effective_number_of_kunitz_domains(public_data):
    sequences = read_fasta(public_data("protein") / "PF00014.fasta.gz").sequences
    counts = [((sequences == row).sum(axis=1) >= 43).sum() for row in sequences[::500]]
    assert_array_equal(identity_weights(sequences)[::500], 1 / np.array(counts))
