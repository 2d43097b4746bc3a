"""`TableFeatures`: a table of numbers, text and dates as rows of numbers. See docs/tables.md."""

from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from gramian.estimators import validation
from gramian.estimators.fitted import Recorded
from gramian.features.outliers import find_compression
from gramian.features.tables.encoding import Vocabulary, allot, telling_gaps
from gramian.features.tables.identifiers import is_identifier, names_a_key, suspects
from gramian.features.tables.input import (
    as_numbers,
    as_table,
    counted_already,
    one_warning,
    quoted,
)
from gramian.features.tables.record import MEASURED, TableEncoding, column_name, refuse_infinity

__all__ = ["TableFeatures", "counted_already", "one_warning"]

COLUMNS: validation.Rule = (
    lambda v: isinstance(v, list | tuple) and all(isinstance(c, str | Integral) for c in v),
    "a list of column names or positions",
)
_RULES = {"keep": COLUMNS, "drop": COLUMNS, "max_categories": validation.whole(1)}


def _without_wild(values: np.ndarray) -> np.ndarray:
    if (wild := find_compression(values)) is not None:
        values = values.astype(np.float64)
        values[wild.cells(values)[:2]] = np.nan
    return values


class TableFeatures(TransformerMixin, Recorded):
    """Encode text, fill in missing values, turn dates into numbers and leave out identifiers.

    The output has the number and date columns in their order, then an indicator for each of
    `flagged_`, and then one for each category. Numbers keep their units.

    Parameters
    ----------
    keep : list of names or positions
        Columns to use although they look like identifiers.
    drop : list of names or positions
        Columns to leave out.
    max_categories : int
        The most categories of one column that get an indicator each. The rest share one.

    Attributes
    ----------
    kinds_ : array of str
        For each column "number", "date" or "text", or why it is left out: "identifier", "empty"
        or "dropped".
    fill_values_ : array
        The mean of each number column, and of each date column in days since 1970, but for any
        wild cells.
    n_missing_ : array
        Each column's missing cells in training.
    flagged_ : array
        The positions of the columns whose gaps get an indicator.
    categories_ : dict
        By a text column's position, the categories that have an indicator. "" is missing.
    notes_ : list of str

    Examples
    --------
    >>> TableFeatures().fit_transform([["1.5", "a"], ["?", "b"], ["2.5", "a"], ["2", "b"]])
    array([[1.5, 1. , 0. ],
           [2. , 0. , 1. ],
           [2.5, 1. , 0. ],
           [2. , 0. , 1. ]])
    """

    record_type = TableEncoding

    def __init__(self, *, keep: Any = (), drop: Any = (), max_categories: int = 250) -> None:
        self.keep, self.drop, self.max_categories = keep, drop, max_categories

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the columns' kinds, means and categories. `y` decides which gaps are flagged.

        Returns
        -------
        self
        """
        validation.check_parameters(self, _RULES)
        with validation.replacing_fit(self):
            self._fit(as_table(self, X, reset=True), y)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The rows as float64. One warning counts the cells that training had nothing like.

        Returns
        -------
        ndarray of shape (n_samples, n_features_out)
        """
        encoding = self.to_record()
        values = encoding.read(as_table(self, X, reset=False, unused=encoding.unused))
        return np.array(encoding.expand(values), np.float64, copy=encoding.is_plain or None)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Such as "age", "age is missing" and "town=leeds".

        Returns
        -------
        ndarray of str
        """
        check_is_fitted(self)
        usual = getattr(self, "feature_names_in_", [f"x{at}" for at in range(len(self.kinds_))])
        names = usual if input_features is None else input_features
        if len(names) != len(usual):
            raise ValueError(f"input_features should have length equal to {len(usual)}.")
        found = [names[at] for at in self._encoding.measured]
        found += [f"{names[at]} is missing" for at in self.flagged_]
        for at, own in self.categories_.items():
            found += [f"{names[at]}={key}" if key else f"{names[at]} is missing" for key in own]
            found += [f"{names[at]} is rare"] * bool(len(self._vocabularies[at].pooled))
        return np.array(found, dtype=object)

    def to_record(self) -> TableEncoding:
        if "_encoding" not in vars(self):  # scikit-learn's check costs as much as a row
            check_is_fitted(self)
        return self._encoding

    @classmethod
    def from_record(cls, record: TableEncoding, **parameters: Any) -> Self:
        (model := cls(**parameters))._hold(record)
        return model

    def _hold(self, encoding: TableEncoding) -> None:
        """Only the encoding transforms. The public attributes show its arrays."""
        encoding.restore(self)
        self._encoding, self.notes_ = encoding, encoding.notes()
        self.categories_ = {at: each.own for at, each in encoding.vocabularies.items()}

    def _rename(self, names: Any) -> None:
        """Give names to the columns of an array, for notes and warnings to use."""
        self._hold(replace(self._encoding, feature_names_in_=np.array([*map(str, names)], object)))

    def _leave_out(self, X: Any, y: Any, identifiers: list[int]) -> None:
        """Fit without these columns, which only the caller could tell to be identifiers."""
        asked = self.drop
        self.set_params(drop=[*asked, *identifiers]).fit(X, y).set_params(drop=asked)
        self.kinds_[[at for at in identifiers if at not in self._positions("drop")]] = "identifier"
        self._hold(TableEncoding.of(self))

    def _positions(self, parameter: str) -> set[int]:
        found, width = set(), self.n_features_in_
        for column in getattr(self, parameter):
            names = [column_name(self, at) for at in range(width)]
            if isinstance(column, str) and column in names:
                found.add(names.index(column))
            elif not isinstance(column, str) and -width <= column < width:
                found.add(column % width)
            else:
                raise ValueError(f"{parameter} has {column!r}, but X has {quoted(names)}.")
        return found

    def _fit(self, table: Any, y: Any) -> None:
        keep, drop = self._positions("keep"), self._positions("drop")
        if both := sorted(keep & drop):
            raise ValueError(
                f"keep and drop both have {quoted(column_name(self, at) for at in both)}."
            )
        self.kinds_ = np.full(table.shape[1], "number", "U10")
        self.kinds_[list(drop)] = "dropped"
        self.n_missing_ = np.zeros(table.shape[1], np.int64)
        self._vocabularies: dict[int, Vocabulary] = {}
        self._dates: dict[int, tuple[str | None, float]] = {}
        self._decimals: dict[int, str] = {}
        if (values := as_numbers(table)) is None:
            values = self._fit_columns(table, keep)
        elif values is not table:  # an array is taken to be features and nothing else
            for at in set(suspects(values)) - keep - drop:
                if is_identifier(
                    values[:, at], column_name(self, at), values.shape[1] - len(drop) == 1
                ):
                    self.kinds_[at] = "identifier"
        self._fit_gaps(values, y)
        self._hold(TableEncoding.of(self))
        if len(self._encoding.unused) == len(self.kinds_):
            raise ValueError(" ".join(["X has no column to learn from.", *self.notes_]))

    def _fit_columns(self, frame: Any, keep: set[int]) -> np.ndarray:
        """Settle the kinds and the categories. Gives the numbers and days, and 0 elsewhere."""
        from gramian.features.tables import frame_columns

        values, texts = np.zeros(frame.shape, order="F"), {}
        wanted = np.flatnonzero(self.kinds_ != "dropped").tolist()
        for at in wanted:
            column, name = frame.iloc[:, at], column_name(self, at)
            self.kinds_[at], style = frame_columns.kind_of(column)
            if self.kinds_[at] == "date":
                values[:, at] = days = frame_columns.days(column, style)
                spread = 0 if np.isnan(days).all() else np.nanstd(_without_wild(days[:, None]))
                self._dates[at] = style, float(spread) if spread > 1e-9 else 1.0
                continue
            # Keys such as 1041, 1042 and C1043 are no numbers with a mistake among them.
            if at not in keep and names_a_key(name) and is_identifier(column, name):
                self.kinds_[at] = "identifier"
                continue
            if self.kinds_[at] == "number":
                values[:, at] = column = frame_columns.numbers(column, style)
                self._decimals |= {at: style} if style else {}
            if at not in keep and is_identifier(column, name, len(wanted) == 1):
                self.kinds_[at] = "identifier"
            elif self.kinds_[at] == "text":
                cased = frame_columns.cased_keys(column)
                codes, keys = frame_columns.categories(column, cased)
                texts[at] = keys, np.bincount(codes), cased
                self.n_missing_[at] = texts[at][1][keys == ""].sum()
                if self.n_missing_[at] == len(frame):
                    self.kinds_[at] = "empty"
                    del texts[at]
        # A category of one row can teach nothing about another, unless the user insists.
        fewest = [1 if at in keep else 2 for at in texts]
        sizes = allot([c for _, c, _ in texts.values()], fewest, self.max_categories, len(frame))
        for (at, found), size in zip(texts.items(), sizes, strict=True):
            self._vocabularies[at] = Vocabulary.of(*found, size)
        return values

    def _fit_gaps(self, values: np.ndarray, y: Any) -> None:
        with np.errstate(over="ignore", invalid="ignore"):
            means = values.mean(axis=0, dtype=np.float64)
        gappy = np.flatnonzero(~np.isfinite(means) & np.isin(self.kinds_, MEASURED))
        part = values[:, gappy].astype(np.float64, copy=False)
        refuse_infinity(self, part, gappy)
        gaps = np.isnan(part)
        self.n_missing_[gappy] = gaps.sum(axis=0)
        counts = len(values) - self.n_missing_[gappy]
        means[gappy] = np.sum(part / np.maximum(counts, 1), axis=0, where=~gaps)
        if (wild := find_compression(values)) is not None:
            means[wild.columns] = np.nanmean(_without_wild(values[:, wild.columns]), axis=0)
        self.kinds_[gappy[counts == 0]] = "empty"
        self._dates = {at: date for at, date in self._dates.items() if self.kinds_[at] == "date"}
        self.fill_values_ = np.where(np.isfinite(means), means, 0)
        self.flagged_ = gappy[telling_gaps(gaps, y)]
