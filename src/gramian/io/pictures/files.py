"""Picture files, and folders of them, as rows of pixels. See docs/images.md."""

import math
import os
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, ImageStat

from gramian.io.dataset import Dataset, Layout, Request, listing
from gramian.runtime import memory
from gramian.runtime.threads import Workers

MAX_PIXELS = 150_000_000
WORKING_SIDE = 128

SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".gif", ".webp", ".avif"),
    *(".pbm", ".pgm", ".ppm", ".pnm"),
    *(".heic", ".heif"),  # Pillow cannot read these, but to skip them would drop photographs.
)
TIFF_SUFFIXES = (".tif", ".tiff")

# Pillow would otherwise try every decoder, and hand PostScript to another program.
_DECODERS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")
_SIGNATURES = (b"\x89PNG\r\n", b"\xff\xd8\xff", b"GIF87a", b"GIF89a")
_SIGNS_OF_DAMAGE = (EOFError, OSError, SyntaxError, ValueError)
_SIDEWAYS = (5, 6, 7, 8)  # the EXIF orientations that swap height and width
_GEOGRAPHIC_TAGS = {33550, 33922, 34264, 34735, 42112, 42113, 50844}
_NEARLY_WHITE = 224
_THREADED_BYTES = 2**13  # on smaller files, threads mostly wait for the GIL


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


def has_parts(folder: Path) -> bool:
    """Whether a folder holds a training and a test folder, which are not two classes."""
    return (folder / "train").is_dir() and (folder / "test").is_dir()


def read(path: Path, request: Request) -> Dataset:
    """One picture, or a folder's. A picture's label is the subfolder that it lies in."""
    if not path.is_dir():
        return _read([path], [Path("it")], request)
    if has_parts(path):
        _note_skipped(f"only the folder {path / request.part} is read")
        path = path / request.part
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
    return replace(data, X=np.stack(rows), layout=layout_of(shape))


def layout_of(shape: tuple[int, ...]) -> Layout:
    return Layout(math.prod(shape), image_shape=shape)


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


def _pictures_in(folder: Path) -> list[Path]:
    files: list[Path] = []
    skipped: list[str] = []

    def visit(place: Path, above: tuple[Path, ...]) -> None:
        if (real := place.resolve()) in above:  # a link back to a folder that holds it
            return
        for entry in sorted(place.iterdir(), key=lambda entry: entry.name):
            hidden = entry.name.startswith(".") or entry.name in ("__MACOSX", "@eaDir")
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
        rows = workers.map(lambda job: _load(*job, shape, spare=like is None), jobs)
    if like is None:
        if all(row.ndim == 2 for row in rows):
            shape = shape[:2]
        else:
            rows = [_pixels(Image.fromarray(row), shape) for row in rows]
    X = np.stack(rows).reshape(len(rows), -1)
    layout = layout_of(shape)
    if like is not None and like.pixel_range is not None:
        low, high = like.pixel_range
        X = X * np.float32((high - low) / 255) + np.float32(low)
    return Dataset(X, None, layout, files=np.array(list(map(_printable, files)), dtype=object))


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
            cause = "" if isinstance(error, Image.UnidentifiedImageError) else f" ({error})"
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


def _load(path: Path, name: Path, shape: tuple[int, ...], spare: bool) -> np.ndarray:
    """The pixels in `shape`. With `spare`, a picture without colour keeps one channel only."""
    with _opened(path, name) as picture:
        # A JPEG decodes several times faster at a half, a quarter or an eighth of its size.
        picture.draft(None, (2 * max(shape[:2]),) * 2)
        ImageOps.exif_transpose(picture, in_place=True)
        plain = _plain(picture)
        pixels = _pixels(plain, shape[:2] if spare and plain.mode != "RGB" else shape)
    if spare and pixels.ndim == 3 and (pixels == pixels[:, :, :1]).all():
        return pixels[:, :, 0].copy()
    return pixels


def _plain(picture: Image.Image) -> Image.Image:
    """The picture as opaque values from 0 to 255, in the mode L, RGB or, for deep grey, F."""
    if picture.mode.startswith(("I", "F")):
        values = np.asarray(picture, np.float32)
        if picture.mode != "F":
            return Image.fromarray(values / 257)
        return Image.fromarray(values * 255 if values.max() <= 1 else values)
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
