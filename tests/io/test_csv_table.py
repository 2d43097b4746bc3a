import numpy as np
import pytest

from gramian import read
from gramian.io.dataset import Layout

pytestmark = pytest.mark.filterwarnings("ignore:the table starts", "ignore:left out")

NAMED = "width,height,kind\n1,2.5,cat\n3,-4,dog\n5,6e2,cat\n"
BARE = NAMED.partition("\n")[2]
X = [[1, 2.5], [3, -4], [5, 600]]
Y = ["cat", "dog", "cat"]


@pytest.mark.parametrize(
    "text",
    [
        NAMED,
        NAMED.rstrip(),
        NAMED + ",,\n",
        NAMED.replace(",", ";"),
        NAMED.replace(",", "\t"),
        NAMED.replace(",", " , "),
        NAMED.replace("\n", "\r\n"),
        NAMED.replace("\n", "\r"),
        NAMED.replace(",", "|"),
        NAMED.replace(",", "   "),
        NAMED.replace(",", " ").replace(".", ","),
        NAMED.replace(",", ";").replace(".", ","),
        NAMED.replace("\n", ",\n"),
        NAMED.replace("cat", ' "cat"'),
        NAMED.replace("cat", '   "cat"'),
        NAMED.replace("-", "\u2212"),
        NAMED.replace("dog\n", "dog\n# checked\n"),
        "Pets\n" + NAMED,
        "Pets, by size\n\n" + NAMED,
        "Pets,,\nBy,Ann,\n,,\n" + NAMED,
        "sep=;\n" + NAMED.replace(",", ";"),
        ",width,height,kind\n0,1,2.5,cat\n1,3,-4,dog\n2,5,6e2,cat\n",
        '"width" "height" "kind"\n"1" 1 2.5 "cat"\n"2" 3 -4 "dog"\n"3" 5 6e2 "cat"\n',
        NAMED.replace("\n", "\n \n"),
        NAMED.replace("cat", '"cat"').replace("width", '"width"').replace("2.5", '"2.5"'),
    ],
)
def test_spellings_of_one_table_read_alike(file_of, text):
    data = read(file_of(text))
    assert (data.X.tolist(), data.y.tolist()) == (X, Y)
    assert (data.feature_names, data.target_name) == (["width", "height"], "kind")


@pytest.mark.parametrize(
    ("text", "X"),
    [
        ("1,5 2,5 a\n3,5 4,5 b\n", [[1.5, 2.5], [3.5, 4.5]]),
        ("1,5;2,5;a\n3,5;4,5;b\n", [[1.5, 2.5], [3.5, 4.5]]),
        ("Pets, by size, 2024\n\nu;v;y\n1;2;a\n", [[1, 2]]),
        ("  u    v  y\n  1  2.5  a\n 30    4  b\n", [[1, 2.5], [30, 4]]),
    ],
)
def test_the_separator_is_found(file_of, text, X):
    assert read(file_of(text)).X.tolist() == X


def test_a_lone_column_has_no_separator(file_of):
    like = read(file_of("town,y\nLeeds,a\nYork,b\n")).layout
    later = read(file_of("town\nNew York\nBath, Avon\n"), like=like, labelled=False)
    assert later.X["town"].tolist() == ["New York", "Bath, Avon"]


@pytest.mark.parametrize(("given", "mark"), [(":", ":"), ("^", "^"), ("tab", "\t"), ("]", "]")])
def test_any_separator_can_be_named(file_of, given, mark):
    text = NAMED.replace("dog", '"dog"').replace(",", mark)
    assert read(file_of(text, "data.txt"), separator=given).X.tolist() == X


def test_a_named_separator_settles_a_tie(file_of):
    path = file_of("a|b,1,x\nc|d,2,y\n")
    assert read(path, separator=",", header=False).y.tolist() == ["x", "y"]
    with pytest.raises(ValueError, match="--separator takes one"):
        read(path, separator="||")


def test_first_row_of_a_file_without_a_header_is_kept(file_of):
    data = read(file_of(BARE))
    assert (data.X.tolist(), data.y.tolist(), data.feature_names) == (X, Y, None)


def test_floats_are_read_exactly(tmp_path):
    table = np.random.default_rng(0).normal(size=(20, 4)) * [1e-9, 1, 1e9, 1]
    np.savetxt(tmp_path / "data.csv", table, delimiter=",")
    data = read(tmp_path / "data.csv")
    np.testing.assert_array_equal(np.column_stack([data.X, data.y]), table)


@pytest.mark.parametrize("target", ["kind", 0, "0", -3])
def test_target_by_name_or_position(file_of, target):
    data = read(file_of("kind,a,b\ncat,1,2\ndog,3,4\n"), target)
    assert (data.X.tolist(), data.y.tolist()) == ([[1, 2], [3, 4]], ["cat", "dog"])


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["1", "-1"], [1, -1]),
        (["+1", "2.0"], [1, 2]),
        (["0.5", "2"], [0.5, 2.0]),
        (["007", "7"], ["007", "7"]),
        (["NA", "None"], ["NA", "None"]),
        (["#1", "nan"], ["#1", "nan"]),
        (["9007199254740993", "9007199254740992"], ["9007199254740993", "9007199254740992"]),
    ],
)
def test_labels_keep_their_identity(file_of, written, expected):
    data = read(file_of("x,y\n" + "".join(f"1,{label}\n" for label in written)))
    assert repr(data.y.tolist()) == repr(expected)
    assert data.y_written.tolist() == written


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (NAMED + "\n7,tall,cat\n", "line 6, column 'height': 'tall' is not a number"),
        (NAMED + '7,8,"a\nb"\n7,inf,cat\n', "line 7, column 'height': 'inf'"),
        (NAMED + "1e999,8,cat\n", "line 5, column 'width': '1e999'"),
        (NAMED + "7,cat\n", "line 5 has 2 cells"),
        (NAMED + "7,8,9,cat\n", "line 5 has 4 cells"),
        (NAMED + '7,8,"cat\n9,10,dog\n', "line 5 opens a quote"),
        (NAMED + NAMED, "line 5, column 'width'"),
        ("x;y\n1,5;a\n2,5;a\n2.5;a\n", "line 4, column 'x': '2.5' .* one decimal mark"),
        ("a,,y\n0,5,1\n1,6,0\n", "column 1 has no name"),
        ("a,a,y\n1,2,3\n", "more than one column is named 'a'"),
        ("1\n4\n", "no column for features"),
        ("a,b\n", "no rows"),
        ("\n\n", "no rows"),
    ],
)
def test_errors_name_the_place_and_the_cause(file_of, text, message):
    with pytest.raises(ValueError, match=f"data.csv: .*{message}"):
        read(file_of(text))


@pytest.mark.parametrize("target", ["colour", 3, "-4"])
def test_unknown_target_lists_the_columns(file_of, target):
    with pytest.raises(ValueError, match=r"no column .* 'width', 'height', 'kind'"):
        read(file_of(NAMED), target)


@pytest.mark.parametrize(
    "text",
    [
        "age,2020,y\n1,2,0\n3,4,1\n",
        "0,1,2\n5,6,0\n7,8,1\n",
        "400,410,class\n1,2,a\n3,4,a\n",
    ],
)
def test_an_ambiguous_first_row_is_not_guessed(file_of, text):
    with pytest.raises(ValueError, match="--header or --no-header"):
        read(file_of(text))
    assert len(read(file_of(text), header=True).y) == 2


def test_a_lone_label_in_the_first_row_can_be_declared_data(file_of):
    assert read(file_of("0,0,b\n1,2,a\n3,4,a\n"), header=False).y.tolist() == ["b", "a", "a"]


def test_a_gap_in_the_first_row_does_not_make_it_a_header(file_of):
    np.testing.assert_array_equal(read(file_of("?,1,0\n2,3,1\n")).X, [[np.nan, 1], [2, 3]])


@pytest.mark.parametrize(
    ("text", "y"),
    [
        ("kind,height,width\ncat,2,1\n", ["cat"]),
        ("id,height,kind,width\nrow one,2,cat,1\n", ["cat"]),
        ("height,width\n2,1\n", None),
        ("height,width,id\n2,1,17\n", None),
        ("1,2,cat\n", ["cat"]),
        ("1,2\n", None),
    ],
)
def test_later_files_are_matched_to_the_training_file(file_of, text, y):
    like = read(file_of(NAMED)).layout
    data = read(file_of(text), like=like)
    assert data.X.tolist() == [[1, 2]]
    assert (data.y if y is None else data.y.tolist()) == y


def test_without_a_header_the_target_is_where_it_was_in_training(file_of):
    like = read(file_of("1,2,3\n0,4,5\n"), 0).layout
    assert read(file_of("1,6,7\n"), like=like).X.tolist() == [[6, 7]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("width,depth,kind\n1,2,cat\n", "missing: 'height'"),
        ("width,height,width\n1,2,3\n", "more than one column"),
        ("1,2,3,4\n", "4 columns .* the model takes 2"),
        ("width,height,kind\n1,2,0\n1,2,0\n3,1\n", "line 4 has 2 cells"),
    ],
)
def test_later_files_that_do_not_match_are_refused(file_of, text, message):
    like = read(file_of(NAMED)).layout
    with pytest.raises(ValueError, match=message):
        read(file_of(text), like=like, labelled=False)


def test_an_unread_target_may_be_blank(file_of):
    like = read(file_of(NAMED)).layout
    data = read(file_of("width,height,kind\n1,2,\n"), like=like, labelled=False)
    assert (data.X.tolist(), data.y) == ([[1, 2]], None)


def test_names_that_cannot_be_checked_give_a_warning(file_of):
    with pytest.warns(UserWarning, match="file order"):
        assert read(file_of(NAMED), like=Layout(2)).X.tolist() == X
