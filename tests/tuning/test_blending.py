"""The held-out outputs that a blend is built from, and its weights, against plain versions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sklearn.base import clone
from sklearn.model_selection import GroupKFold

from gramian import LSSVC, LSSVR
from gramian.estimators.path import Fold, HeldOut, Trial
from gramian.runtime.threads import Workers
from gramian.tuning.auto.log_target import find_log_target
from gramian.tuning.auto.weights import MOST_MEMBERS, Panel
from tests.support import scores


@pytest.mark.parametrize("n_folds", [1, 3])
@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize("model", [LSSVR(gamma=0.3), LSSVR(kernel="linear"), LSSVC(gamma=0.3)])
def test_units_are_held_out_as_by_refitting_without_each(model, size, n_folds):
    rng = np.random.default_rng(0)
    X, weights, units = (
        rng.normal(size=(24, 3)),
        rng.uniform(0.5, 2, 24),
        rng.permutation(24) // size,
    )
    classes = np.arange(3) if isinstance(model, LSSVC) else None
    y = rng.normal(size=24) if classes is None else np.arange(24) % 3
    folds = [Fold(*split) for split in GroupKFold(3).split(X, y, units)][:n_folds]
    (outputs,) = model._path(Trial(X, y, classes, weights, folds, Workers(1), units), [{"C": 5}])

    def refitted(row):
        kept = units != units[row]
        return scores(clone(model).set_params(C=5).fit(X[kept], y[kept], weights[kept]), X[[row]])

    for output, fold in zip(outputs, folds, strict=True):
        found = output.predictions if classes is None else output.decision
        assert_allclose(found, np.concatenate([refitted(row) for row in fold.test]), atol=1e-4)


def panel_of(errors, weights=None):
    """For candidates x rows errors on a target of 0, in five folds."""
    rows = np.arange(errors.shape[1])
    folds = [Fold(np.setdiff1d(rows, test), test) for test in np.split(rows, 5)]
    weights = np.ones(len(rows)) if weights is None else weights
    trial = Trial(rows[:, None], 0.0 * rows, None, weights, folds, Workers(1))
    return Panel([[HeldOut(own[fold.test]) for fold in folds] for own in errors], trial, weights)


def test_the_weights_are_those_of_a_general_solver():
    rng = np.random.default_rng(0)
    errors, weights = rng.normal(size=(4, 20_000)) * [[1], [1.2], [1.4], [0.3]], rng.random(20_000)
    errors[3] += 1.3 * errors[0]  # it would want a weight below 0
    errors[2, weights < 0.2] *= 3

    def loss(shares):
        return np.average((shares @ errors) ** 2, weights=weights)

    whole = {"type": "eq", "fun": lambda shares: shares.sum() - 1}
    best = minimize(loss, np.full(4, 0.25), bounds=[(0, 1)] * 4, constraints=whole, tol=1e-12).x
    found = panel_of(errors, weights).choose()
    assert (found > 0).tolist() == [True, True, True, False]
    assert_allclose(found, best, atol=0.02)
    assert loss(found) < 1.002 * loss(best)


def test_members_are_few_and_a_copy_adds_nothing():
    errors = np.random.default_rng(0).normal(size=(7, 20_000))
    assert np.count_nonzero(panel_of(errors).choose()) == MOST_MEMBERS
    assert np.count_nonzero((panel := panel_of(errors[[0, 0]])).choose()) == 1
    assert panel.ties(0, panel.crossed(np.array([0, 1.0])))
    assert panel_of(errors[:2] * [[0], [1]]).choose().tolist() == [1, 0]


def test_a_folds_residuals_owe_nothing_to_weights_fitted_on_it():
    errors = np.random.default_rng(0).normal(size=(2, 500))
    errors[:, 0] = 1, 0  # so that this row's residual is the first weight
    before = panel_of(errors).crossed(np.ones(2))[0]
    errors[0, 1:100] *= 10
    assert 0.3 < before < 0.7
    assert_allclose(panel_of(errors).crossed(np.ones(2))[0], before)


def test_a_log_target_is_for_long_tails_and_comes_back_with_the_right_mean():
    rng = np.random.default_rng(0)
    logs, noise = rng.normal(size=(2, 2000))
    assert find_log_target(logs, 0.0) is find_log_target(0 * logs, 0.0) is None
    log = find_log_target(y := np.exp(logs + noise) - 5, -5.0)
    assert_allclose(log.undo(log.apply(y)), y, atol=1e-9)
    assert log.unbiased(logs, y, np.ones(2000)).factor == pytest.approx(np.exp(0.5), rel=0.1)
    assert np.isfinite(log.undo(np.array([1e9]))).all()
