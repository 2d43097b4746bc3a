"""The table of data formats, and `read`, which chooses among them."""

import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from scipy import sparse

from gramian.io.arrays.files import IDX, MAT, NPY, NPZ, Container
from gramian.io.dataset import Dataset, Layout, Request, Unread
from gramian.io.pictures.files import TIFF_SUFFIXES, is_plain_tiff, read_files
from gramian.io.rasters import envi, geotiff, pixels
from gramian.io.rasters.raster import Raster
from gramian.io.tables import folders, grid
from gramian.io.text.unpacking import open_unpacked
from gramian.runtime.blocks import RowBlocks

if TYPE_CHECKING:
    from gramian.io.tables.reader import TableReader

_HEAD_BYTES = 2**16
_CUBE_OPTIONS = ("labels", "classes", "drop_bands", "window")


@dataclass(frozen=True)
class Format:
    """A kind of data file. `options` names the optional arguments of `read` that it honours.

    `read` gives rows or a cube, whichever the file holds, and `read_map` a cube's label map.
    """

    name: str
    suffixes: tuple[str, ...]
    recognises: Callable[[bytes], bool]
    read: Callable[[Path, Request], Dataset | Unread | Raster | grid.Table]
    options: tuple[str, ...] = ()
    read_map: Callable[[Path, Request], Raster] | None = None


def _of_module(name: str, module: str, *options: str) -> Format:
    """A format is a file below this folder, with `SUFFIXES`, `recognises(head)` and
    `read(path, request)`, and a line in `FORMATS`. tables/grid.py has the tabular kind."""
    found = import_module(f"{__package__}.{module}")
    return Format(name, found.SUFFIXES, found.recognises, found.read, options)


def _of_arrays(suffix: str, container: Container) -> Format:
    options = ("target", "groups", *_CUBE_OPTIONS)
    return Format(
        suffix, (suffix,), container.recognises, container.read, options, container.read_map
    )


_ENVI = Format(
    "ENVI", (".hdr",), envi.recognises, envi.read, ("encoding", *_CUBE_OPTIONS), envi.read
)
_GEOTIFF = Format(
    "GeoTIFF",
    TIFF_SUFFIXES,
    geotiff.recognises,
    geotiff.read,
    _CUBE_OPTIONS,
    geotiff.read_map,
)
_PICTURES = _of_module("picture", "pictures.files")
_PARQUET = _of_module("Parquet", "tables.parquet", *grid.OPTIONS)
_CSV = _of_module("CSV", "tables.csv_table", *grid.OPTIONS, "encoding", "separator")

# A file with no known suffix is ENVI if it has a header beside it. Otherwise it takes the first
# format that recognises its opening bytes.
FORMATS = (
    _of_arrays(".npz", NPZ),
    _of_arrays(".npy", NPY),
    _of_arrays(".mat", MAT),
    replace(_of_arrays(".idx", IDX), name="IDX"),
    _ENVI,
    _GEOTIFF,
    _PICTURES,
    _PARQUET,
    _of_module("Excel", "tables.excel", *grid.OPTIONS, "sheet"),
    _of_module("ARFF", "tables.weka", *grid.OPTIONS, "encoding"),
    _of_module("svmlight", "arrays.svmlight", "encoding", "first_index"),
    _CSV,
)


def read(
    path: str | os.PathLike[str],
    target: str | int | None = None,
    *,
    groups: str | int | None = None,
    part: Literal["train", "test"] = "train",
    like: Layout | None = None,
    labelled: bool = True,
    header: bool | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    first_index: int | None = None,
    drop: Sequence[str | int] | None = None,
    keep: Sequence[str | int] | None = None,
    text: Sequence[str | int] | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    id: str | int | None = None,
    sheet: str | int | None = None,
    labels: str | os.PathLike[str] | None = None,
    classes: Iterable[int] | None = None,
    drop_bands: Iterable[int] | None = None,
    window: int | None = None,
    in_passes: bool | Literal["auto"] = False,
) -> Dataset:
    """Read a table, arrays, pictures or a cube as a data set with `.X`, `.y` and `.feature_names`.

    A table's `.X` is an array of floats if every feature is a number, and otherwise a pandas
    DataFrame. Missing values are NaN. The path "-" is standard input.

    A picture gives a row of pixels, and a folder a row for each picture, labelled by its subfolder.
    `.files` has their paths, and `.layout.image_shape` the shape that they were brought to.

    A cube (height x width x bands) gives a row for each labelled pixel, and `.scene` says where
    each lies. Pixels with no data and bad bands are left out, with a warning that counts them.

    Parameters
    ----------
    target : the name or position of a table's target column. The default is the last column,
        unless that is an index or continues a run of features such as x1, x2, x3. In a file of
        arrays, the name of the labels or label map, or a column of the features.
    groups : the name or position of a table's column, or the name of an .npz file's array, that
        says which rows belong together. It becomes `.groups`, and is not a feature.
    part : which part to take from an .npz with X_train and X_test, or a folder with train/.
    like : the `layout` of the training data. The columns are then matched to it, and `y` is None
        if the file has no target.
    labelled : pass False to leave the target unread. A cube then gives all its valid pixels.
    header : whether a table's first row holds names, for files where that is ambiguous.
    encoding : a text file's encoding, if it is not UTF-8, UTF-16 or the Windows code page.
    separator : the character between a text table's cells, or "tab" or "space", where in doubt.
    drop, keep : a table's columns to leave out, and to use though they look like row identifiers.
    text : a table's columns to read as categories, though they hold numbers or dates.
    decimal, date_order : "point" or "comma", and "dmy" or "mdy", where a table leaves them open.
    id : a table's key column, whose cells become `.ids`.
    sheet : the name or position of a workbook's sheet, where several have data.
    first_index : whether an svmlight file numbers its features from 0 or from 1.
    labels : the file of an array's labels, or of a cube's label map, in which 0 is unlabelled.
    classes : the labels to keep from that map.
    drop_bands : a cube's bands to leave out, counting from 0.
    window : an odd number. The mean spectrum of a square of this side follows each pixel's own.
    in_passes : leave the features of a table, or of a matrix in an .npy or .npz file, on disk. `.X`
        is then `RowBlocks`. "auto" does so if they would take over an eighth of the memory.

    Raises ValueError, naming the file and the cause, for anything that is not understood.

    Returns
    -------
    data : a `datasets.Dataset`.

    Examples
    --------
    >>> with open("pets.csv", "w") as file:
    ...     print("kg,cm,kind", "4.5,25,cat", "30,60,dog", "3.5,23,cat", sep="\\n", file=file)
    >>> data = gramian.read("pets.csv")
    >>> data.feature_names, data.y.tolist()
    (['kg', 'cm'], ['cat', 'dog', 'cat'])
    """
    request = Request(
        target, part, like, labelled, header, encoding, first_index, groups,
        None if labels is None else Path(labels), classes, drop_bands, window,
        drop=drop, keep=keep, text=text, decimal=decimal, date_order=date_order, id=id, sheet=sheet,
        in_passes=in_passes, separator=separator,
    )  # fmt: skip
    found = open_data(Path(path), request)
    if isinstance(found, Dataset):
        return found
    label_map = _label_map(found, request) if labelled else None
    with _naming(path):
        return pixels.read(found, label_map, request)


def open_data(path: Path, request: Request) -> Dataset | Raster:
    """The rows in a file, or its cube with the pixels still unread."""
    with _opened(path, request) as found:
        if isinstance(found, grid.Table):
            return _reader(found, request).read()
        return _checked(found.read(), request.like) if isinstance(found, Unread) else found


def read_chunks(path: str | os.PathLike[str], **options: Any) -> Iterator[Dataset]:
    """`read`, with its options, in bounded memory: a table comes as many data sets, in order.

    They share the layout that the first rows give. Arrays and svmlight files come in chunks too,
    given `like` and `labelled=False`. Any other file is one data set.

    Returns
    -------
    chunks : an iterator of `datasets.Dataset`.

    Examples
    --------
    >>> with open("pets.csv", "w") as file:
    ...     print("kg,cm,kind", "4.5,25,cat", "30,60,dog", "3.5,23,cat", sep="\\n", file=file)
    >>> sum(len(chunk.y) for chunk in gramian.read_chunks("pets.csv"))
    3
    """
    for found in open_chunks([Path(path)], Request(**options)):
        yield found if isinstance(found, Dataset) else read(path, **options)


def open_chunks(paths: Sequence[Path], request: Request) -> Iterator[Dataset | Raster]:
    """`open_all`, but a table comes a chunk at a time."""
    if len(paths) > 1:
        yield open_all(paths, request)
        return
    with _opened(paths[0], request) as found:
        if isinstance(found, grid.Table):
            yield from _reader(found, request).chunks()
            return
        if not isinstance(found, Unread):
            yield found
            return
        whole = request.labelled or request.like is None or request.groups is not None
        n_rows = 0
        for chunk in [found.read()] if whole else found.chunks():
            yield _checked(chunk, request.like, n_rows)
            n_rows += chunk.X.shape[0]


def _reader(table: grid.Table, request: Request) -> TableReader:
    from gramian.io.tables.reader import TableReader  # Other formats do without Arrow.

    return TableReader(table, request)


@contextmanager
def _as_file(path: Path) -> Iterator[Path]:
    """`path` itself or, for a stream, a temporary copy, as readers make several passes."""
    standard = str(path) == "-"
    if not (standard or path.is_fifo() or path.is_socket() or path.is_char_device()):
        yield path
        return
    if not standard and not path.is_fifo():
        raise ValueError("it is a device; give a data file, or - for standard input")
    with TemporaryDirectory(prefix="gramian-") as folder:
        copy = Path(folder, path.name)
        source = nullcontext(sys.stdin.buffer) if standard else path.open("rb")
        with source as stream, copy.open("wb") as file:
            shutil.copyfileobj(stream, file)
        yield copy


@contextmanager
def _opened(given: Path, request: Request) -> Iterator[Dataset | Unread | Raster | grid.Table]:
    if request.part not in ("train", "test"):
        raise ValueError(f"part must be 'train' or 'test', not {request.part!r}")
    if request.first_index not in (None, 0, 1):
        raise ValueError(f"the first index must be 0 or 1, not {request.first_index!r}")
    if request.in_passes not in (False, True, "auto"):
        raise ValueError(f"in_passes must be True, False or 'auto', not {request.in_passes!r}")
    with _naming(given), _as_file(given) as path:
        data_format = (_format_of_folder if path.is_dir() else _format_of)(path, request)
        if data_format is _GEOTIFF and _is_picture(path, request):
            data_format = _PICTURES
        _refuse_foreign_options(data_format, request)
        found = data_format.read(path, request)
        if isinstance(found, Raster):
            _refuse_options(["groups"], request, "cubes")
            if path != given:
                raise ValueError("a cube cannot be read from a stream; give the name of its file")
        else:
            _refuse_options(_CUBE_OPTIONS[1:], request, "rows of features, only to cubes")
            if isinstance(found, Dataset):
                _checked(found, request.like)
        yield found


def open_all(paths: Sequence[Path], request: Request) -> Dataset | Raster:
    """`open_data` of one path, or the rows of several pictures."""
    if len(paths) == 1:
        return open_data(paths[0], request)
    _refuse_foreign_options(_PICTURES, request)
    return read_files(paths, request)


def _is_picture(tiff: Path, request: Request) -> bool:
    """A TIFF file may be a picture or a cube. A model settles which."""
    if request.like is not None:
        return request.like.image_shape is not None
    as_cube = any(getattr(request, option) is not None for option in _CUBE_OPTIONS)
    return not as_cube and is_plain_tiff(tiff)


def _refuse_foreign_options(data_format: Format, request: Request) -> None:
    foreign = {name for entry in FORMATS for name in entry.options} - {*data_format.options}
    if request.labels is not None:  # They may be meant for the map's file.
        foreign -= {"target", "encoding"}
    _refuse_options(sorted(foreign), request, f"{data_format.name} files")


def _label_map(cube: Raster, request: Request) -> Raster | None:
    if request.labels is None:
        return cube.label_map
    with _naming(request.labels):
        data_format = _format_of(request.labels, request)
        if data_format.read_map is None:
            names = ", ".join(entry.name for entry in FORMATS if entry.read_map)
            raise ValueError(f"a label map cannot be {data_format.name}; save it as one of {names}")
        if "target" not in data_format.options:
            _refuse_options(["target"], request, f"{data_format.name} maps")
        return data_format.read_map(request.labels, request)


@contextmanager
def _naming(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def _format_of_folder(path: Path, request: Request) -> Format:
    if not (parts := folders.parts_in(path)):
        return _PICTURES
    own = _format_of(parts[0], request)
    return own if own is _PARQUET else replace(own, read=partial(folders.read, own.read))


def _format_of(path: Path, request: Request) -> Format:
    if path.exists() and not path.is_file():
        raise ValueError("it is a folder or a stream; give the name of a data file")
    with open_unpacked(path) as file:
        head = file.read(_HEAD_BYTES)
    if not head:
        raise ValueError("it is empty; give a file with data")
    by_suffix = (entry for entry in FORMATS if path.suffix.lower() in entry.suffixes)
    by_content = (entry for entry in FORMATS if entry.recognises(head))
    if found := next(by_suffix, None):
        return found
    if envi.header_of(path) or (b"\0" in head and path.suffix.lower() in envi.OWN_SUFFIXES):
        return _ENVI
    if found := next(by_content, _CSV if request.separator else None):
        return found
    names = ", ".join(entry.name for entry in FORMATS)
    raise ValueError(f"its format is not recognised; convert it to one of {names}")


def _refuse_options(options: Iterable[str], request: Request, subject: str) -> None:
    for option in options:
        if getattr(request, option) is not None:
            flag = option.replace("_", "-")
            raise ValueError(f"--{flag} does not apply to {subject}; leave it out")


def _checked(data: Dataset, like: Layout | None, first_row: int = 0) -> Dataset:
    X, y = data.X, data.y
    if 0 in X.shape:
        raise ValueError(f"it has {X.shape[0]} rows of {X.shape[1]} features; give it some data")
    if like is not None and like.n_features not in (None, X.shape[1]):
        raise ValueError(
            f"it has {X.shape[1]} features, but the model takes {like.n_features}; "
            "give data with the columns of the training file"
        )
    for role, values in (("a feature", X), ("the target", y)):
        gaps = values is X and isinstance(X, np.ndarray)  # There NaN is a missing value.
        if values is not None and (row := _first_row_not_finite(values, gaps)) is not None:
            raise ValueError(
                f"{role} in row {first_row + row} (counting from 0) is NaN or infinite; "
                "fill it in or remove the row"
            )
    return data


def _first_row_not_finite(values: np.ndarray | sparse.csr_array, gaps: bool) -> int | None:
    if isinstance(values, RowBlocks) or values.dtype.kind != "f":  # blocks are checked when used
        return None
    numbers = values.data if sparse.issparse(values) else values
    finite = ~np.isinf(numbers) if gaps else np.isfinite(numbers)
    if finite.all():
        return None
    first = int(np.argwhere(~finite)[0, 0])
    return first if isinstance(values, np.ndarray) else int(values.tocoo().row[first])
