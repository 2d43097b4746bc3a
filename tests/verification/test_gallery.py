"""The gallery finds what brute force finds, keeps to its rate, and forgets whom it removes."""

import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gramian
from gramian import Gallery, PairVerifier
from tests.people import people

pytestmark = pytest.mark.filterwarnings("ignore:The .* too few")


@cache
def verifier(method="plda"):
    return PairVerifier(method, shrinkage=0.1, n_components=None).fit(*people(60, 4, 12, noise=0.2))


def brute_force(fitted, probes, X, y):
    square = np.array([fitted.distance(probe, X) for probe in probes])
    return np.column_stack([square[:, y == name].min(axis=1) for name in np.unique(y)])


@pytest.mark.parametrize("method", ["plda", "cosine", "euclidean", "least-squares", "svm"])
@pytest.mark.parametrize("n_probes", [1, 20])
def test_matches_equal_brute_force(method, n_probes):
    X, y = people(20 if method == "svm" else 450, 3, 12, seed=1)
    probes, order = X[:n_probes] + 0.1, np.random.default_rng(0).permutation(len(y))
    gallery = Gallery(verifier(method)).enroll(X[order], y[order])
    expected = brute_force(verifier(method), probes, X, y)
    names, distances = gallery.matches(probes, 4)
    assert_array_equal(names, expected.argsort(axis=1)[:, :4])
    assert_allclose(
        distances, np.sort(expected, axis=1)[:, :4], atol=1e-5 if method == "svm" else 0
    )
    assert_allclose(gallery.distances(probes), expected[:, gallery.names_.astype(int)], atol=1e-5)
    accepted = np.where(distances[:, 0] <= gallery.threshold_, names[:, 0], None)
    assert_array_equal(gallery.identify(probes), accepted)


@pytest.mark.parametrize("apart", [1e5, 1e40])
def test_float32_never_decides_between_close_rows_of_distant_clusters(apart):
    X, y = people(200, 1, 12, seed=1)
    X[::2, 0] += apart
    probes, fitted = X + 0.5, verifier("euclidean")
    expected = brute_force(fitted, probes, X, y)
    names, distances = Gallery(fitted).enroll(X, y).matches(probes, 3)
    assert_array_equal(names, expected.argsort(axis=1)[:, :3])
    assert_allclose(distances, np.sort(expected, axis=1)[:, :3])


@pytest.mark.parametrize("method", ["plda", "least-squares"])
def test_strangers_keep_to_the_rate_as_the_gallery_grows(method):
    (X, y), strangers = people(2000, 2, 12, 1, 0.2), people(4000, 1, 12, 2, 0.2)[0]
    gallery, start, rates = Gallery(verifier(method), fpir=0.05), 0, []
    for stop in 2, 10, 60, 600, 4000:
        gallery.enroll(X[start:stop], y[start:stop])
        rates.append(np.not_equal(gallery.identify(strangers), None).mean())
        start = stop
    assert max(rates) < 0.07
    assert min(rates[-2:]) > 0.02
    again = people(2000, 2, 12, 1, 0.25)[0]
    assert np.mean(gallery.identify(again) == y) > 0.95


def test_strangers_keep_to_the_rate_where_the_verifier_was_fitted_on_the_enrolled():
    rates, strangers = [], people(1500, 1, 100, seed=99)[0]
    for seed in range(2):
        X, y = people(40, 4, 100, seed)
        fitted = PairVerifier("least-squares", n_components=None, shrinkage=1e-3, scale=False)
        gallery = Gallery(fitted.fit(X, y), fpir=0.1).enroll(X, y)
        rates.append(np.not_equal(gallery.identify(strangers), None).mean())
    assert np.mean(rates) < 0.12


def test_enrolling_and_removing_in_steps_gives_the_threshold_of_one_enrolment():
    X, y = people(300, 2, 12, seed=1)
    stepwise = Gallery(verifier(), 0.1).enroll(X[::2], y[::2]).enroll(X[1::2], y[1::2])
    for name in range(0, 300, 10):
        stepwise.remove(name)
    at_once = Gallery(verifier(), 0.1).fit(X[y % 10 > 0], y[y % 10 > 0])
    assert stepwise.threshold_ == pytest.approx(at_once.threshold_, rel=0.01)
    assert_array_equal(stepwise.matches(X)[0], at_once.matches(X)[0])
    assert stepwise.set_params(fpir=0.3).threshold_ > at_once.threshold_


def test_names_keep_their_types_through_the_file(tmp_path):
    X, names = people(4, 1, 12, seed=1)[0], [7, "7", "007", 2.5]
    gallery = Gallery(verifier()).enroll(X[:3], names[:3]).enroll(X[3], np.float64(2.5))
    gramian.save(gallery, tmp_path / "gallery")
    for each in gallery, gramian.load(tmp_path / "gallery"), pickle.loads(pickle.dumps(gallery)):
        found = each.identify(np.vstack((X, X[0] + 50))).tolist()
        assert found == [*names, None]
        assert list(map(type, found[:4])) == [int, str, str, float]
        assert each.matches(X[0], 5)[0][0, 4] is None
        assert each.enroll(X[0], "new").verifier.threshold_ == verifier().threshold_
        each.remove("new")


def test_a_removed_person_is_nowhere_in_the_file(tmp_path):
    X, _ = people(3, 2, 12, seed=1)
    gallery = Gallery(verifier()).enroll(X, ["anne"] * 2 + ["forgotten"] * 2 + ["carl"] * 2)
    traces = b"forgotten", verifier().embed(X)[2, :2].tobytes()
    for present in True, False:
        gramian.save(gallery if present else gallery.remove("forgotten"), tmp_path / "gallery")
        for data in (tmp_path / "gallery").read_bytes(), pickle.dumps(gallery):
            assert [trace in data for trace in traces] == [present] * 2
    assert gallery.identify(X).tolist() == ["anne"] * 2 + [None] * 2 + ["carl"] * 2
    gramian.save(gallery.remove("anne").remove("carl"), tmp_path / "gallery")
    empty = gramian.load(tmp_path / "gallery")
    assert empty.identify(X).tolist() == [None] * 6
    assert empty.enroll(X[0], "anne").counts_.tolist() == [1]


def test_refitting_the_verifier_does_not_reach_the_gallery():
    X, y = people(20, 3, 12, seed=1)
    gallery = Gallery(PairVerifier("cosine").fit(X, y)).enroll(X, y)
    gallery.verifier.fit(X[:, ::-1] + 5, y)
    assert_array_equal(gallery.identify(X), y)


def test_threads_lose_no_enrolment():
    (X, y), gallery = people(20, 1, 12, seed=1), Gallery(verifier())
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(gallery.enroll, X, y))
    assert_array_equal(gallery.identify(X), y)


@pytest.mark.parametrize("n_people", [2, 3, 5])
@pytest.mark.parametrize(("width", "noise"), [(6, 0.05), (14, 0.3), (50, 0.4)])
def test_a_small_gallery_keeps_to_its_rate_on_the_mean_and_still_names(n_people, width, noise):
    strangers, rates = people(500, 1, width, 999, noise)[0], []
    for seed in range(16):
        X, y = people(n_people, 10, width, seed, noise)
        gallery = Gallery(PairVerifier(n_jobs=1), learn=True).enroll(X[::2], y[::2])
        accepted = gallery.verifier_.verify(strangers[1:], strangers[:-1]).mean()
        named = np.not_equal(gallery.identify(strangers), None).mean()
        rates.append([accepted, named, np.mean(gallery.identify(X[1::2]) == y[1::2])])
    far, fpir, found = np.mean(rates, axis=0)
    assert max(far, fpir) < 0.02
    assert found > 0.4


def test_a_learning_gallery_that_grew_and_shrank_is_the_one_enrolled_at_once():
    (X, y), recipe = people(20, 4, 12, seed=1), PairVerifier("plda")
    grown = Gallery(recipe, learn=True).enroll(X[:8], y[:8])
    assert grown.verifier_.method_ == "euclidean"
    grown.enroll(X[8:], y[8:]).remove(0, 19)
    at_once = Gallery(recipe, learn=True).enroll(X[4:-4], y[4:-4])
    assert (grown.verifier_.method_, grown.threshold_) == ("plda", at_once.threshold_)
    assert_array_equal(grown.distances(X), at_once.distances(X))


def test_a_learning_gallery_can_be_emptied_saved_and_filled_again(tmp_path):
    X, y = people(3, 4, 12, seed=1, noise=0.1)
    gramian.save(Gallery(PairVerifier(), learn=True).enroll(X, y).remove(0, 1, 2), tmp_path / "g")
    gallery = gramian.load(tmp_path / "g")
    assert gallery.identify(X).tolist() == [None] * 12
    assert_array_equal(gallery.enroll(X, y).identify(X), y)


def test_identities_that_cannot_be_told_apart_are_never_named():
    X, gallery = people(1, 20, 12)[0], Gallery(PairVerifier(), learn=True)
    with pytest.warns(UserWarning, match="no threshold is safe"):
        gallery.enroll(np.vstack((X, X)), ["a"] * 20 + ["b"] * 20)
    with pytest.warns(UserWarning, match="Nobody is named.*'a' and 'b'"):
        assert gallery.identify(X).tolist() == [None] * 20


@pytest.mark.parametrize("method", ["cosine", "plda"])
def test_rows_that_share_an_unseen_offset_match_nothing(method):
    X, y = people(20, 2, 12, seed=1)
    with pytest.warns(UserWarning, match="far beyond"):
        gallery = Gallery(verifier(method)).enroll(X + 100, y)
    with warnings.catch_warnings(action="ignore"):
        assert not verifier(method).verify(X[:20] + 100, X[20:] + 100).any()
        assert not verifier(method).probability(X[:20] + 100, X[20:] + 100).any()
        assert np.isinf(gallery.distances(X + 100)).all()
        assert gallery.identify(X + 100).tolist() == [None] * 40


def test_a_gallery_of_the_first_format_keeps_its_threshold_until_it_changes(tmp_path):
    X, y = people(3, 5, 12, seed=1, noise=0.1)
    gallery = Gallery(PairVerifier().fit(X, y)).enroll(X, y)
    # That format's last resort was just below the nearest impostor.
    nearest = gallery.verifier_.distance_matrix(X, X)[y[:, None] != y].min()
    fitted = gallery.verifier_.to_record()
    calibration = replace(fitted.calibration, thresholds=np.empty((0, 2)))
    fitted = replace(fitted, safest=0.999 * nearest, marks=None, calibration=calibration)
    verifier = PairVerifier.from_record(fitted)
    record = replace(gallery.to_record(), verifier_=verifier, first_format_fpir=gallery.fpir)
    gallery = Gallery.from_record(record)
    gramian.save(gallery, tmp_path / "g")
    gramian.save(gramian.load(tmp_path / "g"), tmp_path / "g")
    gallery = gramian.load(tmp_path / "g")
    with pytest.warns(UserWarning, match="earlier release.*more strangers"):
        assert gallery.threshold_ == 0.999 * nearest
    with pytest.warns(UserWarning, match="earlier release.*more impostors"):
        gallery.verifier_.verify(X, X)
    with pytest.warns(UserWarning, match="cannot forget.*new gallery"):
        gallery.remove(gallery.names_[0])
    gramian.save(gallery, tmp_path / "g")
    assert gramian.load(tmp_path / "g").threshold_ < 0.8 * nearest


def test_a_small_gallery_says_that_it_cannot_support_a_low_rate():
    gallery = Gallery(verifier(), fpir=1e-4).enroll(*people(20, 3, 12, seed=1))
    with pytest.warns(UserWarning, match="fpir=0.0001.*supports is about"):
        assert gallery.threshold_ < verifier().threshold_


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda g, X: g.enroll(X[:, :5], "b"), "5 features.*expecting 12"),
        (lambda g, X: g.identify(X[0, :5]), "5 features.*expecting 12"),
        (lambda g, X: g.enroll(X * np.nan, "b"), "NaN at row 0"),
        (lambda g, X: g.enroll(X, ["b"]), "2 rows, but names"),
        (lambda g, X: g.enroll(X, ["b", None]), "missing value"),
        (lambda g, X: g.remove("b"), "'b' is not enrolled"),
        (lambda g, X: g.remove("a", "b"), "'b' is not enrolled"),
        (lambda g, X: Gallery(PairVerifier(), learn=True).enroll(X, "b"), "one identity"),
        (lambda g, X: copy(g).set_params(learn=True).enroll(X, "b"), "learn cannot change"),
        (lambda g, X: g.matches(X, 0), "k must"),
        (lambda g, X: Gallery(PairVerifier()).enroll(X, "b"), "not fitted"),
        (lambda g, X: Gallery(verifier(), 5).enroll(X, "b"), "0.01 for 1%"),
    ],
)
def test_bad_input_is_named_and_nothing_is_lost(action, message):
    X = people(1, 2, 12)[0]
    gallery = Gallery(verifier()).enroll(X, "a")
    with pytest.raises(ValueError, match=message):
        action(gallery, X)
    assert (gallery.names_.tolist(), gallery.counts_.tolist()) == (["a"], [2])
