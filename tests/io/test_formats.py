"""The choice of format, .npz files and the built-in data."""

from importlib.resources import files

import numpy as np
import pytest

from gramian import datasets, read
from gramian.io.dataset import Layout

X = np.arange(6, dtype=np.uint8).reshape(3, 2)
Y = np.array([0, 1, 0])


@pytest.fixture
def npz_of(tmp_path):
    def write(**arrays):
        np.savez(tmp_path / "data.npz", **arrays)
        return tmp_path / "data.npz"

    return write


@pytest.mark.parametrize("part", ["train", "test"])
def test_npz_keeps_its_dtype(npz_of, part):
    data = read(npz_of(X=X, y=Y[:, None]), part=part)
    np.testing.assert_array_equal(data.X, X, strict=True)
    np.testing.assert_array_equal(data.y, Y, strict=True)


def test_npz_parts(npz_of):
    path = npz_of(X_train=X, y_train=Y, X_test=X[:1] + 9, y_test=[b"cat"])
    assert read(path).X.tolist() == X.tolist()
    test = read(path, part="test")
    assert (test.X.tolist(), test.y.tolist()) == ([[9, 10]], ["cat"])


def test_npz_columns_are_matched_by_name(npz_of):
    data = read(npz_of(X=X, feature_names=["b", "a"]), like=Layout(2, ["a", "b"]))
    assert (data.X.tolist(), data.y) == (X[:, ::-1].tolist(), None)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"X": X, "y": Y[:2]}, "one target for each of 3 rows"),
        ({"X": X.astype(str), "y": Y}, "must be numbers"),
        ({"X": X, "y": Y.astype(object)}, "array y cannot be read"),
        ({"X": X, "y": Y, "feature_names": ["a"]}, "give 2 names"),
        ({"X": [[1, 2], [3, np.inf]], "y": [0, 1]}, "feature in row 1 "),
        ({"X": X, "y": [0, 1, np.inf]}, "target in row 2 "),
        ({"X": X[:0], "y": Y[:0]}, "0 rows"),
    ],
)
def test_npz_errors(npz_of, arrays, message):
    with pytest.raises(ValueError, match=message):
        read(npz_of(**arrays))


def test_truncated_npz(npz_of):
    path = npz_of(X=X, y=Y)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(ValueError, match="cut short"):
        read(path)


def test_contents_decide_where_the_suffix_does_not(npz_of, file_of, tmp_path):
    assert read(npz_of(X=X, y=Y).rename(tmp_path / "arrays")).y.tolist() == [0, 1, 0]
    assert read(file_of("1,2,3\n4,5,6\n", "table.data")).y.tolist() == [3, 6]


@pytest.mark.parametrize("text", ['{"a": 1, "b": 2}', "PK\0\0,\0", "words"])
def test_other_formats_are_refused(file_of, text):
    with pytest.raises(ValueError, match=r"not recognised.*svmlight"):
        read(file_of(text, "data.other"))


def test_an_option_that_cannot_apply_is_refused(npz_of):
    with pytest.raises(ValueError, match="--header does not apply"):
        read(npz_of(X=X, y=Y), header=True)


def test_digits_ship_with_their_notice():
    digits = datasets.load_digits()
    assert (digits.X.shape, digits.X.dtype) == ((5000, 400), np.uint8)
    assert np.bincount(digits.y).tolist() == [500] * 10
    assert "CC BY-SA 3.0" in (files("gramian.io") / "data" / "NOTICE").read_text()
