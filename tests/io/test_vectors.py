"""Vectors in one cell become a column for each item, in every format and in data frames."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gramian import LSSVC, TableFeatures, Tuned, read
from gramian.features.cells import vectors

VALUES = np.random.default_rng(0).normal(size=(12, 4)).round(2)
U, Y = np.arange(12) % 5 / 2, [0, 1] * 6
ROWS = np.column_stack([U, VALUES])
NAMES = ["u", "point[0]", "point[1]", "point[2]", "point[3]"]
TEXTS = list(map(str, VALUES.tolist()))


def write(path, cells, **options):
    frame = pd.DataFrame({"u": U, "point": cells, "y": Y})
    if path.suffix == ".arff":
        head = "@relation r\n@attribute u real\n@attribute point string\n@attribute y real\n@data\n"
        path.write_text(head + frame.to_csv(index=False, header=False))
    else:
        getattr(frame, "to_" + path.suffix[1:].replace("xlsx", "excel"))(
            path, index=False, **options
        )
    return path


@pytest.mark.parametrize(
    "text",
    [
        "[1.5, -2.0, 3e-1]",
        "[ 1.5 -2.\n  0.3]",
        "(1.5, -2, 0.3)",
        "(1.5,-2.0,0.3)",
        "{1.5,-2,0.3}",
        "[[1.5], [-2], [0.3]]",
        "[1,5; -2; 0,3]",
        "1.5 -2.0 0.3",
        "1.5|-2.0|0.3",
        "array([ 1.5, -2. ,  0.3], dtype=float32)",
        "tensor([ 1.5, -2.0,  0.3], device='cuda:0')",
        "[np.float64(1.5), np.float64(-2.0), np.float64(0.3)]",
    ],
)
def test_spellings(text):
    cells = pa.array(["NA", text, "[]"])
    assert vectors.holds_vectors(cells[:2])
    gap = [np.nan] * 3
    np.testing.assert_array_equal(vectors.spread(cells, 3).T, [gap, [1.5, -2, 0.3], gap])


@pytest.mark.parametrize(
    "text",
    ["(2.16)", "(1,234.50)", "(0, 5]", "1,234,567,890,123", "1,5", "2024 01 31", "01 23 45 67 89",
     "['a', 'b']", "f(x)", "10.0.0.1"],
)  # fmt: skip
def test_what_is_no_vector(text):
    assert not vectors.holds_vectors(pa.array([text] * 3))


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "arff"])
def test_text_in_every_format(tmp_path, suffix):
    data = read(write(tmp_path / f"t.{suffix}", TEXTS))
    assert (data.feature_names, data.X.tolist()) == (NAMES, ROWS.tolist())
    later = write(tmp_path / "later.parquet", VALUES.tolist())
    assert read(later, like=data.layout).X.tolist() == ROWS.tolist()


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.filterwarnings("ignore:the target is")
def test_arrays_that_pandas_writes_over_several_lines(tmp_path, order):
    values = np.random.default_rng(0).normal(size=(12, 30)).round(8)
    frame, path = pd.DataFrame({"y": Y, "point": list(values)}), tmp_path / "t.csv"
    frame.iloc[:, ::order].to_csv(path, index=False)
    data = read(path)
    assert (data.X.tolist(), data.y.tolist()) == (values.tolist(), Y)
    path.write_text("point\n" + "\n".join(" ".join(map(str, row)) for row in values))
    assert read(path, like=data.layout).X.tolist() == values.tolist()


SPARK = [
    {"type": 0, "size": 4, "indices": [3, 2, 1, 0], "values": row[::-1]}
    if at % 2
    else {"type": 1, "size": None, "indices": None, "values": row}
    for at, row in enumerate(VALUES.tolist())
]


@pytest.mark.parametrize(
    "column",
    [
        pa.array(VALUES.tolist(), pa.large_list(pa.float64())),
        pa.array(VALUES.reshape(12, 2, 2).tolist()),
        pa.FixedShapeTensorArray.from_numpy_ndarray(VALUES),
        pa.FixedShapeTensorArray.from_numpy_ndarray(VALUES.reshape(12, 2, 2)),
        pa.array(SPARK),
    ],
)
def test_typed_columns(tmp_path, column):
    pq.write_table(table := pa.table({"u": U, "point": column, "y": Y}), tmp_path / "t.parquet")
    data = read(tmp_path / "t.parquet")
    assert (data.feature_names, data.X.tolist()) == (NAMES, ROWS.tolist())
    if not pa.types.is_struct(column.type):
        assert TableFeatures().fit_transform(table.drop(["y"])).tolist() == ROWS.tolist()


def test_options_name_a_whole_column_or_an_item(tmp_path):
    path = write(tmp_path / "t.csv", TEXTS)
    assert read(path, 2).y.tolist() == Y
    assert read(path, drop=["point"]).feature_names == read(path, drop=[1]).feature_names == ["u"]
    assert read(path, drop=["point[0]"]).feature_names == ["u", *NAMES[2:]]
    assert read(path, text=["point"], keep=["point"]).X["point"].tolist() == TEXTS
    assert read(write(tmp_path / "t.parquet", VALUES.tolist()), 5).y.tolist() == Y


@pytest.mark.filterwarnings("ignore:the target is")
def test_a_label_before_a_vector(tmp_path):
    pd.DataFrame({"y": Y, "point": TEXTS}).to_csv(tmp_path / "t.csv", index=False)
    assert read(tmp_path / "t.csv").y.tolist() == Y


def test_a_few_vectors_may_be_the_names_of_classes(tmp_path):
    labels = ["[0, 1]", "[1, 0]"] * 6
    pd.DataFrame({"u": U, "v": U, "y": labels}).to_csv(tmp_path / "t.csv", index=False)
    assert read(tmp_path / "t.csv").y.tolist() == labels


def test_later_files(tmp_path):
    layout = read(write(tmp_path / "t.csv", TEXTS)).layout
    assert np.isnan(read(write(tmp_path / "t.csv", ""), like=layout).X[:, 1:]).all()
    pd.DataFrame(ROWS, columns=NAMES).to_csv(tmp_path / "t.csv", index=False)
    assert read(tmp_path / "t.csv", like=layout).X.tolist() == ROWS.tolist()
    path = write(tmp_path / "t.csv", TEXTS, header=False)
    for like in layout, read(path).layout:
        assert read(path, like=like, labelled=False).X.tolist() == ROWS.tolist()
    with pytest.raises(ValueError, match="'point' have 5 items, but the model takes 4"):
        read(write(tmp_path / "t.csv", "[1, 2, 3, 4, 5]"), like=layout)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("[1, 2]", "'point' holds vectors of 2 to 4 items.*--drop"),
        ("[1, 2, ..., 4]", "line 4, column 'point': this vector was cut short"),
        ("[1, 2, x, 4]", "line 4, column 'point': this vector has 'x'"),
    ],
)
def test_faults_are_named(tmp_path, cell, message):
    path = write(tmp_path / "t.csv", [*TEXTS[:2], cell, *TEXTS[3:]])
    with pytest.raises(ValueError, match=message):
        read(path)
    assert read(path, drop=["point"]).feature_names == ["u"]


@pytest.mark.parametrize("cells", [TEXTS, VALUES.tolist(), list(VALUES), list(map(tuple, VALUES))])
def test_data_frames(cells):
    frame = pd.DataFrame({"u": U, "point": cells})
    features = TableFeatures().fit(frame)
    assert features.get_feature_names_out().tolist() == NAMES
    assert features.transform(frame[::-1]).tolist() == ROWS[::-1].tolist()
    assert TableFeatures(drop=["point"]).fit(frame).transform(frame).shape == (12, 1)
    with pytest.raises(ValueError, match="5 items"):
        features.transform(frame.assign(point="[1, 2, 3, 4, 5]"))


def test_a_tuned_model_takes_a_frame_of_vectors():
    frame = pd.DataFrame({"u": U, "point": list(VALUES)})
    models = (Tuned(LSSVC(), grid={"C": [1]}).fit(X, Y).decision_function(X) for X in (frame, ROWS))
    np.testing.assert_allclose(*models)
    on_array = TableFeatures().fit(ROWS)
    with pytest.warns(UserWarning, match="feature names"):
        assert on_array.transform(frame).tolist() == ROWS.tolist()
