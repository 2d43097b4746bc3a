"""The bytes or the lines of a file that may be compressed with gzip or bzip2."""

import bz2
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gramian.io.tables.grid import check_unpacked
from gramian.io.text.decoding import utf8_pieces

MAX_LINE_BYTES = 2**28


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
def open_text(path: Path, encoding: str | None) -> Iterator[io.TextIOWrapper]:
    """The file as a stream of lines, whatever its compression, encoding and line ends."""
    with open_unpacked(path) as file:
        yield io.TextIOWrapper(io.BufferedReader(_Pieces(utf8_pieces(file, encoding))), "utf-8")


class _Pieces(io.RawIOBase):
    def __init__(self, pieces: Iterator[bytes]) -> None:
        self.pieces, self.rest = filter(None, pieces), memoryview(b"")
        self.n_bytes = self.line_bytes = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self.rest:
            self.rest = memoryview(piece := next(self.pieces, b""))
            self.n_bytes += len(piece)
            check_unpacked(self.n_bytes)
            ends = b"\n" in piece or b"\r" in piece
            self.line_bytes = 0 if ends else self.line_bytes + len(piece)
            if self.line_bytes > MAX_LINE_BYTES:
                raise ValueError(
                    f"it has a line of more than {MAX_LINE_BYTES >> 20} MiB, which is the limit; "
                    "write one row a line"
                )
        size = min(len(buffer), len(self.rest))
        buffer[:size], self.rest = self.rest[:size], self.rest[size:]
        return size
