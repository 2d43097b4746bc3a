"""Least squares in overlapping parts, against exact fits and a plain walk to each row's cell."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from gramian import LSSVC, LSSVR
from gramian.solvers.partition import partition
from tests.support import plain_kernel

RNG = np.random.default_rng(0)
X, NEW = RNG.uniform(-1, 1, (2, 900, 2))
SETTINGS = {"C": 100, "gamma": 30}


def ripples(X):
    return np.sin(8 * X[:, 0]) * np.cos(7 * X[:, 1])


Y = ripples(X) + 0.05 * RNG.normal(size=len(X))


def cell_of(row, normals, cuts):
    first, stop = 0, len(cuts) + 1
    while stop - first > 1:
        middle = (first + stop) // 2
        later = row @ normals[middle - 1] > cuts[middle - 1]
        first, stop = (middle, stop) if later else (first, middle)
    return first


def error(model):
    return np.sqrt(np.mean((model.predict(NEW) - ripples(NEW)) ** 2))


@pytest.fixture(scope="module")
def model():
    return LSSVR(**SETTINGS, part_size=200).fit(X, Y)


def test_parts_are_nearly_as_good_as_the_exact_fit(model):
    assert error(model) < 1.5 * error(LSSVR(**SETTINGS).fit(X, Y))
    assert error(model) < error(LSSVR(**SETTINGS, n_centers=50).fit(X, Y)) / 3


def test_a_row_is_scored_by_the_trend_and_its_own_part(model):
    whole = model.to_record().expansion

    def scores(each):
        return plain_kernel(each.kernel, NEW, each.centres) @ each.dual_coef[0] + each.bias

    cells = [cell_of(row, whole.normals, whole.cuts) for row in NEW]
    expected = scores(whole.trend) + np.choose(cells, [scores(part) for part in whole.parts])
    assert len(set(cells)) == len(whole.parts) == 7
    assert_allclose(model.predict(NEW), expected, atol=1e-3)
    assert_allclose(model.predict(NEW[:1]), expected[:1], atol=1e-3)


def test_each_part_is_a_shrunk_exact_fit_to_what_the_trend_leaves(model):
    whole, targets = model.to_record().expansion, dict(zip(X[:, 0], Y, strict=True))
    trend, found, exact = whole.trend, [], []
    for part in whole.parts:
        left = [targets[value] for value in part.centres[:, 0]] - trend.bias
        left -= plain_kernel(trend.kernel, part.centres, trend.centres) @ trend.dual_coef[0]
        found.append(part.dual_coef[0])
        exact.append(LSSVR(**SETTINGS).fit(part.centres, left).dual_coef_[0])
    found, exact = np.concatenate(found), np.concatenate(exact)
    factor = found @ exact / (exact @ exact)
    assert 0.8 < factor < 1.001
    assert_allclose(found, factor * exact, atol=0.01 * exact.std())


@pytest.mark.parametrize("rows", [X, X.round(1), X + 1e6])
def test_every_row_is_in_the_part_of_its_cell(rows):
    normals, cuts, parts = partition(rows, np.arange(900), 100, np.random.default_rng(0))
    assert {len(part) for part in parts} == {100}
    assert all(at in parts[cell_of(row, normals, cuts)] for at, row in enumerate(rows))


def test_threads_sparse_rows_and_pickling_change_nothing(model):
    expected = model.predict(NEW)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(NEW), expected)
    assert_array_equal(LSSVR(**SETTINGS, part_size=200, n_jobs=1).fit(X, Y).predict(NEW), expected)
    other = LSSVR(**SETTINGS, part_size=200).fit(sparse.csr_array(X), Y)
    assert_allclose(other.predict(sparse.csr_array(NEW)), expected, atol=1e-3)


def test_a_far_feature_number_costs_nothing(model):
    wide, new = (
        sparse.csr_array((own.ravel(), np.tile([3, 2**24], 900), np.arange(0, 1801, 2)))
        for own in (X, NEW)
    )
    other = LSSVR(**SETTINGS, part_size=200).fit(wide, Y)
    assert len(pickle.dumps(other)) < 200_000
    assert_allclose(other.predict(new), model.predict(NEW), atol=1e-3)


def test_rows_without_weight_count_for_nothing():
    weights = 1.0 * (np.arange(900) % 10 > 0)
    spoilt = np.where(weights, Y, 1000)
    assert error(LSSVR(**SETTINGS, part_size=200).fit(X, spoilt, weights)) < 0.1


@pytest.mark.parametrize("rows", [np.zeros((300, 2)), np.sign(X[:300])])
def test_few_distinct_rows(rows):
    y = rows[:, 0] * rows[:, 1] + 1
    assert_allclose(LSSVR(C=100, part_size=40).fit(rows, y).predict(rows), y, atol=0.01)


def test_several_classes():
    labels, truth = (np.digitize(ripples(rows), [-0.3, 0.3]) for rows in (X, NEW))
    exact = LSSVC(**SETTINGS).fit(X, labels).score(NEW, truth)
    assert LSSVC(**SETTINGS, part_size=200).fit(X, labels).score(NEW, truth) > exact - 0.03


def test_few_rows_are_fitted_exactly():
    found = LSSVR(part_size=200).fit(X[:200], Y[:200]).predict(NEW)
    assert_array_equal(found, LSSVR().fit(X[:200], Y[:200]).predict(NEW))


@pytest.mark.parametrize(
    "options",
    [{"kernel": "linear"}, {"n_centers": None}, {"multiclass": "ovo"}, {"robust": "huber"}],
)
def test_settings_that_need_all_the_rows_are_refused(options):
    with pytest.raises(ValueError, match="part_size does not go with"):
        LSSVC(part_size=100, **options).fit(X, Y > 0)
