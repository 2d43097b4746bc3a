"""Files of named arrays: NumPy's .npz and .npy, and MATLAB's .mat."""

import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tokenize import TokenError
from zipfile import BadZipFile, ZipFile, is_zipfile

import numpy as np
from scipy import sparse

from gramian.io import arrays
from gramian.io.arrays import Stored
from gramian.io.dataset import Dataset, Request
from gramian.io.raster import Raster

_SIGNS_OF_DAMAGE = (BadZipFile, EOFError, OSError, TokenError, TypeError, ValueError, zlib.error)


@dataclass(frozen=True)
class Container:
    """A kind of file that holds arrays by name. `gramian.io.arrays` says what they mean."""

    recognises: Callable[[bytes], bool]
    open: Callable[[Path], AbstractContextManager[Mapping[str, Stored]]]

    def read(self, path: Path, request: Request) -> Dataset | Raster:
        with self.open(path) as stored:
            return arrays.read(path, stored, request)

    def read_map(self, path: Path, request: Request) -> Raster:
        with self.open(path) as stored:
            return arrays.read_map(path, stored, request)


@contextmanager
def _explaining(name: str) -> Iterator[None]:
    try:
        yield
    except _SIGNS_OF_DAMAGE as error:
        raise ValueError(
            f"the array {name} cannot be read ({error}); save it again, as numbers or as "
            "text made with .astype(str)"
        ) from error


@contextmanager
def _open_npz(path: Path) -> Iterator[Mapping[str, Stored]]:
    if not is_zipfile(path):
        raise ValueError("it is cut short or is not an .npz archive; write it with numpy.savez")

    def load(name: str) -> np.ndarray:
        with _explaining(name), archive.open(f"{name}.npy") as entry:
            return np.lib.format.read_array(entry, allow_pickle=False)

    def shape(name: str) -> tuple[int, ...]:
        with _explaining(name), archive.open(f"{name}.npy") as entry:
            if np.lib.format.read_magic(entry) == (1, 0):
                return np.lib.format.read_array_header_1_0(entry)[0]
            return np.lib.format.read_array_header_2_0(entry)[0]

    with _explaining("index"):
        archive = ZipFile(path)
    with archive:
        names = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
        yield {name: Stored(shape(name), partial(load, name)) for name in names}


@contextmanager
def _open_npy(path: Path) -> Iterator[Mapping[str, Stored]]:
    def load() -> np.ndarray:
        with _explaining("in it"):
            return np.lib.format.open_memmap(path, mode="r")

    yield {arrays.UNNAMED: Stored(load().shape, load, mapped=True)}


@contextmanager
def _open_mat(path: Path) -> Iterator[Mapping[str, Stored]]:
    from scipy.io import matlab

    def load(name: str) -> np.ndarray:
        with _explaining(name):
            value = matlab.loadmat(path, variable_names=[name])[name]
        if sparse.issparse(value):
            return value.toarray()
        if value.dtype == object:  # a cell array, which is how MATLAB keeps names
            return np.array(["".join(map(str, np.ravel(cell))) for cell in value.ravel()])
        return np.char.rstrip(value) if value.dtype.kind == "U" else value

    try:
        variables = matlab.whosmat(path)
    except NotImplementedError:
        raise ValueError(
            "it is a MATLAB 7.3 file, which is HDF5; save it in MATLAB with save(name, '-v7')"
        ) from None
    except (*_SIGNS_OF_DAMAGE, LookupError, matlab.MatReadError) as error:
        raise ValueError(
            f"it is cut short or is not a MATLAB file ({error}); save it with save(name, '-v7')"
        ) from error
    yield {name: Stored(shape, partial(load, name)) for name, shape, _ in variables}


NPZ = Container(lambda head: head.startswith(b"PK") and b".npy" in head, _open_npz)
NPY = Container(lambda head: head.startswith(b"\x93NUMPY"), _open_npy)
MAT = Container(lambda head: head.startswith(b"MATLAB "), _open_mat)
