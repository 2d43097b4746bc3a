"""The bytes of a file that may be compressed with gzip or bzip2."""

import bz2
import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def open_unpacked(path: Path) -> Iterator[Any]:
    with path.open("rb") as file:
        magic = file.read(10)
        file.seek(0)
        if not re.match(rb"\x1f\x8b|BZh\d1AY&SY", magic):
            yield file
            return
        try:
            with (bz2 if magic.startswith(b"BZh") else gzip).open(file) as unpacked:
                yield unpacked
        except (EOFError, OSError, zlib.error) as error:
            raise ValueError(f"it is cut short or damaged ({error}); fetch it again") from error


@contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[Any]:
    import io

    with open_unpacked(path) as file:
        yield io.TextIOWrapper(file, encoding or "utf-8-sig")
