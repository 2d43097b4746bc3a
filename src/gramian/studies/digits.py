"""LS-SVM against logistic regression on the built-in digits, after Lopez-Sarmiento et al. 2013."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedShuffleSplit, train_test_split

from gramian.comparison import ranking
from gramian.comparison.jobs import Result
from gramian.comparison.splits import Part, Split
from gramian.datasets import load_digits
from gramian.io.dataset import Dataset
from gramian.io.model_file import Model
from gramian.report.records import Findings
from gramian.studies.evaluation import Answers, ask, score
from gramian.studies.training import train
from gramian.studies.wording.findings import images_of, outcome_of

NAMES = {"lssvm": "LS-SVM", "logistic": "Logistic"}
_SHAPE = (20, 20)
_HELD_OUT = 0.2
_VALIDATION = 0.25

# Both are one-vs-all, as in the paper. Conjugate gradient needs hundreds of steps at the large
# values of C that the automatic search would try, so it gets a short grid.
_METHODS: dict[str, dict[str, Any]] = {
    "lssvm": {},
    "logistic": {
        "solver": "cg",
        "multiclass": "ovr",
        "tol": 1e-3,
        "grid": {"C": [0.005, 0.02, 0.08]},
    },
}


@dataclass(frozen=True)
class Trial:
    """One method on one kind of features.

    `seconds` covers features, tuning and the final fit. `answers` are for the held-out
    rows. `costs` has a value for each iteration: the best validation error so far at each step of
    the LS-SVM's search, or the objective at each conjugate-gradient step of the logistic fit.
    """

    method: str
    image_features: bool
    model: Model
    chosen: dict[str, Any]
    seconds: float
    costs: np.ndarray
    split: Split
    answers: Answers

    @property
    def scores(self) -> dict[str, Any]:
        """Those of `evaluate`."""
        return score(self.answers)


def run_digits(seed: int = 0, *, stride: int = 1, progress: bool = False) -> list[Trial]:
    """Tune each method on 4,000 digits and score it on 1,000 others: on pixels, then on edges.

    For a quicker study, `stride` takes only one digit in so many.

    Returns
    -------
    trials : one for each method and kind of features, with its `model` and `scores`.

    Examples
    --------
    >>> [trial.method for trial in run_digits(stride=50)]
    ['lssvm', 'logistic', 'lssvm', 'logistic']
    """
    split = _split(load_digits().take(slice(None, None, stride)), seed)
    training, held_out = split.train.take(), split.test.take()
    # One split in place of five folds keeps the study quick.
    validation = StratifiedShuffleSplit(1, test_size=_VALIDATION, random_state=seed)
    trials = []
    for image in None, _SHAPE:
        for method, own in _METHODS.items():
            settings = {**own, "scale": "shared", "cv": validation}
            start = time.perf_counter()
            model = train(training, method, settings, image=image, seed=seed, progress=progress)
            seconds = time.perf_counter() - start
            tuned = model.estimator[-1] if image else model.estimator
            # An LS-SVM is one linear solve, so its only iterations are those of its search.
            costs = np.asarray(getattr(tuned.best_estimator_, "loss_curve_", tuned.cost_curve_))
            chosen, answers = tuned.best_params_, ask(model, held_out)
            trials.append(Trial(method, bool(image), model, chosen, seconds, costs, split, answers))
    return trials


def report_digits(trials: list[Trial], seed: int, command: str | None = None) -> Findings:
    """The trials ranked, for `report.page.write_report`.

    Returns
    -------
    findings : the record from which the report is drawn.

    Examples
    --------
    >>> report_digits(run_digits(stride=50), seed=0).title
    'Handwritten digits'
    """
    results = {}
    for trial in trials:
        name = f"{NAMES[trial.method]} on {'edges' if trial.image_features else 'pixels'}"
        results[name] = [Result(outcome_of(name, trial.model, trial.answers), trial.answers)]
    split = trials[0].split
    outcomes, held_out = ranking.rank(results, [split]), split.test.take()
    facts = {
        "Data": "Digits from MNIST, by LeCun, Cortes and Burges (CC BY-SA 3.0), at 20 x 20 pixels",
        "Edges": "ImageFeatures: the directions of the edges in each straightened digit",
        "Split": f"{len(split.train):,} to train on and {len(split.test):,} held out, stratified",
        "Tuning": f"Validated on {_VALIDATION:.0%} of the training rows, then refitted to all",
    }
    return Findings(
        "Handwritten digits",
        ranking.answer(outcomes, 1),
        outcomes,
        trials[0].answers.names,
        facts,
        test_name=ranking.name_test(True, 1, None),
        command=command,
        seed=seed,
        images=images_of(held_out.X, _SHAPE),
    )


def _split(digits: Dataset, seed: int) -> Split:
    parts = train_test_split(
        np.arange(len(digits.y)), test_size=_HELD_OUT, stratify=digits.y, random_state=seed
    )
    return Split(*(Part(digits, rows) for rows in parts))
