"""The splitters by identity."""

import numpy as np
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from gramian.metrics import GallerySplit, IdentitySplit

NAMES = np.random.default_rng(0).permutation(np.repeat(list("abcdefghij"), range(3, 13)))
X = np.unique(NAMES, return_inverse=True)[1][:, None]


@pytest.mark.parametrize(("size", "n_test"), [(0.3, 3), (4, 4), (0.01, 1), (0.99, 9)])
def test_no_identity_is_on_both_sides(size, n_test):
    for train, test in IdentitySplit(test_size=size).split(X, NAMES):
        assert sorted([*train, *test]) == list(range(len(X)))
        assert len(set(NAMES[test])) == n_test
        assert not set(NAMES[train]) & set(NAMES[test])


@pytest.mark.parametrize(("strangers", "n_known"), [(0, 10), (0.3, 7), (9, 1)])
def test_each_known_identity_enrols_its_share(strangers, n_known):
    for enrolled, probes in GallerySplit(n_enrolled=4, strangers=strangers).split(X, NAMES):
        assert sorted([*enrolled, *probes]) == list(range(len(X)))
        names, counts = np.unique(NAMES[enrolled], return_counts=True)
        assert len(names) == n_known
        assert counts.tolist() == [3 if name == "a" else 4 for name in names]


@pytest.mark.parametrize("splitter", [IdentitySplit(3), GallerySplit(3, strangers=0)])
def test_splits_differ_from_each_other_and_repeat(splitter):
    first = [tuple(rows) for rows, _ in splitter.split(X, NAMES)]
    assert first == [tuple(rows) for rows, _ in splitter.split(X, groups=NAMES)]
    assert len(set(first)) == 3


def test_scikit_learn_takes_them():
    nearest = KNeighborsClassifier(1)
    assert cross_val_score(nearest, X, NAMES, cv=IdentitySplit(2)).tolist() == [0, 0]
    closed = GallerySplit(2, n_enrolled=3, strangers=0)
    assert cross_val_score(nearest, X, NAMES, cv=closed).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("splitter", "names", "message"),
    [
        (IdentitySplit(), ["a"] * len(X), "1 of the 1 identities"),
        (IdentitySplit(test_size=1.5), NAMES, "share below 1"),
        (IdentitySplit(test_size=0), NAMES, "test_size is 0"),
        (IdentitySplit(0), NAMES, "n_splits must be"),
        (IdentitySplit(), None, "one identity for each row"),
        (IdentitySplit(), NAMES[1:], "75 rows but 74 identities"),
        (IdentitySplit(), [None, *NAMES[1:]], "missing value .* at row 0"),
        (GallerySplit(n_enrolled=12), NAMES, "none would be left"),
        (GallerySplit(strangers=10), NAMES, "leaves none"),
    ],
)
def test_bad_input_names_the_cause(splitter, names, message):
    with pytest.raises(ValueError, match=message):
        list(splitter.split(X, names))
