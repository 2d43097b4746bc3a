"""Which of a file's arrays are the features and the labels, by their names and shapes."""

import math
import re
import warnings
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from gramian.io.dataset import Request, listing

# The name of a file's only array, where the format gives it none.
UNNAMED = "X"

IMAGES = ("images", "image", "imgs")
_FEATURES = ("x", "features", "fea", "feats", "inputs", "embeddings", *IMAGES, "data")
_LABELS = ("y", "labels", "label", "target", "targets", "gnd")
_NEITHER = re.compile(r"(names?|shape|ids?|idx|index|indices|groups?|weights?|files|paths)$")

# Each spelling of a part, in the names of arrays, files and folders. A longer one comes first.
PARTS = {
    **dict.fromkeys(("training", "train", "trn", "tr"), "train"),
    **dict.fromkeys(("testing", "test", "tst", "te", "ts"), "test"),
    **dict.fromkeys(("validation", "valid", "val"), "val"),
}
_ORDER = {"train": ("train", "", "val", "test"), "test": ("test", "val", "", "train")}


@dataclass(frozen=True)
class Stored:
    """An array that is read when `load` is called or, if `mapped`, when its values are used.

    `blocks(n)` yields it n rows at a time. `matlab` allows samples along the last axis.
    """

    shape: tuple[int, ...]
    load: Callable[[], Any]
    mapped: bool = False
    blocks: Callable[[int], Iterator[Any]] | None = None
    matlab: bool = False

    @property
    def length(self) -> int | None:
        """The number of values, if they are one row or one column."""
        size = math.prod(self.shape)
        return size if size in self.shape else None


def split_name(name: str) -> tuple[str, str]:
    """The stem and the part: X_train, trainX, Xtr and train.X all give ("x", "train")."""
    text = name.lower()
    for word, part in PARTS.items():
        rest = text.removeprefix(word) if text.startswith(word) else text.removesuffix(word)
        stem = rest.strip("_.- ").rpartition(".")[2]
        plain = stem in ("", *_FEATURES, *_LABELS) or stem != rest  # unlike "values", "interval"
        if rest != text and plain and (part_named(word) or stem in ("x", "y")):
            return stem, part
    return text.rpartition(".")[2], ""


def part_named(word: str) -> str:
    """The part that a word names by itself, or "". Two letters may as well be a language."""
    return PARTS.get(word, "") if len(word) > 2 else ""


def best_part(parts: Container[str], wanted: str) -> str:
    return next((part for part in _ORDER[wanted] if part in parts), "")


def of_part(stored: Mapping[str, Stored], wanted: str) -> dict[str, Stored]:
    """The arrays of the part that best serves as `wanted`."""
    part = best_part({split_name(name)[1] for name in _candidates(stored)}, wanted)
    return {name: array for name, array in stored.items() if split_name(name)[1] == part}


def features_name(stored: Mapping[str, Stored], request: Request) -> str:
    own = of_part(stored, request.part)
    names = [name for name in _candidates(own) if name not in (request.target, request.groups)]
    if len(names) > 1:  # Labels may be a matrix too, if they are one-hot.
        names = [name for name in names if split_name(name)[0] not in _LABELS] or names
    if len(names) != 1:
        raise ValueError(
            f"it is not clear which array holds the features; name that one X (it has "
            f"{describe(stored)})"
        )
    if split_name(names[0])[1] not in ("", request.part):
        warnings.warn(f"there is no {request.part} part, so {names[0]!r} is used", stacklevel=2)
    return names[0]


def labels_name(
    stored: Mapping[str, Stored], lengths: tuple[int, ...], request: Request
) -> str | None:
    """Which of `stored` holds the labels, given the numbers of samples that there may be."""
    if request.like and request.like.target_name:
        stems: tuple[str, ...] = (split_name(request.like.target_name)[0], *_LABELS)
    else:
        stems = _LABELS
    if named := _by_stem(stored, stems):
        return named[0]
    names = [
        name
        for name, array in stored.items()
        if array.length in lengths
        and not _NEITHER.search(stem := split_name(name)[0])
        and stem != split_name(str(request.groups))[0]
    ]
    if not request.labelled:
        return None
    if len(names) > 1:
        raise ValueError(f"any of {listing(names)} could be the labels; choose with --target NAME")
    if names:
        warnings.warn(f"the labels are taken from {names[0]!r}; --target overrides", stacklevel=2)
    return next(iter(names), None)


def named(stored: Mapping[str, Stored], features: str, name: object, flag: str) -> str:
    """The array that an option names. "y" also finds y_train or y_test, to suit `features`."""
    wanted = split_name(str(name))[0], split_name(features)[1]
    matches = [other for other in stored if split_name(other) == wanted]
    if name in matches or (not matches and name in stored):
        return str(name)
    if not matches:
        raise ValueError(f"it has no array {name!r}; give {flag} one of {listing(stored)}")
    return matches[0]


def is_labels(name: str) -> bool:
    return split_name(name)[0] in _LABELS


def describe(stored: Mapping[str, Stored]) -> str:
    return listing(f"{name} {array.shape}" for name, array in stored.items()) or "no arrays"


def _candidates(stored: Mapping[str, Stored]) -> list[str]:
    """Arrays that may be features: those with the most usual name, or else every matrix."""
    return _by_stem({n: a for n, a in stored.items() if a.shape}, _FEATURES) or [
        name
        for name, array in stored.items()
        if array.shape and array.length is None and not _NEITHER.search(split_name(name)[0])
    ]


def _by_stem(stored: Mapping[str, Stored], stems: tuple[str, ...]) -> list[str]:
    found = ([name for name in stored if split_name(name)[0] == stem] for stem in stems)
    return next(filter(None, found), [])
