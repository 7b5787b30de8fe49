"""A file that would fill the memory, or that is no model, is refused by a process that has 2 GB."""

import gzip
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from numpy.lib import format as npy
from pyarrow import parquet

from fastrbm import Hopfield, save

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on data")

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9,) * 2)
from click.testing import CliRunner
from fastrbm.cli import main
for command in sys.argv[1:]:
    result = CliRunner().invoke(main, command.split())
    print(result.exit_code, result.output, end="")
"""
MEBIBYTE = 2**20
CAUSES = {
    "show cut.npz": "cut short",
    "show edited.npz": "damaged",
    "show foreign.npz": "no header",
    "show bomb.npz": "compressed",
    "show absurd.npz": "larger than itself",
    "train som bomb.csv.gz -o m.npz": "unpacks to over",
    "train som bomb.idx.gz -o m.npz": "header claims 3,145,728,000 bytes",
    "train som absurd.idx -o m.npz": "header claims",
    "train som absurd.npy -o m.npz": "as npy",
    "train som bomb.xlsx -o m.npz": "times its size",
    "train som bomb.parquet -o m.npz": "times its size",
    "train rbm bomb.fasta.gz -o m.npz": "limit of",
    "anneal absurd.txt": "line 1: expected a number of nodes",
    "anneal empty.txt": "ends after 1 of 900,000,000 entries",
    "anneal absurd.qubo": "too many for 1 entries",
}


def write_models():
    save(Hopfield().fit(np.ones((1, 99))), "whole.npz")
    whole = Path("whole.npz").read_bytes()
    Path("cut.npz").write_bytes(whole[:-99])
    Path("edited.npz").write_bytes(whole.replace(b"hebb", b"Hebb"))
    np.savez("foreign.npz", weights=np.eye(3))
    np.savez_compressed("bomb.npz", header=np.zeros(MEBIBYTE))
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    with open("absurd.npy", "wb") as file:
        npy.write_array_header_1_0(file, header)
    with zipfile.ZipFile("absurd.npz", "w") as archive:
        archive.write("absurd.npy", "header.npy")


def write_data():
    def bomb(name, start, repeated):  # of 3,000 MiB: gzip members may follow one another
        member = gzip.compress(repeated * (MEBIBYTE // len(repeated)))
        Path(name).write_bytes(gzip.compress(start) + 3000 * member)

    bomb("bomb.csv.gz", b"a,b\n", b"1,2\n")
    bomb("bomb.fasta.gz", b">a\n", b"A")
    bomb("bomb.idx.gz", b"\0\0\x08\x02" + struct.pack(">2I", 3000, MEBIBYTE), b"\0")
    Path("absurd.idx").write_bytes(b"\0\0\x08\x03" + 12 * b"\xff")
    with zipfile.ZipFile("bomb.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(65 * MEBIBYTE))
    zeros = pa.table({"a": np.zeros(MEBIBYTE, bool)})
    parquet.write_table(pa.concat_tables(130 * [zeros]), "bomb.parquet", compression="zstd")
    Path("absurd.txt").write_text("4000000000 1\n1 2 1\n")
    Path("empty.txt").write_text("50000000 900000000\n1 2 1\n")
    Path("absurd.qubo").write_text("p qubo 0 50000000 1 0\n0 0 1\n")


def test_each_file_is_refused_in_one_line_with_its_cause(run):
    write_models()
    write_data()
    output = subprocess.check_output([sys.executable, "-c", CAPPED, *CAUSES], text=True)
    for line, cause in zip(output.splitlines(), CAUSES.values(), strict=True):
        assert line.startswith("1 Error: ")
        assert cause in line
