"""The bytes or the lines of a file that may be compressed with gzip or bzip2."""

import bz2
import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import repeat, takewhile
from pathlib import Path
from typing import Any

from gramian.io.text.decoding import as_utf8

MAX_LINE_BYTES = 2**28
MAX_UNPACKED_BYTES = 2**36

_BLOCK_BYTES = 2**22


def check_unpacked(n_bytes: int) -> None:
    """Refuse a file that declares, or has reached, more than the limit once unpacked."""
    if n_bytes > MAX_UNPACKED_BYTES:
        raise ValueError(
            f"it unpacks to more than {MAX_UNPACKED_BYTES >> 30} GiB, which is the limit; "
            "split it into smaller files"
        )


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


def read_lines(path: Path, encoding: str | None = None) -> list[str]:
    """All the lines of a text file."""
    return io.StringIO(b"".join(read_blocks(path, encoding)).decode()).readlines()


def read_blocks(
    path: Path,
    encoding: str | None = None,
    sizes: Iterable[int] = repeat(_BLOCK_BYTES),
    longest: int = MAX_LINE_BYTES,
) -> Iterator[bytes]:
    """A text file as UTF-8, in blocks of about these sizes. Each is whole lines that end in LF."""
    rest, stored = b"", path.stat().st_size
    with open_unpacked(path) as file:
        pieces = takewhile(bool, (file.read(size) + file.readline(size) for size in sizes))
        for piece in as_utf8(pieces, encoding):
            if file.tell() > stored:
                check_unpacked(file.tell())
            text = rest + piece
            # A CR at the very end may be half of a CRLF.
            end = max(text.rfind(b"\n"), -1 if text.endswith(b"\n") else text.rfind(b"\r", 0, -1))
            if len(rest := text[end + 1 :]) > longest:
                raise ValueError(
                    f"it has a line of more than {longest >> 20} MiB, which is the limit; "
                    "write one row a line"
                )
            if end >= 0:
                yield _plain_ends(text[: end + 1])
    if rest:
        yield _plain_ends(rest + b"\n")


def _plain_ends(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text
