"""What a data set's target asks for, and the target in the form that each task needs."""

import warnings
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from gramian.io.dataset import Dataset, listing
from gramian.io.text.decoding import is_number
from gramian.io.text.labels import MAX_NUMERIC_CLASSES, as_numbers, fold, has_fractions, is_numeric
from gramian.studies.methods import Task

MAX_CLASSES = 10_000


def require_target(data: Dataset) -> np.ndarray:
    if data.y is None:
        raise ValueError(
            "the data have no target; add the column or the array y, or name the column "
            "with --target"
        )
    return data.y


def infer_task(data: Dataset) -> Task:
    """Regression for numbers with fractions or many distinct values; otherwise classification."""
    y = require_target(data)
    if is_numeric(y):
        return Task.REGRESSION if _looks_measured(y) else Task.CLASSIFICATION
    # Measurements with a stray word or decimal commas must not silently become classes.
    distinct = sorted(set(map(str, y)))
    numbers = as_numbers(np.array([text.replace(",", ".") for text in distinct]))
    numbers = numbers[~np.isnan(numbers)]
    words = [text for text in distinct if not is_number(text)]
    if words and 2 * len(numbers) > len(distinct) and _looks_measured(numbers):
        raise ValueError(
            f"the target looks like measurements, but holds {listing(words, 3)}; write plain "
            "numbers, or pass --task classification if these are classes"
        )
    return Task.CLASSIFICATION


def _looks_measured(values: np.ndarray) -> bool:
    return has_fractions(values) or len(np.unique(values)) > MAX_NUMERIC_CLASSES


def regression_target(data: Dataset) -> np.ndarray:
    numbers = as_numbers(require_target(data))
    if np.isnan(numbers).any():
        row = int(np.isnan(numbers).argmax())
        raise ValueError(
            f"regression needs a numeric target, but row {row} (counting from 0) has "
            f"{str(data.y[row])!r}; correct it, or choose another --target"
        )
    return numbers


def class_labels(data: Dataset) -> np.ndarray:
    """The target as classes. Estimators refuse fractions as classes, so those become text."""
    labels = written_labels(data) if has_fractions(require_target(data)) else data.y
    if len(labels) > MAX_CLASSES and (count := len(set(labels.tolist()))) > MAX_CLASSES:
        raise ValueError(
            f"the target has {count:,} classes, and the limit is {MAX_CLASSES:,}; if it is an "
            "identifier or a measurement, choose another --target or --task regression"
        )
    return labels


def written_labels(data: Dataset, rows: Any = slice(None)) -> np.ndarray:
    written = data.y_written
    return require_target(data)[rows].astype(str) if written is None else written[rows]


def spelled_as(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Text labels, with a class in place of any that differs from just one by case or spacing."""
    known = set(classes.tolist())
    alike = Counter(map(fold, known))
    usual = {fold(label): label for label in known if alike[fold(label)] == 1}
    changes = {text: usual.get(fold(text), text) for text in set(labels.tolist()) - known}
    return np.array([changes.get(text, text) for text in labels.tolist()]) if changes else labels


def class_spellings(data: Dataset) -> dict[int, str]:
    """How the file wrote each numeric class, where Python would write it differently."""
    if data.y_written is None or not is_numeric(class_labels(data)):
        return {}
    spellings: dict[int, str] = {}
    for text, label in dict(zip(data.y_written, data.y.tolist(), strict=True)).items():
        if spellings.setdefault(label, text) != text:
            warnings.warn(f"{spellings[label]} and {text} are taken as one class", stacklevel=2)
    return {label: text for label, text in spellings.items() if text != str(label)}


def weights_by_class(weights: Mapping[Any, float], labels: np.ndarray) -> dict[Any, float]:
    """Key `weights` by the classes themselves, where the keys may be the classes as text."""
    classes = {str(label): label for label in np.unique(labels).tolist()}
    by_class = {}
    for key, weight in weights.items():
        label = classes.get(str(key))
        if is_numeric(labels) and is_number(str(key)):
            label = next((known for known in classes.values() if known == float(key)), None)
        if label is None:
            raise ValueError(f"there is no class {key!r} to weight; choose from {listing(classes)}")
        by_class[label] = weight
    return by_class
