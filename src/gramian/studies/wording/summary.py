"""What there is to say about a fitted model."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import is_regressor

from gramian.estimators.low_rank import LowRankModel
from gramian.features.images.transformers import ImageFeatures
from gramian.features.tables.transformer import TableFeatures
from gramian.io.model_file import Model
from gramian.report.records import Member
from gramian.studies.prediction import spell, steps_of
from gramian.studies.wording.figures import counted
from gramian.tuning.tuned import Tuned

# These change how a fit runs, but not the model that it gives.
_RUN_SETTINGS = ("cache_size", "n_jobs", "shrinking", "verbose", "warm_start")

_UNITS = {
    "none": "the features as they are",
    "shared": "features divided by one shared scale",
    "columns": "features each divided by its own standard deviation",
}


@dataclass(frozen=True)
class Search:
    """What `Tuned` chose, and the choice's validation `score` by the scorer named `metric`."""

    settings: dict[str, Any]
    scaling: str
    metric: str
    score: float | None

    @property
    def units(self) -> str:
        """What the kernel sees, and so what `gamma` is measured against."""
        return _UNITS[self.scaling]


@dataclass(frozen=True)
class Summary:
    """The facts that ``gramian inspect`` shows, beside those in the `Model`. None is unknown.

    `support_share` is #SV/n. It bounds an SVM's leave-one-out error, but not an LS-SVM's.
    `solution` is as from `solution_of`. Landmarks do not count as support vectors. A blend has
    `members`, and none of the settings and sizes of a single model.
    """

    steps: list[str]
    regression: bool
    classes: list[str] | None
    settings: dict[str, Any]
    gamma: float | None
    solution: str | None
    n_support: int | None
    support_share: float | None
    share_is_a_bound: bool
    optimality_gap: float | None
    image_settings: dict[str, Any] | None
    table: TableFeatures | None
    search: Search | None
    validation_error: float | None
    notes: list[str]
    members: list[Member]


def summarise(model: Model) -> Summary:
    """Describe `model`, or the last step of a pipeline, or the estimator that `Tuned` chose."""
    *earlier, outer = steps_of(model.estimator)
    tuned = outer if isinstance(outer, Tuned) else None
    members = members_of(outer)
    last = outer if tuned is None or members else tuned.best_estimator_
    images = next((step for step in earlier if isinstance(step, ImageFeatures)), None)
    tables = (getattr(step, "table_", step) for step in (*earlier, outer))
    n_support = None if _landmarks(last) else len(getattr(last, "support_", ())) or None
    share = n_support / model.n_rows if n_support and model.n_rows else None
    gap = getattr(last, "optimality_gap_", None)
    return Summary(
        steps=[type(step).__name__ for step in (*earlier, last)],
        regression=is_regressor(last),
        classes=list(spell(model, outer.classes_)) if hasattr(outer, "classes_") else None,
        settings={} if members else _settings(last),
        gamma=getattr(last, "gamma_", None),
        solution=solution_of(last),
        n_support=n_support,
        support_share=getattr(last, "loo_bound_", share),
        share_is_a_bound=getattr(last, "loo_bound_", 1) < 1,
        optimality_gap=None if gap is None else float(np.max(gap)),
        image_settings=None if images is None else _settings(images),
        table=next((table for table in tables if isinstance(table, TableFeatures)), None),
        search=None if tuned is None else _search(tuned),
        validation_error=model.validation_error if tuned is None else tuned.validation_error_,
        notes=[*(() if tuned is None else _notes(tuned)), *model.notes],
        members=members,
    )


def members_of(estimator: Any) -> list[Member]:
    """Those of a fitted blend, the heaviest first. Any other model has none."""
    if not isinstance(estimator, Tuned) or not getattr(estimator.to_record(), "members", None):
        return []
    blend: Any = estimator
    return list(map(_member, blend.estimators_, blend.views_, blend.weights_, strict=True))


def _member(estimator: Any, view: str, weight: float) -> Member:
    own = estimator.get_params()
    # What the search left alone, such as a linear kernel's gamma, is no number.
    settings = {n: float(own[n]) for n in ("C", "gamma", "epsilon") if isinstance(own.get(n), Real)}
    name, size = type(estimator).__name__, count_vectors(estimator)
    return Member(weight, name, view, own["kernel"], settings, size, solution_of(estimator))


def count_vectors(estimator: Any) -> int | None:
    """How many rows or centres a fitted model, or all the members of a blend, keep."""
    if members := members_of(estimator):
        return sum(member.n_vectors or 0 for member in members) or None
    count = getattr(estimator, "n_centers_", None) or len(getattr(estimator, "support_", ()))
    return int(count) + sum(part.centres.shape[0] for part in _parts(estimator)) or None


def _parts(estimator: Any) -> list[Any]:
    if not (_landmarks(estimator) and getattr(estimator, "part_size", None)):
        return []
    whole = estimator.to_record().expansion
    return list(getattr(whole, "inner", whole).parts)  # a learnt metric comes before the parts


def _landmarks(estimator: Any) -> int | None:
    """A network has `n_centers_` too, but those are its units."""
    return estimator.n_centers_ if isinstance(estimator, LowRankModel) else None


def solution_of(estimator: Any) -> str | None:
    """ "exact" or "low-rank, N landmarks", for a fitted model that could be either.

    It may also be in parts, or a blend.
    """
    if members := members_of(estimator):
        return members[0].solution if len(members) == 1 else f"blend of {len(members)}"
    if parts := _parts(estimator):
        return f"in {counted(len(parts), 'part')}"
    if count := _landmarks(estimator):
        return f"low-rank, {counted(count, 'landmark')}"
    return "exact" if isinstance(estimator, LowRankModel) else None


def _settings(estimator: Any) -> dict[str, Any]:
    return {k: v for k, v in estimator.get_params(deep=False).items() if k not in _RUN_SETTINGS}


def _search(tuned: Any) -> Search:
    metric = tuned.scoring or ("r2" if is_regressor(tuned) else "accuracy")
    score = None if tuned.validation_error_ is None else float(tuned.best_score_)
    return Search(dict(tuned.best_params_), tuned.scaling_, str(metric), score)


def _notes(tuned: Any) -> list[str]:
    notes, best = list(tuned.notes_), tuned.best_estimator_
    has_width = getattr(best, "gamma_", None) and not isinstance(best.gamma, str)
    if has_width and "gamma" in tuned.fixed and tuned.scaling_ != "none":
        notes.append(
            f"gamma={best.gamma:g} applies to {_UNITS[tuned.scaling_]}; "
            f"--set scale=false applies it to {_UNITS['none']}"
        )
    return notes
