"""The sparse text format of SVMlight and LIBSVM: ``label index:value index:value ...``."""

import io
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from gramian.io.arrays.rows import without_rows
from gramian.io.dataset import Dataset, Layout, Request, Unread
from gramian.io.text.labels import integers_if_whole
from gramian.io.text.unpacking import read_blocks

SUFFIXES = (".svm", ".svmlight", ".libsvm")
MAX_SPARSE_SIDE = 10**8

_BLOCK_CHARACTERS = 2**23
_LABEL = re.compile(r"\s*([^\s#]+)")
_LABELS = re.compile(rb"\n[^\S\n]*([^\s#]+)")
_SEVERAL_LABELS = re.compile(r"\s*(?:[\w+-]+, ?)+[\w+-]*(?=\s|$)")
_PAIR = rb"[ \t]+(qid|\d+):[^\s,;:]+"
# With commas it could be a row of a table that ends in a time of day, such as 1,2024-05-01 10:30.
_ROW = re.compile(
    rb"^[ \t]*([^\s,;#]+%b(\s|$)|(\d+, ?)+\d+(?![ \t]+\d\d:\d\d\s*$)(%b)+[ \t]*(#|$))"
    % (_PAIR, _PAIR),
    re.MULTILINE,
)
_REMEDY = "pass --first-index 0 or --first-index 1 to say how this file numbers its features"


def recognises(head: bytes) -> bool:
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):  # UTF-16
        head = head[2:].replace(b"\0", b"")
    return _ROW.search(head.replace(b"\r", b"\n")) is not None


def read(path: Path, request: Request) -> Unread:
    return Unread(partial(_whole, path, request), partial(_chunks, path, request))


def _whole(path: Path, request: Request) -> Dataset:
    blocks = list(_blocks(path, request))
    first_index = _first_index((raw for raw, _, _ in blocks), request)
    width = _width(max(raw.shape[1] for raw, _, _ in blocks) - first_index, request.like)
    _warn_of_ignored(sum(_n_beyond(raw, first_index, width) for raw, _, _ in blocks), width)
    X = sparse.vstack([_shifted(raw, first_index, width) for raw, _, _ in blocks], format="csr")
    layout = Layout(width, first_index=first_index)
    if not request.labelled:
        return Dataset(X, None, layout)
    y = np.concatenate([y for _, y, _ in blocks])
    if np.isnan(y).all():
        return Dataset(X, None, layout)
    written = np.concatenate([written for _, _, written in blocks])
    data = without_rows(Dataset(X, y, layout, written), np.isnan(y))
    return replace(data, y=integers_if_whole(data.y))


def _chunks(path: Path, request: Request) -> Iterator[Dataset]:
    """The features a block at a time, for the model whose layout is `request.like`."""
    like, first_index, n_rows, n_beyond = request.like, request.first_index, 0, 0
    assert like is not None
    if first_index is None and like.first_index != 1:
        first_index = _first_index((raw for raw, _, _ in _blocks(path, request)), request)
    for raw, _, _ in _blocks(path, request):
        if not raw.shape[0]:
            continue
        n_rows += raw.shape[0]
        first = _first_index([raw], replace(request, first_index=first_index))
        width = _width(raw.shape[1] - first, like)
        n_beyond += _n_beyond(raw, first, width)
        yield Dataset(_shifted(raw, first, width), None, Layout(width, first_index=first))
    if not n_rows:
        raise ValueError("it has 0 rows; give it some data")
    _warn_of_ignored(n_beyond, like.n_features)


def check_side(length: int) -> None:
    """Refuse a sparse matrix, whose shape costs its file nothing, with a side past the limit."""
    if length > MAX_SPARSE_SIDE:
        raise ValueError(
            f"it has {length:,} features or rows, and the limit is {MAX_SPARSE_SIDE:,}; "
            "number them without gaps"
        )


def _blocks(path: Path, request: Request) -> Iterator[tuple[Any, np.ndarray, np.ndarray]]:
    """Rows with their indices exactly as written, and their labels as numbers and as text."""
    n_lines = 0
    blocks = read_blocks(path, request.encoding, repeat(_BLOCK_CHARACTERS))
    for content in chain([next(blocks, b"")], blocks):
        try:
            raw, y = _parsed(content, n_lines)
        except ValueError:  # Only then are the labels looked at, which takes time.
            numbered = enumerate(io.StringIO(content.decode()), n_lines + 1)
            lines = (_with_plain_label(*each, request.labelled) for each in numbered)
            raw, y = _parsed(content := "".join(lines).encode(), n_lines)
        check_side(raw.shape[1] - 1)
        labels = _LABELS.findall(b"\n" + content) if request.labelled else []
        texts = {label: label.decode() for label in set(labels)}  # rows of a class share a string
        yield raw, y, np.array([texts[label] for label in labels], dtype=object)
        n_lines += content.count(b"\n")


def _parsed(content: bytes, n_before: int) -> tuple[Any, np.ndarray]:
    # Imported here so that reading other formats does not wait for scikit-learn.
    from sklearn.datasets import load_svmlight_file

    stream = io.BytesIO(content)
    try:
        return load_svmlight_file(stream, zero_based=True)
    except (ValueError, OverflowError) as error:
        line = n_before + content.count(b"\n", 0, stream.tell() - 1) + 1
        raise ValueError(
            f"line {line} is not svmlight ({error}); write each row as one number and "
            "then index:value pairs, with rising indices"
        ) from error


def _with_plain_label(number: int, line: str, labelled: bool) -> str:
    """The line with NaN for a label that is unknown or absent, or for several that go unread."""
    from gramian.features.cells.marks import MISSING_NUMBER  # Plain files do without Arrow.

    if several := _SEVERAL_LABELS.match(line):
        if labelled:
            raise ValueError(
                f"line {number} has several labels ({several[0].strip()[:40]}), and multilabel "
                "data are not supported; give each row one label, and write a decimal with a point"
            )
        return "nan" + line[several.end() :]
    if (label := _LABEL.match(line)) and label[1].lower() in MISSING_NUMBER:
        return "nan" + line[label.end() :]
    return f"nan {line}" if label and ":" in label[1] else line


def _first_index(blocks: Iterable[Any], request: Request) -> int:
    """`blocks` are read only until that is settled."""
    if request.first_index == 0:
        return 0
    ends: list[int] = []
    for raw in blocks:
        ends += [raw.indices.min(), raw.indices.max()] if raw.indices.size else []
        if 0 in ends:
            break
    if request.first_index == 1 and 0 in ends:
        raise ValueError("it uses the index 0, so its first index is not 1; pass --first-index 0")
    return request.first_index or _infer_first_index(np.array(ends), request.like)


def _infer_first_index(indices: np.ndarray, like: Layout | None) -> int:
    """Whether the features count from 0 or 1, which the format leaves unsaid.

    Zeros are not written, so a file without the index 0 may be of either kind.
    """
    uses_zero = 0 in indices
    if like is None:
        return 0 if uses_zero else 1
    if uses_zero and like.first_index == 1:
        raise ValueError(f"it uses the index 0, but the training file counted from 1; {_REMEDY}")
    if uses_zero:
        return 0
    if like.first_index == 1 or indices.size == 0:
        return 1
    fits_from_one = indices.max() == like.n_features
    if like.first_index is None:
        if not fits_from_one:
            raise ValueError(f"its indices could count from 0 or from 1; {_REMEDY}")
        return 1
    if fits_from_one:
        raise ValueError(f"it seems to count from 1, but the training file did from 0; {_REMEDY}")
    warnings.warn(
        "the data have no index 0, but are taken to count from 0 as the training file did; "
        "if they count from 1, pass --first-index 1",
        stacklevel=2,
    )
    return 0


def _width(used: int, like: Layout | None) -> int:
    """The model's number of features: a file is only as wide as the last one that it uses."""
    if like is None or like.n_features is None:
        return used
    # If the training data had a true width, more is a mismatch, which `gramian.read` refuses.
    return max(used, like.n_features) if like.first_index is None else like.n_features


def _n_beyond(raw: Any, first_index: int, width: int) -> int:
    return int(np.count_nonzero(raw.indices >= width + first_index))


def _warn_of_ignored(n_beyond: int, width: int | None) -> None:
    if n_beyond:
        warnings.warn(
            f"ignored {n_beyond} values of features beyond the training file's {width}",
            stacklevel=2,
        )


def _shifted(raw: Any, first_index: int, width: int) -> sparse.csr_array:
    """`raw` counted from 0, and padded or cut to `width`."""
    indices = (raw.indices - first_index).astype(np.int32), raw.indptr.astype(np.int32)
    X = sparse.csr_array(
        (raw.data, *indices), (raw.shape[0], max(raw.shape[1] - first_index, width))
    )
    return X[:, :width] if X.shape[1] > width else X
