"""From each method's results on each split to a ranking, p-values and the answer in words."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from gramian.comparison import noise
from gramian.comparison.jobs import Result
from gramian.comparison.splits import Split
from gramian.report.records import Curve, Outcome
from gramian.studies import statistics
from gramian.studies.evaluation import Answers, commonest_confusions, score
from gramian.studies.wording.figures import in_words
from gramian.studies.wording.findings import describe_score


def rank(results: dict[str, list[Result]], splits: list[Split]) -> list[Outcome]:
    """One outcome a method: the best first, and those that failed on any split last."""
    failed, outcomes, answers = [], [], {}
    for name, own in results.items():
        if failure := next((r.outcome for r in own if r.answers is None), None):
            failed.append(failure)
        else:
            answers[name] = [r.answers for r in own if r.answers is not None]
            outcomes.append(_merge(own, answers[name], splits))
    outcomes.sort(key=lambda outcome: _standing(outcome.scores))
    # Any method could have come first on these rows, so every pair counts as a comparison made.
    pairs = list(combinations((outcome.name for outcome in outcomes), 2))
    p_values = statistics.holm([_p_value(answers[a], answers[b], splits) for a, b in pairs])
    # The pairs that hold the best come first, in the order of their other member.
    others = [replace(o, p_value=p) for o, p in zip(outcomes[1:], p_values, strict=False)]
    return [*outcomes[:1], *others, *failed]


def _standing(scores: dict[str, Any]) -> tuple[float, float]:
    if "accuracy" in scores:
        log_loss = scores["log_loss"]
        return -round(scores["accuracy"], 12), math.inf if log_loss is None else log_loss
    return math.inf if scores["r2"] is None else -scores["r2"], scores["rmse"]


def _merge(results: list[Result], answers: list[Answers], splits: list[Split]) -> Outcome:
    outcomes, levels = [result.outcome for result in results], np.array(noise.DECIBELS)
    curves = {k: Curve(levels, np.hstack([r.noise[k] for r in results])) for k in results[0].noise}
    if len(results) == 1:
        return replace(outcomes[0], noise=curves)
    n_vectors = _mean([outcome.n_vectors for outcome in outcomes])
    return replace(
        outcomes[0],
        scores=_repeated_scores([outcome.scores for outcome in outcomes], answers, splits),
        split_scores=[own.merit for own in answers],
        seconds=_mean([outcome.seconds for outcome in outcomes]),
        n_vectors=n_vectors and round(n_vectors),
        noise=curves,
    )


def _mean(values: Sequence[Any]) -> Any:
    """The mean of each figure in records of one form, over those that have it."""
    known = [value for value in values if value is not None]
    if not known or all(value == known[0] for value in known):
        return known[0] if known else None
    if isinstance(known[0], dict):
        return {key: _mean([record.get(key) for record in known]) for key in known[0]}
    if isinstance(known[0], list):
        return [_mean(column) for column in zip(*known, strict=True)]
    return float(np.mean(known))


def _repeated_scores(
    each: list[dict[str, Any]], answers: list[Answers], splits: list[Split]
) -> dict[str, Any]:
    scores = _mean([{**own, "confusions": None} for own in each])
    truth = np.concatenate([own.truth for own in answers])
    predicted = np.concatenate([own.predicted for own in answers])
    # Splits can agree by luck, but never know more than one test of each row that they held out.
    once, groups = _distinct_rows(splits)
    floor = score(Answers(truth[once], predicted[once], answers[0].names, groups=groups))
    for key, least, most in _RANGES:
        if key in scores:
            values = [own[key] for own in each if own[key] is not None]
            ends, half = floor[f"{key}_interval"], math.inf
            if ends and len(values) > 1:
                half = statistics.margin(_variance(values, splits), len(values) - 1)
            scores[f"{key}_interval"] = None
            if half < math.inf:
                low, high = (
                    scores[key] - max(half, floor[key] - ends[0]),
                    scores[key] + max(half, ends[1] - floor[key]),
                )
                scores[f"{key}_interval"] = [max(least, low), min(most, high)]
    del scores["confusions"]
    if (names := answers[0].names) is not None:
        confusions = commonest_confusions(truth, predicted, names)
        scores["confusions"] = [{**c, "rows": c["rows"] / len(each)} for c in confusions]
    return scores


_RANGES = (
    ("accuracy", 0.0, 1.0),
    ("r2", -math.inf, 1.0),
    ("rmse", 0.0, math.inf),
    ("mae", 0.0, math.inf),
)


def _distinct_rows(splits: list[Split]) -> tuple[np.ndarray, np.ndarray | None]:
    """Where each row first comes among the test parts laid end to end, and its group."""
    rows, first = np.unique(np.concatenate([s.test.indices for s in splits]), return_index=True)
    groups = splits[0].test.data.groups
    return first, None if groups is None else groups[rows]


def _variance(values: Sequence[float], splits: list[Split]) -> float:
    ratio = sum(len(split.test) for split in splits) / sum(len(split.train) for split in splits)
    return statistics.resampled_variance(values, ratio)


def _p_value(first: list[Answers], second: list[Answers], splits: list[Split]) -> float:
    differences = [a.losses - b.losses for a, b in zip(first, second, strict=True)]
    if len(splits) > 1:
        means = [float(part.mean()) for part in differences]
        once, groups = _distinct_rows(splits)
        floor, freedom = statistics.variance_of_mean(np.concatenate(differences)[once], groups)
        variance = max(_variance(means, splits), floor)
        return statistics.student(float(np.mean(means)), variance, min(freedom, len(splits) - 1))
    (difference,), groups = differences, first[0].groups
    if first[0].names is not None:
        return statistics.mcnemar(difference, groups)
    return statistics.student(difference.mean(), *statistics.variance_of_mean(difference, groups))


def name_test(classify: bool, n_splits: int, unit: str | None) -> str:
    """The test behind the p-values. `unit` names the groups of rows, if there are any."""
    if n_splits > 1:
        test = "Nadeau and Bengio's corrected t-test on the splits' "
        test += "accuracies" if classify else "squared errors"
    elif classify:
        test = "McNemar's exact test" + (f", on whole {unit}s" if unit else "")
    else:
        test = "a paired t-test on squared errors" + (f", on whole {unit}s" if unit else "")
    return f"{test}, with Holm's correction over all pairs of methods"


def answer(outcomes: list[Outcome], n_splits: int) -> str:
    """Which method to use, and how sure that is."""
    best, *others = (outcome for outcome in outcomes if outcome.failure is None)
    figures = describe_score(best.scores, n_splits)
    if not others:
        return f"{best.name} {figures}. No other method was scored."
    tied = [o for o in others if o.p_value is not None and o.p_value >= statistics.LEVEL]
    beaten = [o.name for o in others if all(o is not other for other in tied)]
    if not tied:
        rest = beaten[0] if len(beaten) == 1 else "every other method"
        return f"Use {best.name}: it {figures}, and is significantly better than {rest}."
    rest = f" It is significantly better than {in_words(beaten)}." if beaten else ""
    return (
        f"Use {best.name}, though it is not a clear winner: it {figures}, but these data cannot "
        f"tell it apart from {in_words([outcome.name for outcome in tied])}.{rest}"
    )


def doubts(best: Outcome) -> list[str]:
    """A sentence, if even the best method may have learnt nothing."""
    scores = best.scores
    if "accuracy" in scores:
        trivial = max(entry["rows"] for entry in scores["classes"]) / scores["rows"]
        ends, guess = scores["accuracy_interval"], f"the commonest class ({trivial:.1%})"
    else:
        trivial, ends, guess = 0.0, scores["r2_interval"], "the mean"
    if ends and ends[0] > trivial:
        return []
    return [f"No method is clearly better than always answering {guess}."]
