"""The record of a search, as plain arrays."""

from typing import Any

import numpy as np
from scipy.stats import rankdata

from gramian.tuning.candidate import Candidate
from gramian.tuning.scoring import held_out_rows
from gramian.tuning.stage import Stage


def _objects(values: list[Any]) -> np.ndarray:
    return np.fromiter(values, object, len(values))


def table(tried: list[Candidate], winner: Candidate) -> dict[str, Any]:
    """`cv_results_`: one entry a candidate, stage by stage."""
    n_folds = max((len(candidate.scores) for candidate in tried), default=0)
    scores = np.full((len(tried), n_folds), np.nan)
    for row, candidate in zip(scores, tried, strict=True):
        row[: len(candidate.scores)] = candidate.scores
    # The winner leads, then the rest of its stage: scores on fewer rows are not comparable.
    standing = [(c is not winner, c.n_rows != winner.n_rows, -c.merit) for c in tried]
    levels = {key: level for level, key in enumerate(sorted(set(standing)))}
    names = sorted({name for candidate in tried for name in candidate.settings})
    return {
        "estimator": np.array([c.name or type(c.estimator).__name__ for c in tried], str),
        "scaling": np.array([c.scaling for c in tried], str),
        "params": [c.settings for c in tried],
        **{f"param_{n}": _objects([c.settings.get(n) for c in tried]) for n in names},
        **{f"split{fold}_test_score": scores[:, fold].copy() for fold in range(n_folds)},
        "mean_test_score": np.array([np.mean(c.scores or np.nan) for c in tried]),
        "std_test_score": np.array([np.std(c.scores or np.nan) for c in tried]),
        "rank_test_score": rankdata([levels[key] for key in standing], "min").astype(np.int32),
        "brier": np.array([c.brier for c in tried]),
        "n_rows": np.array([c.n_rows for c in tried], np.int64),
        "seconds": np.array([c.seconds for c in tried]),
    }


def cost_curve(tried: list[Candidate]) -> np.ndarray:
    """After each step, one less the best score so far."""
    return 1 - np.maximum.accumulate(np.array([candidate.score for candidate in tried]))


def validation_error(stage: Stage, winner: Candidate) -> float:
    """The error rate, or the root mean squared error, of the out-of-fold predictions."""
    assert winner.outputs is not None
    rows = held_out_rows(stage.raw)
    truth, weights = stage.truth[rows], stage.raw.weights[rows]
    predictions = np.concatenate([output.predictions for output in winner.outputs])
    if stage.raw.classes is not None:
        return float(np.average(predictions != truth, weights=weights))
    squares = (predictions.reshape(truth.shape) - truth) ** 2
    return float(np.sqrt(np.average(squares, 0, weights).mean()))
