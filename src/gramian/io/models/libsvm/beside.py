"""The files beside a LIBSVM model: svm-scale's ranges, and the names of its labels."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gramian.io.models.libsvm.machine import MOST_FEATURES, UNENDED, line_of, numbers
from gramian.tuning.scaling import Scaling


class Ranges(NamedTuple):
    """`features` has an entry for each index from 0. One with a factor of 0 is dropped."""

    features: Scaling | None
    target: Scaling | None


def range_paths(model: Path) -> list[Path]:
    """Ours, and the one that LIBSVM's easy.py writes."""
    own = model.with_name(f"{model.name}.range")
    return [own, model.with_suffix(".range")] if model.suffix == ".model" else [own]


def labels_path(model: Path) -> Path:
    return model.with_name(f"{model.name}.labels.json")


def files_beside(model: Path) -> list[Path]:
    return [path for path in (*range_paths(model), labels_path(model)) if path.exists()]


def range_lines(scaling: Scaling, first_index: int) -> Iterator[str]:
    """svm-scale maps (low, high) to (0, 1) and does not clip, so this is any shift and factor."""
    yield "x\n0 1\n"
    for at in np.flatnonzero(scaling.factor):
        low = scaling.shift[at]
        yield line_of(at + first_index, [low, low + 1 / scaling.factor[at]])


def parse_ranges(lines: list[str]) -> Ranges:
    if lines and not lines[-1][-1].isspace():
        raise ValueError(UNENDED)
    rows = [(f"line {at}", line.split()) for at, line in enumerate(lines, 1) if line.strip()]
    features = target = None
    if len(rows) >= 3 and rows[0][1] == ["y"]:
        limits, own = (numbers(words, 2, where) for where, words in rows[1:3])
        target, rows = _scaling(limits, own[None]), rows[3:]
        if not target.factor.all():
            raise ValueError("its range for the target is empty")
    if len(rows) >= 2 and rows[0][1] == ["x"]:
        limits = numbers(rows[1][1], 2, rows[1][0])
        table = np.reshape([numbers(words, 3, where) for where, words in rows[2:]], (-1, 3))
        indices = table[:, 0]
        wrong = (indices % 1 != 0) | (indices >= MOST_FEATURES) | (np.diff(indices, prepend=-1) < 1)
        if wrong.any():
            where = rows[2 + int(wrong.argmax())][0]
            raise ValueError(f"{where} needs a whole, rising index below {MOST_FEATURES:,}")
        ranges = np.zeros((int(indices.max(initial=0)) + 1, 2))
        ranges[indices.astype(np.intp)] = table[:, 1:]
        features = _scaling(limits, ranges)
    elif rows or target is None:
        raise ValueError("it does not start as svm-scale's do, with a line 'x' and then two limits")
    return Ranges(features, target)


def _scaling(limits: np.ndarray, ranges: np.ndarray) -> Scaling:
    (lower, upper), (low, high) = limits, ranges.T
    with np.errstate(all="ignore"):
        factor = np.where(low == high, 0, (upper - lower) / (high - low))
        shift = np.where(low == high, 0, low - lower / factor)
    if lower >= upper or (low > high).any() or not np.isfinite([shift, factor]).all():
        raise ValueError("a lower limit is not below its upper one")
    return Scaling(shift, factor)


def labels_text(labels: np.ndarray, classes: np.ndarray) -> str:
    names = dict(zip(labels.tolist(), classes.tolist(), strict=True))
    return json.dumps(names, indent=1, ensure_ascii=False) + "\n"


def parse_labels(lines: list[str], labels: np.ndarray) -> np.ndarray:
    """The class that each of the model's `labels` stands for."""
    names = json.loads("".join(lines))
    if not isinstance(names, dict) or names.keys() != set(map(str, labels)):
        raise ValueError("it does not name exactly the model's labels")
    classes = [names[str(label)] for label in labels]
    kinds = set(map(type, classes))
    if kinds not in ({str}, {int}, {float}, {bool}) or len(set(classes)) < len(classes):
        raise ValueError("its names must differ, and be all text or all numbers")
    return np.array(classes, object if kinds == {str} else None)
