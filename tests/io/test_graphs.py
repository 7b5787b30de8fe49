import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fastrbm._core.enumeration import states
from fastrbm.io import read_gset, read_qubo

GSET = "4 3\n1 2 1\n3 2 -2.5\n1 3 4\n"
QUBO = "c a comment\np qubo 0 4 1 2\n0 0 -3\nc couplers\n0 1 2\n1 2 -1.5\n"

SAVED_AS = {
    "plain": str.encode,
    "CRLF": lambda text: text.replace("\n", " \r\n").encode(),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "tabs and blank lines": lambda text: text.replace(" ", "\t").replace("\n", "\n\n").encode(),
    "no-break spaces": lambda text: text.replace(" ", "\xa0").encode(),
    "no last newline": lambda text: text.rstrip().encode(),
    "Latin-1 comment": lambda text: f"# Größe\n{text}".encode("latin-1"),
}


@pytest.fixture
def file(tmp_path):
    def write(content):
        (tmp_path / "problem").write_bytes(content)
        return tmp_path / "problem"

    return write


@pytest.mark.parametrize("saved_as", SAVED_AS)
def test_files_are_read_however_they_were_saved(file, saved_as):
    x = states(4).astype(int)
    a, b, c, _ = x.T
    cut = read_gset(file(SAVED_AS[saved_as](GSET)))
    assert_array_equal(cut.energy(2 * x - 1), (a != b) - 2.5 * (b != c) + 4 * (a != c))
    qubo = read_qubo(file(SAVED_AS[saved_as](QUBO)))
    assert_array_equal(qubo.energy(x), -3 * a + 2 * a * b - 1.5 * b * c)
    assert (cut.maximize, qubo.maximize) == (True, False)


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_gset, "", "line 1: expected the header"),
        (read_gset, "1 2 1\n2 3 1\n", "line 1: expected the header"),
        (read_gset, "4 -3\n", "line 1: expected a number of edges"),
        (read_gset, "99999999999 1\n1 2 1\n", "line 1: .* from 0 to 50,000,000"),
        (read_gset, "50000000 1\n1 2 1\n", "line 1: 50,000,000 nodes are too many"),
        (read_qubo, QUBO.replace("-3", "1e308"), "line 3: the weight must be finite, and under"),
        (read_gset, "4 999999999\n1 2 1\n", "line 2: the file ends after 1 of"),
        (read_gset, GSET + "\n3 4 1\n", "line 6: the header announces only 3"),
        (read_gset, GSET.replace("3 2", "0 2"), "line 3: nodes run from 1 to 4"),
        (read_gset, GSET.replace("-2.5", "-2,5"), "line 3: expected 'i j weight'.*-2,5"),
        (read_gset, GSET.replace("-2.5", "nan"), "line 3: the weight must be finite"),
        (read_gset, GSET.replace("1 3 4", "2 1 1"), "line 4: the pair 2 1 is listed twice"),
        (read_gset, "4 1\n" + "1" * 400_000, "line 2: the line has"),
        (read_gset, "4 99999\n" + "1 2 1\n\n#\n" * 50_000 + "1 2.5 1", "line 150002: expected"),
        (read_gset, "\0".join(GSET), "line 1: .*not UTF-8"),
        (read_qubo, GSET, "line 1: expected 'p qubo"),
        (read_qubo, QUBO.replace("1 2 -", "1 4 -"), "line 6: nodes run from 0 to 3"),
        (read_qubo, QUBO.replace("0 1 2\n", "0 1\n"), "line 5: expected 'i j weight'"),
    ],
    ids=lambda value: value[:25] if isinstance(value, str) else None,
)
def test_a_malformed_file_is_refused_with_its_line(file, read, text, message):
    with pytest.raises(ValueError, match=message):
        read(file(text.encode()))


@given(st.floats(-1e280, 1e280) | st.integers(-(10**20), 10**20), st.sampled_from(["", "+", "e"]))
def test_a_weight_is_read_as_python_reads_it(tmp_path_factory, weight, form):
    path, word = tmp_path_factory.getbasetemp() / "one", format(weight, form)
    path.write_text(f"2 1\n1 2 {word}")
    assert read_gset(path).J[0, 1] == float(word) * -0.5


@given(
    st.sampled_from([(read_gset, GSET), (read_qubo, QUBO)]),
    st.integers(0, 60),
    st.integers(0, 3),
    st.text("0123456789-+.e_ \t\r\n\x0c\x85\xa0c#\u00b2\u0663\0", max_size=4),
)
def test_an_edited_file_is_read_or_refused_with_a_line(tmp_path_factory, case, at, n_cut, insert):
    (read, text), path = case, tmp_path_factory.getbasetemp() / "edited"
    path.write_bytes((text[:at] + insert + text[at + n_cut :]).encode())
    try:
        outcome = str(read(path))
    except ValueError as error:
        outcome = str(error)
    assert re.match(r"<Ising|.*edited, line \d+: ", outcome)


def test_a_public_graph_with_a_stray_word_in_its_header(public_data):
    model = read_gset(public_data("gset") / "G1.txt")
    assert (model.n_spins, model.J.nnz, model.energy(np.ones(800))) == (800, 2 * 19176, 0)
