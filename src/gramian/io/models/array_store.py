"""Arrays as .npy entries of a model file's zip."""

import math
from typing import Any
from zipfile import ZipFile, ZipInfo

import numpy as np
from numpy.lib import format as npy

# Booleans, numbers, bytes, text and times: everything that .npy holds without pickle.
STORABLE_KINDS = "biufSUMm"

_NARROW_TYPES = (np.uint8, np.int16, np.float32)
_TRIAL_SIZE = 1024


def write_array(archive: ZipFile, array: np.ndarray) -> dict[str, Any]:
    """Add `array` to the zip, and return the description that the manifest keeps of it."""
    name = f"arrays/{len(archive.filelist)}.npy"
    # A bare ZipInfo has a fixed date, so that equal models give equal files.
    with archive.open(ZipInfo(name), "w", force_zip64=True) as entry:
        npy.write_array(entry, _narrowed(array), version=(1, 0), allow_pickle=False)
    return {"file": name, "dtype": array.dtype.str, "shape": list(array.shape)}


def read_array(archive: ZipFile, description: dict[str, Any]) -> np.ndarray:
    """Read an array, having checked its size against the manifest before taking any memory."""
    name = description["file"]
    dtype, shape = np.dtype(description["dtype"]), tuple(description["shape"])
    with archive.open(name) as entry:
        if npy.read_magic(entry) != (1, 0):
            raise ValueError(f"{name} is not in version 1.0 of the .npy format")
        stored_shape, _, stored_dtype = npy.read_array_header_1_0(entry)
        widens = dtype == np.float64 and stored_dtype.newbyteorder("=") in _NARROW_TYPES
        if dtype.kind not in STORABLE_KINDS or not (stored_dtype == dtype or widens):
            raise ValueError(f"{name} holds {stored_dtype} values, declared as {dtype}")
        if stored_shape != shape:
            raise ValueError(f"{name} has shape {stored_shape}, but {shape} is declared")
        declared_bytes = math.prod(shape) * stored_dtype.itemsize
        held_bytes = archive.getinfo(name).file_size - entry.tell()
        if held_bytes != declared_bytes:
            raise ValueError(f"{name} holds {held_bytes} bytes, but {declared_bytes} are declared")
        entry.seek(0)
        array = npy.read_array(entry, allow_pickle=False)
    return array.astype(dtype.newbyteorder("="), copy=False)


def _narrowed(array: np.ndarray) -> np.ndarray:
    """The smallest type that holds a large float64 array's values exactly.

    Support vectors are often pixels or counts. This shrinks them up to eightfold in a small part
    of the time that compression takes.
    """
    if array.dtype != np.float64 or array.size <= _TRIAL_SIZE:
        return array
    trial = array.flat[:_TRIAL_SIZE]
    with np.errstate(invalid="ignore", over="ignore"):
        for dtype in _NARROW_TYPES:
            if np.array_equal(trial.astype(dtype), trial):
                narrow = array.astype(dtype)
                if np.array_equal(narrow, array):
                    return narrow
    return array
