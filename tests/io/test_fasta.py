import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fastrbm.io import fasta, read_fasta, write_fasta

CLEAN = ">one first\nAC-DE\n>two\nACFD-\n"
ROWS = [list("AC-DE"), list("ACFD-")]


def read(folder, content, name="a.fasta", **options):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_fasta(folder / name, **options)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", " \t\n\n"),
        "\ufeff" + CLEAN,
        "\n#5\t1\n; made by hand\n" + CLEAN.replace("\nACF", "\n; a remark\nACF"),
        ">one first\nAC\n-D\nE\n> two\nAC FD\n-\n",
        ">one first\nac.de\n>two\nAcFd.\n",
    ],
)
def test_files_as_they_are_really_saved_read_as_the_clean_one(tmp_path, content):
    sequences, names = read(tmp_path, content)
    assert (sequences.tolist(), names) == (ROWS, ["one first", "two"])


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("at", [0, 63, 64, 129])
def test_any_byte_of_a_long_line_is_seen(tmp_path, at):
    def edited(byte):
        line = b"AZ-" * 50
        return read(tmp_path, b">a\n" + line[:at] + byte + line[at + 1 :] + b"\n>b\n" + line)

    assert [edited(byte).sequences[0, at] for byte in (b"y", b".", b" 7")] == ["Y", "-", "7"]
    for byte in b"@", b"[", b"\xc1":
        with pytest.raises(ValueError, match=f"at site {at + 1},"):
            edited(byte)


def test_gzip_is_read(tmp_path):
    assert read(tmp_path, gzip.compress(CLEAN.encode()), "a.FA.GZ").sequences.tolist() == ROWS


def test_insertions_are_dropped_from_a2m_and_a3m(tmp_path):
    assert read(tmp_path, ">a\nAC..-DE\n>b\nACggFD-\n", "a.a2m").sequences.tolist() == ROWS
    a3m = ">a\nAC-DE\n>b\nACggFD-\n"
    assert read(tmp_path, gzip.compress(a3m.encode()), "a.a3m.gz").sequences.tolist() == ROWS
    assert read(tmp_path, a3m, drop_insertions=True).sequences.tolist() == ROWS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (">odd\nACD\n" + CLEAN, r"record 1 \('odd'\) has 3 sites, but record 2 .* has 5"),
        (CLEAN + ">last\n", r"record 3 \('last'\) has no sequence"),
        (CLEAN.rstrip() + CLEAN, r"record 2 \('two'\) has '>' at site 6"),
        (CLEAN.replace("-", "\u2013"), r"record 1 .* has '\u2013' at site 3"),
        ("ACDE\n" + CLEAN, "starts with 'ACDE"),
        ("\n", "empty"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (gzip.compress(CLEAN.encode(), mtime=0), "must end in .gz"),
    ],
)
def test_a_malformed_file_is_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, content)


def test_a_cut_or_oversized_gzip_is_refused(tmp_path, monkeypatch):
    zipped = gzip.compress(CLEAN.encode())
    with pytest.raises(ValueError, match="ended before"):
        read(tmp_path, zipped[:-12], "a.gz")
    monkeypatch.setattr(fasta, "SHORT_FILE", 5)
    assert read(tmp_path, zipped, "a.gz").sequences.tolist() == ROWS
    monkeypatch.setattr(fasta, "MAX_BYTES", 10)
    with pytest.raises(ValueError, match="limit of 10 bytes"):
        read(tmp_path, zipped, "a.gz")


@given(
    st.lists(st.text(st.characters(codec="utf-8", min_codepoint=32)).map(str.strip), min_size=1),
    st.integers(1, 130),
    st.integers(1, 70),
    st.sampled_from(["a.fasta", "a.fasta.gz"]),
)
def test_what_is_written_reads_back(tmp_path_factory, names, n_sites, width, name):
    path = tmp_path_factory.getbasetemp() / name
    sequences = np.random.default_rng(n_sites).choice(list("ACGT-*1"), (len(names), n_sites))
    write_fasta(path, sequences, names, width)
    alignment = read_fasta(path)
    assert_array_equal(alignment.sequences, sequences)
    assert alignment.names == names


def test_strings_are_written_wrapped_and_numbered(tmp_path):
    write_fasta(tmp_path / "a.fasta", ["AC-DE", "ACFD-"], width=3)
    assert (tmp_path / "a.fasta").read_text() == ">1\nAC-\nDE\n>2\nACF\nD-\n"


@pytest.mark.parametrize(
    ("sequences", "names", "message"),
    [
        (["AC", "A"], None, "record 2"),
        (["AC", ">A"], None, "'>' at site 1"),
        (["AC"], ["a\n>b"], "line break"),
        (["AC"], ["a", "b"], "2 names"),
        ([[1, 12]], None, "single characters"),
        ("ACD", None, "list of strings"),
        ([], None, "no sequences"),
    ],
)
def test_a_refused_write_leaves_the_old_file(tmp_path, sequences, names, message):
    (tmp_path / "a.fasta").write_text(CLEAN)
    with pytest.raises(ValueError, match=message):
        write_fasta(tmp_path / "a.fasta", sequences, names)
    assert (tmp_path / "a.fasta").read_text() == CLEAN


def test_the_pfam_alignment(public_data):
    sequences, names = read_fasta(public_data("protein") / "PF00014.fasta.gz")
    assert sequences.shape == (13_600, 53)
    assert "".join(np.unique(sequences)) == "-ACDEFGHIKLMNPQRSTVWY"
    assert names[0] == "A0A0V1MAN1_9BILA/990-1042"
