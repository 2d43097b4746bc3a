"""What every data reader takes and gives."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np

from gramian.io.rasters.raster import Raster
from gramian.io.text.labels import fold
from gramian.runtime.records import Count, Label, array_of

type _Places = Annotated[np.ndarray, array_of("iu", 2)]
type _ImageShape = Annotated[tuple[Count, ...], lambda shape: len(shape) in (2, 3)]


@dataclass(frozen=True)
class Layout:
    """Where a file keeps its features and target. A model keeps its training file's layout.

    `target_position` and `groups_position` are columns of a table. A later file's groups are found
    by `groups_name`, if it has them. `first_index` is the number, 0 or 1, of an svmlight file's
    first feature.

    A table's features have `types`: "number", "text" or "date". `decimal` ("." or ",") and
    `date_order` ("dmy" or "mdy") settle a later file's cells that read both ways. The columns at
    `dropped_positions` were left out, and the features named in `kept` must not be. By a
    feature's index, `spared_marks` has the marks of a missing value, such as "na", that are among
    its categories. `cased_labels` are the classes that differ from another only in case.

    For a cube, `bands` are those in use among its `n_bands`, and `window` is the side of the
    square whose mean follows each spectrum. `classes` are the chosen labels; None is all.
    A model's layout also has the row and column of its training `pixels`, and a `checksum` by
    which to know their cube again. A gallery's `checksum` is of the rows given to --train.

    Rows that are pictures have an `image_shape`: (height, width) in grey, or (height, width, 3).
    `pixel_range` has their values of black and white, where those are not 0 and 255.
    `float_white` is the value that stands for white in picture files of floats.
    """

    n_features: Count | None
    feature_names: list[str] | None = None
    target_name: str | None = None
    target_position: Count | None = None
    first_index: Count | None = None
    groups_position: Count | None = None
    n_bands: Count | None = None
    bands: list[Count] | None = None
    window: Count | None = None
    classes: list[Label] | None = None
    class_names: dict[Label, str] | None = None
    pixels: _Places | None = field(default=None, compare=False, repr=False)
    checksum: int | None = field(default=None, compare=False, repr=False)
    image_shape: _ImageShape | None = None
    pixel_range: tuple[float, float] | None = None
    types: list[str] | None = None
    decimal: str | None = None
    date_order: str | None = None
    dropped_positions: list[Count] | None = None
    kept: list[str] | None = None
    groups_name: str | None = None
    float_white: float | None = None
    spared_marks: dict[int, list[str]] | None = None
    cased_labels: list[str] | None = None


@dataclass(frozen=True)
class Scene:
    """Where a data set's rows lie in a cube: `positions[i]` is the row and column of `X[i]`."""

    cube: Raster
    positions: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return self.cube.shape[:2]


@dataclass(frozen=True)
class Dataset:
    """Rows of features `X` and their targets `y`, if there are any.

    `X` is an array or a CSR matrix or, for a table with text or dates, a pandas DataFrame.
    Rows that were read in passes are `StoredRows`, whose slices are one of those.
    `ids` has the cells of the key column `id_name`, if one was asked for.

    `y_written` holds the targets as a text table spelled them, such as "+1" where `y` has 1.
    `groups` has one value for all the rows that validation must keep together. `scene` is
    None unless the rows are pixels of a cube, and `files` unless each was read from a picture.

    Examples
    --------
    >>> digits = gramian.datasets.load_digits()
    >>> digits.take(digits.y == 7).X.shape
    (500, 400)
    """

    X: Any
    y: Any
    layout: Layout
    y_written: Any = None
    groups: Any = None
    scene: Scene | None = None
    files: Any = None
    ids: Any = None
    id_name: str | None = None

    def take(self, rows: Any) -> Self:
        """The data set of just these rows, given as indices, a mask or a slice.

        Returns
        -------
        data : a data set with the same layout.
        """
        names = ("X", "y", "y_written", "groups", "files", "ids")
        parts = {name: part for name in names if (part := getattr(self, name)) is not None}
        taken = {name: getattr(part, "iloc", part)[rows] for name, part in parts.items()}
        scene = self.scene and replace(self.scene, positions=self.scene.positions[rows])
        return replace(self, **taken, scene=scene)

    @property
    def feature_names(self) -> list[str] | None:
        return self.layout.feature_names

    @property
    def target_name(self) -> str | None:
        return self.layout.target_name


@dataclass(frozen=True)
class Request:
    """The arguments of `gramian.read`, as a reader gets them.

    With `keys_are_labels`, as in a gallery, a column that names each row may be the default target.
    """

    target: str | int | None = None
    part: str = "train"
    like: Layout | None = None
    labelled: bool = True
    header: bool | None = None
    encoding: str | None = None
    first_index: int | None = None
    groups: str | int | None = None
    labels: Path | None = None
    classes: Iterable[int] | None = None
    drop_bands: Iterable[int] | None = None
    window: int | None = None
    drop: Sequence[str | int] | None = None
    keep: Sequence[str | int] | None = None
    text: Sequence[str | int] | None = None
    decimal: str | None = None
    date_order: str | None = None
    id: str | int | None = None
    sheet: str | int | None = None
    in_passes: bool | str = False
    separator: str | None = None
    keys_are_labels: bool = False


@dataclass(frozen=True)
class Unread:
    """Rows that can be read whole or, where a model needs only their features, in chunks."""

    read: Callable[[], Dataset]
    chunks: Callable[[], Iterator[Dataset]]


def fold_name(name: str) -> str:
    """Take the case, spaces and underscores out of a column's name.

    Returns
    -------
    str

    Examples
    --------
    >>> fold_name("Body_Mass (g)")
    'bodymass(g)'
    """
    return fold(name).replace(" ", "").replace("_", "")


def locate_columns(wanted: Sequence[str], names: Sequence[str]) -> list[int]:
    """Find each `wanted` name among `names`: as spelled, or else by `fold_name`.

    Returns
    -------
    list of int

    Examples
    --------
    >>> locate_columns(["b", "a"], ["A", "b"])
    [1, 0]
    """
    exact, taken = set(names), set(wanted)
    if not taken <= exact:
        spelled = {fold_name(name): name for name in wanted if name not in exact}
        renamed = [name if name in taken else spelled.get(fold_name(name), name) for name in names]
    else:
        renamed = list(names)
    counts = Counter(renamed)
    if repeated := [name for name in dict.fromkeys(wanted) if counts[name] > 1]:
        raise ValueError(f"more than one column is named {listing(repeated)}; rename them")
    if missing := [name for name in wanted if name not in counts]:
        raise ValueError(
            f"the model needs columns that are missing: {listing(missing)}; "
            f"add or rename them (the file has {listing(names)})"
        )
    positions = {name: position for position, name in enumerate(renamed)}
    return [positions[name] for name in wanted]


def listing(items: Iterable[Any], limit: int = 10) -> str:
    """Quote the first few items, for a message of one line.

    Returns
    -------
    str

    Examples
    --------
    >>> print(listing("abc", limit=2))
    'a', 'b', ...
    """
    first = [repr(str(item)[:40]) for item in islice(items, limit + 1)]
    return ", ".join(first if len(first) <= limit else [*first[:limit], "..."])
