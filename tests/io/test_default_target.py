"""The column that is the target when nothing names it."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gramian import read
from gramian.studies.enrolment import enroll

pytestmark = pytest.mark.filterwarnings("ignore:(the target is|left out as)")

N = 30
RANDOM = np.random.default_rng(0)
LABELS = ["oak", "elm", "ash"] * 10


def fractions(*names):
    return {name: RANDOM.normal(size=N).round(4) for name in names}


def counts(*names, top=256):
    return {name: RANDOM.integers(top, size=N) for name in names}


RUN = fractions("x1", "x2", "x3")


@pytest.fixture
def read_columns(tmp_path):
    def read_csv(columns, **options):
        pd.DataFrame(columns).to_csv(tmp_path / "t.csv", index=False)
        return read(tmp_path / "t.csv", header=True, **options)

    return read_csv


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "arff"])
def test_a_label_before_a_run_in_every_format(tmp_path, suffix):
    frame, path = pd.DataFrame({"label": LABELS, **RUN}), tmp_path / f"t.{suffix}"
    if suffix == "arff":
        head = ["@relation r", "@attribute label {oak,elm,ash}"]
        head += [*(f"@attribute {name} real" for name in RUN), "@data"]
        path.write_text("\n".join([*head, frame.to_csv(index=False, header=False)]))
    else:
        getattr(frame, "to_" + suffix.replace("xlsx", "excel"))(path, index=False)
    with pytest.warns(UserWarning, match="target is 'label'.*'x1' to 'x3'.*--target"):
        data = read(path)
    assert (data.y.tolist(), data.feature_names) == (LABELS, list(RUN))
    assert read(path, like=data.layout).y.tolist() == LABELS
    assert read(path, "x3").target_name == "x3"


@pytest.mark.parametrize(
    ("columns", "target"),
    [
        (fractions("y", "x1", "x2"), "y"),
        (fractions("fat", "900", "902.5", "905"), "fat"),
        (fractions("b1 (nm)", "y", "b2 (nm)", "b3 (nm)"), "y"),
        ({"y": LABELS, "1x1": 0, **counts("1x2", "2x1"), "2x2": 0}, "y"),
        ({"y": LABELS, **counts("q1", "q2", "q3", top=2)}, "y"),
        ({"y": LABELS, **dict.fromkeys(["q1", "q2", "q3"], ["a", "b"] * 15)}, "y"),
        ({"id": range(N), "day": pd.date_range("2020", periods=N), "y": LABELS, **RUN}, "y"),
        ({"file": [f"img_{at}.png" for at in range(N)], "y": LABELS, **RUN}, "y"),
        # No column stands outside the run, but for an index.
        (RUN, "x3"),
        ({"Unnamed: 0": range(N), **RUN}, "x3"),
        ({"id": [f"s{at}" for at in range(N)], **RUN}, "x3"),
        # The last column differs in kind.
        ({"site": LABELS, **RUN, "x4": LABELS}, "x4"),
        ({"site": LABELS, **RUN, **counts("x4", top=2)}, "x4"),
        ({"site": LABELS, **counts("x1", "x2"), **counts("x3", top=2)}, "x3"),
        ({"site": LABELS, **counts("x1", "x2"), **fractions("x3")}, "x3"),
        ({"site": LABELS, "x1": LABELS, "x2": LABELS, "x3": ["+", "o"] * 15}, "x3"),
        # There is no run.
        (fractions("wind", "NO2", "NO3"), "NO3"),
        (fractions("x1", "x2", "x3", "y1"), "y1"),
        # An index comes last.
        ({"u": RUN["x1"], "y": LABELS, "index": range(N)}, "y"),
        ({"y": LABELS, **RUN, "__index_level_0__": np.arange(N) ** 2}, "y"),
        ({**RUN, "class_id": [1, 2] * 15}, "class_id"),
    ],
)
def test_the_default(read_columns, columns, target):
    assert read_columns(columns).target_name == target


def test_several_columns_outside_the_run(read_columns):
    columns = {"label": LABELS, "site": ["n", "s"] * 15, **RUN}
    with pytest.raises(ValueError, match=r"any of 'label', 'site'.*--target"):
        read_columns(columns)
    for options in {"drop": ["site"]}, {"groups": "site"}, {"id": 1}:
        assert read_columns(columns, **options).target_name == "label"
    assert read_columns(columns, labelled=False).X.shape == (N, 5)


def test_an_index_without_the_metadata_of_pandas_is_no_feature(tmp_path):
    columns = {"u": RUN["x1"], "y": LABELS, "__index_level_0__": np.arange(N) ** 2}
    pq.write_table(pa.table(columns), tmp_path / "t.parquet")
    for labelled, features in (True, ["u"]), (False, ["u", "y"]):
        assert read(tmp_path / "t.parquet", labelled=labelled).feature_names == features


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("order", [1, -1])
def test_a_gallery_may_have_few_rows_for_each_name(tmp_path, order):
    names = [f"p{at % 26:02}" for at in range(N)]
    pd.DataFrame({**RUN, "id": names}).iloc[:, ::order].to_csv(tmp_path / "t.csv", index=False)
    enrolled = enroll(tmp_path / "g.gallery", tmp_path / "t.csv").model.estimator
    assert sorted(enrolled.names_) == names[:26]
