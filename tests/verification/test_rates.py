"""Error rates against counting by hand, scikit-learn and closed forms."""

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.metrics import roc_curve

from gramian import metrics


def tied_pairs(seed):
    rng = np.random.default_rng(seed)
    same = np.append([True, False], rng.random(rng.integers(40)) < 0.4)
    return rng.integers(0, 7, len(same)) - same * rng.integers(-2, 4), same


@pytest.mark.parametrize("seed", range(40))
def test_curves_and_rates_match_counting(seed):
    distances, same = tied_pairs(seed)
    thresholds = [-np.inf, *sorted(set(distances))]
    far = np.array([np.mean(distances[~same] <= t) for t in thresholds])
    frr = np.array([np.mean(distances[same] > t) for t in thresholds])
    np.testing.assert_allclose(metrics.det_curve(distances, same), [far, frr, thresholds])
    assert [metrics.false_accept_rate(distances, same, t) for t in thresholds] == far.tolist()
    assert [metrics.false_reject_rate(distances, same, t) for t in thresholds] == frr.tolist()
    assert metrics.equal_error_rate(distances, same) == pytest.approx(np.interp(0, far - frr, far))
    assert metrics.false_reject_rate(distances, 2 * same - 1, thresholds[1]) == frr[1]
    peer = roc_curve(same, -distances, drop_intermediate=False)
    np.testing.assert_allclose(metrics.roc_curve(distances, same)[:2], peer[:2], atol=1e-12)


@pytest.mark.parametrize(
    ("distances", "expected"),
    [([0, 1, 2, 3], 0), ([2, 3, 0, 1], 1), ([5, 5, 5, 5], 0.5), ([0, 1, np.inf, np.inf], 0)],
)
def test_eer_at_the_extremes(distances, expected):
    assert metrics.equal_error_rate(distances, [1, 1, 0, 0]) == expected


@pytest.mark.parametrize("gap", [0.5, 2, 4])
def test_eer_of_gaussians_leaves_its_input_alone(gap):
    same = np.arange(300_000) % 3 == 0
    distances = np.random.default_rng(0).normal(size=len(same)) - gap * same
    distances.flags.writeable = False
    assert metrics.equal_error_rate(distances, same) == pytest.approx(norm.cdf(-gap / 2), abs=0.003)


@pytest.mark.parametrize(
    ("distances", "same", "message"),
    [
        ([1, np.nan], [1, 0], r"distances\[1\] is nan"),
        ([1, 2, 3], [1, 0], "one distance and one True or False"),
        ([1, 2, 3], [1, -1, 0], r"same\[1\] is -1"),
        ([1, 2], ["yes", "no"], r"same\[0\] is 'yes'"),
        (["a", "b"], [1, 0], "real numbers"),
        ([1, 2], [1, 1], "no pair of different identities"),
        ([], [], "no pair of one identity"),
    ],
)
def test_bad_pairs_name_the_cause(distances, same, message):
    with pytest.raises(ValueError, match=message):
        metrics.equal_error_rate(distances, same)


def test_a_threshold_must_be_a_number():
    with pytest.raises(ValueError, match="threshold must be one number"):
        metrics.false_accept_rate([1, 2], [1, 0], np.nan)


@pytest.mark.parametrize("seed", range(10))
def test_identification_matches_counting(seed):
    rng, names = np.random.default_rng(seed), np.array(list("dbeac"))
    distances, truth = rng.integers(0, 12, (60, 5)), rng.choice(list("abcdexy"), 60)
    ranks, known = metrics.probe_ranks(distances, truth, names), np.isin(truth, names)
    lists = names[distances.argsort(axis=1, kind="stable")]
    cmc = [(lists[known, :r] == truth[known, None]).any(axis=1).mean() for r in range(1, 6)]
    np.testing.assert_allclose(metrics.cmc_curve(ranks), cmc)

    def by_hand(threshold):
        accepted = distances.min(axis=1) <= threshold
        return accepted[~known].mean(), (accepted & (lists[:, 0] == truth))[known].mean()

    for fpir, found, threshold in zip(*metrics.open_set_curve(ranks), strict=True):
        assert (fpir, found) == by_hand(threshold)
        assert metrics.false_positive_identification_rate(ranks, threshold) == fpir
        assert metrics.identification_rate(ranks, threshold) == found
    for target in (0, 0.3, 0.5, 1):
        best = max(found for fpir, found in map(by_hand, range(-1, 12)) if fpir <= target)
        assert metrics.identification_rate_at_fpir(ranks, target) == best
    assert metrics.identification_rate(ranks, np.inf) == cmc[0]


def test_fpir_of_independent_comparisons():
    distances = np.random.default_rng(0).random((20_000, 30))
    ranks = metrics.probe_ranks(distances, np.full(20_000, -1), np.arange(30))
    fpir = metrics.false_positive_identification_rate(ranks, 0.01)
    assert fpir == pytest.approx(1 - 0.99**30, abs=0.01)


@pytest.mark.parametrize(
    ("identities", "names", "message"),
    [
        ([1, 2], ["1", "2"], "enrolled as another type"),
        ([1, 2], [1, 1], "names has repeats"),
        ([1, 2], [], "nobody is enrolled"),
        ([1, 2, 3], [1, 2], r"need \(3, 2\)"),
        (["a", np.nan], ["a", "b"], "missing value .* at row 1"),
        ([1, 2], [1, 2], "no probe is a stranger"),
        ([3, 4], [1, 2], "every probe is a stranger"),
    ],
)
def test_bad_searches_name_the_cause(identities, names, message):
    with pytest.raises(ValueError, match=message):
        metrics.open_set_curve(metrics.probe_ranks(np.eye(2), identities, names))
