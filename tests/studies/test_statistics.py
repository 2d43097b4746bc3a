from itertools import product

import numpy as np
import pytest
from scipy import ndimage, stats
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from gramian.comparison import noise
from gramian.io.dataset import Dataset, Layout, Scene
from gramian.io.model_file import Model
from gramian.solvers.sampling import stratified_sample
from gramian.studies import statistics
from gramian.studies.evaluation import Answers, evaluate, in_patches, score


@pytest.mark.parametrize(("right", "rows"), [(0, 7), (7, 7), (81, 100), (1, 1)])
def test_wilson_matches_scipy(right, rows):
    expected = stats.binomtest(right, rows).proportion_ci(method="wilson")
    found = statistics.share_interval(np.arange(rows) < right, None)
    assert found == pytest.approx(list(expected), abs=1e-12)


@pytest.mark.parametrize(("wins", "losses"), [(0, 1), (3, 3), (2, 11), (400, 300)])
def test_mcnemar_is_the_exact_binomial_test(wins, losses):
    differences = np.repeat([1, -1, 0], [wins, losses, 9])
    expected = stats.binomtest(wins, wins + losses).pvalue
    assert statistics.mcnemar(differences, None) == pytest.approx(expected)


def test_mcnemar_on_groups_matches_flipping_every_sign():
    rng = np.random.default_rng(0)
    differences, groups = rng.choice([-1, 0, 1, 1], 50), rng.integers(9, size=50)
    totals = np.bincount(groups, differences)
    sums = np.array(list(product([-1, 1], repeat=9))) @ totals
    expected = np.mean(np.abs(sums) >= abs(totals.sum()))
    assert statistics.mcnemar(differences, groups) == pytest.approx(expected)
    assert statistics.mcnemar(np.zeros(50), groups) == 1


def test_holm():
    assert statistics.holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_intervals_cover_the_truth_when_groups_err_together():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(25), 20)
    draws = [rng.random(500) < rng.beta(1.6, 0.4, 25)[groups] for _ in range(200)]

    def coverage(units):
        ends = np.array([statistics.share_interval(right, units) for right in draws])
        return np.mean((ends[:, 0] <= 0.8) & (ends[:, 1] >= 0.8))

    assert coverage(groups) > 0.92
    assert coverage(None) < 0.6


def test_regression_intervals_cover_the_truth():
    rng, hits = np.random.default_rng(0), []
    truths = {"r2": 0.8, "rmse": 0.5, "mae": 0.5 * np.sqrt(2 / np.pi)}
    for _ in range(300):
        signal = rng.normal(size=150)
        scores = score(Answers(signal + rng.normal(0, 0.5, 150), signal))
        ends = np.array([scores[f"{key}_interval"] for key in truths])
        hits.append((ends[:, 0] <= list(truths.values())) & (ends[:, 1] >= list(truths.values())))
    assert np.mean(hits, axis=0) == pytest.approx([0.95] * 3, abs=0.035)


def test_scores_match_scikit_learn():
    rng = np.random.default_rng(0)
    y = rng.choice(3, 90, p=[0.6, 0.3, 0.1])
    X = rng.normal(size=(90, 2)) + y[:, None]
    model = LogisticRegression().fit(X, y)
    scores, predicted = evaluate(Model.of(model), Dataset(X, y, Layout(2))), model.predict(X)
    assert [scores[key] for key in ("balanced_accuracy", "kappa", "log_loss")] == pytest.approx(
        [
            metrics.balanced_accuracy_score(y, predicted),
            metrics.cohen_kappa_score(y, predicted),
            metrics.log_loss(y, model.predict_proba(X)),
        ]
    )
    f1 = metrics.f1_score(y, predicted, average=None)
    assert [entry["f1"] for entry in scores["classes"]] == pytest.approx(f1)


@pytest.mark.parametrize("kind", noise.KINDS)
def test_noise_has_the_stated_power_on_bytes(kind):
    X, seen = np.random.default_rng(0).integers(256, size=(400, 200), dtype=np.uint8), []
    noise.predict_noisy(lambda rows: seen.append(rows) or rows[:, 0], X, kind, [0])
    ratios = [np.mean(X.astype(float) ** 2) / np.mean((rows - X) ** 2) for rows in seen]
    assert 10 * np.log10(ratios) == pytest.approx(noise.DECIBELS, abs=0.2)


def test_samples_are_stratified_with_a_row_of_each_class():
    strata, rng = np.repeat([0, 1, 2], [600, 399, 1]), np.random.default_rng(0)
    for size, expected in (1, [1, 1, 1]), (101, [60, 40, 1]), (1000, [600, 399, 1]):
        rows = stratified_sample(strata, size, rng)
        assert np.bincount(strata[np.unique(rows)]).tolist() == expected


@pytest.mark.parametrize("reach", [0.01, 3])
def test_a_scene_has_an_interval_that_covers_the_truth(reach):
    rng, hits = np.random.default_rng(0), []
    data = Dataset(None, None, Layout(1), scene=Scene(None, np.argwhere(np.ones((60, 90)))))
    groups = in_patches(data).groups
    for _ in range(200):
        field = ndimage.gaussian_filter(rng.normal(size=(60, 90)), reach, mode="wrap")
        low, high = statistics.share_interval(field.ravel() > 0, groups)
        hits.append(low <= 0.5 <= high)
        assert high - low < 0.5
    assert np.mean(hits) > 0.9
