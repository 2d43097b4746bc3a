"""ENVI rasters: a text header beside a file of raw values."""

import math
import tempfile
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gramian.io.dataset import Request, listing
from gramian.io.rasters.raster import Raster
from gramian.io.text.unpacking import check_unpacked, open_unpacked, read_lines

OWN_SUFFIXES = (".img", ".bil", ".bip", ".bsq", ".hyspex")
DATA_SUFFIXES = ("", *OWN_SUFFIXES, ".dat", ".raw", ".bin")
PLACE_FIELDS = (
    "map info",
    "coordinate system string",
    "projection info",
    "geo points",
    "rpc info",
    "x start",
    "y start",
)


def recognises(head: bytes) -> bool:
    return head.startswith(b"ENVI")


def header_of(path: Path) -> Path | None:
    """The header that belongs to the data file `path`, if there is one."""
    path = path.with_suffix("") if path.suffix == ".gz" else path
    stems = [path.name, *([path.stem] if path.suffix.lower() in DATA_SUFFIXES else [])]
    headers = (path.with_name(stem + suffix) for stem in stems for suffix in (".hdr", ".HDR"))
    return next((header for header in headers if header.is_file()), None)


def data_files_of(header: Path) -> list[Path]:
    """The files that `header` could describe."""
    found: list[Path] = []
    for suffix in (*DATA_SUFFIXES, *map(str.upper, DATA_SUFFIXES)):
        plain = header.with_name(header.stem + suffix)
        path = plain if plain.is_file() else plain.with_name(plain.name + ".gz")
        if path.is_file() and not any(path.samefile(other) for other in (header, *found)):
            found.append(path)
    return found


def files_of(path: Path) -> list[Path]:
    """`path` and, if it is one of an ENVI pair, the other: no output may replace either."""
    if path.suffix.lower() == ".hdr":
        return [path, *data_files_of(path)]
    return [path, header] if path.name and (header := header_of(path)) else [path]


def read(path: Path, request: Request) -> Raster:
    from spectral.io import envi

    header, data = _pair(path)
    fields = read_fields(header, request.encoding)
    if fields.get("data type") == "1":  # single bytes have no order
        fields["byte order"] = "0"
    if fields.get("bands") == "1":  # nor has a single band
        fields["interleave"] = "bsq"
    try:
        envi.check_compatibility(fields)
        size = envi.gen_params(fields)
        shape, dtype = (size.nrows, size.ncols, size.nbands), np.dtype(size.dtype)
        order = {"bsq": (2, 0, 1), "bil": (0, 2, 1), "bip": (0, 1, 2)}[fields["interleave"].lower()]
        no_data = float(fields["data ignore value"]) if "data ignore value" in fields else None
        good = np.array(fields.get("bbl", [1] * size.nbands), dtype=float, ndmin=1)
    except (AttributeError, KeyError, TypeError, ValueError, envi.EnviException) as error:
        cause = f"{error} is not a known value" if isinstance(error, KeyError) else error
        raise ValueError(f"its ENVI header is not understood ({cause}); correct it") from error
    if dtype.kind == "c" or min(shape) < 1 or size.byte_order not in (0, 1):
        raise ValueError("its header must give real numbers, sizes above 0 and byte order 0 or 1")
    if len(good) != size.nbands:
        raise ValueError(f"its bbl has {len(good)} entries for {size.nbands} bands; correct it")
    needed = size.offset + dtype.itemsize * math.prod(shape)
    # Some writers pad the file, but a whole further line means that the header is wrong.
    too_many = needed + dtype.itemsize * shape[1] * shape[2] + 512
    unpacked = None
    if fields.get("file compression") == "1" or data.suffix == ".gz":
        check_unpacked(needed)
        with open_unpacked(data) as file:
            unpacked = file.read(too_many)
    found = data.stat().st_size if unpacked is None else len(unpacked)
    if not needed <= found < too_many:
        raise ValueError(
            f"{data.name} has {found:,} bytes, but its header describes {needed:,}; copy the file "
            "again, or correct the header's sizes, data type and file compression"
        )

    def box(rows: slice, columns: slice) -> np.ndarray:
        # A new mapping each time, so that the pages of earlier boxes do not stay in memory.
        content = np.memmap(data, mode="r") if unpacked is None else unpacked
        stored = np.ndarray([shape[axis] for axis in order], dtype, content, size.offset)
        return stored.transpose(np.argsort(order))[rows, columns]

    return Raster(
        shape,
        box,
        (data, header),
        no_data=no_data,
        bad_bands=tuple(np.flatnonzero(good == 0).tolist()),
        class_names=dict(enumerate(np.atleast_1d(fields.get("class names", [])).tolist())),
        envi_place=place_in(fields),
    )


def read_fields(header: Path, encoding: str | None = None) -> dict[str, Any]:
    from spectral.io import envi

    lines = read_lines(header, encoding)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        # The library reads only files, and in the locale's encoding.
        (copy := Path(folder, "header")).write_text("".join(lines), errors="replace")
        try:
            return dict(envi.read_envi_header(str(copy)))
        except envi.EnviException as error:
            raise ValueError(f"it has no valid ENVI header ({error}); correct it") from error


def place_in(fields: Mapping[str, Any]) -> dict[str, str]:
    """The georeferencing fields, as a header writes them."""
    return {name: written(fields[name]) for name in PLACE_FIELDS if name in fields}


def written(value: Any) -> str:
    # GDAL takes no space between a brace and a coordinate system.
    return "{" + ",".join(map(str, value)) + "}" if isinstance(value, list) else str(value)


def header_text(fields: Mapping[str, Any]) -> str:
    return "ENVI\n" + "".join(f"{name} = {written(value)}\n" for name, value in fields.items())


def _pair(path: Path) -> tuple[Path, Path]:
    if path.suffix.lower() != ".hdr":
        if (header := header_of(path)) is None:
            raise ValueError(f"it has no ENVI header; put {path.stem}.hdr beside it")
        return header, path
    found = data_files_of(path)
    if not found:
        raise ValueError(f"there is no data file beside this header; add {path.stem}.img")
    if len(found) > 1:
        names = listing(file.name for file in found)
        raise ValueError(f"this header could describe any of {names}; give the data file's name")
    return path, found[0]
