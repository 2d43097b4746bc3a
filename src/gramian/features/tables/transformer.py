"""`TableFeatures`: a table of numbers, text and dates as rows of numbers. See docs/tables.md."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from gramian.estimators import validation
from gramian.features.outliers import find_compression
from gramian.features.tables.encoding import Vocabulary, allot, telling_gaps
from gramian.features.tables.identifiers import is_identifier, names_a_key, suspects
from gramian.features.tables.input import (
    as_numbers,
    as_table,
    counted_already,
    one_warning,
    quoted,
    report,
)
from gramian.runtime.records import require

__all__ = ["TableFeatures", "counted_already", "one_warning"]

COLUMNS: validation.Rule = (
    lambda v: isinstance(v, list | tuple) and all(isinstance(c, str | Integral) for c in v),
    "a list of column names or positions",
)
_RULES = {"keep": COLUMNS, "drop": COLUMNS, "max_categories": validation.whole(1)}
_USED = ("number", "date", "text")
_DATE_FORMATS = {"dmy": "%d/%m/%Y", "mdy": "%m/%d/%Y", None: "ISO8601"}
_LEFT_OUT = {
    "identifier": "identifiers only tell rows apart, and keep=[...] overrides",
    "empty": "they have no values",
}


def _date_order(date_format: str) -> str | None:
    day, month = date_format.find("%d"), date_format.find("%m")
    return None if min(day, month) < 0 else "dmy" if day < month else "mdy"


def _without_wild(values: np.ndarray) -> np.ndarray:
    if (wild := find_compression(values)) is not None:
        values = values.astype(np.float64)
        values[wild.cells(values)[:2]] = np.nan
    return values


class TableFeatures(TransformerMixin, BaseEstimator):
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

    def __init__(self, *, keep: Any = (), drop: Any = (), max_categories: int = 250) -> None:
        self.keep, self.drop, self.max_categories = keep, drop, max_categories

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the columns' kinds, means and categories. `y` decides which gaps are flagged."""
        validation.check_parameters(self, _RULES)
        with validation.replacing_fit(self):
            self._fit(as_table(self, X, reset=True), y)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The rows as float64. One warning counts the cells that training had nothing like."""
        check_is_fitted(self)
        rows = self._expand(self._read(as_table(self, X, reset=False, unused=self._unused)))
        return np.array(rows, np.float64, copy=True if self._is_plain else None)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Such as "age", "age is missing" and "town=leeds"."""
        check_is_fitted(self)
        usual = getattr(self, "feature_names_in_", [f"x{at}" for at in range(len(self.kinds_))])
        names = usual if input_features is None else input_features
        if len(names) != len(usual):
            raise ValueError(f"input_features should have length equal to {len(usual)}.")
        found = [names[at] for at in self._measured]
        found += [f"{names[at]} is missing" for at in self.flagged_]
        for at, own in self.categories_.items():
            found += [f"{names[at]}={key}" if key else f"{names[at]} is missing" for key in own]
            found += [f"{names[at]} is rare"] * bool(len(self._pooled[at]))
        return np.array(found, dtype=object)

    @property
    def _measured(self) -> np.ndarray:
        return np.flatnonzero((self.kinds_ == "number") | (self.kinds_ == "date"))

    @property
    def _unused(self) -> list[int]:
        return [] if self._is_plain else np.flatnonzero(~np.isin(self.kinds_, _USED)).tolist()

    @property
    def _unitless(self) -> np.ndarray:
        """Which columns of the output are on a common scale already: all but the numbers."""
        n_indicators = len(self.flagged_) + sum(map(len, self._shares.values()))
        return np.append(self.kinds_[self._measured] == "date", np.ones(n_indicators, bool))

    def _name(self, at: int | np.integer) -> str:
        return str(self.feature_names_in_[at] if hasattr(self, "feature_names_in_") else at)

    def _rename(self, names: Any) -> None:
        """Give names to the columns of an array, for notes and warnings to use."""
        self.feature_names_in_ = np.array(names, dtype=object)
        self.notes_ = self._notes()

    def _leave_out(self, X: Any, y: Any, identifiers: list[int]) -> None:
        """Fit without these columns, which only the caller could tell to be identifiers."""
        asked = self.drop
        self.set_params(drop=[*asked, *identifiers]).fit(X, y).set_params(drop=asked)
        self.kinds_[[at for at in identifiers if at not in self._positions("drop")]] = "identifier"
        self.notes_ = self._notes()

    def _positions(self, parameter: str) -> set[int]:
        found, width = set(), self.n_features_in_
        for column in getattr(self, parameter):
            names = [self._name(at) for at in range(width)]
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
            raise ValueError(f"keep and drop both have {quoted(map(self._name, both))}.")
        self.kinds_ = np.full(table.shape[1], "number", "U10")
        self.kinds_[list(drop)] = "dropped"
        self.n_missing_ = np.zeros(table.shape[1], np.int64)
        self.categories_: dict[int, np.ndarray] = {}
        self._pooled: dict[int, np.ndarray] = {}
        self._shares: dict[int, np.ndarray] = {}
        self._dates: dict[int, tuple[str, float]] = {}  # the format, and the deviation in days
        # Only for the columns that have any:
        self._cased: dict[int, np.ndarray] = {}  # the keys under which case is not folded
        self._decimals: dict[int, str] = {}  # the decimal mark, if numbers had commas
        if (values := as_numbers(table)) is None:
            values = self._fit_columns(table, keep)
        elif values is not table:  # an array is taken to be features and nothing else
            for at in set(suspects(values)) - keep - drop:
                if is_identifier(values[:, at], self._name(at), values.shape[1] - len(drop) == 1):
                    self.kinds_[at] = "identifier"
        self._fit_gaps(values, y)
        self._is_plain = bool((self.kinds_ == "number").all()) and not len(self.flagged_)
        self.notes_ = self._notes()
        if not np.isin(self.kinds_, _USED).any():
            raise ValueError(" ".join(["X has no column to learn from.", *self.notes_]))

    def _fit_columns(self, frame: Any, keep: set[int]) -> np.ndarray:
        """Settle the kinds and the categories. Gives the numbers and days, and 0 elsewhere."""
        from gramian.features.tables import frame_columns

        values, texts = np.zeros(frame.shape, order="F"), {}
        wanted = np.flatnonzero(self.kinds_ != "dropped").tolist()
        for at in wanted:
            column, name = frame.iloc[:, at], self._name(at)
            self.kinds_[at], style = frame_columns.kind_of(column)
            if self.kinds_[at] == "date":
                values[:, at] = days = frame_columns.days(column, style)
                spread = 0 if np.isnan(days).all() else np.nanstd(_without_wild(days[:, None]))
                self._dates[at] = _DATE_FORMATS[style], float(spread) if spread > 1e-9 else 1.0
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
                if len(cased := frame_columns.cased_keys(column)):
                    self._cased[at] = cased
                codes, keys = frame_columns.categories(column, cased)
                texts[at] = keys, np.bincount(codes)
                self.n_missing_[at] = texts[at][1][keys == ""].sum()
                if self.n_missing_[at] == len(frame):
                    self.kinds_[at] = "empty"
                    del texts[at]
        # A category of one row can teach nothing about another, unless the user insists.
        fewest = [1 if at in keep else 2 for at in texts]
        sizes = allot([c for _, c in texts.values()], fewest, self.max_categories, len(frame))
        for (at, found), size in zip(texts.items(), sizes, strict=True):
            self.categories_[at], self._pooled[at], self._shares[at] = Vocabulary.of(*found, size)
        return values

    def _fit_gaps(self, values: np.ndarray, y: Any) -> None:
        with np.errstate(over="ignore", invalid="ignore"):
            means = values.mean(axis=0, dtype=np.float64)
        gappy = np.intersect1d(np.flatnonzero(~np.isfinite(means)), self._measured)
        part = values[:, gappy].astype(np.float64, copy=False)
        self._refuse_infinity(part, gappy)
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

    def _refuse_infinity(self, values: np.ndarray, positions: np.ndarray, rows: Any = None) -> None:
        if len(places := np.argwhere(np.isinf(values))):
            row, name = places[0, 0], self._name(positions[places[0, 1]])
            row = row if rows is None else rows[row]
            raise ValueError(
                f"Input X contains infinity at row {row}, column {name}. Correct or remove it."
            )

    def _count_gaps(self, table: Any, rows: np.ndarray) -> np.ndarray:
        """In each of `_measured` and then of `categories_`, for the `rows` of a larger table."""
        values, texts = None if self.categories_ or self._dates else as_numbers(table), []
        if values is None:
            from gramian.features.tables.frame_columns import categories

            with counted_already():
                values = self._read_columns(table)
            coded = (categories(table.iloc[:, at]) for at in self.categories_)
            texts = [np.count_nonzero((keys == "")[codes]) for codes, keys in coded]
        measured = self._measured
        values = values if len(measured) == values.shape[1] else values[:, measured]
        self._refuse_infinity(values, measured, rows)
        return np.array([*np.isnan(values).sum(axis=0), *texts], np.int64)

    def _notes(self) -> list[str]:
        notes = []
        for kind, reason in _LEFT_OUT.items():
            if len(left := np.flatnonzero(self.kinds_ == kind)):
                notes.append(f"Columns left out: {quoted(map(self._name, left))}; {reason}.")
        # Pooling a few stragglers is not worth a word.
        crowded = [at for at, pool in self._pooled.items() if len(pool) > 1]
        if crowded := [at for at in crowded if self._shares[at][-1] >= 0.1]:
            notes.append(f"Rare categories were pooled in {quoted(map(self._name, crowded))}.")
        return notes

    def _read(self, table: Any) -> np.ndarray:
        """A number for each cell of the `as_table`: a value, a day or a category's position.

        This is no larger than the table, so that `_expand` can take a batch at a time.
        """
        values = None if self.categories_ or self._dates else as_numbers(table)
        if values is not None:
            with np.errstate(over="ignore", invalid="ignore"):
                if values.dtype.kind != "f" or np.isfinite(values.sum()):
                    return values
        with one_warning():
            values = self._read_columns(table) if values is None else values
            measured = self._measured
            part = values if len(measured) == values.shape[1] else values[:, measured]
            self._refuse_infinity(part, measured)
            gaps = np.isnan(part)
            new = gaps.sum(axis=0) * (self.n_missing_[measured] == 0)
            for at in np.flatnonzero(new):
                report(self._name(measured[at]), [""], [new[at]])
        return np.where(gaps, self.fill_values_, values) if self._is_plain else values

    def _read_columns(self, table: Any) -> np.ndarray:
        import pandas as pd

        from gramian.features.tables import frame_columns

        frame, values = pd.DataFrame(table), np.zeros(table.shape, order="F")
        cased, decimals = (getattr(self, name, {}) for name in ("_cased", "_decimals"))
        for at, (kind, (name, column)) in enumerate(zip(self.kinds_, frame.items(), strict=True)):
            if kind == "number":
                values[:, at] = frame_columns.numbers(column, decimals.get(at))
            elif kind == "date":
                values[:, at] = frame_columns.days(column, _date_order(self._dates[at][0]))
            elif kind == "text":
                codes, keys = frame_columns.categories(column, cased.get(at, ()))
                known = Vocabulary(self.categories_[at], self._pooled[at], self._shares[at])
                places, unseen = known.locate(keys)
                values[:, at] = places[codes]
                report(name, keys[unseen], np.bincount(codes)[unseen])
        return values

    def _expand(self, values: np.ndarray) -> np.ndarray:
        """The output for rows from `_read`."""
        if self._is_plain:
            return values
        measured, rows = self._measured, np.zeros((len(values), len(self._unitless)))
        part, start = values[:, measured], len(measured) + len(self.flagged_)
        rows[:, : len(measured)] = np.where(np.isnan(part), self.fill_values_[measured], part)
        rows[:, len(measured) : start] = np.isnan(values[:, self.flagged_])
        for at, (_, deviation) in self._dates.items():
            place = np.searchsorted(measured, at)
            rows[:, place] = (rows[:, place] - self.fill_values_[at]) / deviation
        for at, shares in self._shares.items():
            unknown = np.isnan(values[:, at])
            known = np.flatnonzero(~unknown)
            rows[known, start + values[known, at].astype(np.intp)] = 1
            rows[unknown, start : start + len(shares)] = shares
            start += len(shares)
        return rows

    def _check_state(self) -> None:
        shape, texts = (self.n_features_in_,), np.flatnonzero(self.kinds_ == "text").tolist()
        for part in self.kinds_, self.fill_values_, self.n_missing_:
            require(part.shape == shape, "columns and their kinds")
        require(not self._is_plain or (self.kinds_ == "number").all(), "columns and their kinds")
        require(np.isin(self.flagged_, self._measured).all(), "columns and their indicators")
        require([*self._dates] == np.flatnonzero(self.kinds_ == "date").tolist(), "date columns")
        require([*self.categories_] == [*self._pooled] == [*self._shares] == texts, "text columns")
        for at, shares in self._shares.items():
            width = len(self.categories_[at]) + bool(len(self._pooled[at]))
            require(shares.shape == (width,), "categories and their shares")
