"""One method on one split: the unit of work of a comparison. Jobs and their results pickle."""

import warnings
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from gramian.comparison import methods, noise
from gramian.comparison.splits import Split
from gramian.io.dataset import Dataset
from gramian.io.model_file import Model
from gramian.report.records import Outcome
from gramian.runtime.clock import working_time
from gramian.runtime.dask.cluster import ClusterError
from gramian.studies.evaluation import Answers, ask, predict_checked
from gramian.studies.prediction import steps_of
from gramian.studies.wording.findings import class_map_of, outcome_of


@dataclass(frozen=True)
class Job:
    """Fit `method` on a split's training part, and score it on the test part.

    `classes` and `spellings` are those of the whole study. `noise_seeds` has one for each draw of
    noise. `first` marks the fit that the report shows in detail.
    """

    name: str
    method: Any
    split: Split
    recipe: methods.Recipe
    classes: np.ndarray | None
    spellings: dict[int, str]
    noise_seeds: list[list[int]] = field(default_factory=list)
    first: bool = False


@dataclass(frozen=True)
class Result:
    """`answers` is None after a failure. `noise` holds, by kind, scores as levels x draws."""

    outcome: Outcome
    answers: Answers | None = None
    noise: dict[str, np.ndarray] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def run(job: Job) -> Result:
    """Do the job. Its errors and warnings come back as text."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            result = _run(job)
        except ClusterError:
            raise
        except Exception as error:
            cause = (
                str(error) if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"
            )
            return Result(Outcome(job.name, failure=_one_line(cause) or type(error).__name__))
    return replace(result, notes=[*result.notes, *(_one_line(str(w.message)) for w in caught)])


def _run(job: Job) -> Result:
    training, test = job.split.train.take(), job.split.test.take()
    start = working_time()
    model = replace(methods.fit(job.method, training, job.recipe), spellings=job.spellings)
    elapsed = working_time() - start
    answers = ask(model, test, classes=job.classes)
    outcome = outcome_of(job.name, model, answers)

    seconds = dict(outcome.seconds)
    if not isinstance(job.method, str) and "tuning" not in seconds:
        # Of the user's own estimators, only a search tells its final fit from the rest.
        fitting = seconds.setdefault("fitting", elapsed)
        seconds.update({"tuning": elapsed - fitting} if fitting < elapsed else {})
    outcome = replace(outcome, seconds=seconds)
    if job.first:
        outcome = replace(outcome, class_map=class_map_of(model, test, answers))
    else:
        outcome, answers = (
            replace(outcome, probabilities=None),
            replace(answers, probabilities=None),
        )

    notes = [*getattr(steps_of(model.estimator)[-1], "notes_", ()), *model.notes]
    kinds = noise.KINDS if job.noise_seeds else ()
    try:
        noisy = {kind: _noisy_scores(job, model, test, answers, kind) for kind in kinds}
    except Exception as error:
        noisy = {
            kind: np.full((len(noise.DECIBELS), len(job.noise_seeds)), np.nan) for kind in kinds
        }
        notes.append(f"It failed on the noisy rows: {_one_line(str(error))}")
    return Result(outcome, answers, noisy, notes)


def _noisy_scores(job: Job, model: Model, test: Dataset, clean: Answers, kind: str) -> np.ndarray:
    predict = partial(predict_checked, model, classes=job.classes)
    draws = (
        noise.predict_noisy(predict, test.X, kind, seed, job.recipe.drop)
        for seed in job.noise_seeds
    )
    return np.array([[replace(clean, predicted=row).merit for row in draw] for draw in draws]).T


def _one_line(text: str) -> str:
    return " ".join(text.split())
