"""`TableEncoding`: all that is learnt of a table's columns, and how it makes rows of numbers."""

from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np

from gramian.estimators.fitted import Fitted
from gramian.features.tables.encoding import Vocabulary
from gramian.features.tables.input import as_numbers, counted_already, one_warning, quoted, report
from gramian.runtime.records import Count, Indices, Vector, array_of, require

MEASURED = ("number", "date")
_USED = (*MEASURED, "text")
_LEFT_OUT = {
    "identifier": "identifiers only tell rows apart, and keep=[...] overrides",
    "empty": "they have no values",
}


def column_name(owner: Any, at: int | np.integer) -> str:
    names = getattr(owner, "feature_names_in_", None)
    return str(at if names is None else names[at])


def refuse_infinity(owner: Any, values: np.ndarray, columns: np.ndarray, rows: Any = None) -> None:
    if len(places := np.argwhere(np.isinf(values))):
        row, name = places[0, 0], column_name(owner, columns[places[0, 1]])
        row = row if rows is None else rows[row]
        raise ValueError(
            f"Input X contains infinity at row {row}, column {name}. Correct or remove it."
        )


type _Deviation = Annotated[float, lambda days: 0 < days < np.inf]


class TableEncoding(Fitted):
    """The dicts are by a column's position. `TableFeatures` describes the public fields."""

    kinds_: Annotated[np.ndarray, array_of("U", 1)]
    n_missing_: Indices
    fill_values_: Vector
    flagged_: Indices
    vocabularies: dict[Count, Vocabulary]
    dates: dict[Count, tuple[Literal["dmy", "mdy"] | None, _Deviation]]
    decimals: dict[Count, Literal[".", ","]]  # the mark, only where numbers had commas

    def __post_init__(self) -> None:
        super().__post_init__()
        for part in self.kinds_, self.fill_values_, self.n_missing_:
            require(len(part) == self.n_features_in_, "columns and their kinds")
        require(np.isin(self.flagged_, self.measured).all(), "columns and their indicators")
        for kind, held in ("date", self.dates), ("text", self.vocabularies):
            require([*held] == np.flatnonzero(self.kinds_ == kind).tolist(), f"{kind} columns")

    @cached_property
    def is_plain(self) -> bool:
        """Whether the output is the input, but for any gaps."""
        return bool((self.kinds_ == "number").all()) and not len(self.flagged_)

    @cached_property
    def measured(self) -> np.ndarray:
        """The columns of numbers and of dates."""
        return np.flatnonzero(np.isin(self.kinds_, MEASURED))

    @cached_property
    def unused(self) -> list[int]:
        return np.flatnonzero(~np.isin(self.kinds_, _USED)).tolist()

    @cached_property
    def unitless(self) -> np.ndarray:
        """Which columns of the output are on a common scale already: all but the numbers."""
        n_categories = sum(len(each.shares) for each in self.vocabularies.values())
        indicators = np.ones(len(self.flagged_) + n_categories, bool)
        return np.append(self.kinds_[self.measured] == "date", indicators)

    def names(self, columns: Any) -> list[str]:
        return [column_name(self, at) for at in columns]

    def notes(self) -> list[str]:
        notes = []
        for kind, reason in _LEFT_OUT.items():
            if len(left := np.flatnonzero(self.kinds_ == kind)):
                notes.append(f"Columns left out: {quoted(self.names(left))}; {reason}.")
        # Pooling a few stragglers is not worth a word.
        known = self.vocabularies.items()
        if crowded := [at for at, own in known if len(own.pooled) > 1 and own.shares[-1] >= 0.1]:
            notes.append(f"Rare categories were pooled in {quoted(self.names(crowded))}.")
        return notes

    def count_gaps(self, table: Any, rows: np.ndarray) -> np.ndarray:
        """In each `measured` and then each text column, for the `rows` of a larger table."""
        values, texts = self._as_numbers(table), []
        if values is None:
            from gramian.features.tables.frame_columns import categories

            with counted_already():
                values = self._read_columns(table)
            coded = (categories(table.iloc[:, at]) for at in self.vocabularies)
            texts = [np.count_nonzero((keys == "")[codes]) for codes, keys in coded]
        return np.array([*self._gaps(values, rows).sum(axis=0), *texts], np.int64)

    def _as_numbers(self, table: Any) -> np.ndarray | None:
        return None if self.vocabularies or self.dates else as_numbers(table)

    def _gaps(self, values: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        part = values if len(self.measured) == values.shape[1] else values[:, self.measured]
        refuse_infinity(self, part, self.measured, rows)
        return np.isnan(part)

    def read(self, table: Any) -> np.ndarray:
        """A number for each cell of the `as_table`: a value, a day or a category's position.

        This is no larger than the table, so that `expand` can take a batch at a time.
        """
        if (values := self._as_numbers(table)) is not None:
            with np.errstate(over="ignore", invalid="ignore"):
                if values.dtype.kind != "f" or np.isfinite(values.sum()):
                    return values
        with one_warning():
            values = self._read_columns(table) if values is None else values
            gaps = self._gaps(values)
            new = gaps.sum(axis=0) * (self.n_missing_[self.measured] == 0)
            for at in np.flatnonzero(new):
                report(column_name(self, self.measured[at]), [""], [new[at]])
        return np.where(gaps, self.fill_values_, values) if self.is_plain else values

    def _read_columns(self, table: Any) -> np.ndarray:
        import pandas as pd

        from gramian.features.tables import frame_columns

        frame, values = pd.DataFrame(table), np.zeros(table.shape, order="F")
        for at, (kind, (name, column)) in enumerate(zip(self.kinds_, frame.items(), strict=True)):
            if kind == "number":
                values[:, at] = frame_columns.numbers(column, self.decimals.get(at))
            elif kind == "date":
                values[:, at] = frame_columns.days(column, self.dates[at][0])
            elif kind == "text":
                known = self.vocabularies[at]
                codes, keys = frame_columns.categories(column, known.cased)
                places, unseen = known.locate(keys)
                values[:, at] = places[codes]
                report(name, keys[unseen], np.bincount(codes)[unseen])
        return values

    def expand(self, values: np.ndarray) -> np.ndarray:
        """The output for rows from `read`."""
        if self.is_plain:
            return values
        measured, rows = self.measured, np.zeros((len(values), len(self.unitless)))
        part, start = values[:, measured], len(measured) + len(self.flagged_)
        rows[:, : len(measured)] = np.where(np.isnan(part), self.fill_values_[measured], part)
        rows[:, len(measured) : start] = np.isnan(values[:, self.flagged_])
        for at, (_, deviation) in self.dates.items():
            place = np.searchsorted(measured, at)
            rows[:, place] = (rows[:, place] - self.fill_values_[at]) / deviation
        for at, vocabulary in self.vocabularies.items():
            shares, unknown = vocabulary.shares, np.isnan(values[:, at])
            known = np.flatnonzero(~unknown)
            rows[known, start + values[known, at].astype(np.intp)] = 1
            rows[unknown, start : start + len(shares)] = shares
            start += len(shares)
        return rows
