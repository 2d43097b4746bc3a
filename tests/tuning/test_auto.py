"""`AutoClassifier` and `AutoRegressor`, used as any other estimator would be."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone, is_classifier
from sklearn.metrics import get_scorer, log_loss
from sklearn.model_selection import KFold, LeaveOneOut, ShuffleSplit, TimeSeriesSplit
from sklearn.utils.estimator_checks import parametrize_with_checks

import gramian
from gramian import AutoClassifier, AutoRegressor, Tuned
from gramian.estimators.path import Fold, Trial
from gramian.io.arrays.stored_rows import Spool
from gramian.runtime.threads import Workers
from gramian.tuning.auto.recipes import table_recipes
from tests.many_rows import lower_row_limits
from tests.support import onnx_runtime, other_threads

RNG = np.random.default_rng(0)
X = RNG.normal(size=(1100, 4))
Y = 1 * ((X[:, 0] > 0) ^ (X[:, 1] > 0.5))
TARGET = np.exp(X[:, 0]) + 2 * (X[:, 1] > 0) + 0.2 * RNG.normal(size=len(X))
NOISE = RNG.integers(0, 2, len(X))
TRAIN, TEST = slice(100), slice(100, None)
HALVES = KFold(2)  # each fold learns views of its own, so few folds are quick


def target_of(model):
    return Y if is_classifier(model) else TARGET


def fitted(model, rows=X, y=None, **options):
    return model.fit(rows[TRAIN], (target_of(model) if y is None else y)[TRAIN], **options)


def assert_blends_well(model, rows=X, y=None, least=0.8):
    """No plain model passes: the steps in the targets call for a learnt view."""
    assert model.views_[0] not in ("shared", "columns")
    assert model.score(rows[TEST], (target_of(model) if y is None else y)[TEST]) > least


def outputs(model, rows=X[TEST]):
    return model.predict_proba(rows) if is_classifier(model) else model.predict(rows)


@pytest.fixture(scope="module", params=[AutoClassifier, AutoRegressor])
def blend(request):
    return fitted(request.param(cv=HALVES))


# With time for a whole search in each of their fits, the checks take minutes.
@parametrize_with_checks([AutoClassifier(max_time=1e-9), AutoRegressor(max_time=1e-9)])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_blend_beats_the_plain_search_and_describes_its_members(blend):
    plain = fitted(Tuned(blend._estimators(), cv=HALVES))
    errors = [1 - each.score(X[TEST], target_of(blend)[TEST]) for each in (blend, plain)]
    assert errors[0] < 0.9 * errors[1]
    assert len(blend.estimators_) == len(blend.views_) == len(blend.weights_) <= 4
    assert blend.weights_ == sorted(blend.weights_, reverse=True)
    assert sum(blend.weights_) == pytest.approx(1)
    assert blend.best_params_.items() <= blend.best_estimator_.get_params().items()
    assert blend.cv_results_["mean_test_score"][blend.best_index_] == blend.best_score_


def test_a_blend_survives_pickling_and_saving(blend, tmp_path):
    gramian.save(blend, tmp_path / "model")
    for other in pickle.loads(pickle.dumps(blend)), gramian.load(tmp_path / "model"):
        assert_array_equal(outputs(other), outputs(blend))
        assert (other.views_, other.weights_) == (blend.views_, blend.weights_)


def test_a_rows_answer_depends_on_no_other_row_and_no_format(blend):
    expected = outputs(blend)
    assert_allclose(outputs(blend, X[[100]]), expected[:1], atol=1e-5)
    assert_allclose(outputs(blend, sparse.csr_array(X[TEST])), expected, atol=1e-5)


def test_threads_and_progress_change_nothing(blend, capsys):
    for n_jobs in 1, 3:
        other = fitted(clone(blend).set_params(n_jobs=n_jobs, verbose=True))
        assert_array_equal(outputs(other), outputs(blend))
        assert "Searching" in capsys.readouterr().err


def test_huge_and_tiny_values(blend):
    size = 1e150 if is_classifier(blend) else 1e-150
    assert_blends_well(fitted(clone(blend), size * X), size * X)


@pytest.mark.parametrize("after", [2, 30])
def test_ctrl_c_stops_the_search_and_keeps_the_earlier_fit(blend, after):
    model, calls, before = pickle.loads(pickle.dumps(blend)), [], other_threads()

    def scorer(model, X, y):
        calls.append(model.predict(X))
        if len(calls) == after:
            raise KeyboardInterrupt  # a real signal is ignored where tests run in the background
        return -np.mean((calls[-1] - y) ** 2)

    with pytest.raises(KeyboardInterrupt):
        fitted(model.set_params(scoring=scorer))
    assert other_threads(before) <= before
    assert_array_equal(outputs(model), outputs(blend))


def frame(X):
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta((100 * X[:, 3]).astype(int), "D")
    gaps = np.where(np.arange(len(X)) % 7, X[:, 2], np.nan)
    side = np.array(["low", "middle", "high"])[np.digitize(X[:, 1], [0, 0.5])]
    return pd.DataFrame({"size": X[:, 0], "side": side, "gaps": gaps, "day": days, "same": 1.0})


def integers(X):
    return (20 * X).astype(np.int8)


@pytest.mark.parametrize(
    ("auto", "form"),
    [
        (AutoClassifier, frame),
        (AutoRegressor, integers),
        (AutoRegressor, np.float32),
        (AutoClassifier, sparse.csr_array),
    ],
)
def test_kinds_of_rows(auto, form):
    assert_blends_well(fitted(auto(cv=HALVES), form(X)), form(X))


def test_very_wide_sparse_rows_get_a_small_plain_model(tmp_path):
    narrow = sparse.csr_array(X)
    columns = np.array([0, 7, 2**20, 2**24])[narrow.indices]
    wide = sparse.csr_array((narrow.data, columns, narrow.indptr), (len(X), 2**24 + 1))
    gramian.save(fitted(AutoClassifier(cv=HALVES), wide), tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 200_000
    assert gramian.load(tmp_path / "model").score(wide[TEST], Y[TEST]) > 0.8


def test_one_column_of_twenty_rows():
    model = AutoRegressor().fit(X[:20, :1], np.sin(X[:20, 0]))
    assert model.score(X[TEST, :1], np.sin(X[TEST, 0])) > 0.8
    with pytest.raises(ValueError, match="Spectra need 2 to 20,000 numeric columns, not 1"):
        model.set_params(spectra=True).fit(X[:20, :1], Y[:20])


def test_constant_columns_and_constant_targets():
    assert_allclose(fitted(AutoRegressor(cv=HALVES), y=0 * TARGET + 3).predict(X), 3)
    chances = fitted(AutoClassifier(cv=HALVES), 0 * X).predict_proba(0 * X[:1])
    assert chances[0, 1] == pytest.approx(Y[TRAIN].mean(), abs=0.1)


@pytest.mark.parametrize("auto", [AutoClassifier, AutoRegressor])
def test_rows_without_weight_teach_nothing(auto):
    weights, model = np.resize([1, 0, 3, 1, 2], 100), auto(cv=HALVES)
    spoilt = np.where(np.resize(weights, len(X)), y := target_of(model), 1 - y)
    assert_blends_well(fitted(model, y=spoilt, sample_weight=weights), least=0.75)


def test_class_weights_move_the_boundary():
    y = X[:, 0] + RNG.normal(size=len(X)) > 1.2
    plain, weighted = (
        fitted(AutoClassifier(cv=HALVES, class_weight=weight), y=y).predict(X[y]).mean()
        for weight in (None, "balanced")
    )
    assert weighted > plain + 0.1


@pytest.mark.parametrize(
    "cv",
    [
        LeaveOneOut(),
        ShuffleSplit(2, test_size=0.4, random_state=0),
        TimeSeriesSplit(2),
        [(np.arange(60), np.arange(60, 100))],
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_any_splitter(cv):
    assert_blends_well(fitted(AutoRegressor(cv=cv)))


def test_folds_that_leave_a_view_no_rows():
    weights, rows = 1.0 * (np.arange(100) >= 35), np.arange(100)
    assert_blends_well(fitted(AutoRegressor(cv=TimeSeriesSplit(2)), sample_weight=weights))
    assert fitted(AutoRegressor(cv=[(rows, rows)])).best_score_ > 0.99


def own_log_loss(model, X, y):
    return -log_loss(y, model.predict_proba(X))


def own_score(model, X, y):
    return model.score(X, y)


@pytest.mark.parametrize(
    ("auto", "scoring", "least"),
    [
        (AutoClassifier, "roc_auc", 0.97),
        (AutoClassifier, own_log_loss, -0.25),
        (AutoRegressor, own_score, 0.8),
        (AutoRegressor, "neg_mean_absolute_error", -0.4),
    ],
)
def test_any_scorer(auto, scoring, least):
    model = fitted(auto(cv=HALVES, scoring=scoring))
    assert_blends_well(model, least=least)
    rows = X[TEST], target_of(model)[TEST]
    assert model.score(*rows) == get_scorer(scoring)(model, *rows)


def test_a_scorer_that_reads_the_model_gets_a_plain_one():
    model = fitted(AutoRegressor(cv=HALVES, scoring=lambda model, X, y: -len(model.support_)))
    assert "no blend could be scored" in model.notes_[0]
    assert model.weights_ == [1.0]


def test_probabilities_are_calibrated_and_predict_suits_the_scorer():
    chances = expit(3.0 * (X[:, 0] > 0.7) + 1.5 * (X[:, 1] > 0) - 3.5)
    y = np.random.default_rng(1).random(len(X)) < chances
    model = AutoClassifier(scoring="balanced_accuracy").fit(X[:400], y[:400])
    found, truth = model.predict_proba(X[400:])[:, 1], chances[400:]
    for third in np.array_split(found.argsort(), 3):
        assert found[third].mean() == pytest.approx(truth[third].mean(), abs=0.07)
    assert model.threshold_ < 0.4
    assert_array_equal(model.predict(X[400:]), found > model.threshold_)


def test_noise_scores_at_chance():
    rows, values = np.split(np.random.default_rng(1).normal(size=(150, 41)), [40], axis=1)
    # Chance has a deviation of 0.04 here, and any search reports the luckiest of its settings.
    model = AutoClassifier().fit(rows, y := values[:, 0] > 0)
    assert model.best_score_ < min(0.65, Tuned(model._estimators()).fit(rows, y).best_score_ + 0.03)
    assert AutoRegressor().fit(rows, values[:, 0]).best_score_ < 0.08


@pytest.mark.parametrize("cv", [KFold(3), KFold(20), TimeSeriesSplit(2)])
def test_a_view_never_learns_from_the_targets_that_score_it(cv):
    folds = [Fold(*split) for split in cv.split(X[:40])]

    def last_views(y):
        trial = Trial(X[:40], y, None, np.ones(40), folds, Workers(1))
        recipes = table_recipes(trial, np.arange(40), trial.weights, None, (gramian.LSSVR(), None))
        return np.array([[own.apply(X) for own in each.view.by_fold[-1:]] for each in recipes])

    changed = TARGET[:40].copy()
    changed[folds[-1].test] = 0
    assert_array_equal(last_views(changed), last_views(TARGET[:40]))


def test_replicates_and_groups_are_held_out_together():
    rows = np.repeat(np.arange(60), 3)
    near = X[rows] + 0.02 * np.random.default_rng(1).normal(size=(180, 4))
    keyed = pd.DataFrame(near).add_prefix("x").assign(sample_id=[f"S{n}" for n in rows])
    for given, groups in (keyed, None), (near, rows):
        assert AutoClassifier(cv=3).fit(given, NOISE[rows], groups=groups).best_score_ < 0.75


def test_a_wild_cell_and_a_wild_target_are_named_and_exported(tmp_path):
    rows, y = X.copy(), TARGET.copy()
    rows[5, 0], rows[::9, 2], y[7] = 9999999, np.nan, 9999999
    assert_blends_well(model := fitted(AutoRegressor(cv=HALVES), rows, y))
    assert all(f"9999999 at row {row}" in " ".join(model.notes_) for row in (5, 7))
    (path,) = gramian.export(model, tmp_path / "model.onnx", double=True)
    (found,) = onnx_runtime().InferenceSession(path).run(None, {"X": rows})
    assert_allclose(found, model.predict(rows), atol=1e-4)


@pytest.mark.filterwarnings("ignore:The least populated class")
def test_stray_labels_and_a_rare_class():
    y = np.where(X[:, 2] > 1.4, 2, Y)
    y[:5] = 3 + np.arange(5)
    assert_blends_well(model := fitted(AutoClassifier(cv=3), y=y), y=y, least=0.85)
    assert np.mean(model.predict(X[y == 2]) == 2) > 0.6


def test_rare_classes_that_stand_apart_are_found_among_noisy_common_ones(tmp_path):
    rows, y = X.copy(), Y ^ (np.arange(len(X)) % 5 == 3)
    rows[::100, 2], y[::100], rows[1::100, 3], y[1::100] = rows[::100, 2] + 7, 2, -7, 3
    gramian.save(AutoClassifier().fit(rows[:700], y[:700]), tmp_path / "model")
    model, new = (
        gramian.load(tmp_path / "model"),
        np.vstack((rows[700:], X[:50] + 7 * np.eye(4)[2])),
    )
    assert np.mean(model.predict(new[400:]) == 2) > 0.8
    (path,) = gramian.export(model, tmp_path / "model.onnx", double=True)
    found = onnx_runtime().InferenceSession(path).run(None, {"X": new})[1]
    assert_allclose(found, model.predict_proba(new), atol=1e-3)


def test_copies_of_every_row_cost_no_accuracy():
    rows = np.tile(np.arange(100), 4)
    assert_blends_well(model := AutoRegressor(cv=2).fit(X[rows], TARGET[rows]), least=0.85)
    assert "held out together" in model.notes_[0]


@pytest.mark.filterwarnings("error")
def test_the_time_limit_is_for_the_search_alone():
    model = fitted(AutoClassifier(max_time=1e-9))
    assert "time budget" in model.notes_[0]
    assert model.best_estimator_.fit_status_ == 0


@pytest.mark.filterwarnings("ignore:LIBSVM")
def test_a_plain_winner_exports_to_libsvm(tmp_path):
    y = X[:, 0] + X[:, 1] - X[:, 2]
    model = fitted(AutoRegressor(cv=HALVES), y=y)
    gramian.export(model, tmp_path / "x.model")
    assert_allclose(gramian.load(tmp_path / "x.model").predict(X), model.predict(X), atol=1e-3)


def test_rows_beyond_the_searchs_sample_may_lie_below_its_targets(monkeypatch):
    lower_row_limits(monkeypatch, many_rows=300, sample=150, centres=150)
    y, spool = np.exp(X @ [0.7, 0.5, 0.4, 0.3]), Spool()
    y[y.argmin()] = 0
    spool.add(X)
    model = AutoRegressor(cv=2).fit(spool.rows(), y)
    assert "log target" in model.views_[0]
    assert np.median(np.abs(model.predict(X) / (y + 0.01) - 1)) < 0.15
