"""Text from files, and numbers from text."""

import codecs
import io
import math
import re
from collections.abc import Iterator
from pathlib import Path

import charset_normalizer

_ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp1251"]
_PIECE_BYTES = 2**16
_SAMPLE_BYTES = 256

# Stricter than float(), which also takes "nan", "1_000" and digits of other scripts.
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)


def read_lines(path: Path, encoding: str | None = None) -> list[str]:
    """The lines of a text file, with any line ends."""
    with path.open("rb") as file:
        return io.StringIO(b"".join(utf8_pieces(file, encoding)).decode(), newline=None).readlines()


def utf8_pieces(file: io.BufferedIOBase, encoding: str | None = None) -> Iterator[bytes]:
    """A stream's text as UTF-8, a piece at a time and without a byte-order mark."""
    decoder = None
    try:
        while piece := file.read(_PIECE_BYTES):
            if decoder is None:
                # ASCII says nothing about the encoding, and reads the same in all of ours.
                if encoding is None and piece.isascii():
                    yield piece
                    continue
                while piece[-1] > 127 and (more := file.read(2)):  # to the end of a character
                    piece += more
                encoding = encoding or _encoding_of(piece)
                decoder = codecs.getincrementaldecoder(encoding)()
            yield decoder.decode(piece).removeprefix("\ufeff").encode()
        if decoder is not None:
            decoder.decode(b"", final=True)
    except (LookupError, UnicodeError) as error:
        raise ValueError(
            f"it cannot be read as {encoding or 'text'}; save it as UTF-8, or name its "
            "encoding, as in --encoding cp1250"
        ) from error


def _encoding_of(piece: bytes) -> str:
    # Among many numbers, the few letters that tell code pages apart would count for nothing.
    start = max(0, len(piece) - len(piece.lstrip(bytes(range(128)))) - _SAMPLE_BYTES // 8)
    end = start + _SAMPLE_BYTES
    while end < len(piece) and piece[end - 1] > 127:
        end += 2
    # Data need not look like prose, so all that decode are kept. The library ranks them as prose,
    # which puts a code page above valid UTF-8 for a label such as "≥50K".
    matches = charset_normalizer.from_bytes(
        piece[start:end], threshold=math.inf, cp_isolation=_ENCODINGS
    )
    if not matches:
        raise UnicodeError
    best = max(matches, key=lambda match: match.encoding == "utf_8")
    return min(best.could_be_from_charset, key=_ENCODINGS.index)


def is_number(text: str) -> bool:
    """Whether `text` is a plain decimal number, with or without an exponent."""
    return _NUMBER.fullmatch(text) is not None
