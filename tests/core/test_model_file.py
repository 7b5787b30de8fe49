import io
import json
import zipfile

import numpy as np
import pytest
from scipy import sparse

from fastrbm import Estimate, load, save


@pytest.fixture
def saved(tmp_path):
    save(Estimate(np.arange(100.0)), tmp_path / "model")
    return tmp_path / "model"


def rewrite(path, writer=np.savez, **changes):
    with np.load(path) as archive:
        members = {**archive, **changes}
    with open(path, "wb") as file:
        writer(file, **members)


@pytest.mark.parametrize(
    "value",
    [
        {("a", 1): [None, True, 2**70, float("inf")]},
        np.array(["b", "a"], dtype=object),
        np.float32(0.1),
        np.array(["2020-01-01"], dtype="datetime64[D]"),
        Estimate((1, 2), np.eye(2, dtype=np.uint8)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_values_come_back_with_their_types(value, saved):
    save(Estimate(value), saved)
    assert repr(load(saved).value) == repr(value)


def test_generators_and_sparse_matrices_come_back(saved):
    parts = np.random.default_rng(3), np.random.RandomState(4), sparse.eye_array(3)
    save(Estimate(parts), saved)
    loaded = load(saved).value
    assert [part.random() for part in loaded[:2]] == [part.random() for part in parts[:2]]
    assert (loaded[2] != parts[2]).nnz == 0


def test_a_failed_save_leaves_the_old_file(saved, monkeypatch):
    def full_disk(file, **arrays):
        file.write(b"half")
        raise OSError("no space")

    monkeypatch.setattr(np, "savez", full_disk)
    with pytest.raises(OSError, match="no space"):
        save(Estimate(1), saved)
    assert load(saved).value[99] == 99
    assert list(saved.parent.iterdir()) == [saved]


def test_a_truncated_file_is_refused(saved):
    saved.write_bytes(saved.read_bytes()[:-30])
    with pytest.raises(ValueError, match="not a usable fastrbm model"):
        load(saved)


def test_an_edited_file_is_refused(saved):
    rewrite(saved, array0=np.zeros(100))
    with pytest.raises(ValueError, match="changed after"):
        load(saved)


def test_a_later_format_is_refused(saved):
    header = json.dumps({"format": "fastrbm", "version": 99}).encode()
    rewrite(saved, header=np.frombuffer(header, np.uint8))
    with pytest.raises(ValueError, match="upgrade"):
        load(saved)


def test_pickles_and_compressed_members_are_refused(saved):
    rewrite(saved, np.savez_compressed)
    with pytest.raises(ValueError, match="compressed"):
        load(saved)
    rewrite(saved, array0=np.array([print]))
    with pytest.raises(ValueError, match="pickle"):
        load(saved)


def test_an_absurd_size_is_refused_before_it_is_allocated(saved):
    member = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
    np.lib.format.write_array_header_1_0(member, header)
    with zipfile.ZipFile(saved, "w") as archive:
        archive.writestr("array0.npy", member.getvalue())
    with pytest.raises(ValueError, match="larger than itself"):
        load(saved)
