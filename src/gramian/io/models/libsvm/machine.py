"""What a LIBSVM model file holds, and its text."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy import sparse

from gramian.kernels.kernel import Kernel

# LIBSVM's names by ours.
TYPES = {
    "SVC": "c_svc",
    "NuSVC": "nu_svc",
    "SVR": "epsilon_svr",
    "NuSVR": "nu_svr",
    "OneClassSVM": "one_class",
}
KERNELS = {"linear": "linear", "poly": "polynomial", "rbf": "rbf", "sigmoid": "sigmoid"}
MOST_FEATURES = 1 << 26
UNENDED = "its last line may have been cut short; if it is whole, end it with a line break"

_SETTINGS = {
    "linear": (),
    "poly": ("degree", "gamma", "coef0"),
    "rbf": ("gamma",),
    "sigmoid": ("gamma", "coef0"),
}
_FIELDS = (
    *("svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", "rho"),
    *("label", "probA", "probB", "prob_density_marks", "nr_sv"),
)


@dataclass(frozen=True)
class Machine:
    """A pair of classes scores positive for its first. Only classifiers have `labels`.

    The `vectors` are in order of class, `counts` of each. Those of class c have their
    coefficients against each other class, in order, in their column of `coef`.
    """

    kind: str
    kernel: Kernel
    vectors: sparse.csr_array
    coef: np.ndarray
    bias: np.ndarray
    labels: Any = None
    counts: Any = None
    sigmoids: Any = None  # pairs x (A, B)
    first_index: int = 1

    def reordered(self, order: np.ndarray) -> Self:
        """The same machine, with class `order[i]` in place i."""
        k, starts = len(order), np.r_[0, np.cumsum(self.counts)]
        rows = np.concatenate([np.arange(starts[c], starts[c + 1]) for c in order])
        blocks = []
        for place, own in enumerate(order):
            rivals = np.delete(order, place)
            turned = (rivals > own) != (np.arange(k - 1) >= place)
            block = self.coef[rivals - (rivals > own), starts[own] : starts[own + 1]]
            blocks.append(np.where(turned[:, None], -block, block))
        first, second = (order[side] for side in np.triu_indices(k, 1))
        pairs, turned = pair_numbers(k)[first, second], first > second
        bias = self.bias[pairs]
        # A score of exactly 0 goes to a pair's second class, so a turned pair needs a nudge.
        bias = np.where(turned, np.nextafter(-bias, np.inf), bias)
        sigmoids = None if self.sigmoids is None else self.sigmoids[pairs]
        if sigmoids is not None:
            sigmoids[turned, 1] *= -1
        return replace(
            self,
            vectors=self.vectors[rows],
            coef=np.hstack(blocks),
            bias=bias,
            labels=self.labels[order],
            counts=self.counts[order],
            sigmoids=sigmoids,
        )


def pair_numbers(n_classes: int) -> np.ndarray:
    """Classes x classes: the place of each pair among all the pairs."""
    numbers, pairs = np.zeros((n_classes, n_classes), np.int64), np.triu_indices(n_classes, 1)
    numbers[pairs] = np.arange(len(pairs[0]))
    return numbers + numbers.T


def recognises(path: str | Path) -> bool:
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        head = file.read(256)
    return not head.startswith(b"PK") and b"svm_type" in head.replace(b"\0", b"")


def lines_of(machine: Machine) -> Iterator[str]:
    """The file's lines. Numbers keep all their digits."""
    kernel, vectors = machine.kernel, machine.vectors.sorted_indices()
    yield f"svm_type {TYPES[machine.kind]}\nkernel_type {KERNELS[kernel.name]}\n"
    for name in _SETTINGS[kernel.name]:
        yield line_of(name, [getattr(kernel, name)])
    yield f"nr_class {len(machine.coef) + 1}\ntotal_sv {vectors.shape[0]}\n"
    yield line_of("rho", -machine.bias)
    if machine.labels is not None:
        yield line_of("label", machine.labels)
        if machine.sigmoids is not None:
            yield from map(line_of, ("probA", "probB"), machine.sigmoids.T, strict=True)
        yield line_of("nr_sv", machine.counts)
    yield "SV\n"
    for row, coef in enumerate(machine.coef.T.tolist()):
        own = slice(*vectors.indptr[row : row + 2])
        entries = dict(zip(vectors.indices[own].tolist(), vectors.data[own].tolist(), strict=True))
        if row == 0:  # The format has no other way to give the first and the last feature.
            entries = {0: 0, **entries, **{(last := vectors.shape[1] - 1): entries.get(last, 0)}}
        pairs = [f"{at + machine.first_index}:{value!r}" for at, value in entries.items()]
        yield " ".join([*map(repr, coef), *pairs, "\n"])


def line_of(name: Any, values: Any) -> str:
    return " ".join([str(name), *map(repr, np.asarray(values).tolist())]) + "\n"


def parse(lines: list[str]) -> Machine:
    """Raises ValueError unless every count, index and number fits the others."""
    header: dict[str, list[str]] = {}
    rest = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    for number, line in rest:
        name, *values = line.split()
        if name == "SV":
            break
        if name not in _FIELDS or name in header:
            raise ValueError(f"line {number} has an unknown or repeated field, {name[:20]!r}")
        header[name] = values
    else:
        raise ValueError("it ends before the line 'SV'")

    def field(name: str, count: int = 1, dtype: type = np.float64) -> np.ndarray:
        if name not in header:
            raise ValueError(f"it has no line {name!r}")
        return numbers(header[name], count, repr(name), dtype)

    def choice(name: str, names: dict[str, str]) -> str:
        given = " ".join(header.get(name, ()))
        if given not in names.values():
            raise ValueError(f"its {name} is {given[:20]!r}, not {', '.join(names.values())}")
        return next(ours for ours, theirs in names.items() if theirs == given)

    kind, name = choice("svm_type", TYPES), choice("kernel_type", KERNELS)
    types = {"degree": np.int32, "gamma": np.float64, "coef0": np.float64}
    kernel = Kernel(name, **{key: field(key, 1, types[key]).item() for key in _SETTINGS[name]})
    if kernel.gamma < 0 or kernel.degree < 0:
        raise ValueError("its gamma or its degree is negative")
    k, total = (field(key, 1, np.int32).item() for key in ("nr_class", "total_sv"))
    if k < 2 or (k > 2 and not kind.endswith("SVC")):
        raise ValueError(f"a {TYPES[kind]} model with nr_class {k} separates nothing")
    bias = -field("rho", k * (k - 1) // 2)
    labels = counts = sigmoids = None
    if kind.endswith("SVC"):
        labels, counts = (field(key, k, np.int32).astype(np.int64) for key in ("label", "nr_sv"))
        if len(set(labels)) < k:
            raise ValueError("it has the same label twice")
        if counts.min() < 0 or counts.sum() != total:
            raise ValueError(f"the counts in 'nr_sv' do not make total_sv, {total}")
        if "probA" in header or "probB" in header:
            sigmoids = np.column_stack([field(key, len(bias)) for key in ("probA", "probB")])
    body = list(rest)
    if len(body) != total:
        raise ValueError(f"it has {len(body):,} support vectors, but total_sv is {total:,}")
    # LIBSVM ends each vector with a space, and then the line.
    if body and not body[-1][1][-1].isspace():
        raise ValueError(UNENDED)
    coef, vectors, first_index = _parse_vectors(body, k - 1)
    return Machine(kind, kernel, vectors, coef, bias, labels, counts, sigmoids, first_index)


def numbers(words: list[str], count: int, where: str, dtype: type = np.float64) -> np.ndarray:
    try:
        values: np.ndarray = np.array(words, dtype)
    except ValueError, OverflowError:
        values = np.array([np.nan])
    if len(values) != count or not np.isfinite(values).all():
        what = "finite" if dtype is np.float64 else "whole"
        raise ValueError(f"{where} needs {count} {what} number(s), not {' '.join(words)[:40]!r}")
    return values


def _parse_vectors(
    body: Iterable[tuple[int, str]], n_coef: int
) -> tuple[np.ndarray, sparse.csr_array, int]:
    from sklearn.datasets import load_svmlight_file

    coef, rows, places = [], [], []
    for number, line in body:
        words = line.split(None, n_coef)
        coef.append(numbers(words[:n_coef], n_coef, f"the start of line {number}"))
        rows.append(f"0 {''.join(words[n_coef:]).strip()}\n")
        places.append(number)
    content = "".join(rows).encode()
    stream = io.BytesIO(content)
    try:
        raw = load_svmlight_file(stream, zero_based=True)[0]
    except (ValueError, OverflowError) as error:
        number = places[content.count(b"\n", 0, stream.tell() - 1)]
        raise ValueError(f"line {number} needs index:value pairs with rising indices") from error
    if not (finite := np.isfinite(raw.data)).all():
        number = places[np.searchsorted(raw.indptr, finite.argmin(), "right") - 1]
        raise ValueError(f"line {number} has a value that is not finite")
    if raw.shape[1] > MOST_FEATURES:
        raise ValueError(f"it numbers a feature beyond the limit of {MOST_FEATURES:,}")
    first = 0 if 0 in raw.indices else 1
    shape = len(rows), max(1, raw.shape[1] - first)
    vectors = sparse.csr_array((raw.data, raw.indices - first, raw.indptr), shape)
    return np.ascontiguousarray(np.reshape(coef, (len(rows), n_coef)).T), vectors, first
