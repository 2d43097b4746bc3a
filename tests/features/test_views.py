"""The maps of a table's columns, and what learns them, against plain versions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist

from gramian.features import views
from gramian.features.column_map import ColumnMap
from gramian.kernels.kernel import Kernel
from gramian.runtime.threads import Workers
from gramian.solvers.likelihood import Places, likelihood_gradients
from gramian.solvers.splits import split_gains


def untidy_columns(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    smooth, steps = rng.lognormal(size=(n_rows, 2)), rng.integers(0, [2, 7], (n_rows, 2))
    return np.column_stack((smooth, steps, np.full(n_rows, 3.0)))


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, np.float32, sparse.csr_array])
@pytest.mark.parametrize("mixes", [False, True])
def test_a_column_map_interpolates(form, mixes):
    rng, knots = np.random.default_rng(1), views.Knots.of(untidy_columns(300)).knots
    values = np.cumsum(rng.random(knots.shape) * (np.diff(knots, prepend=-np.inf) > 0), axis=1)
    mixing = rng.normal(size=(5, 3)) if mixes else None
    X = np.vstack((untidy_columns(100, 2), knots.T, [[-1e30] * 5, [1e30] * 5])).astype(np.float32)
    expected = np.transpose(list(map(np.interp, X.T, knots, values, strict=True)))
    rows = form(X.astype(np.float64))
    found = ColumnMap(knots, values, mixing).apply(rows)
    assert_allclose(found, expected @ mixing if mixes else expected, atol=1e-9)
    assert (rows != X).sum() == 0


@pytest.mark.parametrize(
    "fields",
    [
        (np.zeros((2, 3)), np.zeros((2, 3))),
        (np.zeros((2, 4)), np.zeros((2, 2))),
        (np.array([[1.0, 0]]), np.zeros((1, 2))),
        (np.array([[0, np.nan]]), np.zeros((1, 2))),
        (np.zeros((2, 4)), np.zeros((2, 4)), np.eye(3)),
    ],
)
def test_a_column_map_that_compiled_code_could_not_trust_is_refused(fields):
    with pytest.raises(ValueError, match=r"knots|mixing"):
        ColumnMap(*fields)


def finite_differences(loss, at):
    moves = 1e-5 * np.eye(at.size).reshape(-1, *at.shape)
    return np.reshape([(loss(at + move) - loss(at - move)) / 2e-5 for move in moves], at.shape)


@pytest.mark.parametrize("n_outputs", [1, 3])
def test_the_likelihoods_gradients(n_outputs):
    rng = np.random.default_rng(0)
    rows, Y = rng.normal(size=(15, 3)), rng.normal(size=(15, n_outputs))
    noise = rng.uniform(0.1, 0.3, 15)

    def loss(rows, noise):
        r = np.sqrt(3) * cdist(rows, rows)
        H = (1 + r) * np.exp(-r) + 1 + np.diag(noise)
        return (np.linalg.slogdet(H)[1] + 15 * np.log(np.vdot(Y, np.linalg.solve(H, Y)))) / 2

    by_cell, by_noise = likelihood_gradients(Kernel("matern32").curve, rows, Y, noise, Workers(1))
    assert_allclose(by_cell, finite_differences(lambda own: loss(own, noise), rows), atol=1e-6)
    expected = finite_differences(lambda log: loss(rows, noise * np.exp(log)), np.zeros(1))
    assert_allclose(by_noise, expected, atol=1e-6)


def test_a_gradient_by_cell_becomes_one_by_step():
    rng = np.random.default_rng(0)
    positions, steps, pulls = rng.uniform(0, 7, (20, 3)), rng.random((3, 8)), rng.random((20, 3))
    pulls -= pulls.mean(axis=0)  # as for any loss that depends on distances alone

    def mapped(steps):
        values = np.cumsum(steps, axis=1) - steps
        return np.transpose([np.interp(positions[:, at], range(8), values[at]) for at in range(3)])

    places, plain = Places.of(positions, 8), mapped(steps)
    assert_allclose(places.mapped(steps), plain - plain.mean(axis=0), atol=1e-6)
    expected = finite_differences(lambda own: np.vdot(pulls, mapped(own)), steps)
    assert_allclose(places.by_step(pulls, steps.shape), expected, atol=1e-8)


def plain_tree(bins, Y, gains):
    """Split one column wherever that saves most squared error, down to leaves of three rows."""

    def error(own):
        return ((Y[own] - Y[own].mean(axis=0)) ** 2).sum()

    sides = {cut: bins <= cut for cut in np.unique(bins)}
    left = {cut: error(s) + error(~s) for cut, s in sides.items() if min(s.sum(), (~s).sum()) >= 3}
    if left:
        side = sides[cut := min(left, key=left.get)]
        above = bins[~side].min()
        gains[cut:above] += np.sqrt(error(...) - left[cut]) / (above - cut)
        plain_tree(bins[side], Y[side], gains)
        plain_tree(bins[~side], Y[~side], gains)


class Resamples:
    """A random generator that notes the rows that it draws for the trees."""

    def __init__(self):
        self._rng = np.random.default_rng(1)
        self.random = self._rng.random

    def choice(self, *arguments, **options):
        self.samples = self._rng.choice(*arguments, **options)
        return self.samples


@pytest.mark.parametrize("n_outputs", [1, 3])
def test_split_gains_are_those_of_a_plain_search(n_outputs):
    rng, draws, expected = np.random.default_rng(0), Resamples(), np.zeros(32)
    bins = rng.integers(0, 32, (50, 1), np.uint8)
    Y, weights = 10 * rng.normal(size=(50, n_outputs)) + bins, 1.0 * (np.arange(50) > 4)
    found = split_gains(bins, 32, Y, weights, draws, Workers(1))
    for sample in draws.samples:
        plain_tree(bins[sample, 0], Y[sample], expected)
    assert draws.samples.min() > 4
    assert expected.sum() > 100
    assert_allclose(found[0], expected, atol=1e-6)


@pytest.mark.parametrize("learn", [views.stretched, views.ranked, views.mixed])
def test_a_view_lengthens_the_column_that_matters(learn):
    X = np.random.default_rng(0).normal(size=(200, 5))
    knots, rng = views.Knots.of(X), np.random.default_rng(0)
    target = np.sign(X[:, [2]])
    lesson = views.Lesson(knots, knots.positions(X), target, np.ones(200), rng, Workers(1))
    spreads = knots.view(learn(lesson)).apply(X).std(axis=0)
    assert spreads[2] > 2 * np.delete(spreads, 2).max()
