"""Model files: an uncompressed npz with a JSON header, and no pickle. See docs/model-files.md."""

import hashlib
import json
import math
import os
import zipfile
from typing import Any

import numpy as np
from numpy.lib import format as npy
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import Binarizer, MinMaxScaler, StandardScaler

from fastrbm._core.files import replacing
from fastrbm._core.parameters import check_int
from fastrbm._core.saveable import class_named

FORMAT_VERSION = 1
BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
SKLEARN = {kind.__name__: kind for kind in (Pipeline, Binarizer, MinMaxScaler, StandardScaler)}


def save(model: object, path: str | os.PathLike[str]) -> None:
    """Write a model to `path`. An existing file is replaced only once the new one is whole.

    A `Pipeline` of a model after `StandardScaler`, `MinMaxScaler` or `Binarizer` is saved too.

    Examples
    --------
    >>> import tempfile
    >>> from fastrbm import Estimate
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(Estimate(1.5, 0.25), f"{folder}/estimate.npz")
    ...     load(f"{folder}/estimate.npz")
    Estimate(value=1.5, stderr=0.25)
    """
    if type(model) is not class_named(type(model).__name__) and type(model) is not Pipeline:
        raise TypeError(f"save takes a fastrbm model and then a path, not {type(model).__name__}.")
    arrays: dict[str, np.ndarray] = {}
    tree = _encode(model, arrays)
    header = {"format": "fastrbm", "version": FORMAT_VERSION, "model": tree}
    header["sha256"] = _digest(tree, arrays)
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with replacing(path) as file:
        np.savez(file, **arrays)  # type: ignore[arg-type]


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote. A damaged or foreign file raises ValueError."""
    with open(path, "rb") as file:
        try:
            arrays = _read_arrays(file)
            if "header" not in arrays:
                raise ValueError("it has no header")
            header = json.loads(arrays.pop("header").tobytes())
            if header["format"] != "fastrbm":
                raise ValueError("its header is another program's")
            if header["version"] != FORMAT_VERSION:
                raise ValueError(f"its format version is {header['version']}; upgrade fastrbm")
            if header["sha256"] != _digest(header["model"], arrays):
                raise ValueError("it was changed after it was saved")
            return _decode(header["model"], arrays)
        except MemoryError:
            raise
        except Exception as error:
            cause = str(error).rstrip(".")
            if isinstance(error, zipfile.BadZipFile | EOFError):
                cause = "it is cut short, damaged or of another format"
            raise ValueError(f"{path} is not a usable fastrbm model file: {cause}.") from error


def _read_arrays(file: Any) -> dict[str, np.ndarray]:
    """All members, which together can claim no more memory than the file's own size."""
    arrays, room = {}, os.fstat(file.fileno()).st_size
    with zipfile.ZipFile(file) as archive:
        for member in archive.infolist():
            if member.compress_type != zipfile.ZIP_STORED:
                raise ValueError("it is compressed, which model files never are")
            with archive.open(member) as stream:
                npy.read_magic(stream)
                shape, _, dtype = npy.read_array_header_1_0(stream)
                room -= math.prod(map(abs, shape)) * max(dtype.itemsize, 1)
                if room < 0:
                    raise ValueError("it claims arrays larger than itself")
                stream.seek(0)
                arrays[member.filename.removesuffix(".npy")] = npy.read_array(stream)
    return arrays


def _digest(tree: Any, arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(json.dumps(tree).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


def _encode(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """JSON for `value`: a scalar, a list, or {kind: content}. Arrays move into `arrays`."""

    def encode(item: Any) -> Any:
        return _encode(item, arrays)

    if type(value) is str:  # first, since there may be a name for each of many columns
        return value
    if isinstance(value, np.ndarray) and value.dtype == object:
        return {"objects": [value.shape, encode(list(value.flat))]}
    if isinstance(value, np.ndarray | np.generic):
        name = f"array{len(arrays)}"
        arrays[name] = np.asarray(value)
        return {"array" if isinstance(value, np.ndarray) else "scalar": name}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [encode(item) for item in value]
    if isinstance(value, tuple | range):
        return {"tuple": encode(list(value))}
    if isinstance(value, dict):
        return {"dict": [[encode(key), encode(item)] for key, item in value.items()]}
    if isinstance(value, np.random.Generator):
        return {"generator": encode(value.bit_generator.state)}
    if isinstance(value, np.random.RandomState):
        return {"random_state": encode(value.get_state(legacy=False))}
    if isinstance(value, np.random.SeedSequence):
        return {"seed_sequence": encode(value.state)}
    if class_named(type(value).__name__) is type(value):
        attributes = {name: encode(item) for name, item in vars(value).items()}
        return {"instance": [type(value).__name__, attributes]}
    if type(value) in SKLEARN.values():  # only what is public, which outlasts its releases
        fitted = {name: item for name, item in vars(value).items() if name[-1] == "_" != name[0]}
        output = getattr(value, "_sklearn_output_config", {}).get("transform")
        return {"sklearn": encode([type(value).__name__, value.get_params(False), fitted, output])}
    if sparse.issparse(value):
        csr = value.tocsr()
        return {"csr": encode([csr.data, csr.indices, csr.indptr, csr.shape])}
    raise TypeError(f"A model file cannot hold a {type(value).__name__}: {value!r}.")


def _decode(node: Any, arrays: dict[str, np.ndarray]) -> Any:
    def decode(item: Any) -> Any:
        return _decode(item, arrays)

    match node:
        case str():
            return node
        case list():
            return [decode(item) for item in node]
        case {"array": name}:
            return arrays[name]
        case {"scalar": name}:
            return arrays[name][()]
        case {"objects": [shape, items]}:
            return np.fromiter(decode(items), object).reshape(shape)
        case {"tuple": items}:
            return tuple(decode(items))
        case {"dict": pairs}:
            return dict(decode(pairs))
        case {"csr": parts}:
            *content, shape = decode(parts)
            matrix = sparse.csr_array(tuple(content), shape=shape)
            matrix.check_format()
            return matrix
        case {"generator": state}:
            return np.random.Generator(_bit_generator(decode(state)))
        case {"random_state": state}:
            random_state = np.random.RandomState(_bit_generator(decode(state)))
            random_state.set_state(decode(state))
            return random_state
        case {"seed_sequence": state}:
            check_int("its pool size", decode(state)["pool_size"], 4, 1024)
            return np.random.SeedSequence(**decode(state))
        case {"instance": [name, attributes]}:
            if (kind := class_named(name)) is None:
                raise ValueError(f"it holds a {name}, which this release does not have")
            instance = object.__new__(kind)
            vars(instance).update({key: decode(item) for key, item in attributes.items()})
            return instance
        case {"sklearn": parts}:
            name, parameters, fitted, output = decode(parts)
            step = SKLEARN[name](**parameters)
            vars(step).update(fitted)
            return step.set_output(transform=output) if output else step
        case dict():
            raise ValueError(f"it holds an unknown kind of value, {list(node)}")
    return node


def _bit_generator(state: dict[str, Any]) -> np.random.BitGenerator:
    if state["bit_generator"] not in BIT_GENERATORS:
        raise ValueError(f"it names an unknown generator, {state['bit_generator']}")
    # NumPy takes these as they are, and reads its buffers at them.
    check_int("its generator's position", state["state"].get("pos", 0), 0, 624)
    check_int("its generator's position", state.get("buffer_pos", 0), 0, 4)
    bit_generator = getattr(np.random, state["bit_generator"])()
    bit_generator.state = state
    return bit_generator
