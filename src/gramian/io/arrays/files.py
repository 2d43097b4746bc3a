"""Files of named arrays: NumPy's .npz and .npy, MATLAB's .mat and MNIST's IDX."""

import math
import re
import struct
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any
from zipfile import BadZipFile, ZipFile, is_zipfile

import numpy as np
from scipy import sparse

from gramian.io.arrays import contents
from gramian.io.arrays.roles import UNNAMED, Stored
from gramian.io.arrays.svmlight import check_side
from gramian.io.dataset import Request, Unread
from gramian.io.rasters import envi, geotiff
from gramian.io.rasters.raster import Raster
from gramian.io.text.unpacking import check_unpacked, open_unpacked, read_lines

_SIGNS_OF_DAMAGE = (BadZipFile, EOFError, OSError, TokenError, TypeError, ValueError, zlib.error)
_SPARSE_MEMBERS = {
    "format",
    "shape",
    "data",
    "indices",
    "indptr",
    "row",
    "col",
    "coords",
    "offsets",
}
_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
_MATLAB_TYPES = re.compile(r"u?int\d+|single|double|logical|char|cell|sparse")

_Opener = Callable[[], AbstractContextManager[IO[bytes]]]


@dataclass(frozen=True)
class Container:
    """A kind of file that holds arrays by name. `contents.py` says what they mean."""

    recognises: Callable[[bytes], bool]
    open: Callable[[Path], Mapping[str, Stored]]

    def read(self, path: Path, request: Request) -> Unread | Raster:
        labels = request.labels
        if self is IDX and labels is None and request.labelled and request.target is None:
            labels = idx_labels(path)
        beside = None if labels is None else _open_labels(labels, request)
        return contents.read(path, self.open(path), replace(request, labels=labels), beside)

    def read_map(self, path: Path, request: Request) -> Raster:
        return contents.read_map(path, self.open(path), request)


def has_test_part(path: Path) -> bool:
    """Whether a file holds labelled rows for testing, or a cube with a map for each part."""
    container = _container_of(path)
    return container is not None and contents.has_test_part(container.open(path))


def _container_of(path: Path) -> Container | None:
    if not path.is_file():
        return None
    with open_unpacked(path) as file:
        head = file.read(1024)
    return next((kind for kind in (NPZ, NPY, MAT, IDX) if kind.recognises(head)), None)


def _open_labels(path: Path, request: Request) -> Mapping[str, Stored] | None:
    """The arrays in a file of labels, or None for a kind of file that can only be a map."""
    try:
        if envi.header_of(path):
            return None
        if container := _container_of(path):
            return container.open(path)
        with path.open("rb") as file:
            if geotiff.recognises(file.read(16)):
                return None
        lines = [line.strip().rstrip(",;") for line in read_lines(path, request.encoding)]
    except ValueError as error:
        raise ValueError(f"its labels, {path}: {error}") from error
    while lines and not lines[-1]:
        lines.pop()
    if lines and all(re.search(r"[,;\t]", line) for line in lines):
        raise ValueError(f"its labels, {path}, are in several columns; write one label a line")
    labels = np.array([line.strip('"') for line in lines], dtype=object)
    return {UNNAMED: Stored(labels.shape, lambda: labels)}


@contextmanager
def _explaining(name: str) -> Iterator[None]:
    try:
        yield
    except _SIGNS_OF_DAMAGE as error:
        raise ValueError(
            f"the array {name} cannot be read ({error}); save it again, as numbers or as "
            "text made with .astype(str)"
        ) from error


def _blocks(
    opener: _Opener, start: int, dtype: np.dtype, shape: tuple[int, ...], n_rows: int
) -> Iterator[np.ndarray]:
    """The array whose rows follow one another from byte `start`."""
    with opener() as file:
        file.read(start)
        for first in range(0, max(shape[0], 1), n_rows):
            block = np.empty((min(n_rows, shape[0] - first), *shape[1:]), dtype)
            if file.readinto(block.reshape(-1).view(np.uint8)) < block.nbytes:  # type: ignore[attr-defined]
                raise ValueError(f"it is cut short of the shape {shape}; fetch or save it again")
            yield block
        file.read(1)  # Reaching the end has the checksum verified.


def _npy(opener: _Opener, name: str, n_bytes: int) -> Stored:
    def load() -> np.ndarray:
        check_unpacked(n_bytes)
        with _explaining(name), opener() as file:
            return np.lib.format.read_array(file, allow_pickle=False)

    def blocks(n_rows: int) -> Iterator[np.ndarray]:
        with _explaining(name):
            yield from _blocks(opener, start, dtype, shape, n_rows)

    with _explaining(name), opener() as file:
        if np.lib.format.read_magic(file) == (1, 0):
            shape, by_columns, dtype = np.lib.format.read_array_header_1_0(file)
        else:
            shape, by_columns, dtype = np.lib.format.read_array_header_2_0(file)
        start = file.tell()
    if not dtype.hasobject and start + math.prod(shape) * dtype.itemsize > n_bytes:
        raise ValueError(f"the array {name} is cut short of its shape {shape}; save it again")
    return Stored(shape, load, blocks=None if by_columns or dtype.hasobject else blocks)


def _open_npz(path: Path) -> Mapping[str, Stored]:
    if not is_zipfile(path):
        raise ValueError("it is cut short or is not an .npz archive; write it with numpy.savez")

    @contextmanager
    def member(name: str) -> Iterator[IO[bytes]]:
        with ZipFile(path) as archive, archive.open(f"{name}.npy") as file:
            yield file

    with _explaining("index"), ZipFile(path) as archive:
        members = [entry for entry in archive.infolist() if entry.filename.endswith(".npy")]
    sizes = {entry.filename.removesuffix(".npy"): entry.file_size for entry in members}
    stored = {name: _npy(partial(member, name), name, n) for name, n in sizes.items()}
    if not {"format", "shape", "data"} <= stored.keys():
        return stored

    def load_sparse() -> sparse.csr_array:
        check_unpacked(sum(sizes.values()))
        with _explaining(UNNAMED):
            try:
                return _checked(sparse.load_npz(path))
            except (KeyError, NotImplementedError) as error:
                raise ValueError(error) from error

    shape = tuple(map(int, stored["shape"].load().ravel()))
    check_side(max(shape, default=0))
    others = {name: array for name, array in stored.items() if name not in _SPARSE_MEMBERS}
    return {UNNAMED: Stored(shape, load_sparse), **others}


def _checked(matrix: Any) -> sparse.csr_array:
    """Compiled code trusts a sparse matrix's indices, so those from a file are checked first."""
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    matrix = sparse.csr_array(matrix)
    matrix.sum_duplicates()
    return matrix


def _open_npy(path: Path) -> Mapping[str, Stored]:
    def load() -> np.ndarray:
        with _explaining("in it"):
            return np.lib.format.open_memmap(path, mode="r")

    def blocks(n_rows: int) -> Iterator[np.ndarray]:
        # A new mapping each time, so that the pages of earlier blocks do not stay in memory.
        return (np.array(load()[first : first + n_rows]) for first in range(0, shape[0], n_rows))

    shape = load().shape
    return {UNNAMED: Stored(shape, load, mapped=True, blocks=blocks)}


def _open_mat(path: Path) -> Mapping[str, Stored]:
    from scipy.io import matlab

    def load(name: str, shape: tuple[int, ...], kind: str) -> Any:
        if kind == "sparse":
            check_side(max(shape))
        else:
            bits = re.search(r"\d+", kind)
            size = int(bits[0]) // 8 if bits else {"single": 4, "logical": 1}.get(kind, 8)
            check_unpacked(math.prod(shape) * size)
        with _explaining(name):
            return _from_matlab(matlab.loadmat(path, variable_names=[name])[name])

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
    stored = {}
    for name, shape, kind in variables:
        if kind == "struct" and shape == (1, 1):
            record = load(name, shape, kind)
            for field in record.dtype.names or ():
                value = _from_matlab(record[field][0, 0])
                stored[f"{name}.{field}"] = Stored(value.shape, value.copy, matlab=True)
        elif _MATLAB_TYPES.fullmatch(kind):
            stored[name] = Stored(shape, partial(load, name, shape, kind), matlab=True)
    if variables and not stored:
        raise ValueError(
            "it holds only objects, such as a table, that MATLAB alone can open; write a table "
            "with writetable, or save plain matrices X and y"
        )
    return stored


def _from_matlab(value: Any) -> Any:
    if sparse.issparse(value):
        return _checked(value)
    if value.dtype == object:  # a cell array, which is how MATLAB keeps names
        cells = [np.ravel(cell) for cell in value.ravel()]
        if all(cell.size == 1 and cell.dtype.kind in "biuf" for cell in cells):
            return np.array(cells).reshape(value.shape)
        return np.array(["".join(map(str, cell)) for cell in cells])
    return np.char.rstrip(value) if value.dtype.kind == "U" else value


def _is_idx(head: bytes) -> bool:
    return len(head) >= 8 and head[:2] == b"\0\0" and head[2] in _IDX_TYPES and 1 <= head[3] <= 4


def _open_idx(path: Path) -> Mapping[str, Stored]:
    """Two zero bytes, the type, the number of axes, their lengths and the values; big-endian."""
    with open_unpacked(path) as file:
        head = file.read(20)
    if not _is_idx(head) or len(head) < (start := 4 + 4 * head[3]):
        raise ValueError("it is cut short or is not an IDX file; fetch it again")
    shape, dtype = struct.unpack_from(f">{head[3]}I", head, 4), np.dtype(_IDX_TYPES[head[2]])
    check_unpacked(math.prod(shape) * dtype.itemsize)
    blocks = partial(_blocks, partial(open_unpacked, path), start, dtype, shape)

    def load() -> np.ndarray:
        # In blocks, so that a false shape is found out before its memory is taken.
        return np.concatenate(list(blocks(max(1, 2**24 // max(1, math.prod(shape[1:]))))))

    return {"labels" if len(shape) == 1 else "images": Stored(shape, load, blocks=blocks)}


def idx_labels(images: Path) -> Path | None:
    """train-labels-idx1-ubyte for train-images-idx3-ubyte, whichever of them is gzipped."""
    name = re.sub(r"images([-.])idx\d", r"labels\1idx1", images.name.removesuffix(".gz"))
    paths = (images.with_name(name + suffix) for suffix in ("", ".gz") if "images" in images.name)
    return next((path for path in paths if "images" not in path.name and path.is_file()), None)


NPZ = Container(lambda head: head.startswith(b"PK") and b".npy" in head, _open_npz)
NPY = Container(lambda head: head.startswith(b"\x93NUMPY"), _open_npy)
MAT = Container(lambda head: head.startswith(b"MATLAB "), _open_mat)
IDX = Container(_is_idx, _open_idx)
