"""The IDX reader, and the MNIST loaders on top of it."""

import gzip
import hashlib
import struct
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastrbm.datasets import load_mnist, mnist
from fastrbm.io import read_idx

IMAGES, LABELS = np.arange(24, dtype=np.uint8).reshape(6, 2, 2), np.arange(6, dtype=np.uint8)


def idx(array, code=0x08):
    return struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape) + array.tobytes()


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "mnist").mkdir()
    for file, array in zip(mnist.FILES, [IMAGES, LABELS] * 2, strict=True):
        (tmp_path / "mnist" / f"{file}.gz").write_bytes(gzip.compress(idx(array)))
    return tmp_path / "mnist"


@pytest.fixture
def server(folder, tmp_path, monkeypatch):
    """Serves `folder` on loopback as the mirror of MNIST, with an empty cache."""
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    sums = [hashlib.md5((folder / f"{file}.gz").read_bytes()).hexdigest() for file in mnist.FILES]
    mirror = mnist.Mirror(f"http://127.0.0.1:{server.server_port}/", sums)
    monkeypatch.setitem(mnist.MIRRORS, "mnist", mirror)
    monkeypatch.setattr(mnist.pooch, "os_cache", lambda name: tmp_path / "cache")
    monkeypatch.delenv("FASTRBM_DATA", raising=False)
    yield server
    server.shutdown()
    server.server_close()


def test_big_endian_values_are_read(tmp_path):
    (tmp_path / "x").write_bytes(idx(np.array([[1.5, -2]], ">f4"), 0x0D))
    assert read_idx(tmp_path / "x").tolist() == [[1.5, -2]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "does not start"),
        (b"a,b\n1,2\n", "does not start"),
        (idx(IMAGES)[:9], "inside its header"),
        (idx(IMAGES)[:-1], "claims"),
        (idx(IMAGES) + b"x", "claims"),
        (b"\0\0\x08\x03" + b"\xff" * 12, "claims"),
    ],
)
@pytest.mark.parametrize("name", ["x", "x.gz"])
def test_a_malformed_file_is_refused(content, cause, name, tmp_path):
    (tmp_path / name).write_bytes(gzip.compress(content) if name == "x.gz" else content)
    with pytest.raises(ValueError, match=cause):
        read_idx(tmp_path / name)


def test_a_folder_is_given_or_found_in_the_environment(folder, monkeypatch):
    monkeypatch.setenv("FASTRBM_DATA", str(folder.parent))
    for split in (load_mnist(folder), load_mnist()):
        assert_array_equal(split.X_test, IMAGES.reshape(6, 4))
    with pytest.raises(FileNotFoundError, match="train-images"):
        load_mnist(folder.parent)


@pytest.mark.usefixtures("server")
def test_a_download_is_cached(folder):
    assert_array_equal(load_mnist().y_train, LABELS)
    for file in folder.iterdir():
        file.unlink()
    assert_array_equal(load_mnist().y_train, LABELS)


@pytest.mark.usefixtures("server")
def test_a_download_with_the_wrong_checksum_is_refused(folder):
    (folder / f"{mnist.FILES[0]}.gz").write_bytes(gzip.compress(idx(IMAGES + 1)))
    with pytest.raises(ValueError, match="MD5"):
        load_mnist()


def test_the_real_mnist(public_data):
    split = load_mnist(public_data("mnist"))
    assert split.X_train.shape == (60_000, 784)
    assert split.y_test[:4].tolist() == [7, 2, 1, 0]
