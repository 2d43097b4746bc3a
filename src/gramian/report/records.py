"""What a study found, as plain data. The report is drawn from these records alone."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np


@dataclass(frozen=True)
class Curve:
    """Scores under one changing condition: `scores[i]` holds the repeats at `levels[i]`.

    A repeat that failed is NaN.
    """

    levels: np.ndarray
    scores: np.ndarray


class Member(NamedTuple):
    """One kernel machine of a blend. Its `settings` refer to its `view` of the columns."""

    weight: float
    estimator: str
    view: str
    kernel: str
    settings: dict[str, float]
    n_vectors: int | None
    solution: str | None


def member_table(members: list[Member]) -> list[list[str]]:
    """A header, and a row of text for each member."""
    header = ["Estimator", "Weight", "View", "Kernel", "Settings", "Vectors"]
    rows = [header]
    for member in members:
        settings = ", ".join(f"{name}={value:.4g}" for name, value in member.settings.items())
        size = "-" if member.n_vectors is None else f"{member.n_vectors:,}"
        if member.solution not in (None, "exact"):
            size += f" ({member.solution})"
        weight = f"{member.weight:.1%}"
        rows.append([member.estimator, weight, member.view, member.kernel, settings, size])
    return rows


@dataclass(frozen=True)
class Outcome:
    """One method's results on held-out rows. If it failed, only `name` and `failure` are set.

    Attributes
    ----------
    scores : as `studies.evaluation.evaluate` gives them.
    split_scores : the accuracy or R2 on each split.
    p_value : of its difference from the best method, corrected. None for the best itself.
    settings : what tuning chose. A blend has `members` instead.
    seconds : the time of "tuning", "fitting" and "predicting", where known.
    n_vectors : how many vectors or centres the model keeps, in all its members.
    solution : "exact" or "low-rank, N landmarks", for a method that could be either; or
        "blend of N".
    truth, predicted : one value a held-out row of the first split: an index into
        `Findings.classes`, or the target.
    probabilities : those rows x `Findings.classes`.
    costs : values by iteration, under a title that says what they are.
    search : `Tuned.cv_results_`.
    noise : by kind of noise, the score against the signal-to-noise ratio in dB.
    sizes : the score against the number of training rows.
    class_map : for a cube, height x width indices into `Findings.classes`; -1 is no data.
    """

    name: str
    failure: str | None = None
    scores: dict[str, Any] = field(default_factory=dict)
    split_scores: list[float] = field(default_factory=list)
    p_value: float | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    n_vectors: int | None = None
    solution: str | None = None
    truth: np.ndarray | None = None
    predicted: np.ndarray | None = None
    probabilities: np.ndarray | None = None
    costs: dict[str, np.ndarray] = field(default_factory=dict)
    search: dict[str, Any] | None = None
    noise: dict[str, Curve] = field(default_factory=dict)
    sizes: Curve | None = None
    class_map: np.ndarray | None = None
    members: list[Member] = field(default_factory=list)


@dataclass(frozen=True)
class Findings:
    """A comparison, or the evaluation of one model.

    Attributes
    ----------
    title : names the data.
    answer : the result in a sentence or two.
    outcomes : the best first, and those that failed last.
    classes : their names as the user wrote them. None in regression.
    facts : short statements about the data and the split, by heading.
    notes : whatever a reader must know to trust the figures, such as methods left out.
    test_name : the test behind the p-values, in words.
    command, seed : what repeats the study.
    images : the held-out rows of the first split, as rows x height x width, if they are images.
    label_map : for a cube, its labels in the form of `Outcome.class_map`; -1 is unlabelled.
    """

    title: str
    answer: str
    outcomes: list[Outcome]
    classes: list[str] | None
    facts: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    test_name: str | None = None
    command: str | None = None
    seed: int | None = None
    images: np.ndarray | None = None
    label_map: np.ndarray | None = None
