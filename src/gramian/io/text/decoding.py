"""Text from files, and numbers from text."""

import codecs
import locale
import re
import sys
import warnings
from collections.abc import Iterable, Iterator

# No detector tells code pages apart in a table of numbers, so this is the one that Excel assumes.
_CODE_PAGE = locale.getencoding() if sys.platform == "win32" else "cp1252"

# Stricter than float(), which also takes "nan", "1_000" and digits of other scripts.
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)


def as_utf8(pieces: Iterable[bytes], encoding: str | None = None) -> Iterator[bytes]:
    """The pieces of a text as UTF-8, without a byte-order mark."""
    decoder = None
    try:
        for piece in pieces:
            # ASCII says nothing about the encoding, and a stream is read only once.
            if decoder is None and (encoding or not piece.isascii()):
                encoding = encoding or _detect(piece)
                decoder = codecs.getincrementaldecoder(encoding)()
            yield decoder.decode(piece).removeprefix("\ufeff").encode() if decoder else piece
        if decoder:
            decoder.decode(b"", final=True)
    except (LookupError, UnicodeError) as error:
        raise ValueError(
            f"it cannot be read as {encoding}; save it as UTF-8, or name its encoding, as in "
            "--encoding cp1250"
        ) from error


def _detect(data: bytes) -> str:
    import chardet

    candidates = ["utf-8", "utf-8-sig", "utf-16", _CODE_PAGE]
    found = chardet.detect(
        data, max_bytes=len(data), include_encodings=candidates, no_match_encoding=_CODE_PAGE
    )
    encoding = codecs.lookup(found["encoding"] or "utf-8").name
    if not encoding.startswith("utf"):
        warnings.warn(
            f"text that is not UTF-8 is read as {encoding}; --encoding overrides", stacklevel=1
        )
    return encoding


def is_number(text: str) -> bool:
    """Whether `text` is a plain decimal number, with or without an exponent."""
    return _NUMBER.fullmatch(text) is not None
