"""IDX, the format of MNIST: two zero bytes, a type, a rank, the sizes, then big-endian values."""

import gzip
import math
import os
import zlib
from typing import IO

import numpy as np

MAX_BYTES = 2**30  # of a gzipped file once unpacked; MNIST has 47 MB, and the largest EMNIST 547 MB
TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def read_idx(path: str | os.PathLike[str]) -> np.ndarray:
    """Read an IDX file, gzipped if its name ends in .gz, as an array of its own shape and type."""
    zipped = os.fspath(path).lower().endswith(".gz")
    try:
        with gzip.open(path) if zipped else open(path, "rb") as file:
            return _read(file, MAX_BYTES if zipped else os.path.getsize(path))  # type: ignore[arg-type]
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"Cannot read {path} as IDX: {error}.") from error


def _read(file: IO[bytes], max_bytes: int) -> np.ndarray:
    magic = file.read(4)
    if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in TYPES or magic[3] == 0:
        raise ValueError("it does not start as one (the name of a gzipped file must end in .gz)")
    sizes = file.read(4 * magic[3])
    if len(sizes) < 4 * magic[3]:
        raise ValueError("it ends inside its header")
    shape, dtype = np.frombuffer(sizes, ">u4").tolist(), np.dtype(TYPES[magic[2]])
    n_bytes = math.prod(shape) * dtype.itemsize
    if n_bytes > max_bytes:
        raise ValueError(
            f"its header claims {n_bytes:,} bytes, which is more than the file holds, or than "
            f"the limit of {MAX_BYTES:,} for a gzipped file (unpack a larger one first)"
        )
    content = bytearray()
    while len(content) <= n_bytes and (block := file.read(2**22)):
        content += block
    if len(content) != n_bytes:
        raise ValueError(f"it does not hold the {n_bytes:,} bytes of values that its header claims")
    values = np.frombuffer(content, dtype).reshape(shape)
    return values if dtype.isnative else values.byteswap(inplace=True).view(dtype.newbyteorder())
