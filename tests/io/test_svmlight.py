import bz2
import gzip
import io
from functools import cache

import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from gramian import read
from gramian.io.dataset import Layout
from gramian.io.formats import read_chunks

FROM_ONE = Layout(3, first_index=1)
FROM_ZERO = Layout(3, first_index=0)
DENSE = Layout(3)
BLOCK_OF_REMARKS = (b"#" * 2**20 + b"\n") * 8


@pytest.mark.parametrize("name", ["data.svm", "data", "data.t"])
@pytest.mark.parametrize(
    ("text", "layout"),
    [
        ("+1 1:5 3:7\n-1 2:6\n", FROM_ONE),
        ("1 0:5 2:7\n-1 1:6\n", FROM_ZERO),
        ("# a, b\r\n1 qid:1 1:5 3:7 # first\r\n\r\n-1 qid:2 2:6", FROM_ONE),
    ],
)
def test_training_files(file_of, name, text, layout):
    data = read(file_of(text, name))
    assert data.X.toarray().tolist() == [[5, 0, 7], [0, 6, 0]]
    assert repr(data.y.tolist()) == "[1, -1]"
    assert data.layout == layout


@pytest.mark.parametrize(
    ("like", "text", "first_index", "row"),
    [
        (FROM_ONE, "1 2:6\n", None, [0, 6, 0]),
        (FROM_ONE, "1\n", None, [0, 0, 0]),
        (FROM_ONE, "1 0:6\n", 0, [6, 0, 0]),
        (FROM_ZERO, "1 0:6\n", None, [6, 0, 0]),
        (FROM_ZERO, "1 3:6\n", 1, [0, 0, 6]),
        (DENSE, "1 0:6\n", None, [6, 0, 0]),
        (DENSE, "1 3:6\n", None, [0, 0, 6]),
        (DENSE, "1 2:6\n", 1, [0, 6, 0]),
    ],
)
def test_later_files_keep_their_columns(file_of, like, text, first_index, row):
    data = read(file_of(text, "test.svm"), like=like, first_index=first_index)
    assert data.X.toarray().tolist() == [row]


@pytest.mark.parametrize(
    ("like", "text", "message"),
    [(FROM_ONE, "1 2:6 4:1 9:1\n", "ignored 2 values"), (FROM_ZERO, "1 1:6\n", "no index 0")],
)
def test_assumptions_give_a_warning(file_of, like, text, message):
    with pytest.warns(UserWarning, match=message):
        data = read(file_of(text, "test.svm"), like=like)
    assert data.X.toarray().tolist() == [[0, 6, 0]]


@pytest.mark.parametrize(
    ("like", "text", "message"),
    [
        (FROM_ONE, "1 0:6\n", "--first-index"),
        (FROM_ZERO, "1 1:5 3:6\n", "--first-index"),
        (DENSE, "1 2:6\n", "--first-index"),
        (DENSE, "1 0:1 5:6\n", "6 features, but the model takes 3"),
        (None, "1 1:1\n\n-1 2:1 1:1\n1 1:1\n", "line 3 "),
        (None, "1 1:1\ncat 1:1\n", "line 2 "),
        (None, "1 99999999999999999999:1\n", "line 1 "),
        (None, "1 1:1 2:1\n1 1:nan\n", "feature in row 1 "),
        (None, "1 2000000000:1\n", "limit"),
        (None, "# nothing\n", "0 rows"),
    ],
)
def test_errors(file_of, like, text, message):
    with pytest.raises(ValueError, match=message):
        read(file_of(text, "test.svm"), like=like)


def test_a_first_index_that_the_file_contradicts_is_refused(file_of):
    with pytest.raises(ValueError, match="uses the index 0"):
        read(file_of("1 0:1 1:1\n", "data.svm"), first_index=1)


@pytest.mark.parametrize("pack", [bytes, gzip.compress, cache(bz2.compress)])
@pytest.mark.parametrize("zero_based", [False, True])
def test_round_trip_in_blocks(tmp_path, pack, zero_based):
    X = sparse.random(60, 9, 0.2, "lil", random_state=int(zero_based)).toarray().round(3)
    X[:, 0], X[-1, [0, -1]] = 0, 1  # Only the last block shows how the file counts.
    y = [row % 3 for row in range(60)]
    dump_svmlight_file(X, y, text := io.BytesIO(), zero_based=zero_based, comment="a note " * 20)
    lines = text.getvalue().splitlines(keepends=True)
    pieces = b"".join(lines[:30]), BLOCK_OF_REMARKS, b"".join(lines[30:])
    (path := tmp_path / "data").write_bytes(b"".join(map(pack, pieces)))
    data = read(path)
    assert (data.X.toarray().tolist(), data.y.tolist()) == (X.tolist(), y)
    for like in data.layout, Layout(9):
        chunks = [chunk.X for chunk in read_chunks(path, like=like, labelled=False)]
        assert len(chunks) == 2
        assert sparse.vstack(chunks).toarray().tolist() == X.tolist()


def test_a_fault_in_a_later_block_names_its_line(file_of):
    with pytest.raises(ValueError, match="line 39 "):
        read(file_of(BLOCK_OF_REMARKS.decode() + "1 1:1\n" * 30 + "1 x\n", "data.svm"))


def test_labels_from_standard_input_keep_their_spelling(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"# a\n +1 1:5\n\n-1#b\n")))
    assert read("-").y_written.tolist() == ["+1", "-1"]
