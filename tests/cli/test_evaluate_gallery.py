"""``gramian evaluate`` on galleries and verifiers, against their own answers."""

import json
import warnings
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

from gramian import Gallery, PairVerifier, metrics, save
from gramian.studies.recognition import _pair_interval
from gramian.verification.pairs import sample_pairs

pytestmark = pytest.mark.filterwarnings("ignore:.*too few")


def people(n_people, seed):
    rng, y = np.random.default_rng(seed), np.repeat(np.arange(n_people), 4)
    return rng.normal(size=(n_people, 6))[y] + 0.45 * rng.normal(size=(len(y), 6)), y


X, Y = people(40, 1)
ENROLLED, PROBES = next(metrics.GallerySplit(n_enrolled=2, strangers=15).split(X, Y))
KNOWN = np.isin(Y[PROBES], Y[ENROLLED])


@pytest.fixture(scope="module")
def verifier():
    with warnings.catch_warnings(action="ignore"):
        return PairVerifier("plda", far=0.05).fit(*people(80, 0))


@pytest.fixture
def gallery(verifier):
    gallery = Gallery(verifier, fpir=0.3).enroll(X[ENROLLED], Y[ENROLLED])
    save(gallery, "gallery")
    return gallery


@pytest.fixture
def evaluate(run):
    def scores(rows, labels=Y, model="gallery", more=""):
        np.savez("probes.npz", X=X[rows], y=labels[rows])
        return json.loads(run(f"evaluate {model} probes.npz --json {more}").out)

    return scores


def test_scores_are_those_of_identify(gallery, evaluate):
    scores, truth, given = evaluate(PROBES), Y[PROBES], gallery.identify(X[PROBES])
    named, right = np.not_equal(given, None), given == truth
    ranks = metrics.probe_ranks(gallery.distances(X[PROBES]), truth, gallery.names_)
    expected = {
        "identification_rate": right[KNOWN].mean(),
        "misidentification_rate": (named & ~right)[KNOWN].mean(),
        "fpir": named[~KNOWN].mean(),
        "accuracy": np.mean(right | (~named & ~KNOWN)),
        "rank_1": np.mean(ranks.rank[KNOWN] == 1),
    }
    for key, value in expected.items():
        assert scores[key] == pytest.approx(value)
        assert scores[f"{key}_interval"][0] <= value <= scores[f"{key}_interval"][1]
    assert 0 < scores["fpir"] < scores["identification_rate"] < scores["rank_1"] < 1
    assert scores["cmc"] == metrics.cmc_curve(ranks)[:20].tolist()
    best = metrics.identification_rate_at_fpir(ranks, 0.3)
    assert scores["identification_rate_at_target_fpir"] == best
    assert (scores["strangers"], scores["stranger_probes"], scores["copies"]) == (15, 60, 0)
    worst = scores["confusions"][0]
    taken = (truth == int(worst["label"])) & (given == int(worst["predicted"]))
    assert taken.sum() == worst["rows"]
    shallow = metrics.gallery_ranks(gallery, X[PROBES], truth, depth=2)
    assert shallow.rank.tolist() == np.minimum(ranks.rank, 3).tolist()


def test_a_verifier_is_scored_on_every_pair(verifier, evaluate):
    save(verifier, "verifier")
    scores = evaluate(PROBES, model="verifier", more="--report report.html")
    first, second = np.array(list(combinations(PROBES, 2))).T
    distances, same = verifier.distance(X[first], X[second]), Y[first] == Y[second]
    accepted = verifier.verify(X[first], X[second])
    assert scores["far"] == accepted[~same].mean()
    assert scores["frr"] == np.mean(~accepted[same])
    assert scores["eer"] == metrics.equal_error_rate(distances, same)
    pairs = metrics.pair_distances(verifier, X[PROBES], Y[PROBES])
    np.testing.assert_allclose(np.sort(pairs.distances[pairs.same]), np.sort(distances[same]))
    assert len(metrics.pair_distances(verifier, X, Y, limit=50).same) == 100
    page = Path("report.html").read_text()
    assert f"equal error rate is {scores['eer']:.1%}" in page
    assert page.count("<svg") == 2


@pytest.mark.parametrize(
    ("name", "label", "meet"),
    [
        (7, "7", True),
        ("7", 7, True),
        (7.0, 7, True),
        ("007", "007", True),
        ("007", 7, False),
        (7, "007", False),
    ],
)
def test_names_meet_across_formats(verifier, evaluate, name, label, meet):
    save(Gallery(verifier).enroll(X[:2], name), "gallery")
    assert evaluate([2, 3], np.full(4, label))["enrolled_probes"] == 2 * meet


@pytest.mark.parametrize(
    ("rows", "missing", "words"),
    [
        (PROBES[KNOWN], "fpir", "No stranger was tested"),
        (PROBES[~KNOWN], "rank_1", "No enrolled identity was tested"),
        (PROBES[KNOWN][:1], "eer", "of 1 probe of enrolled"),
    ],
)
def test_one_kind_of_probe_is_enough(gallery, evaluate, run, rows, missing, words):
    assert evaluate(rows, more="--report report.html")[missing] is None
    assert words in run("evaluate gallery probes.npz").lines[0]
    assert words in Path("report.html").read_text()


def test_copies_of_enrolled_rows_are_left_out(gallery, evaluate, run):
    expected = evaluate(PROBES) | {"copies": 7}
    assert evaluate(np.append(PROBES, ENROLLED[:7])) == expected
    assert "(7) were left out" in run("evaluate gallery probes.npz").lines[0]
    np.savez("same.npz", X=X[ENROLLED], y=Y[ENROLLED])
    assert "enrolled already" in run("evaluate gallery same.npz", status=2).err


def test_names_stay_text_in_the_report(verifier, evaluate):
    names = np.char.add("<b>$", Y.astype(str))
    save(Gallery(verifier, fpir=0.3).enroll(X[ENROLLED], names[ENROLLED]), "gallery")
    evaluate(PROBES, names, more="--report report.html")
    page = Path("report.html").read_text()
    assert "&lt;b&gt;$" in page
    assert "<b>" not in page
    assert page.count("<svg") == 5


def test_bad_probes_name_the_cause(gallery, run):
    np.savez("short.npz", X=X[:, :5], y=Y)
    assert "5 features" in run("evaluate gallery short.npz", status=2).err


def test_the_far_interval_covers_though_pairs_share_identities():
    rng, owners, covered = np.random.default_rng(0), np.repeat(np.arange(25), 4), []
    pairs = sample_pairs(owners, 10_000, rng)
    first, second = (owners[rows[~pairs.same]] for rows in pairs[:2])
    for _ in range(200):
        # Some identities resemble everybody. The mean chance is 0.4 x 0.5 x 0.5.
        likeness = rng.random(25)
        hits = rng.random(len(first)) < 0.4 * likeness[first] * likeness[second]
        low, high = _pair_interval(hits, first, second)
        covered.append(low <= 0.1 <= high)
    assert 0.9 <= np.mean(covered) < 1
