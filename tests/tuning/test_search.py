import numpy as np
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.datasets import load_breast_cancer, load_digits, make_classification, make_friedman1
from sklearn.metrics import make_scorer, recall_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneOut,
    ShuffleSplit,
    StratifiedKFold,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from gramian import LSSVC, SVC, SVR, LogisticClassifier, NuSVC, NuSVR, Tuned
from gramian.estimators import search_space

GRID = {"C": [10, 0.3, 3], "gamma": [0.02, 0.2]}


def rows(n_classes=3, n_rows=240, width=8):
    return make_classification(
        n_rows, width, n_informative=5, n_classes=n_classes, flip_y=0.05, random_state=0
    )


def assert_like_grid_search(ours, theirs, X, y, grid=GRID, groups=None, atol=2e-3, **options):
    tuned = Tuned(ours, grid, scale=False, **options).fit(X, y, groups=groups)
    plain = GridSearchCV(theirs, grid, **options).fit(X, y, groups=groups)
    assert tuned.cv_results_["params"] == plain.cv_results_["params"]
    expected = plain.cv_results_["mean_test_score"]
    assert np.ptp(expected) > 3 * atol
    np.testing.assert_allclose(tuned.cv_results_["mean_test_score"], expected, atol=atol)
    assert tuned.best_score_ == pytest.approx(plain.best_score_, abs=atol)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("cv", [4, ShuffleSplit(3, train_size=0.5, test_size=0.3, random_state=0)])
@pytest.mark.parametrize("class_weight", [None, {0: 3}])
def test_scores_are_those_of_grid_search(n_classes, cv, class_weight):
    ours, theirs = SVC(class_weight=class_weight), svm.SVC(class_weight=class_weight, tol=1e-6)
    assert_like_grid_search(ours, theirs, *rows(n_classes), cv=cv, scoring="accuracy")


def test_wide_rows_share_their_distances_among_widths():
    X, y = rows(n_rows=1100, width=150)
    grid = {"C": [1, 10], "gamma": [1e-3, 1e-2]}
    assert_like_grid_search(SVC(), svm.SVC(), X, y, grid, cv=3)


@pytest.mark.parametrize(
    "scoring",
    [
        "roc_auc",
        "f1_macro",
        make_scorer(recall_score, pos_label="no"),
        lambda model, X, y: model.score(X, y) - len(model.support_) / 1000,
    ],
)
def test_any_scorer(scoring):
    X, y = rows(2)
    y = np.array(["no", "yes"])[y]
    assert_like_grid_search(SVC(), svm.SVC(tol=1e-6), X, y, cv=3, scoring=scoring)


@pytest.mark.parametrize(("ours", "theirs"), [(SVR(), svm.SVR()), (NuSVR(), svm.NuSVR())])
def test_regression_scores_are_those_of_grid_search(ours, theirs):
    assert_like_grid_search(ours, theirs, *make_friedman1(200, random_state=0), cv=3)


def test_groups_and_leave_one_out():
    X, y = rows(n_rows=60)
    groups = np.arange(60) // 5
    assert_like_grid_search(SVC(), svm.SVC(tol=1e-6), X, y, groups=groups, cv=GroupKFold(3))
    assert_like_grid_search(SVC(), svm.SVC(tol=1e-6), X, y, cv=LeaveOneOut())


def test_groups_keep_near_copies_of_a_row_from_flattering_the_score():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), 4)
    X, y = rng.normal(size=(60, 6))[groups], rng.integers(0, 2, 60)[groups]
    X += rng.normal(0, 0.01, X.shape)
    assert Tuned(SVC()).fit(X, y).best_score_ > 0.95
    assert Tuned(SVC()).fit(X, y, groups=groups).best_score_ < 0.75


def test_other_estimators_and_precomputed_kernels_are_refitted():
    X, y = rows()
    tree = DecisionTreeClassifier(random_state=0)
    assert_like_grid_search(tree, tree, X, y, {"max_depth": [1, 3]}, cv=3)
    K, grid = rbf_kernel(X, gamma=0.1), {"C": [0.1, 10]}
    assert_like_grid_search(
        SVC(kernel="precomputed"), svm.SVC(kernel="precomputed"), K, y, grid, cv=3
    )


def test_best_score_refits_the_scaling_in_each_fold():
    X, y = rows(2, 80)
    X = X**5  # heavy tails, so that held-out rows would move the scaling
    cv = StratifiedKFold(4)
    grid = {"C": [3], "gamma": [0.3]}
    tuned = Tuned(SVC(), grid, cv, scale="columns", scoring="roc_auc").fit(X, y)
    model = svm.SVC(C=3, gamma=0.3, tol=1e-8)
    honest = cross_val_score(make_pipeline(StandardScaler(), model), X, y, cv=cv, scoring="roc_auc")
    leaky = cross_val_score(model, StandardScaler().fit_transform(X), y, cv=cv, scoring="roc_auc")
    assert abs(honest.mean() - leaky.mean()) > 1e-3
    assert tuned.best_score_ == pytest.approx(honest.mean(), abs=1e-9)
    assert tuned.cv_results_["mean_test_score"][tuned.best_index_] == tuned.best_score_


def test_scaling_suits_the_data():
    X, y = load_breast_cancer(return_X_y=True)
    mixed = Tuned(SVC()).fit(X[::2], y[::2])
    assert mixed.scaling_ == "columns"
    assert mixed.score(X[1::2], y[1::2]) > 0.94
    X, y = load_digits(return_X_y=True)
    assert Tuned(SVC()).fit(X[:600], y[:600]).scaling_ == "shared"


def test_sparse_rows_stay_sparse_and_give_the_same_model():
    X, y = rows()
    X[np.abs(X) < 1] = 0
    X = np.column_stack((X * np.logspace(-3, 3, 8), 1.7e9 + np.arange(len(X))))
    dense, thin = Tuned(SVC()).fit(X, y), Tuned(SVC()).fit(sparse.csr_array(X), y)
    assert thin.best_estimator_.support_vectors_.nnz <= np.count_nonzero(X)
    np.testing.assert_allclose(thin.predict_proba(X), dense.predict_proba(X), atol=1e-5)


def test_a_range_widens_when_the_best_is_on_its_edge():
    X = np.random.default_rng(0).uniform(0, 1, (700, 1))
    y = np.sin(120 * X[:, 0])
    tuned = Tuned(SVR()).fit(X[:500], y[:500])
    assert tuned.best_params_["gamma"] > 30
    assert tuned.score(X[500:], y[500:]) > 0.95


@pytest.mark.parametrize(("factor", "offset"), [(1e6, 1e9), (1e-5, 0)])
def test_the_target_is_scaled(factor, offset):
    X, y = make_friedman1(250, 5, random_state=0)
    plain, moved = (Tuned(SVR()).fit(X[:150], z[:150]) for z in (y, y * factor + offset))
    assert plain.score(X[150:], y[150:]) > 0.9
    np.testing.assert_allclose((moved.predict(X) - offset) / factor, plain.predict(X), atol=0.02)
    assert moved.validation_error_ == pytest.approx(factor * plain.validation_error_, rel=0.01)


def test_settings_that_the_user_chose_stay_and_keep_their_units():
    X, y = load_digits(return_X_y=True)
    tuned = Tuned(SVC(gamma=1e-3), fixed=["C"]).fit(X[:300], y[:300])
    assert (tuned.best_params_, tuned.scaling_) == ({}, "none")
    X, y = make_friedman1(150, 5, random_state=0)
    assert Tuned(SVR(epsilon=500.0)).fit(X, 1000 * y).best_score_ > 0.85


def test_degree_and_nu_are_searched_and_infeasible_settings_are_passed_over():
    X, y = rows(2)
    assert set(Tuned(SVC(kernel="poly", coef0=1)).fit(X, y).best_params_) == {
        "C",
        "gamma",
        "degree",
    }
    skewed = (y == 0) | (np.arange(len(y)) < 40)
    tuned = Tuned(NuSVC()).fit(X[skewed], y[skewed])
    assert tuned.best_params_["nu"] < 0.3
    assert "infeasible" in " ".join(tuned.notes_)


def test_the_best_of_several_families_is_kept():
    X = np.random.default_rng(0).normal(size=(200, 2))
    tuned = Tuned([LogisticClassifier(), LSSVC()]).fit(X, X[:, 0] * X[:, 1] > 0)
    assert isinstance(tuned.best_estimator_, LSSVC)
    assert set(tuned.cv_results_["estimator"]) == {"LogisticClassifier", "LSSVC"}


def test_a_slow_rival_finds_its_c_on_half_the_rows_and_competes_on_all(monkeypatch):
    X, y = make_classification(400, 6, n_informative=4, flip_y=0.1, random_state=0)
    plain = Tuned([SVC(C=1e-3), LSSVC()]).fit(X, y)
    monkeypatch.setattr(search_space, "CUBIC", search_space.Sizes(400, 1000, 100))
    model = Tuned([SVC(C=1e-3), LSSVC()]).fit(X, y)
    results = model.cv_results_
    own = results["estimator"] == "LSSVC"
    assert set(results["n_rows"][own]) == {200, 400}
    assert len(set(results["param_C"][own & (results["n_rows"] == 400)])) == 1
    assert isinstance(model.best_estimator_, LSSVC)
    assert results["n_rows"][model.best_index_] == 400
    assert model.best_score_ == pytest.approx(plain.best_score_, abs=0.02)


def test_large_data_are_searched_on_growing_subsamples():
    X = np.random.default_rng(0).normal(size=(7000, 2))
    y = np.where(np.arange(7000) < 6, 2, np.hypot(*X.T) > 1.2)
    tuned = Tuned(SVC(), cv=KFold(2, shuffle=True, random_state=0), fixed=["C"]).fit(X, y)
    assert sorted(set(tuned.cv_results_["n_rows"])) == [5000, 7000]
    assert tuned.cv_results_["n_rows"][tuned.best_index_] == 7000
    assert tuned.cv_results_["rank_test_score"][tuned.best_index_] == 1


def test_a_time_budget_ends_the_search_with_a_model():
    X, y = rows()
    hurried, full = Tuned(SVC(), max_time=1e-9).fit(X, y), Tuned(SVC()).fit(X, y)
    assert 0 < len(hurried.cv_results_["params"]) < len(full.cv_results_["params"]) / 3
    assert "time budget" in " ".join(hurried.notes_)
    assert hurried.score(X, y) > 0.7
    assert (np.diff(full.cost_curve_) <= 0).all()
    assert len(full.cost_curve_) == len(full.cv_results_["seconds"])
