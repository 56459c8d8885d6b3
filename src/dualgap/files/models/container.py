"""The outside of a model file: safetensors, with a version, a checksum and JSON in its metadata."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save as to_bytes

from dualgap import __version__
from dualgap.core.errors import InputError
from dualgap.files.atomic import atomic_write

FORMAT, VERSION = "dualgap", 2
MAX_DESCRIPTION = 2**25  # so that, once escaped, it is within what safetensors takes

Arrays = dict[str, np.ndarray]

_DTYPES = {
    "BOOL",
    "F16",
    "F32",
    "F64",
    *(f"{kind}{bits}" for kind in "IU" for bits in (8, 16, 32, 64)),
}


def is_container(path: Path) -> bool:
    """Tell whether `path` starts as safetensors does: a 64-bit length, and then JSON."""
    with open(path, "rb") as stream:
        return stream.read(9)[4:] == b"\0\0\0\0{"


def write(path: Path, tree: Any, arrays: Arrays) -> None:
    """Write the description `tree`, and the C-ordered `arrays` that it refers to."""
    text = json.dumps(tree, separators=(",", ":"), allow_nan=False)
    if len(text) > MAX_DESCRIPTION:
        raise InputError(f"A model's names and labels may take {MAX_DESCRIPTION:,} characters.")
    metadata = {
        "format": FORMAT,
        "version": str(VERSION),
        "written_by": __version__,
        "model": text,
    }
    metadata["sha256"] = _checksum(metadata, arrays)
    with atomic_write(path, "wb") as stream:
        stream.write(to_bytes(arrays, metadata))


def read(path: Path) -> tuple[Any, Arrays]:
    """Return what `write` was given."""
    try:
        with safe_open(path, "numpy") as file:
            metadata, names = file.metadata() or {}, file.keys()
            _check_version(path, metadata)
            if any(file.get_slice(name).get_dtype() not in _DTYPES for name in names):
                raise InputError(f"{path} is damaged: an array has an unknown type.")
            arrays = {name: file.get_tensor(name) for name in names}
    except InputError:
        raise
    except (SafetensorError, ValueError) as error:
        raise InputError(f"{path} is damaged or cut short ({error}).") from error
    if metadata.pop("sha256", None) != _checksum(metadata, arrays):
        raise InputError(f"{path} is damaged: its checksum shows a change since it was saved.")
    try:
        return json.loads(metadata["model"]), arrays
    except (KeyError, ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged: its description cannot be read.") from error


def _check_version(path: Path, metadata: dict[str, str]) -> None:
    if metadata.get("format") != FORMAT:
        raise InputError(f"{path} is a safetensors file, but not a dualgap model.")
    if (version := metadata.get("version", "")) not in map(str, range(1, VERSION + 1)):
        raise InputError(
            f"{path} has format version {version[:20]}, but dualgap {__version__} reads up to "
            f"version {VERSION}. A newer file needs a newer dualgap."
        )


def _checksum(metadata: dict[str, str], arrays: Arrays) -> str:
    shapes = {name: (array.dtype.name, array.shape) for name, array in arrays.items()}
    digest = hashlib.sha256(json.dumps([metadata, shapes], sort_keys=True).encode())
    for name in sorted(arrays):
        digest.update(arrays[name].astype(arrays[name].dtype.newbyteorder("<"), copy=False).data)
    return digest.hexdigest()
