"""A fitted distance: rows are mapped to points, and points are compared."""

from dataclasses import field
from typing import Annotated, Literal

import numpy as np

from gramian.estimators.fitted import Estimator
from gramian.runtime.records import Floats2D, Record, Vector, floats, require
from gramian.runtime.simd import padded
from gramian.runtime.threads import Workers, spans
from gramian.tuning.scoring import evidence_of
from gramian.verification import loops


class Axes(Record):
    """Rows become (x - mean) * factors, and then their coordinates along any `basis`."""

    mean: Vector
    factors: Vector
    basis: Floats2D | None  # features x components, orthonormal

    def __post_init__(self) -> None:
        super().__post_init__()
        n_rows = len(self.mean if self.basis is None else self.basis)
        require(len(self.mean) == len(self.factors) == n_rows, "axes and features")

    def centred(self, X: np.ndarray) -> np.ndarray:
        centred = np.subtract(X, self.mean, dtype=np.float64, order="C")
        centred *= self.factors
        return centred

    def coordinates(self, centred: np.ndarray) -> np.ndarray:
        return centred if self.basis is None else centred @ self.basis


class Scorer(Record):
    """Points are coordinates times `turn`, which is a matrix or a factor for each.

    For points a and b, the distance is `offset` plus, by `form`:

    - "squared": |a - b|^2 + weights . (a^2 + b^2), where there may be no weights
    - "root": |a - b|
    - "absolute": weights . |a - b|
    - "classifier": the `classifier`'s score for "different", given |a - b|
    """

    form: Literal["squared", "root", "absolute", "classifier"]
    turn: Annotated[np.ndarray, floats(1, 2)]
    weights: Vector = field(default_factory=lambda: np.empty(0))
    offset: float = 0.0
    classifier: Estimator | None = None
    in_place: bool = False  # whether `turn` is a change to make within the whole, centred row
    length: float = 0.0  # if not 0, points are scaled to this

    def __post_init__(self) -> None:
        super().__post_init__()
        require((self.classifier is not None) == (self.form == "classifier"), "form and classifier")

    def points(self, axes: Axes, centred: np.ndarray, coordinates: np.ndarray) -> np.ndarray:
        used = coordinates[:, : len(self.turn)]
        points = used @ self.turn if self.turn.ndim == 2 else used * self.turn
        if self.in_place:
            assert axes.basis is not None
            points = centred + points @ axes.basis[:, : len(self.turn)].T
        if self.length:
            lengths = np.sqrt(np.einsum("ij,ij->i", points, points))
            points *= (self.length / np.where(lengths > 0, lengths, 1))[:, None]
        return np.ascontiguousarray(points)

    def width(self, n_features: int) -> int:
        return n_features if self.in_place else self.turn.shape[-1]

    def embed(self, axes: Axes, X: np.ndarray, workers: Workers) -> np.ndarray:
        out = np.empty((len(X), self.width(X.shape[1])))

        def run(rows: slice) -> None:
            with np.errstate(over="ignore", invalid="ignore"):
                centred = axes.centred(X[rows])
                out[rows] = self.points(axes, centred, axes.coordinates(centred))

        workers.map(run, spans(len(X), max(64, (1 << 17) // X.shape[1])))
        return out

    def feature_weights(self, axes: Axes) -> np.ndarray:
        """Of |a - b| or (a - b)^2: a feature's, or a component's if `turn` keeps those apart."""
        if self.form == "classifier":
            raise AttributeError("A classifier's distance has no weights.")
        if self.turn.ndim == 1:
            factors = self.turn * (axes.factors if axes.basis is None else 1)
            return factors * self.weights if self.form == "absolute" else factors**2
        assert axes.basis is not None
        mapped = axes.basis @ self.turn
        diagonal = np.einsum("ij,ij->i", mapped, mapped)
        if self.in_place:
            diagonal += 1 + 2 * np.einsum("ij,ij->i", mapped, axes.basis)
        return np.asarray(diagonal * axes.factors**2)

    @property
    def is_product(self) -> bool:
        """Whether all the distances between two sets follow from one matrix product."""
        return self.form in ("squared", "root")

    @property
    def power(self) -> int:
        """To which a distance is a sum over coordinates."""
        return 2 if self.form == "root" else 1

    @property
    def has_centre(self) -> bool:
        """Whether moving two rows alike changes their distance."""
        return bool(self.length or (self.is_product and len(self.weights)))

    def own_terms(self, points: np.ndarray) -> np.ndarray:
        if not self.is_product or not len(self.weights):
            return np.zeros(len(points))
        return np.asarray(np.square(points) @ self.weights)

    def finish(self, sums: np.ndarray) -> np.ndarray:
        """Distances, from the sums of `paired_sums` or `block_sums`, in the same order."""
        return np.sqrt(np.maximum(sums, 0)) if self.form == "root" else sums + self.offset

    def paired_sums(
        self, A: np.ndarray, first: np.ndarray, B: np.ndarray, second: np.ndarray, workers: Workers
    ) -> np.ndarray:
        out, absolute = np.empty(len(first)), self.form == "absolute"

        def run(part: slice) -> None:
            if self.form == "classifier":
                evidence = evidence_of(self.classifier, np.abs(A[first[part]] - B[second[part]]))
                out[part] = evidence[:, 0] - evidence[:, 1]
            else:
                loops.paired(A, first[part], B, second[part], self.weights, absolute, out[part])

        workers.map(run, spans(len(out), max(64, (1 << 21) // A.shape[1])))
        return out

    def paired(
        self, points: np.ndarray, first: np.ndarray, second: np.ndarray, workers: Workers
    ) -> np.ndarray:
        return self.finish(self.paired_sums(points, first, points, second, workers))

    def block_sums(self, A: np.ndarray, B: np.ndarray, workers: Workers) -> np.ndarray:
        """Every row of A with every row of B, in float64. The block should be of modest size."""
        if self.form == "absolute" and len(A) > 4:
            out = np.empty((len(A), padded(len(B), np.float64)))
            loops.absolute_block(A, loops.as_panels(B), self.weights, out)
            return out[:, : len(B)]
        if not self.is_product or len(A) <= 4:
            first, second = np.repeat(range(len(A)), len(B)), np.tile(np.arange(len(B)), len(A))
            return self.paired_sums(A, first, B, second, workers).reshape(len(A), len(B))
        origin = np.median(B[:: len(B) // 9 + 1], axis=0)
        near_a, near_b = A - origin, B - origin
        lengths = np.einsum("ij,ij->i", near_a, near_a)[:, None] + np.einsum(
            "ij,ij->i", near_b, near_b
        )
        out = lengths + near_a @ (-2 * near_b.T)
        # Where the terms cancel, few of their digits are left.
        first, second = np.nonzero(out < 1e-6 * lengths)
        if len(self.weights):
            out += self.own_terms(A)[:, None] + self.own_terms(B)
        out[first, second] = self.paired_sums(A, first.copy(), B, second.copy(), workers)
        return out

    def matrix(self, A: np.ndarray, B: np.ndarray, workers: Workers) -> np.ndarray:
        """The distance of each point of A from each of B."""
        out = np.empty((len(A), len(B)))

        def run(tile: tuple[slice, slice]) -> None:
            out[tile] = self.finish(self.block_sums(A[tile[0]], B[tile[1]], workers))

        workers.map(run, [(a, b) for a in spans(len(A), 512) for b in spans(len(B), 512)])
        return out
