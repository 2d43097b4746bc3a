"""With no options, untidy rows give the model that tidy ones would."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

import gramian
from gramian import LSSVC, LSSVR, SVC, SVR, LogisticClassifier, OneClassSVM, Tuned
from gramian.features.outliers import find_compression
from gramian.tuning import budget
from tests.support import onnx_runtime

RNG = np.random.default_rng(0)
X = RNG.normal(size=(1400, 4))
Y = X[:, 0] + 0.3 * X[:, 1] > 0
TARGET = np.sin(X[:, 0]) + X[:, 1] + 0.1 * RNG.normal(size=len(X))
NOISE = RNG.integers(0, 2, len(X))
TRAIN, TEST = slice(400), slice(400, None)


def memoriser(**options):
    return Tuned(KNeighborsClassifier(1), **options)


@pytest.mark.parametrize("cv", [None, 3])
@pytest.mark.parametrize(
    "form", [np.asarray, sparse.csr_array, lambda X: pd.DataFrame(X).add_prefix("x").reset_index()]
)
def test_copies_are_held_out_together(form, cv):
    rows = np.tile(np.arange(200), 3)
    assert memoriser(cv=cv).fit(form(X[rows]), NOISE[rows]).best_score_ < 0.62


def test_a_given_splitter_is_followed_exactly():
    rows = np.tile(np.arange(200), 3)
    assert memoriser(cv=KFold(3)).fit(X[rows], NOISE[rows]).best_score_ == 1


@pytest.mark.parametrize("levels", [(2, 3), (5, 3), (12, 2)])
def test_rows_that_merely_coincide_validate_well(levels):
    rng = np.random.default_rng(1)
    cells = rng.integers(levels[0], size=(1500, levels[1]))
    labels = rng.integers(2, size=(levels[0],) * levels[1])[tuple(cells.T)]
    assert memoriser().fit(cells, labels).best_score_ > 0.98


def replicates(name, spread=0.05, ids=lambda numbers: [f"S{n}" for n in numbers]):
    rows = np.repeat(np.arange(100), 4)
    near = X[rows] + spread * np.random.default_rng(2).normal(size=(400, 4))
    return pd.DataFrame(near).add_prefix("x").assign(**{name: ids(rows)}), NOISE[rows]


@pytest.mark.parametrize("ids", [np.asarray, lambda numbers: [f"S{n}" for n in numbers]])
def test_replicates_that_share_a_key_are_held_out_together(ids):
    model = memoriser().fit(*replicates("sample_id", ids=ids))
    assert model.best_score_ < 0.68
    assert model.table_.kinds_[-1] == "identifier"


def test_other_columns_are_no_key():
    for frame, y in replicates("variety"), replicates("store_id", spread=3):
        assert memoriser().fit(frame, y).table_.kinds_[-1] == "text"


def test_a_comparison_keeps_copies_and_replicates_on_one_side():
    rows = np.tile(np.arange(200), 3)
    for data in (X[rows], NOISE[rows]), replicates("sample_id"), replicates("id", ids=np.asarray):
        result = gramian.compare(*data, methods=[KNeighborsClassifier(1)])
        assert result.to_frame()["accuracy"].iloc[0] < 0.75


def spoilt(values, wild, count=1):
    values = values[TRAIN].copy()
    values.reshape(len(values), -1)[5 : 5 + count, 0] = wild
    return values


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("wild", [9999999, -1e300, 200])
def test_a_wild_cell_costs_under_a_point(form, wild):
    model = Tuned([SVC(), LogisticClassifier()])
    clean = model.fit(form(X[TRAIN]), Y[TRAIN]).score(X[TEST], Y[TEST])
    assert model.fit(form(spoilt(X, wild)), Y[TRAIN]).score(X[TEST], Y[TEST]) > clean - 0.01
    assert "at row 5, column 0" in model.notes_[0]


def test_a_wild_cell_does_not_fill_the_gaps():
    rows = spoilt(X, 9999999)
    rows[50:150, 0] = np.nan
    assert abs(gramian.TableFeatures().fit(rows).fill_values_[0]) < 0.2


@pytest.mark.parametrize("estimator", [SVR(), LSSVR(), KNeighborsRegressor()])
@pytest.mark.parametrize("count", [1, 6])
def test_wild_targets_are_left_out(estimator, count):
    model = Tuned(estimator)
    clean = model.fit(X[TRAIN], TARGET[TRAIN]).score(X[TEST], TARGET[TEST])
    model.fit(X[TRAIN], spoilt(TARGET, 9999999, count))
    assert model.score(X[TEST], TARGET[TEST]) > clean - 0.01
    assert "9999999 at row 5" in model.notes_[0]


def test_huge_targets_that_the_features_explain_are_learnt():
    y = TARGET + 1000 * (X[:, 2] > 1.9)
    assert Tuned(LSSVR()).fit(X[:700], y[:700]).score(X[700:], y[700:]) > 0.5


def test_real_tails_keep_their_information():
    rng = np.random.default_rng(3)
    assert find_compression(rng.lognormal(0, 1.5, (1000, 20))) is None
    rows, y = X.copy(), Y.astype(int)
    rows[::70, 0], y[::70], rows[1::70, 0], y[1::70] = 1e4, 2, 2e4, 3
    model = Tuned(SVC()).fit(rows[:1000], y[:1000])
    right = model.predict(rows[1000:]) == y[1000:]
    assert right[y[1000:] > 1].all()
    assert right.mean() > 0.97


def test_compression_is_saved_and_exported(tmp_path):
    rows = spoilt(X, 9999, 6)
    model = Tuned(LSSVC(), scoring="f1").fit(rows, X[TRAIN, 1] + X[TRAIN, 2] > 1.5)
    gramian.save(model, tmp_path / "model")
    assert (gramian.load(tmp_path / "model").predict(rows) == model.predict(rows)).all()
    gramian.export(model, tmp_path / "model.onnx", double=True)
    labels, chances = (
        onnx_runtime().InferenceSession(tmp_path / "model.onnx").run(None, {"X": rows})
    )
    assert (labels == model.predict(rows)).all()
    np.testing.assert_allclose(chances, model.predict_proba(rows), atol=1e-3)


@pytest.mark.parametrize("n_stray", [3, 40])
def test_stray_labels_do_not_stop_the_search(n_stray):
    rows = np.random.default_rng(4).uniform(0, 3, (1200, 2))
    y = rows.astype(int).sum(axis=1) % 2
    y[:n_stray] = 2 + np.arange(n_stray)
    model = Tuned(SVC()).fit(rows[:600], y[:600])
    assert model.score(rows[600:], y[600:]) > 0.9


def test_a_novelty_search_asks_for_its_own_labels():
    with pytest.raises(ValueError, match="1 for each inlier and -1 for each outlier"):
        Tuned(OneClassSVM(), scoring="f1").fit(X[TRAIN], Y[TRAIN].astype(int))


def test_a_far_feature_number_costs_nothing(tmp_path):
    narrow = sparse.csr_array(X[TRAIN])
    columns = np.array([0, 7, 2**20, 2**24])[narrow.indices]
    wide = sparse.csr_array((narrow.data, columns, narrow.indptr), (400, 2**24 + 1))
    model = Tuned(SVC()).fit(wide, Y[TRAIN])
    gramian.save(model, tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 200_000
    assert gramian.load(tmp_path / "model").score(wide, Y[TRAIN]) > 0.97


def test_too_many_classes_are_refused_with_the_estimate():
    with pytest.raises(ValueError, match=r"10,000 classes .* needs about [\d.,]+ GB"):
        Tuned([SVC(), LSSVC()]).fit(RNG.normal(size=(30_000, 2)), np.arange(30_000) % 10_000)


def test_the_search_leaves_time_for_the_refit(monkeypatch):
    monkeypatch.setattr(budget, "working_time", lambda: 0.0)
    lefts = [budget.TimeBudget(10, refit, 0.0).left for refit in (0, 5, 12, 100)]
    assert lefts == [10, 6.5, 1.5, 10]
    assert "max_time=10" in budget.TimeBudget(10, 0, -15.0).overrun()[0]
    assert not budget.TimeBudget(10, 0, -13.0).overrun()
