"""Reading alignments and weighting their sequences: Pfam's PF00014, and untuned shapes."""

import gzip
from functools import cache

import numpy as np
import pytest

from fastrbm.io import read_fasta, write_fasta
from fastrbm.sequences import identity_weights
from tests.reference import deep as reference
from tests.sequences.families import family

SHAPES = [(100, 7, 4), (1000, 301, 21), (300, 20_000, 5), (30_000, 13, 21), (5000, 1001, 21)]
LETTERS = np.array(list("-ACDEFGHIKLMNPQRSTVWY"))


@pytest.fixture(params=["PF00014", *SHAPES], ids=str, scope="module")
def alignment(request, public_data, tmp_path_factory):
    """A title, a file, and its sequences."""
    if request.param == "PF00014":
        path = public_data("protein") / "PF00014.fasta.gz"
    else:
        path = tmp_path_factory.mktemp("fasta") / "family.fasta"
        write_fasta(path, LETTERS[family(*request.param)])
    sequences = read_fasta(path).sequences
    return f"{path.name}, {len(sequences):,} x {sequences.shape[1]:,}", path, sequences


@cache
def numba_counts():
    numba = pytest.importorskip("numba")

    @numba.njit(parallel=True)
    def counts(codes, least):
        out = np.zeros(len(codes), np.int32)
        for i in numba.prange(len(codes)):
            one, count = codes[i], 0
            for j in range(len(codes)):
                other, n_matches = codes[j], np.int32(0)
                for site in range(len(one)):
                    n_matches = np.int32(n_matches + (one[site] == other[site]))
                count += n_matches >= least
            out[i] = count
        return out

    return counts


def numpy_counts(codes, least):
    """Site by site, with a block of pairs' matches in the narrowest type."""
    columns, counts = np.ascontiguousarray(codes.T), []
    for start in range(0, len(codes), size := max(1, 2**18 // len(codes))):
        block = columns[:, start : start + size, None]
        matches = np.zeros((block.shape[1], len(codes)), np.min_scalar_type(len(columns)))
        for ones, others in zip(block, columns, strict=True):
            matches += (ones == others).view(np.uint8)
        counts.append(np.count_nonzero(matches >= least, axis=1))
    return np.concatenate(counts)


def total(weights):
    return f"sum {np.sum(weights):.1f}"


@pytest.mark.parametrize("who", ["fastrbm", "Numba", "NumPy"])
def test_weights(race, alignment, who):
    title, _, sequences = alignment

    def run(table=sequences):
        if who == "fastrbm":
            return identity_weights(table)
        counts = numba_counts() if who == "Numba" else numpy_counts
        return 1 / counts(table.view(np.uint32).astype(np.uint8), -(-4 * table.shape[1] // 5))

    rounds = 5 if who == "fastrbm" or len(sequences) < 2000 else 1
    row = f"identity_weights: {title}"
    race(row, who, run, quality=total, rounds=rounds, warm_up=lambda: run(sequences[:2]))


@pytest.mark.parametrize("who", ["fastrbm", "reference"])
def test_weights_beside_the_reference(race, who):
    codes = family(200, 53, 21)
    run = identity_weights if who == "fastrbm" else reference.sequence_weights
    rows = codes if who == "fastrbm" else codes.tolist()
    race("Weights in plain Python: 200 x 53", who, lambda: run(rows, 0.8), quality=total)


@pytest.mark.parametrize("who", ["fastrbm", "Biopython"])
def test_read(race, alignment, who):
    title, path, _ = alignment

    def biopython():
        """Its fastest parser, which checks nothing, and then the same table."""
        parse = pytest.importorskip("Bio.SeqIO.FastaIO").SimpleFastaParser
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
            names, rows = zip(*parse(file), strict=True)
        return np.array([row.upper() for row in rows]).view("U1").reshape(len(rows), -1), names

    run = biopython if who == "Biopython" else lambda: read_fasta(path)
    race(f"read_fasta: {title}", who, run, warm_up=run)
