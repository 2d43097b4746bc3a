"""The preprocessing of spectra, and how to tell that a table holds them."""

from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from scipy import fft, ndimage
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from gramian.estimators.fitted import Fitted, Recorded
from gramian.estimators.validation import (
    NONE,
    Rule,
    check_parameters,
    check_rows,
    either,
    one_of,
    replacing_fit,
    whole,
)
from gramian.kernels.kernel import Matrix, dense_rows
from gramian.runtime.records import Count, Finite, Floats2D, Indices, Record, require, rises

FLAT = 1e-12  # a spread below this share of a row's level is rounding error
_FEWEST_BANDS = 24
_SAMPLE_ROWS = 100

_RULES: dict[str, Rule] = {
    "scatter": either(NONE, one_of("snv", "msc")),
    "detrend": either(NONE, whole(0)),
    "derivative": (lambda v: whole(0)[0](v) and v <= 2, "0, 1 or 2"),
    "window": (lambda v: whole(3)[0](v) and v % 2, "an odd integer of 3 or more"),
    "bands": either(
        NONE,
        (lambda v: np.ndim(v) == 1 and np.asarray(v).dtype.kind in "iu", "a list of positions"),
    ),
}


class SpectraMap(Record):
    """The steps of `SpectraFeatures`, in the order of the fields."""

    n_inputs: Count
    bands: Indices
    scatter: Literal["snv", "msc"] | None
    reference: Finite | None  # the mean spectrum, for MSC
    trends: Floats2D | None  # bands x polynomials, orthonormal
    stencils: Floats2D | None  # row i weights a window's values for the derivative at its place i

    def __post_init__(self) -> None:
        super().__post_init__()
        n_bands, reference = self.n_outputs, self.reference
        require(n_bands and rises(self.bands, self.n_inputs), "bands and columns")
        shape = (n_bands,) if self.scatter == "msc" else ()
        require(np.shape(reference) == shape, "bands and mean spectrum")  # type: ignore[arg-type]
        require(self.trends is None or len(self.trends) == n_bands, "bands and trends")
        if self.stencils is not None:
            size, other = self.stencils.shape
            require(size == other and size % 2 and 3 <= size <= n_bands, "bands and window")

    @property
    def n_outputs(self) -> int:
        return len(self.bands)

    @cached_property
    def slope_weights(self) -> np.ndarray:
        """A centred row times these is its least-squares slope on the reference."""
        assert self.reference is not None
        centred = self.reference - self.reference.mean()
        return centred / (centred @ centred or 1)

    def apply(self, X: Matrix) -> np.ndarray:
        rows = dense_rows(X, slice(None)).take(self.bands, axis=1).astype(np.float64, copy=False)
        if self.scatter is not None:
            level = rows.sum(axis=1, keepdims=True) / self.n_outputs
            rows -= level
            if self.reference is None:
                scale = np.sqrt(np.vecdot(rows, rows) / self.n_outputs)[:, None]
            else:
                scale = np.vecdot(rows, self.slope_weights)[:, None]
            rows /= np.where(np.abs(scale) > FLAT * np.abs(level), scale, 1)
            if self.reference is not None:
                rows += self.reference.mean()
        if self.trends is not None:
            rows -= rows @ self.trends @ self.trends.T
        if self.stencils is None:
            return rows
        size, half = len(self.stencils), len(self.stencils) // 2
        filtered = ndimage.correlate1d(rows, self.stencils[half], output=np.empty_like(rows))
        filtered[:, :half] = rows[:, :size] @ self.stencils[:half].T
        filtered[:, -half:] = rows[:, -size:] @ self.stencils[-half:].T
        return filtered


def _stencils(window: int, degree: int, derivative: int) -> np.ndarray:
    """Savitzky-Golay weights: fit a polynomial to the window, and differentiate it."""
    places, legendre = np.linspace(-1, 1, window), np.polynomial.legendre
    coefficients = np.linalg.pinv(legendre.legvander(places, degree))
    slopes = legendre.legder(coefficients, derivative, scl=2 / (window - 1))
    return legendre.legvander(places, degree - derivative) @ slopes


class SpectraRecord(Fitted):
    map_: SpectraMap

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.map_.n_inputs == self.n_features_in_, "bands and features")


class SpectraFeatures(OneToOneFeatureMixin, TransformerMixin, Recorded):
    """Remove scatter and baselines from spectra, with one spectrum a row.

    The bands are chosen first. Scatter correction, detrending and the derivative follow, in that
    order. With the defaults, nothing changes.

    Parameters
    ----------
    scatter : {"snv", "msc"} or None
        The standard normal variate gives each row a mean of 0 and a standard deviation of 1.
        Multiplicative scatter correction undoes each row's offset and slope against the mean
        training spectrum.
    detrend : int or None
        The degree of a polynomial that is fitted to each row and subtracted from it.
    derivative : {0, 1, 2}
        The order of the Savitzky-Golay derivative, per band. With 0 there is no filter.
    window, degree : int
        The filter fits polynomials of this degree to so many bands, an odd number.
    bands : list of int or None
        The positions of the columns to keep, in rising order. The default is all.

    Attributes
    ----------
    map_ : SpectraMap
        The fitted steps.

    Examples
    --------
    >>> peak = np.exp(-np.linspace(-3, 3, 50) ** 2)
    >>> plain, scattered = gramian.SpectraFeatures("snv").fit_transform([peak, 2 * peak + 1])
    >>> np.allclose(plain, scattered)
    True
    """

    record_type = SpectraRecord

    def __init__(
        self,
        scatter: Literal["snv", "msc"] | None = None,
        *,
        detrend: int | None = None,
        derivative: int = 0,
        window: int = 11,
        degree: int = 2,
        bands: Any = None,
    ) -> None:
        self.scatter, self.detrend, self.derivative = scatter, detrend, derivative
        self.window, self.degree, self.bands = window, degree, bands

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Prepare the steps. Only MSC learns from the values of `X`.

        Returns
        -------
        self : this transformer.

        Examples
        --------
        >>> gramian.SpectraFeatures("msc").fit([[1, 2, 4], [3, 4, 8]]).map_.reference
        array([2., 3., 6.])
        """
        check_parameters(self, _RULES)
        with replacing_fit(self):
            X = check_rows(self, X, reset=True)
            bands = self._checked_bands(X.shape[1])
            reference = trends = stencils = None
            if self.scatter == "msc":
                reference = X.mean(axis=0, dtype=np.float64)[bands]
            if self.detrend is not None:
                places = np.interp(bands, bands[[0, -1]], [-1, 1])
                trends = np.linalg.qr(np.polynomial.legendre.legvander(places, self.detrend)).Q
            if self.derivative:
                stencils = _stencils(self.window, self.degree, self.derivative)
            self.map_ = SpectraMap(X.shape[1], bands, self.scatter, reference, trends, stencils)
        return self

    def _checked_bands(self, n_features: int) -> np.ndarray:
        bands = np.arange(n_features) if self.bands is None else np.array(self.bands, np.int64)
        if not (len(bands) and rises(bands, n_features)):
            raise ValueError(
                f"bands must be positions from 0 to {n_features - 1}, in rising order and with "
                f"none repeated. Got {self.bands!r} instead."
            )
        if self.derivative and not self.derivative <= self.degree < self.window:
            raise ValueError(
                f"degree must be at least derivative ({self.derivative}) and less than window "
                f"({self.window}). Got {self.degree} instead."
            )
        needs = {
            "window": self.window if self.derivative else 0,
            "detrend": 0 if self.detrend is None else self.detrend + 2,
            "scatter": 2 if self.scatter else 0,
        }
        for name, fewest in needs.items():
            if len(bands) < fewest:
                raise ValueError(
                    f"{name}={getattr(self, name)!r} needs {fewest} bands or more, but the "
                    f"spectra have {len(bands)} feature(s)."
                )
        return bands

    def transform(self, X: Any) -> np.ndarray:
        """Apply the steps to each row.

        Returns
        -------
        spectra : ndarray of shape (n_samples, n_bands)

        Examples
        --------
        >>> gramian.SpectraFeatures("snv").fit([[1, 3]]).transform([[10, 50]])
        array([[-1.,  1.]])
        """
        check_is_fitted(self)
        return self.map_.apply(check_rows(self, X, reset=False))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the output's columns after the bands that they come from.

        Returns
        -------
        names : ndarray of shape (n_bands,)

        Examples
        --------
        >>> gramian.SpectraFeatures(bands=[0, 2]).fit([[1, 2, 4]]).get_feature_names_out().tolist()
        ['x0', 'x2']
        """
        return super().get_feature_names_out(input_features)[self.map_.bands]


def find_spectra(X: np.ndarray) -> slice | None:
    """The run of columns that holds a spectrum in each row, or None if there is none.

    In a spectrum, neighbouring columns have like spreads, and differ far less than distant ones.
    That is also true of a flattened image, but there the likeness returns one line later.
    """
    if X.shape[1] < _FEWEST_BANDS:
        return None
    rows = X[:: -(-len(X) // _SAMPLE_ROWS) or 1].astype(np.float64)
    rows = rows[np.isfinite(rows).all(axis=1)]
    if len(rows) < 3:
        return None
    rows = rows.clip(*np.quantile(rows, [0.05, 0.95], axis=0, method="nearest"))  # spikes
    steps = np.sqrt(np.mean(np.diff(rows) ** 2, axis=0))
    run = slice(_n_foreign(steps), X.shape[1] - _n_foreign(steps[::-1]))
    rows = rows[:, run]
    spreads = rows.std(axis=0)
    alike = np.abs(np.diff(spreads)) < 0.25 * spreads[1:]
    if rows.shape[1] < _FEWEST_BANDS or alike.mean() < 0.6:
        return None
    plain, centred = _variogram(rows), _variogram(rows - rows.mean(axis=0))
    is_smooth = plain[0] < 0.4 * plain.mean() and centred[0] < 0.9 * centred.mean()
    rise = centred[: len(centred) // 2] - centred[0]
    highest = np.maximum.accumulate(rise)
    repeats = ((rise < 0.2 * highest) & (highest > 0.3 * highest[-1])).any()
    return run if is_smooth and not repeats else None


def _n_foreign(steps: np.ndarray) -> int:
    """How many leading columns are other measurements, given the steps between neighbours.

    They end at a jump, and their steps are of another size than those that follow it. A join
    between two detectors is a jump with like steps on both sides.
    """
    for count in range(min(len(steps) // 3, 100), 0, -1):
        inner = steps[count : count + 8]
        if steps[count - 1] > 5 * inner.max() > 0:
            outer, usual = steps[:count], np.median(inner)
            if np.mean((outer > 3 * usual) | (outer < usual / 10)) > 0.6:
                return count
    return 0


def _variogram(rows: np.ndarray) -> np.ndarray:
    """The mean squared difference of columns that are 1, 2, ... apart, up to half the width."""
    width, rows = rows.shape[1], rows - rows.mean(axis=1, keepdims=True)
    size, lags = fft.next_fast_len(2 * width, real=True), np.arange(1, width // 2)
    products = fft.irfft(np.mean(np.abs(fft.rfft(rows, size)) ** 2, axis=0), size)[lags]
    squares = np.mean(rows**2, axis=0)
    ends = (squares + squares[::-1]).cumsum()[width - 1 - lags]
    return (ends - 2 * products) / (width - lags)
