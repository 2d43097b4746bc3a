"""`Tuned` on very many rows, with the limits lowered so that a few thousand count as such."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import PredefinedSplit

from gramian import LSSVC, LSSVR, SVC, LogisticClassifier, Tuned
from gramian.io.arrays.stored_rows import Spool
from gramian.tuning import passes
from gramian.tuning.folds import dealing_order
from gramian.tuning.search import Search
from tests.many_rows import lower_row_limits


@pytest.fixture(autouse=True)
def _small_limits(monkeypatch):
    lower_row_limits(monkeypatch)


def saddle(n_rows=3000, width=3):
    X = np.random.default_rng(0).normal(size=(n_rows, width))
    return X, X[:, 0] * X[:, 1]


def in_blocks(X, size=700):
    spool = Spool()
    for start in range(0, len(X), size):
        spool.add(X[start : start + size])
    return spool.rows()


@pytest.mark.parametrize("family", [LSSVC, LSSVR])
def test_where_the_rows_are_kept_changes_nothing(family, tmp_path):
    X, y = saddle()
    X[::50, 2], y = np.nan, y > 0 if family is LSSVC else y
    np.save(tmp_path / "X.npy", X[500:])
    held = Tuned(family()).fit(X[500:], y[500:])
    assert held.best_estimator_.n_centers == "auto"
    assert held.best_estimator_.n_centers_ > 20  # the search's number
    assert held.score(X[:500], y[:500]) > 0.9
    outputs = "predict_proba" if family is LSSVC else "predict"
    for rows in np.load(tmp_path / "X.npy", mmap_mode="r"), in_blocks(X[500:]):
        other = Tuned(family()).fit(rows, y[500:])
        assert other.best_params_ == held.best_params_
        assert other.table_.n_missing_.tolist() == [0, 0, 50]
        assert_allclose(getattr(other, outputs)(rows), getattr(held, outputs)(X[500:]), atol=5e-3)


def test_the_final_fit_is_the_plain_one_on_all_rows():
    X, y = saddle()
    weights, cv = np.arange(3000) % 3, PredefinedSplit(np.arange(3000) % 2)
    tuned = Tuned(LSSVR(), cv=cv, scale=False).fit(in_blocks(X), y, weights)
    plain = LSSVR(**tuned.best_params_).fit(X, y, weights)
    assert_allclose(tuned.predict(X), plain.predict(X), atol=5e-3)


def test_a_memory_map_is_not_copied(tmp_path, monkeypatch):
    X, y = saddle(30_000, 200)
    np.save(tmp_path / "X.npy", X)
    monkeypatch.setattr(passes, "_BLOCK_CELLS", 1)
    monkeypatch.setattr(passes, "_FEWEST_ROWS", 1000)
    model, mapped = Tuned(LSSVC(C=2, gamma=0.01), n_jobs=1), np.load(tmp_path / "X.npy", "r")
    model.fit(X[:3000], y[:3000] > 0)  # loads the compiled code
    tracemalloc.start()
    model.fit(mapped, y > 0).predict(mapped)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 3


def test_a_list_goes_low_rank_beyond_the_stated_rows():
    X, y = saddle()
    model = Tuned([SVC(), LSSVC(), LogisticClassifier()]).fit(X, y > 0)
    assert isinstance(model.best_estimator_, LSSVC)
    assert model.best_estimator_.n_centers_
    assert model.notes_ == [
        "SVC was left out: it is slow beyond 1,000 rows.",
        "Settings were chosen and scored on 600 of the 3,000 rows.",
        "The search used 20 landmarks.",
    ]


def test_default_landmarks_leave_room_for_the_targets(monkeypatch, set_memory):
    lower_row_limits(monkeypatch, centres=400)
    set_memory(4e6)
    X, y = saddle(3000, 10)
    model = Tuned(LSSVR(C=10, gamma=0.1)).fit(X, y)
    assert model.best_estimator_.n_centers_ == 185 == LSSVR().fit(X, y).n_centers_
    assert "only 185 landmarks" in model.notes_[-1]


def test_counters_gaps_and_infinity_outside_the_sample_are_seen():
    X, y = saddle()
    frame = pd.DataFrame(X, columns=list("abc")).assign(line=np.arange(3000), town="x")
    frame.loc[::2, "town"], frame.loc[:29, "town"], frame.loc[2999, "c"] = "y", None, np.nan
    table = Tuned(LSSVR()).fit(frame, y).table_
    assert_array_equal(table.kinds_, ["number"] * 3 + ["identifier", "text"])
    assert_array_equal(table.n_missing_, [0, 0, 1, 0, 30])
    for row in 2998, dealing_order(y, False, np.random.RandomState(0))[0]:
        spoiled = frame.copy()
        spoiled.loc[row, "c"] = np.inf
        for rows in spoiled, spoiled[list("abc")].to_numpy(), spoiled[list("abc")]:
            for given in rows, in_blocks(rows):
                with pytest.raises(ValueError, match=f"inf.* row {row},"):
                    Tuned(LSSVR()).fit(given, y)


@pytest.mark.parametrize(
    ("model", "n_rows", "limit", "message"),
    [
        (SVC(), 3000, 1e6, r"cannot train in passes: 3,000 rows .* 2.4 MB .*--method lssvm"),
        (LSSVC(n_centers=None), 3000, 2e7, r"is exact: 3,000 rows need about 108.0 MB"),
        (LSSVC(n_centers=None), 900, 5e6, r"is exact: 900 rows .* default landmarks would fit"),
        (LSSVC(n_centers=800), 3000, 5e6, r"Up to 303 centres"),
        (LSSVC(), 3000, 2e5, r"Even in passes, .* at most 892 of them"),
    ],
)
def test_what_cannot_fit_is_refused_before_the_search(
    model, n_rows, limit, message, monkeypatch, set_memory
):
    X, y = saddle(n_rows, 40)
    set_memory(limit)
    monkeypatch.delattr(Search, "run")
    with pytest.raises(ValueError, match=message):
        Tuned(model).fit(X, y > 0)
