"""`AutoClassifier` and `AutoRegressor`: what `gramian train` does with no options."""

from collections.abc import Collection
from typing import Any, ClassVar, Literal, override

import numpy as np
from scipy import sparse

from gramian.estimators import validation
from gramian.estimators.fitted import Estimator
from gramian.estimators.table import DEFAULT_METHOD, METHODS, make_estimator
from gramian.features.spectra import find_spectra
from gramian.kernels.kernel import dense_rows
from gramian.runtime.records import require
from gramian.tuning.auto.blend import Blend, Member
from gramian.tuning.auto.recipes import EXACT_ROWS
from gramian.tuning.auto.search import BlendSearch, Choice
from gramian.tuning.candidate import Candidate
from gramian.tuning.record import TunedRecord
from gramian.tuning.training_set import TrainingSet
from gramian.tuning.tuned import Tuned

_RULES = {
    "spectra": validation.either(
        validation.one_of("auto"), (lambda value: isinstance(value, bool), "True or False")
    )
}
_SAMPLE_ROWS = 2000
_MOST_BANDS = 20_000

_DESCRIPTION = """\
It tunes plain kernel machines as `Tuned` does, and others on views of the columns that it
    learns from the data. It keeps a blend of up to four, or the plain one if that does as well.
    X may be an array, sparse rows, or a data frame with text, dates and missing values.

    Parameters
    ----------
    scoring, cv, keep, drop, max_time, random_state, n_jobs, verbose
        As in `Tuned`.
    spectra : "auto" or bool
        Whether each row is a spectrum. "auto" tells from the data."""

_ATTRIBUTES = """Attributes
    ----------
    estimators_, views_, weights_ : lists
        Each member, the name of its view or scaling, and its share. The heaviest comes first.
    best_score_, validation_error_ : float
        Of the whole model, on rows that its views, members and weights were not fitted on.
    best_estimator_, best_params_, scaling_
        Of the leading member. The other attributes of `Tuned` are here too."""


class AutoRecord(TunedRecord):
    members: list[Member]  # empty where a plain model won
    partners: list[Estimator]  # of the members after the first, whose own is `best_estimator_`

    def __post_init__(self) -> None:
        super().__post_init__()
        require(len(self.partners) == max(0, len(self.members) - 1), "members and estimators")
        if self.members:
            width = len(self.table_.to_record().unitless) if self.table_ else self.n_features_in_
            n_classes = None if self.classes_ is None else len(self.classes_)
            for member, estimator in zip(self.members, self.estimators, strict=True):
                member.check(width or 0, estimator, n_classes)
            total = sum(member.weight for member in self.members)
            require(abs(total - 1) < 1e-9 and self.scaling is None, "members and weights")

    @property
    def estimators(self) -> list[Any]:
        return [self.best_estimator_, *self.partners]


class _Auto(Tuned):
    record_type = AutoRecord
    _search_parameters = ("cv", "scoring")  # type: ignore[assignment]
    _families: ClassVar[tuple[str, ...]]
    grid, scale, fixed = None, "auto", ()
    spectra: Literal["auto"] | bool

    @override
    def _estimators(self) -> list[Any]:
        estimators = list(map(make_estimator, self._families))
        for estimator in estimators:
            shared = estimator.get_params().keys() & {"class_weight", "random_state", "n_jobs"}
            estimator.set_params(**{name: getattr(self, name) for name in shared})
        return estimators

    @override
    def _check_settings(self) -> None:
        validation.check_parameters(self, _RULES)
        super()._check_settings()

    def _bands(self, data: TrainingSet) -> slice | None:
        X = data.X
        if self.spectra is False or (self.spectra == "auto" and sparse.issparse(X)):
            return None
        # A table's measured columns come first.
        count = X.shape[1] if data.unitless is None else int(np.argmax(np.r_[data.unitless, True]))
        if self.spectra is True and not 2 <= count <= _MOST_BANDS:
            raise ValueError(f"Spectra need 2 to {_MOST_BANDS:,} numeric columns, not {count:,}.")
        bands = find_spectra(dense_rows(X, data.order[:_SAMPLE_ROWS])[:, :count])
        if self.spectra is True:
            return bands or slice(0, count)
        if bands is not None:
            self.notes_.append(
                f"{bands.stop - bands.start:,} columns were recognised as spectra, so scatter "
                "correction and derivatives may be used. To stop that, use --no-spectra."
            )
        return bands

    @override
    def _new_search(self, data: TrainingSet, *arguments: Any) -> BlendSearch:
        search = BlendSearch(*arguments)
        search.units, search.bands = data.units, self._bands(data)
        return search

    @override
    def _fit_winner(self, winner: Candidate, search: Any, data: TrainingSet, y: np.ndarray) -> None:
        self._members: list[Member] = []
        self._partners: list[Any] = []
        if not search.choices:
            super()._fit_winner(winner, search, data, y)
            return

        self._scaling = None

        def fit(choice: Choice) -> tuple[Member, Any]:
            name, log = choice.candidate.scaling, choice.log_target
            view: Any = data.scaling(name) if choice.view is None else choice.view.final
            # Where the search saw only a sample, other rows may lie below the logarithm's origin.
            own = y if log is None else log.apply(y.clip(search.data.y[search.order].min()))
            estimator = self._refit(choice.candidate.model(), view, data, own)
            return Member(name, view, choice.weight, choice.calibration, log), estimator

        # Large fits fill the threads by themselves, and side by side they would fill the memory.
        spread: Any = search.data.workers.map if len(y) <= EXACT_ROWS else map
        members, estimators = zip(*spread(fit, search.choices), strict=True)
        self._members, (self.best_estimator_, *self._partners) = list(members), estimators

    @property
    @override
    def _model(self) -> Any:
        return Blend(self._members, self.estimators_) if self._members else self.best_estimator_

    @property
    def estimators_(self) -> list[Any]:
        return [self.best_estimator_, *self._partners]

    @property
    def views_(self) -> list[str]:
        return [member.name for member in self._members] or [self.scaling_]

    @property
    def weights_(self) -> list[float]:
        return [member.weight for member in self._members] or [1.0]


class AutoClassifier(_Auto):
    __doc__ = f"""The classifier to try first: it chooses and tunes everything by itself.

    {_DESCRIPTION}
    class_weight : dict, "balanced" or None
        A factor on the weight of each class's rows.

    {_ATTRIBUTES}

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> gramian.AutoClassifier().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.93
    True
    """

    _families = METHODS[DEFAULT_METHOD].classifiers

    def __init__(
        self,
        *,
        scoring: Any = None,
        cv: Any = None,
        class_weight: Any = None,
        spectra: Literal["auto"] | bool = "auto",
        keep: Collection[str | int] = (),
        drop: Collection[str | int] = (),
        max_time: float | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.scoring, self.cv, self.class_weight, self.spectra = scoring, cv, class_weight, spectra
        self.keep, self.drop, self.max_time = keep, drop, max_time
        self.random_state, self.n_jobs, self.verbose = random_state, n_jobs, verbose


class AutoRegressor(_Auto):
    __doc__ = f"""The regressor to try first: it chooses and tunes everything by itself.

    {_DESCRIPTION}

    {_ATTRIBUTES}

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(400, random_state=0)
    >>> gramian.AutoRegressor().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.97
    True
    """

    _families = METHODS[DEFAULT_METHOD].regressors

    def __init__(
        self,
        *,
        scoring: Any = None,
        cv: Any = None,
        spectra: Literal["auto"] | bool = "auto",
        keep: Collection[str | int] = (),
        drop: Collection[str | int] = (),
        max_time: float | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.scoring, self.cv, self.spectra = scoring, cv, spectra
        self.keep, self.drop, self.max_time = keep, drop, max_time
        self.random_state, self.n_jobs, self.verbose = random_state, n_jobs, verbose
