"""MNIST and Fashion-MNIST, from a folder or from their public mirrors."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pooch

from fastrbm.io.idx import read_idx

FILES = (
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
)


class Mirror(NamedTuple):
    url: str
    checksums: tuple[str, ...]  # the published MD5 of each of FILES, gzipped


MIRRORS = {
    "mnist": Mirror(
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        (
            "f68b3c2dcbeaaa9fbdd348bbdeb94873",
            "d53e105ee54ea40749a09fcbcd1e9432",
            "9fb629c4189551a2d022fa330f9573f3",
            "ec29112dd5afa0611ce80d1b7f02629c",
        ),
    ),
    "fashion-mnist": Mirror(
        "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/",
        (
            "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
            "25c81989df183df01b3e8a0aad5dffbe",
            "bef4ecab320f06d8554ea6380940ec79",
            "bb300cfdad3c16e7a12a480ee83cd310",
        ),
    ),
}


class Split(NamedTuple):
    X_train: np.ndarray
    y_train: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray


def load_mnist(folder: str | os.PathLike[str] | None = None) -> Split:
    """The handwritten digits of LeCun, Cortes and Burges.

    Parameters
    ----------
    folder : path, optional
        Holds the four IDX files, gzipped or not. The default is ``$FASTRBM_DATA/mnist`` if that
        exists, and otherwise a download into the user's cache.

    Returns
    -------
    X_train, y_train, X_test, y_test : ndarray of uint8
        One image per row, with grey levels from 0 to 255.
    """
    return _load("mnist", folder)


def load_fashion_mnist(folder: str | os.PathLike[str] | None = None) -> Split:
    """Zalando's images of clothes, as `load_mnist`, from ``$FASTRBM_DATA/fashion-mnist``."""
    return _load("fashion-mnist", folder)


def _load(name: str, folder: str | os.PathLike[str] | None) -> Split:
    root = os.environ.get("FASTRBM_DATA")
    if folder is None and root and (Path(root) / name).is_dir():
        folder = Path(root) / name
    paths = _download(name) if folder is None else [_find(Path(folder), file) for file in FILES]
    X_train, y_train, X_test, y_test = map(read_idx, paths)
    if y_train.shape != X_train.shape[:1] or y_test.shape != X_test.shape[:1]:
        raise ValueError(f"The images and labels in {paths[0].parent} differ in number.")
    return Split(
        X_train.reshape(len(X_train), -1), y_train, X_test.reshape(len(X_test), -1), y_test
    )


def _find(folder: Path, file: str) -> Path:
    # Some archives unpack to "train-images.idx3-ubyte".
    for name in (file, f"{file}.gz", file.replace("-idx", ".idx")):
        if (folder / name).is_file():
            return folder / name
    raise FileNotFoundError(f"{folder} has neither {file} nor {file}.gz.")


def _download(name: str) -> list[Path]:
    url, checksums = MIRRORS[name]
    cache = pooch.os_cache("fastrbm") / name
    return [
        Path(pooch.retrieve(f"{url}{file}.gz", f"md5:{checksum}", f"{file}.gz", cache))
        for file, checksum in zip(FILES, checksums, strict=True)
    ]
