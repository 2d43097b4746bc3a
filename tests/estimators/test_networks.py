"""The RBF network and its boosting, against plain versions and on hard inputs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone, is_classifier
from sklearn.datasets import make_blobs, make_moons
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import gramian
from gramian import AdaBoostReg, RBFNetworkClassifier, RBFNetworkRegressor, Tuned
from gramian.estimators.path import Fold, Trial
from gramian.runtime.threads import Workers
from gramian.solvers.network import refine
from gramian.solvers.network.boosting import boost, eased
from gramian.solvers.network.rows import Rows
from gramian.solvers.network.units import Units
from tests.support import blobs, problem, scores

MODELS = [
    RBFNetworkClassifier(max_iter=5),
    RBFNetworkRegressor(max_iter=5),
    AdaBoostReg(n_estimators=7, max_iter=2),
]
every_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)


def data_for(model, n_rows=80, shape="narrow"):
    return problem(type(model), n_rows, 3, shape)


def unit_values(model, X):
    return np.exp(-model.gammas_ * cdist(X, model.centers_, "sqeuclidean"))


def noisy_moons(seed, flipped=0.1):
    X, y = make_moons(2300, noise=0.2, random_state=seed)
    wrong = np.arange(300) < 300 * flipped
    return X[:300], y[:300] ^ wrong, X[300:], y[300:]


@parametrize_with_checks(
    [RBFNetworkClassifier(), RBFNetworkRegressor(), AdaBoostReg(n_estimators=7, max_iter=3)]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("max_iter", [0, 10])
@pytest.mark.parametrize(("n_rows", "shape"), [(80, "narrow"), (700, "wide")])
def test_the_output_weights_are_weighted_ridge_on_the_units(max_iter, n_rows, shape):
    X, y = problem(RBFNetworkRegressor, n_rows, shape=shape)
    weights = 1 + np.arange(n_rows) % 3
    model = RBFNetworkRegressor(C=5, max_iter=max_iter).fit(X, y, weights)
    G = unit_values(model, X)
    ridge = Ridge(alpha=1 / 5).fit(G, y, weights)
    assert_allclose(model.predict(X), ridge.predict(G), atol=1e-8)
    cost = weights @ (ridge.predict(G) - y) ** 2 + ridge.coef_ @ ridge.coef_ / 5
    assert model.loss_curve_[-1] == pytest.approx(cost / 2 / weights.sum(), rel=1e-4)
    assert model.n_iter_ == max_iter
    assert np.all(np.diff(model.loss_curve_) < 0)


def test_units_start_at_cluster_means_as_wide_as_the_gap_to_the_nearest():
    means = np.array([[0.0, 0], [10, 0], [30, 0]])
    X = np.vstack([means + step for step in ([0.1, 0], [-0.1, 0], [0, 0.1], [0, -0.1])])
    model = RBFNetworkRegressor(n_centers=3, max_iter=0).fit(X, X[:, 0])
    order = model.centers_[:, 0].argsort()
    assert_allclose(model.centers_[order], means, atol=1e-12)
    assert_allclose(model.gammas_[order], 0.5 / np.array([10, 10, 20]) ** 2)
    rescaled = model.set_params(gamma=2.0).fit(X, X[:, 0]).gammas_
    assert rescaled.prod() == pytest.approx(2.0**3)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("stored", [True, False])
def test_the_gradient_equals_finite_differences(form, stored, set_memory):
    if not stored:
        set_memory(100_000)
    rng = np.random.default_rng(0)
    X, targets, weights = rng.normal(size=(5000, 3)), rng.normal(size=(5000, 2)), rng.random(5000)
    with Workers() as workers:
        rows = Rows(form(X), workers)
        units = rows.starting_units(weights, 4, None, rng).units
        objective, lifted = refine.Objective(rows, targets, weights, 3.0), rows.lifted_for(units)
        slopes = objective(units, lifted)[1]
        shift, stretch = 1e-6 * rng.normal(size=(4, 3)), 1e-6 * rng.normal(size=4)
        ahead, behind = (
            objective(Units(units.centres + s * shift, units.gammas * np.exp(s * stretch)), lifted)
            for s in (1, -1)
        )
    expected = np.vdot(slopes.centres, shift) + slopes.gammas @ stretch
    assert (ahead[0] - behind[0]) / 2 == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_wide_units_start_at_cluster_means(form):
    rng, groups = np.random.default_rng(0), np.arange(300) % 3
    # With so many entries, sparse rows stay sparse.
    X = (np.arange(15_000) % 50 == groups[:, None]) * rng.normal(9, 0.1, (300, 15_000))
    model = RBFNetworkRegressor(n_centers=3, max_iter=0).fit(form(X), groups)
    means = [X[groups == group].mean(axis=0) for group in model.centers_[:, :3].argmax(axis=1)]
    assert_allclose(model.centers_, means, atol=1e-4)


def test_refinement_finds_a_bump_that_k_means_misses():
    X = np.random.default_rng(0).uniform(-3, 3, (600, 2))
    y = np.exp(-2 * ((X - [1, -0.5]) ** 2).sum(axis=1))
    model = RBFNetworkRegressor(n_centers=1, C=1e6, max_iter=100).fit(X, y)
    assert_allclose(model.centers_, [[1, -0.5]], atol=1e-3)
    assert_allclose(model.gammas_, [2], rtol=1e-2)


@pytest.mark.parametrize("machine", [RBFNetworkClassifier, RBFNetworkRegressor])
def test_the_path_equals_refits(machine):
    X, y = problem(machine, 60, 3)
    classes = np.array(["a", "b", "c"]) if is_classifier(machine()) else None
    folds = [Fold(*fold) for fold in KFold(2).split(X)]
    with Workers() as workers:
        trial = Trial(X, y, classes, np.ones(60), folds, workers)
        path = machine()._path(trial, [{"max_iter": n} for n in (6, 0, 2)])
    for max_iter, outputs in zip((6, 0, 2), path, strict=True):
        for (train, test), held in zip(folds, outputs, strict=True):
            labels = y if classes is None else classes[y]
            refit = machine(max_iter=max_iter).fit(X[train], labels[train])
            found = held.predictions if classes is None else held.decision
            assert_allclose(found, scores(refit, X[test]), atol=1e-9)


def test_without_softness_the_booster_is_adaboost():
    X, y, new, _ = noisy_moons(0)
    stump = DecisionTreeClassifier(max_depth=1)
    ours = AdaBoostReg(stump, n_estimators=15, softness=0).fit(X, y)
    theirs = AdaBoostClassifier(stump, n_estimators=15).fit(X, y)
    assert_allclose(ours.estimator_weights_[:, 0], theirs.estimator_weights_, rtol=1e-6)
    assert_array_equal(ours.predict(new), theirs.predict(new))


def test_many_rounds_do_not_wear_off_a_class_weight():
    X, y = make_blobs(200, centers=3, cluster_std=20, random_state=0)
    model = AdaBoostReg(class_weight={0: 1e3, 1: 1e-4, 2: 1e-4}).fit(X[:50], y[:50])
    assert np.mean(model.predict(X[50:]) == 0) > 0.97


def test_each_vote_minimises_the_soft_loss():
    rng = np.random.default_rng(0)
    signs, softness = np.where(np.arange(50) < 20, 1.0, -1.0), 0.2
    outputs, seen = np.clip(0.4 * signs + rng.normal(size=(6, 50)), -1, 1), []

    def learn(number, going, weights):
        seen.append(weights[0])
        return outputs[number][None]

    own = eased(softness, signs[None], np.ones(50))
    votes = boost(signs[None], np.ones(50), own, 6, learn, 6).votes[:, 0]
    assert np.count_nonzero(votes) > 3

    def terms(b):
        influence = 50 * b @ seen[: len(b)] / b.sum()
        margins = signs * (b @ outputs[: len(b)])
        return np.exp(-(margins + (4 * 0.4 * 0.6) ** 2 * softness * b.sum() * influence**2) / 2)

    trials = np.arange(1, 4000) / 1000
    for t in range(len(votes) - 1):
        best = trials[np.argmin([terms(np.r_[votes[:t], b]).sum() for b in trials])]
        assert votes[t] == pytest.approx(best, abs=2e-3)
        assert_allclose(seen[t + 1], terms(votes[: t + 1]) / terms(votes[: t + 1]).sum())


def test_the_committee_votes_as_its_clipped_networks_do():
    X, y = blobs(150, 3)
    model = AdaBoostReg(n_estimators=8, n_centers=4).fit(X, y)
    G, total = unit_values(model, X), 0
    assert model.n_centers_ == 8
    for number, (coef, votes) in enumerate(zip(model._coef, model.estimator_weights_, strict=True)):
        layer = G[:, :4] if number < 5 else G[:, 4:]
        total += votes * np.clip(layer @ coef[:, :-1].T + coef[:, -1], -1, 1)
    assert_allclose(model.decision_function(X), total / model.estimator_weights_.sum(0), atol=1e-9)


@pytest.mark.parametrize("learner", [None, DecisionTreeClassifier(max_depth=4)])
def test_softness_beats_plain_boosting_on_wrong_labels_and_points_them_out(learner):
    gains = []
    for seed in range(3):
        X, y, new, truth = noisy_moons(seed)
        soft, plain = (AdaBoostReg(learner, softness=s).fit(X, y) for s in (0.1, 0))
        gains.append(soft.score(new, truth) - plain.score(new, truth))
        assert np.median(soft.influence_[:30]) > 2 * np.median(soft.influence_[30:])
    assert np.mean(gains) > 0.01


def test_a_learner_that_takes_no_weights_gets_rows_drawn_by_weight():
    X, y = blobs(300, 3, spread=2)
    model = AdaBoostReg(KNeighborsClassifier(), n_estimators=4).fit(X[:200], y[:200])
    assert model.score(X[200:], y[200:]) > 0.9


def test_a_perfect_learner_ends_boosting():
    X, y = blobs(60, 2, spread=20)
    assert AdaBoostReg(DecisionTreeClassifier()).fit(X, y).n_iter_ == 1


@pytest.mark.parametrize("model", [*MODELS, AdaBoostReg(gramian.SVC(), n_estimators=3)])
def test_weights_that_sum_to_one_do_not_starve_the_model(model):
    X, y = data_for(model)
    shared = clone(model).fit(X, y, np.full(80, 1 / 80))
    assert_allclose(scores(shared, X), scores(clone(model).fit(X, y), X), atol=1e-6)


@every_model
def test_an_offset_or_a_change_of_units_changes_nothing(model):
    X, y = data_for(model)
    expected = scores(clone(model).fit(X, y), X)
    for moved in X + np.array([1.7e9, 0, 0, 0]), X * 1e-30, X * 1e30:
        assert_allclose(scores(clone(model).fit(moved, y), moved), expected, atol=1e-3)


@pytest.mark.parametrize("width", [2, 40])
def test_one_wild_row_does_not_spoil_the_rest(width):
    X, y = blobs(900, 3, width, spread=4, seed=1)
    clean = RBFNetworkClassifier().fit(X[:600], y[:600]).score(X[600:], y[600:])
    X[0] = 1e20
    assert RBFNetworkClassifier().fit(X[:600], y[:600]).score(X[600:], y[600:]) > clean - 0.02


@every_model
def test_threads_change_nothing(model):
    X, y = data_for(model, 4200, "narrow")
    one, two = (clone(model).set_params(n_centers=70, n_jobs=n).fit(X, y) for n in (1, 2))
    assert_array_equal(scores(one, X), scores(two, X))


@every_model
def test_wide_sparse_rows_stay_sparse_and_mix_with_dense_ones(model):
    X, y = data_for(model, 900, "wide sparse")
    fitted = clone(model).set_params(n_centers=5).fit(X, y)
    assert not fitted.to_record().network.origin.any()
    assert_allclose(scores(fitted, X[:20].toarray()), scores(fitted, X[:20]), atol=1e-9)


@every_model
@pytest.mark.parametrize(
    "X", [np.ones((6, 2)), np.eye(2)[[0, 0, 0, 1, 1, 1]], np.eye(6, 9, dtype=bool)]
)
def test_degenerate_rows_give_a_finite_model(model, X):
    assert np.isfinite(scores(clone(model).fit(X, [0, 1, 2, 0, 1, 2]), X)).all()


@pytest.mark.parametrize(
    "model", [MODELS[0], MODELS[2], AdaBoostReg(gramian.SVC(), n_estimators=2)]
)
def test_a_class_without_weight_never_wins(model):
    X, y = blobs(120, 3, spread=4)
    predicted = clone(model).fit(X, y, y != 0).predict(np.vstack((X, 50 * X)))
    assert_array_equal(predicted[:120][y != 0], y[y != 0])
    assert 0 not in predicted


@pytest.mark.parametrize(
    ("model", "scale", "message"),
    [
        (RBFNetworkClassifier(n_centers=0), 1, "'n_centers' parameter"),
        (RBFNetworkClassifier(gamma="scale"), 1, "'nearest' or a finite number"),
        (RBFNetworkClassifier(), 1e200, "overflow"),
        (RBFNetworkClassifier(), 1e-200, "vanish"),
        (AdaBoostReg(softness=1), 1, "below 1"),
        (AdaBoostReg(gramian.SVR()), 1, "a classifier"),
        (AdaBoostReg(class_weight={0: 0}), 1, "same class"),
    ],
)
def test_bad_input_is_named(model, scale, message):
    X, y = blobs(20, 2)
    with pytest.raises(ValueError, match=message):
        model.fit(X * scale, y)


@pytest.mark.parametrize(
    ("model", "searched"),
    [
        (RBFNetworkClassifier(), {"n_centers", "C", "max_iter"}),
        (RBFNetworkRegressor(max_iter=5), {"n_centers", "C"}),
        (AdaBoostReg(n_estimators=3, max_iter=1), {"n_centers", "softness"}),
        (AdaBoostReg(gramian.LSSVC(), n_estimators=2), {"softness"}),
    ],
)
def test_a_tuned_model_learns_and_survives_the_model_file(model, searched, tmp_path):
    X, y = make_moons(300, noise=0.1, random_state=0)
    tuned = Tuned(model, cv=2, scale="shared").fit(X[:100], y[:100])
    assert set(tuned.best_params_) == searched
    assert tuned.score(X[100:], y[100:]) > 0.85
    gramian.save(tuned, tmp_path / "model")
    assert_array_equal(scores(gramian.load(tmp_path / "model"), X), scores(tuned, X))
