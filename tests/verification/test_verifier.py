"""Each method against its plain formula, and the verifier's promises on unseen identities."""

import pickle
import warnings
from itertools import islice

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression

import gramian
from gramian import PairVerifier, PhotoFeatures
from gramian.runtime.threads import Workers
from gramian.verification.evidence import Evidence
from gramian.verification.learners import METHODS, plda_steps
from gramian.verification.pairs import Corpus, sample_pairs
from gramian.verification.rates import equal_error_rate
from gramian.verification.thresholds import Impostors
from tests.people import all_pairs, people

pytestmark = pytest.mark.filterwarnings("ignore:The data are too few")
X, Y = people(24, 5, 6)
NEW, NEW_Y = people(30, 4, 6, seed=1)
A, B, SAME = all_pairs(X, Y)
P, Q, NEW_SAME = all_pairs(NEW, NEW_Y)


def exact(method, **settings):
    settings = {"refit": True} | settings
    return PairVerifier(method, **{"n_components": None, "scale": False, "shrinkage": 0} | settings)


def scatter(E):
    return E.T @ E / len(E)


@pytest.mark.parametrize("limit", [7, 10_000])
def test_sampled_pairs_are_distinct_and_of_the_kind_stated(limit):
    owners = np.random.default_rng(0).integers(6, size=40)
    first, second, same = sample_pairs(owners, limit, np.random.default_rng(0))
    assert_array_equal(same, owners[first] == owners[second])
    assert len({frozenset(pair) for pair in zip(first, second, strict=True)}) == len(same)
    assert np.all(first != second)
    assert len(same) == min(2 * limit, 40 * 39 // 2)


def test_held_out_identities_are_never_trained_on():
    rng = np.random.default_rng(0)
    for corpus in Corpus(X, Y, Y), Corpus.of_pairs(A, B, SAME):
        identities = Y[cdist(corpus.X, X).argmin(axis=1)]
        for held in islice(corpus.held_out_rows(rng), 5):
            train, test = (corpus.sample(part, 40, 100, rng) for part in (~held, held))
            assert 0 < len(train.rows) <= 40
            assert not set(identities[train.rows]) & set(identities[test.rows])


def test_euclidean_on_principal_components():
    assert_allclose(PairVerifier("euclidean").fit(X, Y).distance_matrix(NEW, X), cdist(NEW, X))
    wide, y = people(8, 3, 60)
    pca, fitted = PCA(4).fit(wide), exact("euclidean", n_components=4).fit(wide, y)
    expected = cdist(pca.transform(wide + 1), pca.transform(wide))
    assert_allclose(fitted.distance_matrix(wide + 1, wide), expected)


def test_weighted():
    fitted, gaps = exact("weighted", power=2).fit(X, Y), np.abs(A - B)
    weights = np.maximum(gaps[~SAME].mean(0) - gaps[SAME].mean(0), 0) ** 2
    assert_allclose(fitted.weights_, weights / weights.mean())
    assert_allclose(fitted.distance(P, Q), np.sqrt((P - Q) ** 2 @ fitted.weights_))


@pytest.mark.parametrize("from_pairs", [False, True])
def test_least_squares(from_pairs):
    fitted = exact("least-squares")
    fitted.fit_pairs(A, B, SAME) if from_pairs else fitted.fit(X, Y)
    plain = LinearRegression().fit(np.abs(A - B), ~SAME, 1 / np.bincount(SAME)[SAME * 1])
    assert_allclose(fitted.weights_, plain.coef_, rtol=1e-6)
    assert fitted.intercept_ == pytest.approx(plain.intercept_)
    assert_allclose(fitted.distance(P, Q), plain.predict(np.abs(P - Q)), atol=1e-7)


def test_kissme():
    gains, V = np.linalg.eigh(
        np.linalg.inv(scatter((A - B)[SAME])) - np.linalg.inv(scatter((A - B)[~SAME]))
    )
    metric, fitted = (V * np.maximum(gains, 0)) @ V.T, exact("kissme").fit(X, Y)
    assert_allclose(fitted.distance(P, Q), np.einsum("ij,jk,ik->i", P - Q, metric, P - Q), 1e-6)
    assert_allclose(fitted.weights_, metric.diagonal(), 1e-6)


@pytest.mark.parametrize("width", [6, 90])
def test_cosine_whitens_within_identities_also_where_rows_are_fewer_than_features(width):
    (rows, y), (new, _) = people(10, 4, width), people(5, 2, width, seed=1)
    first, second, same = all_pairs(rows, y)
    within = scatter((first - second)[same])
    ridge = 0.5 * np.trace(within) / min(width, 39)
    inverse = np.linalg.inv(within + ridge * np.eye(width))
    Z, fitted = (new - rows.mean(0)) @ np.linalg.cholesky(inverse), exact("cosine", shrinkage=0.5)
    assert_allclose(fitted.fit(rows, y).distance_matrix(new, new), cdist(Z, Z, "cosine"), atol=1e-9)
    assert_allclose(fitted.weights_, ridge * inverse.diagonal())


def test_plda_is_the_ratio_of_two_gaussians_and_each_step_is_likelier():
    rows, y = X[7:] - X[7:].mean(axis=0), Y[7:]
    with Workers() as workers:
        steps = list(islice(plda_steps(Evidence(rows, None, y, workers).groups, 0.0), 5))

    def density(within, between, samples):
        n = samples.shape[-1] // 6
        covariance = np.kron(np.eye(n), within) + np.kron(np.ones((n, n)), between)
        return multivariate_normal(cov=covariance).logpdf(samples)

    likelihoods = [sum(density(*s, rows[y == c].ravel()) for c in set(y)) for s in steps]
    assert np.all(np.diff(likelihoods) > 0)
    apart = density(*steps[-1], P) + density(*steps[-1], Q)
    expected = apart - density(*steps[-1], np.hstack((P, Q)))
    assert_allclose(exact("plda").fit(rows, y).distance(P, Q), expected, atol=1e-5)


@pytest.mark.parametrize("method", ["auto", *METHODS])
def test_every_method_learns_is_symmetric_and_survives_saving(method, tmp_path):
    count = 10 if method == "adaboost" else 24
    fitted = PairVerifier(method, far=0.1).fit(X[: 5 * count], Y[: 5 * count])
    distances = fitted.distance(P, Q)
    assert equal_error_rate(distances, NEW_SAME) < (0.35 if method == "euclidean" else 0.2)
    assert_allclose(fitted.distance(Q, P), distances, atol=1e-9)
    square = fitted.distance_matrix(NEW, NEW)
    assert_allclose(square[np.triu_indices(len(NEW), 1)], distances, atol=1e-5)
    assert_allclose(fitted.distance(NEW[3], NEW), square[3], atol=1e-5)
    assert_array_equal(fitted.verify(P, Q), distances <= fitted.threshold_)
    gramian.save(fitted, tmp_path / "verifier")
    for again in gramian.load(tmp_path / "verifier"), pickle.loads(pickle.dumps(fitted)):
        assert_array_equal(again.probability(P, Q), fitted.probability(P, Q))


def test_any_classifier_can_judge_the_gaps():
    fitted = PairVerifier(RandomForestClassifier(3), far=0.1).fit(X, Y)
    assert equal_error_rate(fitted.distance(P, Q), NEW_SAME) < 0.25
    assert fitted.verify(P, Q)[~NEW_SAME].mean() < 0.1
    assert not hasattr(fitted, "weights_")


@pytest.mark.parametrize("method", ["cosine", "kissme", "least-squares"])
def test_unseen_identities_keep_to_the_false_accept_rate_though_the_fit_overfits(method):
    first, second, same = all_pairs(*people(100, 3, 40, seed=99))
    fits = (
        exact(method, shrinkage=1e-3, far=0.05, refit="auto").fit(*people(24, 4, 40, s))
        for s in range(5)
    )
    assert 0.01 < np.mean([each.verify(first, second)[~same].mean() for each in fits]) < 0.055


def test_probabilities_are_calibrated_for_any_prior():
    fitted = PairVerifier("plda").fit(*people(150, 4, 6))
    first, second, same = all_pairs(*people(200, 4, 6, seed=1))
    even = fitted.probability(first, second)
    assert (even[same].mean() + even[~same].mean()) / 2 == pytest.approx(0.5, abs=0.03)
    assert fitted.probability(first, second, same.mean()).sum() == pytest.approx(same.sum(), 0.3)


def test_a_rate_that_the_data_cannot_support_gets_the_safest_threshold_and_a_warning():
    with pytest.warns(UserWarning, match=r"far=1e-06.*support is 0\.00\d") as caught:
        strict = PairVerifier("euclidean", far=1e-6).fit(X, Y)
    rate = float(str(caught[0].message).split("support is ")[1].split(";")[0])
    with warnings.catch_warnings(action="error"):
        assert PairVerifier("euclidean", far=rate).fit(X, Y).threshold_ >= strict.threshold_
    assert strict.threshold_ < np.sort(np.linalg.norm(A - B, axis=1)[~SAME])[3]


def test_copies_of_a_pair_are_worth_one_trial_and_tied_distances_are_refused_together():
    owners, distances = np.arange(2000), np.arange(1000.0)
    once = Impostors(distances, owners[:1000], owners[1000:])
    copied = Impostors(*(np.repeat(part, 5) for part in (distances, owners[:1000], owners[1000:])))
    assert copied.trials(0.1) == pytest.approx(once.trials(0.1))
    assert 85 < once.threshold(0.1) < 100
    assert Impostors(distances // 500, owners[:1000], owners[1000:]).threshold(0.1) < 0


def test_auto_finds_the_signal_under_mixed_units_and_offsets():
    units = np.geomspace(1e-3, 1e4, 6)
    fitted = PairVerifier().fit(X * units + 1e6, Y)
    plain = equal_error_rate(PairVerifier().fit(X, Y).distance(P, Q), NEW_SAME)
    found = equal_error_rate(fitted.distance(P * units + 1e6, Q * units + 1e6), NEW_SAME)
    assert found < plain + 0.02


def test_screening_drops_a_loud_and_a_constant_feature():
    loud = np.column_stack((X, 100 * np.random.default_rng(0).normal(size=120), np.ones(120)))
    fitted = PairVerifier("euclidean", screen=True).fit(loud, Y)
    assert {6, 7} <= set(fitted.screened_) < set(range(8))
    assert not fitted.weights_[6:].any()


def test_trimming_drops_planted_wrong_labels():
    rows, y = people(40, 6, 20, noise=0.2)
    wrong = np.arange(3, 240, 40)
    y[wrong] += 1
    assert_array_equal(exact("least-squares", trim=0.06).fit(rows, y).suspect_rows_, wrong)
    first, second, same = all_pairs(*people(20, 6, 20, noise=0.2))
    flipped = np.flatnonzero(~same)[::500]
    same[flipped] = True
    assert set(flipped) <= set(
        exact("plda", trim=0.06).fit_pairs(first, second, same).dropped_pairs_
    )


def test_pairs_that_share_no_rows():
    rows, _ = people(900, 2, 6)
    first, same = rows[::2], np.arange(900) < 300
    second = np.where(same[:, None], rows[1::2], people(900, 1, 6, seed=2)[0])
    fitted = PairVerifier(far=0.05).fit_pairs(first, second, same)
    assert 0.01 < fitted.verify(P, Q)[~NEW_SAME].mean() < 0.06
    assert fitted.probability(first, second).mean() == pytest.approx(1 / 3, abs=0.04)


@pytest.mark.parametrize("names", [[0, 0, 1], ["a", "a", "b", "b", "c", "c"], [0, 0, 1, 2, 3, 4]])
def test_with_too_few_identities_to_hold_out_nothing_is_learnt(names):
    rows = X[: len(names)]
    with pytest.warns(UserWarning, match="too few|no threshold is safe"):
        fitted = PairVerifier().fit(rows, names)
    first, second, same = all_pairs(rows, np.array(names))
    assert fitted.method_ == "euclidean"
    assert not fitted.verify(first, second)[~same].any()
    with pytest.raises(ValueError, match="needs four identities"):
        PairVerifier("plda").fit(rows, names)


@pytest.mark.parametrize("rows", [np.ones((120, 3)), X[::5].repeat(5, axis=0), X[:, :1], X > 0])
def test_degenerate_rows_give_finite_distances(rows):
    fitted = PairVerifier().fit(rows, Y)
    assert np.isfinite(fitted.probability(rows, rows[::-1])).all()
    assert fitted.verify(rows, np.roll(rows, 7, axis=0)).mean() <= 0.05


def test_frames_sparse_rows_and_threads_change_nothing():
    expected = PairVerifier("cosine", n_jobs=1).fit(X, Y).distance(P, Q)
    for form in pd.DataFrame, sparse.csr_array, np.asfortranarray:
        fitted = PairVerifier("cosine").fit(form(X), pd.Series(Y).astype(str))
        assert_allclose(fitted.distance(form(P), form(Q)), expected, atol=1e-9)


def test_people_who_recur_in_different_rows_of_pairs_do_not_flatter_the_threshold():
    strangers, rates = people(2000, 1, 100, seed=99)[0], []
    for seed in range(3):
        rows = people(24, 20, 100, seed)[0].reshape(24, 20, 100)
        others = np.concatenate((rows[:, 10:15], np.roll(rows[:, 15:], 1, axis=0)), axis=1)
        for turn in range(1, 5):
            others[:, 5 + turn] = np.roll(others[:, 5 + turn], 3 * turn, axis=0)
        sides = rows[:, :10].reshape(-1, 100), others.reshape(-1, 100)
        fitted = PairVerifier("plda").fit_pairs(*sides, np.tile(np.arange(10) < 5, 24))
        rates.append(fitted.verify(strangers[1:], strangers[:-1]).mean())
    assert np.mean(rates) < 0.02


def test_features_may_return_frames():
    fitted = PairVerifier("euclidean", features=PCA(4, random_state=0))
    expected = fitted.fit(X, Y).distance(P, Q)
    with sklearn.config_context(transform_output="pandas"):
        assert_allclose(fitted.fit(X, Y).distance(P, Q), expected)


def test_mahalanobis():
    whitened = exact("mahalanobis").set_params(shrinkage=0.3).fit(X, Y)
    within = scatter((A - B)[SAME])
    ridge = 0.3 * np.trace(within) / 6
    metric = np.linalg.inv(np.eye(6) + within / ridge)
    assert_allclose(whitened.distance(P, Q), np.einsum("ij,jk,ik->i", P - Q, metric, P - Q))


def test_photo_features_are_the_same_in_a_mirror_and_are_kept_in_the_file(tmp_path):
    photos, y = people(6, 3, 120)
    mirrored = photos.reshape(-1, 12, 10)[:, :, ::-1].reshape(-1, 120)
    gramian.save(
        PairVerifier("euclidean", features=PhotoFeatures((12, 10))).fit(photos, y), tmp_path / "v"
    )
    assert gramian.load(tmp_path / "v").distance(photos, mirrored).max() < 1e-3
    sided = PhotoFeatures((12, 10), mirror=False).fit(photos)
    assert np.abs(sided.transform(photos) - sided.transform(mirrored)).max() > 0.01


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda v: v.fit(X, np.zeros(120)), "one identity"),
        (lambda v: v.fit(X, np.arange(120)), "No identity has two samples"),
        (lambda v: v.fit(X, Y[1:]), "120 rows, but identities"),
        (lambda v: v.fit(X, np.where(Y == 1, np.nan, Y)), "identities .* missing .* row 5"),
        (lambda v: v.fit(np.where(X > 2, np.nan, X), Y), "NaN at row"),
        (lambda v: v.fit(X * 1e200, Y), "overflow"),
        (lambda v: v.fit_pairs(A, B, np.ones(len(A))), "both kinds"),
        (lambda v: v.fit_pairs(A, B, SAME + 1), "True or 1"),
        (lambda v: v.fit_pairs(A, B[1:], SAME), "one of each"),
        (lambda v: v.distance(X, X[:, :5]), "5 features.*expecting 6"),
        (lambda v: v.distance(X, X[:2]), "distance_matrix"),
        (lambda v: v.probability(X, X, 2), "prior"),
        (lambda v: v.set_params(far=1).fit(X, Y), "0.01 for 1%"),
        (lambda v: v.set_params(method="lda").fit(X, Y), "'kissme'"),
        (lambda v: exact("least-squares").fit(np.ones((4, 5000)), [0, 0, 1, 1]), "n_components"),
    ],
)
def test_bad_input_is_named_and_the_last_fit_stays(action, message):
    fitted = PairVerifier("euclidean").fit(X, Y)
    with pytest.raises(ValueError, match=message):
        action(fitted)
    assert_allclose(fitted.distance(P, Q), np.linalg.norm(P - Q, axis=1))
