"""Sigmoids, coupling and agreement, each against a general-purpose optimiser."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import log_softmax

from gramian.solvers.calibration import agree_with, couple, fit_sigmoids, fit_softmax

SUMS_TO_ONE = {"type": "eq", "fun": lambda p: p.sum() - 1}


def platt(scores, positives, negatives, weights):
    wanted = np.repeat(
        [(positives + 1) / (positives + 2), 1 / (negatives + 2)], [positives, negatives]
    )

    def loss(line):
        z = line[0] * scores + line[1]
        return weights @ (wanted * np.logaddexp(0, z) + (1 - wanted) * np.logaddexp(0, -z))

    return minimize(loss, [0, 0], tol=1e-10).x


@pytest.mark.parametrize("distance", [1, 10])
def test_sigmoids_minimise_platts_loss(distance):
    rng, sides = np.random.default_rng(0), np.array([[30, 50], [3, 3], [100, 7]])
    scores = [rng.normal(size=side.sum()) + distance * np.repeat([1, -1], side) for side in sides]
    weights = [rng.uniform(0.5, 2, side.sum()) for side in sides]
    expected = [platt(s, *side, w) for s, side, w in zip(scores, sides, weights, strict=True)]
    actual = fit_sigmoids(np.concatenate(scores), sides, np.concatenate(weights))
    assert_allclose(actual, expected, atol=1e-3)


@pytest.mark.parametrize("scores", [[2.0, 2, 2, 2], [-1.0, -2, 1, 2]])
def test_scores_that_say_nothing_or_mislead_give_the_prior(scores):
    assert_allclose(fit_sigmoids(np.array(scores), np.array([[2, 2]]), np.ones(4)), 0, atol=1e-9)


@pytest.mark.parametrize("n_classes", [2, 3, 6])
def test_coupling_minimises_the_disagreement(n_classes):
    first, second = np.triu_indices(n_classes, 1)
    pairwise = np.random.default_rng(0).uniform(0.05, 0.95, (len(first), 4))
    for r, actual in zip(pairwise.T, couple(pairwise, first, second), strict=True):
        best = minimize(
            lambda p, r=r: np.sum(((1 - r) * p[first] - r * p[second]) ** 2),
            np.full(n_classes, 1 / n_classes),
            constraints=SUMS_TO_ONE,
            tol=1e-14,
        )
        assert_allclose(actual, best.x, atol=1e-5)


def test_agreement_moves_probabilities_as_little_as_it_can():
    given, winners = np.random.default_rng(0).dirichlet(np.ones(5), 20), np.arange(20) % 5
    adjusted = agree_with(given.copy(), winners)
    assert np.array_equal(adjusted.astype(np.float32).argmax(axis=1), winners)
    for start, winner, actual in zip(given, winners, adjusted, strict=True):
        leads = {"type": "ineq", "fun": lambda p, winner=winner: p[winner] - np.delete(p, winner)}
        nearest = minimize(
            lambda p, start=start: np.sum((p - start) ** 2),
            start,
            constraints=[SUMS_TO_ONE, leads],
            tol=1e-14,
        )
        assert_allclose(actual, nearest.x, atol=1e-5)


@pytest.mark.parametrize("offsets", [True, False])
@pytest.mark.parametrize("weight", [1, 1e18])
@pytest.mark.parametrize("lead", [-1, 0.5, 3, 50])
@pytest.mark.parametrize("k", [2, 7])
def test_no_softmax_has_a_lower_loss(k, lead, weight, offsets):
    rng = np.random.default_rng(0)
    labels = rng.integers(max(2, k - 1), size=200)  # of many classes, one never occurs
    evidence = rng.normal(size=(200, k)) + lead * np.eye(k)[labels] + np.arange(k) / k
    count = 200 * weight
    wanted = (count * np.eye(k)[labels] + 1 / k) / (count + 1) / 200

    def loss(theta):
        log_p = log_softmax(theta[0] * evidence + theta[1:], axis=1)
        return 2.5 / count * theta[1:] @ theta[1:] - np.vdot(wanted, log_p)

    found = fit_softmax(evidence, labels, np.full(200, weight), offsets=offsets)
    bounds = [(1e-3 / evidence.var(axis=1).mean() ** 0.5, None)]
    bounds += [(None, None) if offsets else (0, 0)] * k
    assert found[0] > 0
    assert found[1:].any() == offsets
    assert loss(found) <= minimize(loss, np.eye(k + 1)[0], bounds=bounds).fun + 1e-9
