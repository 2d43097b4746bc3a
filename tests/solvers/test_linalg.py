"""The shared pieces of linear algebra, against their plain definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gramian.runtime.threads import Workers
from gramian.solvers.linalg.factors import BLOCK, cholesky_with_jitter
from gramian.solvers.linalg.lbfgs import History


@pytest.mark.parametrize("size", [5, 2 * BLOCK + 7])
def test_the_first_jitter_that_works_is_used_and_failures_leave_no_trace(size):
    Z = np.random.default_rng(0).normal(size=(size, size - 1))
    H = Z @ Z.T - 1e-3 * np.eye(size)
    with Workers(1) as workers:
        factor = cholesky_with_jitter(np.tril(H), np.array([0, 1e-4, 1e-2, 1]), workers)
        with pytest.raises(np.linalg.LinAlgError, match="singular"):
            cholesky_with_jitter(H.copy(), np.array([0, 1e-4]), workers)
    U = np.triu(factor.upper)
    assert_allclose(U.T @ U, H + 1e-2 * np.eye(size), atol=1e-9)


def test_the_two_loops_equal_the_dense_updates_of_the_last_steps():
    rng = np.random.default_rng(0)
    steps, scales, gradient = rng.normal(size=(5, 6)), rng.random(6) + 1, rng.normal(size=6)
    history, inverse = History(3, 6), np.eye(6) / 2
    for step in steps:
        history.add(step, scales * step)
        history.add(step, -step)  # of negative curvature
    for step in steps[-3:]:
        change = scales * step
        V = np.eye(6) - np.outer(change, step) / (step @ change)
        inverse = V.T @ inverse @ V + np.outer(step, step) / (step @ change)
    assert_allclose(history.direction(gradient, lambda g: g / 2, None), -inverse @ gradient)
