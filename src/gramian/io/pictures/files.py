"""Picture files, and folders of them, as rows of pixels. See docs/images.md."""

import math
import os
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps, ImageStat

from gramian.io.arrays.roles import best_part, part_named
from gramian.io.dataset import Dataset, Layout, Request, listing
from gramian.io.rasters.raster import is_transparency
from gramian.runtime import memory
from gramian.runtime.threads import Workers

MAX_PIXELS = 150_000_000
WORKING_SIDE = 128

SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".gif", ".webp", ".avif"),
    *(".pbm", ".pgm", ".ppm", ".pnm", ".pfm"),
    *(".heic", ".heif"),  # Pillow cannot read these, but to skip them would drop photographs.
)
TIFF_SUFFIXES = (".tif", ".tiff")

# Pillow would otherwise try every decoder, and hand PostScript to another program.
_DECODERS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")
_SIGNATURES = (b"\x89PNG\r\n", b"\xff\xd8\xff", b"GIF87a", b"GIF89a")
_SIGNS_OF_DAMAGE = (EOFError, OSError, SyntaxError, ValueError)
_SIDEWAYS = (5, 6, 7, 8)  # the EXIF orientations that swap height and width
_GEOGRAPHIC_TAGS = {33550, 33922, 34264, 34735, 42112, 42113, 50844}
_HELD_OUT = ("dev", "eval", "evaluation", "holdout")  # in a file's name these may mean other things
_COLLECTIVE = re.compile(r"(data|set|images)+\b")  # as in trainset and TestImages
_NEARLY_WHITE = 224
_UNIT_PEAK = 2  # floats from 0 to 1 overshoot, after resampling or in a glint
_THREADED_BYTES = 2**13  # on smaller files, threads mostly wait for the GIL


class _Loaded(NamedTuple):
    """`float_peak` is the largest value of a picture of floats, which are still unscaled."""

    pixels: np.ndarray
    float_peak: float | None
    lost_band: bool


def recognises(head: bytes) -> bool:
    return head.startswith(_SIGNATURES)


def is_picture(path: Path) -> bool:
    """Whether a file is meant as a picture, by its name or else by its first bytes."""
    if path.suffix.lower() in (*SUFFIXES, *TIFF_SUFFIXES):
        return not path.exists() or path.is_file()
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return recognises(file.read(8))


def is_plain_tiff(path: Path) -> bool:
    """Whether a TIFF file is a grey or colour picture with no place on the ground."""
    try:
        with warnings.catch_warnings(action="ignore"), _opened(path, path) as picture:
            return not _GEOGRAPHIC_TAGS & picture.getexif().keys()
    except ValueError:
        return False


def parts_of(folder: Path) -> dict[str, Path]:
    """The subfolders that are the parts "train", "val" or "test" of the data, and not classes.

    Parts' names differ in that word alone, as seg_train and seg_test do, but not bullet_train and
    test_tube. A class may be a train or be valid, so one such name among others is no part.
    """
    subfolders, families = _subfolders(folder), dict[str, dict[str, Path]]()
    for subfolder in subfolders:
        words = re.findall(r"[^\W\d_]+", _COLLECTIVE.sub(" ", subfolder.name.lower()))
        for at, word in enumerate(words):
            if part := "val" if word in _HELD_OUT else part_named(word):
                families.setdefault(" ".join(words[:at] + words[at + 1 :]), {})[part] = subfolder
    parts = max(families.values(), key=len, default={})
    if len(parts) > 1 and "train" in parts:
        return parts
    return parts if len(parts) == len(subfolders) and any(map(_subfolders, subfolders)) else {}


def read(path: Path, request: Request) -> Dataset:
    """One picture, or a folder's. A picture's label is the subfolder that it lies in."""
    if not path.is_dir():
        return _read([path], [Path("it")], request)
    path = _folder_of_part(path, request)
    files = _pictures_in(path)
    inner = [file for file in files if file.parent != path]
    labelled = request.labelled and bool(inner)
    if labelled and len(inner) < len(files):
        loose = [file.name for file in files if file.parent == path]
        _note_skipped(
            f"skipped pictures that are in no subfolder, and so have no label ({len(loose):,}): "
            f"{listing(loose, 3)}"
        )
        files = inner
    names = [file.relative_to(path) for file in files]
    data = _read(files, names, request)
    if not labelled:
        return data
    # macOS stores an accented letter as two characters, where a table has one.
    labels = [unicodedata.normalize("NFC", _printable(name.parts[0])) for name in names]
    return replace(data, y=np.array(labels, dtype=object))


def read_files(paths: Sequence[Path], request: Request) -> Dataset:
    """Several pictures without labels, in the order given."""
    if others := [path for path in paths if not is_picture(path)]:
        others[0].stat()  # a misspelt name has its own message
        raise ValueError(
            f"{others[0]} is not a picture; give one table or folder, or several pictures"
        )
    return _read(paths, paths, request)


def reshaped(data: Dataset, shape: tuple[int, ...]) -> Dataset:
    """Pictures that have been read, brought to (height, width) in grey or (height, width, 3)."""
    own = data.layout.image_shape
    assert own is not None
    if own == shape:
        return data
    rows = [_pixels(Image.fromarray(row.reshape(own)), shape).ravel() for row in data.X]
    return replace(data, X=np.stack(rows), layout=layout_of(shape, data.layout.float_white))


def layout_of(shape: tuple[int, ...], float_white: float | None = None) -> Layout:
    return Layout(math.prod(shape), image_shape=shape, float_white=float_white)


def shrunk(shape: tuple[int, ...], side: int) -> tuple[int, ...]:
    """`shape` in the same proportions, with a height and width of at most `side`."""
    scale = min(1, side / max(shape[:2]))
    return *(max(1, round(length * scale)) for length in shape[:2]), *shape[2:]


def with_pictures(data: Dataset, image: tuple[int, int] | None) -> Layout:
    """The layout for a model of `data`, with all that is needed to make pictures into its rows."""
    shape = image or data.layout.image_shape
    if shape is None or data.files is not None:
        return data.layout
    low, high = float(data.X.min()), float(data.X.max())
    # Bytes need not reach 255, but a range such as 0 to 1 or 0 to 16 is another scale.
    in_bytes = low >= 0 and 100 < high <= 255
    return replace(data.layout, image_shape=shape, pixel_range=None if in_bytes else (low, high))


def _is_hidden(entry: Path) -> bool:
    return entry.name.startswith(".") or entry.name in ("__MACOSX", "@eaDir")


def _subfolders(folder: Path) -> list[Path]:
    with os.scandir(folder) as entries:
        found = [Path(entry) for entry in entries if entry.is_dir()]
    return sorted(path for path in found if not _is_hidden(path))


def _folder_of_part(given: Path, request: Request) -> Path:
    folder = given
    while parts := parts_of(folder):  # an archive may unpack as train/train/
        if request.labelled and "val" in parts and not _subfolders(parts.get("test", folder)):
            del parts["test"]  # a contest withholds these labels
        inner = parts[best_part(parts, request.part)]
        if folder.resolve().is_relative_to(inner.resolve()):  # a link back
            break
        folder = inner
    if folder != given:
        _note_skipped(f"only the folder {folder} is read")
    return folder


def _pictures_in(folder: Path) -> list[Path]:
    files: list[Path] = []
    skipped: list[str] = []

    def visit(place: Path, above: tuple[Path, ...]) -> None:
        if (real := place.resolve()) in above:  # a link back to a folder that holds it
            return
        for entry in sorted(place.iterdir(), key=lambda entry: entry.name):
            hidden = _is_hidden(entry)
            if not hidden and entry.is_dir():
                visit(entry, (*above, real))
            elif not hidden and is_picture(entry):
                files.append(entry)
            else:
                skipped.append(entry.name)

    visit(folder, ())
    if not files:
        raise ValueError("it is a folder with no pictures; give a data file, or add pictures")
    if skipped:
        _note_skipped(
            f"skipped files in {folder} that are hidden or are not pictures ({len(skipped):,}): "
            f"{listing(dict.fromkeys(skipped), 3)}"
        )
    return files


def _note_skipped(text: str) -> None:
    warnings.warn(text, stacklevel=3)


def _printable(name: str | Path) -> str:
    return os.fsencode(name).decode(errors="backslashreplace")


def _read(files: Sequence[Path], names: Sequence[Path], request: Request) -> Dataset:
    """`names` stand for the `files` in errors."""
    like, jobs = request.like, list(zip(files, names, strict=True))
    if like is not None and like.image_shape is None:
        raise ValueError(
            "the model was not trained on pictures; give rows like its training data, or train "
            "it again on a folder of pictures or with --image HxW"
        )
    sample = files[:: len(files) // 16 + 1]
    small = sum(file.stat().st_size for file in sample) < _THREADED_BYTES * len(sample)
    # Pillow warns of odd metadata and of large sizes, for which there is a limit here.
    with warnings.catch_warnings(action="ignore"), Workers(1 if small else None) as workers:
        if like is None or like.image_shape is None:
            shape = (*_commonest_size(jobs), 3)
        else:
            shape = like.image_shape
        if not memory.fits(2 * len(files) * math.prod(shape)):
            raise ValueError(f"{len(files):,} pictures do not fit in the memory; give fewer")
        loaded = workers.map(lambda job: _load(*job, shape, spare=like is None), jobs)
    if n_lost := sum(picture.lost_band for picture in loaded):
        _note_skipped(
            f"the last band of {n_lost:,} TIFF files is left out: it is flagged as alpha but holds "
            "measurements, and a picture is only grey or in colour"
        )
    rows, white = _on_one_scale(loaded, like.float_white if like else None)
    if like is None and all(row.ndim == 2 for row in rows):
        shape = shape[:2]
    rows = [row if row.shape == shape else _pixels(Image.fromarray(row), shape) for row in rows]
    X = np.stack(rows).reshape(len(rows), -1)
    layout = layout_of(shape, white)
    if like is not None and like.pixel_range is not None:
        low, high = like.pixel_range
        X = X * np.float32((high - low) / 255) + np.float32(low)
    return Dataset(X, None, layout, files=np.array(list(map(_printable, files)), dtype=object))


def _on_one_scale(
    loaded: Sequence[_Loaded], white: float | None
) -> tuple[list[np.ndarray], float | None]:
    """The pixels with 255 for white, and the float that stands for it: a model's, or 1 or 255."""
    peaks = [picture.float_peak for picture in loaded if picture.float_peak is not None]
    if peaks and white is None:
        white = 1.0 if max(peaks) <= _UNIT_PEAK else 255.0
    factor = 255 / (white or 255)
    return [pixels if peak is None else pixels * factor for pixels, peak, _ in loaded], white


@contextmanager
def _opened(path: Path, name: Path) -> Iterator[Image.Image]:
    Image.init()
    decoders = [decoder for decoder in _DECODERS if decoder in Image.OPEN]
    with path.open("rb") as file:
        try:
            with Image.open(file, formats=decoders) as picture:
                if picture.width * picture.height > MAX_PIXELS:
                    raise Image.DecompressionBombError
                yield picture
        except Image.DecompressionBombError:
            raise ValueError(
                f"{name} has more than the limit of {MAX_PIXELS:,} pixels; shrink it"
            ) from None
        except _SIGNS_OF_DAMAGE as error:
            cause = f" ({error})"
            if isinstance(error, Image.UnidentifiedImageError):
                is_tiff = path.suffix.lower() in TIFF_SUFFIXES
                cause = " (a TIFF of floats must have one band of 32 bits)" if is_tiff else ""
            raise ValueError(
                f"{name} is damaged or is not a readable picture{cause}; save it again as PNG or "
                "JPEG, or remove it"
            ) from error


def _commonest_size(jobs: Sequence[tuple[Path, Path]]) -> tuple[int, ...]:
    sizes: Counter[tuple[int, ...]] = Counter()
    for job in jobs:
        sizes[size := shrunk(_upright_size(*job), WORKING_SIDE)] += 1
        if 2 * sizes[size] > len(jobs):  # the rest cannot outvote it
            break
    return sizes.most_common(1)[0][0]


def _upright_size(path: Path, name: Path) -> tuple[int, int]:
    with _opened(path, name) as picture:
        # Pillow gives a TIFF's size upright already. The base class reads a PNG's header only.
        turn = Image.Image.getexif(picture).get(ExifTags.Base.Orientation)
        sideways = turn in _SIDEWAYS and picture.format != "TIFF"
        return picture.size if sideways else (picture.height, picture.width)


def _load(path: Path, name: Path, shape: tuple[int, ...], spare: bool) -> _Loaded:
    """The pixels in `shape`, but floats are grey. With `spare`, so is all that has no colour."""
    with _opened(path, name) as picture:
        # A JPEG decodes several times faster at a half, a quarter or an eighth of its size.
        picture.draft(None, (2 * max(shape[:2]),) * 2)
        ImageOps.exif_transpose(picture, in_place=True)
        if picture.mode == "F":
            values = np.array(picture)
            if not (known := np.isfinite(values)).all():
                values[~known] = np.median(values[known]) if known.any() else 0
            return _Loaded(_pixels(Image.fromarray(values), shape[:2]), values.max(), False)
        flagged = picture.format == "TIFF" and picture.mode in ("RGBA", "LA")
        lost_band = flagged and _is_measured(picture)
        plain = _plain(picture.convert(picture.mode[:-1]) if lost_band else picture)
        pixels = _pixels(plain, shape[:2] if spare and plain.mode != "RGB" else shape)
    if spare and pixels.ndim == 3 and (pixels == pixels[:, :, :1]).all():
        pixels = pixels[:, :, 0].copy()
    return _Loaded(pixels, None, lost_band)


def _is_measured(picture: Image.Image) -> bool:
    """Whether the alpha band is a measurement. In ink of one colour it is the drawing itself."""
    *colours, _ = picture.getextrema()
    shaded = any(low < high for low, high in colours)  # type: ignore[misc]
    return shaded and not is_transparency(np.asarray(picture.getchannel("A")))


def _plain(picture: Image.Image) -> Image.Image:
    """The picture as opaque values from 0 to 255, in the mode L, RGB or, for deep grey, F."""
    if picture.mode.startswith("I"):
        return Image.fromarray(np.asarray(picture, np.float32) / 257)
    if not picture.has_transparency_data:
        mode = "L" if picture.mode in ("1", "L") else "RGB"
        return picture if picture.mode == mode else picture.convert(mode)
    picture = picture.convert("RGBA")
    alpha = picture.getchannel("A")
    # White ink would vanish on white paper.
    light = alpha.getbbox() and ImageStat.Stat(picture.convert("L"), alpha).mean[0] > _NEARLY_WHITE
    paper = Image.new("RGB", picture.size, "black" if light else "white")
    paper.paste(picture, mask=alpha)
    return paper


def _pixels(picture: Image.Image, shape: tuple[int, ...]) -> np.ndarray:
    # Resizing comes first, so that grey is the same whether it is asked for now or later.
    picture = picture.resize((shape[1], shape[0]), Image.Resampling.BILINEAR, reducing_gap=3)
    if len(shape) == 3 or picture.mode != "F":
        picture = picture.convert("RGB" if len(shape) == 3 else "L")
    return np.asarray(picture)
