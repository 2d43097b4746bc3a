"""The spellings of ARFF that Weka takes, and KEEL's dialect."""

import arff
import numpy as np
import pytest

from gramian import read

HEAD = "@relation pets\n@attribute u real\n@attribute v real\n@attribute kind {cat,dog}\n@data\n"
ROWS = "1,2.5,cat\n3,?,dog\n"
KEEL = """@relation kilns
@attribute Kiln heat real [0.0, 9.0]
@attribute grade{very good, poor}
@attribute shelf integer[1,3]
@attribute batch integer [1, 9]
@inputs Kiln heat, shelf, batch
@outputs grade
@data
1.5, very good, <null>, 7
<null>, poor, 2, 7
"""


@pytest.mark.parametrize(
    "text",
    [
        HEAD + ROWS,
        *(HEAD + ROWS.replace(",", gap) for gap in [" ", "\t", "   ", " , ", ",\t"]),
        HEAD + ROWS.replace("\n", ",\n"),
        HEAD + "1 2.5,'cat'\n3,? \"dog\" % the last\n%\n@end",
        HEAD + "'1','2.5','cat'\n3,?,'dog'\n%\n",
        HEAD + "{0 1, 1 2.5}\n{0 3,1 ?,2 dog}\n",
        HEAD + "{0 1 1 2.5}\n{0\t3 1 ? 2 dog}\n",
        HEAD.replace("@data\n", "@DATA ") + ROWS,
        HEAD.replace(" {", "\n  % the classes\n  {") + ROWS,
        HEAD.replace("{cat,dog}", "{\n cat, % the first\n dog\n}") + ROWS,
        HEAD.replace("cat,dog", " cat  'dog' ") + ROWS,
        HEAD.replace("cat,dog", "cat,dog,") + ROWS,
        HEAD.replace(" ", "\n") + ROWS,
        HEAD.replace("u real", "'u'REAL") + ROWS,
        HEAD.replace("@relation pets\n", "") + ROWS,
        HEAD.replace("@data", "a stray remark\n@data") + ROWS,
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_spellings_of_one_table_read_alike(file_of, text, encoding):
    data = read(file_of(text, "pets", encoding))
    np.testing.assert_array_equal(data.X, [[1, 2.5], [3, np.nan]])
    assert (data.feature_names, data.y.tolist()) == (["u", "v"], ["cat", "dog"])


@pytest.mark.parametrize(
    "value", ["it's", 'a "b"', "a, b", "50%", "?!", "a\\b", "{x}", "a\tb", "é"]
)
def test_values_are_read_as_the_library_writes_them(file_of, value):
    attributes = [("date", "REAL"), ("real kind", [value, "other"])]
    table = {"relation": "r", "attributes": attributes, "data": [[1, value], [2, "other"]]}
    data = read(file_of(arff.dumps(table), "data.arff"))
    assert (data.feature_names, data.target_name) == (["date"], "real kind")
    assert [label.split() for label in data.y] == [value.split(), ["other"]]


@pytest.mark.parametrize(
    "text",
    [
        KEEL,
        KEEL.replace("puts", "put"),
        KEEL.replace("@outputs grade\n", ""),
        KEEL.replace("@inputs Kiln heat, shelf, batch\n", ""),
        KEEL.replace("shelf, batch", "\n  shelf, batch"),
        KEEL.replace(", ", ","),
    ],
)
def test_keel_names_its_target_and_its_gaps(file_of, text):
    data = read(file_of(text, "kilns.dat"))
    np.testing.assert_array_equal(data.X, [[1.5, np.nan, 7], [np.nan, 2, 7]])
    assert (data.target_name, data.y.tolist()) == ("grade", ["very good", "poor"])


def test_what_is_neither_input_nor_output_is_left_out(file_of):
    path = file_of(KEEL.replace("shelf, batch", "shelf"), "kilns.dat")
    with pytest.warns(UserWarning, match="as the file declares: 'batch'"):
        assert read(path).feature_names == ["Kiln heat", "shelf"]
    assert read(path, keep=["batch"]).feature_names == ["Kiln heat", "shelf", "batch"]


@pytest.mark.filterwarnings("ignore:left out")
def test_of_several_outputs_one_is_chosen_and_the_others_do_not_leak(file_of):
    path = file_of(KEEL.replace(", batch\n@outputs", "\n@outputs batch,"), "kilns.dat")
    with pytest.raises(ValueError, match=r"'batch', 'grade'.*--target"):
        read(path)
    assert read(path, "grade").feature_names == ["Kiln heat", "shelf"]


def test_an_output_that_is_no_attribute_is_named(file_of):
    with pytest.raises(ValueError, match=r"@outputs .*'mark'"):
        read(file_of(KEEL.replace("@outputs grade", "@outputs mark"), "kilns.dat"))


@pytest.mark.parametrize("row", ["1,2,bird", "1,NA,cat", "1,cat", "1 2 3 cat", "1,2,cat,{0.5}"])
def test_a_fault_in_a_later_block_has_its_line(file_of, row):
    n_rows = 40_000 if "bird" in row else 3
    text = HEAD + f"{'1' * 100},2,cat\n% {'-' * 20}\n" * n_rows + row
    with pytest.raises(ValueError, match=rf"line {2 * n_rows + 6} \('{row[:7]}"):
        read(file_of(text, "data.arff"))
