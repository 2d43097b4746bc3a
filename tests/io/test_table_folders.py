"""Folders that hold a table: parts, keys in folder names, training and test rows, Delta logs."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gramian import read

pytestmark = pytest.mark.filterwarnings("ignore:of its files, only")


def write(path, start, **more):
    """Four rows, which are known by their `u`."""
    frame = pd.DataFrame({"u": start + np.arange(4) / 8, **more, "y": list("abab")})
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".arff":
        head = "@relation r\n@attribute u real\n@attribute y {a,b}\n@data\n"
        path.write_text(head + frame.to_csv(index=False, header=False))
    else:
        writer = {".parquet": frame.to_parquet, ".xlsx": frame.to_excel}.get(path.suffix)
        (writer or frame.to_csv)(path, index=False)


def starts(data):
    return pd.DataFrame(data.X).iloc[::4, 0].tolist()


def test_folder_keys_are_columns_but_not_the_target(tmp_path):
    keys = ["year=9/zip=007/town=a%20b", "year=10/zip=010/town=__HIVE_DEFAULT_PARTITION__"]
    for start, key in enumerate(keys):
        write(tmp_path / key / "part-0.parquet", start)
    (tmp_path / "README.md").write_text("Notes")
    data = read(tmp_path)
    assert (data.target_name, data.feature_names) == ("y", ["u", "year", "zip", "town"])
    assert data.X.iloc[0].tolist() == [0, 9, "007", "a b"]
    assert data.X.iloc[4, :3].tolist() == [1, 10, "010"]
    assert pd.isna(data.X.iloc[4, 3])


def test_a_key_that_the_files_hold_too_is_read_from_them(tmp_path):
    write(tmp_path / "year=2024" / "0.parquet", 0, year=2024.5)
    assert read(tmp_path).X[0].tolist() == [0, 2024.5]


def test_a_damaged_part_is_never_skipped(tmp_path):
    write(tmp_path / "0.parquet", 0)
    (tmp_path / "1.parquet").touch()
    with pytest.raises(ValueError, match="cannot be read as Parquet"):
        read(tmp_path)


@pytest.mark.parametrize("suffix", [".parquet", ".csv", ".csv.gz", ".arff", ".xlsx"])
@pytest.mark.parametrize(("train", "held_out"), [("train", "val"), ("Training set", "test_set")])
def test_folders_named_for_parts(tmp_path, suffix, train, held_out):
    for name, start in (f"{train}/9", 0), (f"{train}/10", 1), (f"{held_out}/0", 2):
        write(tmp_path / f"{name}{suffix}", start)
    with pytest.warns(UserWarning, match=f"only '{train}/9"):
        data = read(tmp_path)
    assert starts(data) == [0, 1]
    assert data.y.tolist() == list("ab" * 4)
    assert starts(read(tmp_path, part="test", like=data.layout, labelled=False)) == [2]


def test_test_rows_come_before_validation_rows(tmp_path):
    for start, name in enumerate(["train.csv", "valid.csv", "test.csv", "submission.csv"]):
        write(tmp_path / name, start)
    assert (starts(read(tmp_path)), starts(read(tmp_path, part="test"))) == ([0], [2])


def test_a_fault_in_a_text_part_names_it(tmp_path):
    write(tmp_path / "a.csv", 0)
    (tmp_path / "b.csv.gz").write_bytes(gzip.compress(b"u,y\n1.5,a\nbig,b\n"))
    with pytest.raises(ValueError, match=r"b\.csv\.gz: line 3, column 'u'"):
        read(tmp_path)
    write(tmp_path / "b.csv.gz", 0, v=1)
    with pytest.raises(ValueError, match=r"b\.csv\.gz: its columns are not those of a\.csv"):
        read(tmp_path)


def add(name, **more):
    return {"add": {"path": name, **more}}


def commit(table, version, *actions):
    (log := table / "_delta_log").mkdir(exist_ok=True)
    (log / f"{version:020}.json").write_text("\n".join(map(json.dumps, actions)))


@pytest.fixture
def delta(tmp_path):
    """Part 0 was replaced by part 2, and part 3 was never committed."""
    for start in range(4):
        write(tmp_path / "site=a b" / f"{start}.parquet", start)
    commit(tmp_path, 0, add("site=a%20b/0.parquet"), add("site=a%20b/1.parquet"))
    commit(tmp_path, 1, add("site=a%20b/2.parquet"), {"remove": {"path": "site=a%20b/0.parquet"}})
    return tmp_path


def test_a_delta_table_has_the_rows_of_its_last_version(delta):
    assert starts(read(delta)) == starts(read(delta / "site=a b")) == [1, 2]
    assert read(delta).feature_names == ["u", "site"]


def test_a_delta_table_starts_from_its_checkpoint(delta):
    adds = [{"path": "site=a%20b/1.parquet"}, {"path": "site=a%20b/2.parquet"}, None]
    checkpoint = pa.table({"add": adds, "remove": [None, None, {"path": "site=a%20b/0.parquet"}]})
    pq.write_table(checkpoint, delta / "_delta_log" / f"{1:020}.checkpoint.parquet")
    Path(delta, "_delta_log", f"{0:020}.json").unlink()
    commit(delta, 2, {"remove": {"path": "site=a%20b/1.parquet"}}, add("site=a%20b/3.parquet"))
    assert starts(read(delta)) == [2, 3]


def test_a_delta_table_may_gain_a_column(delta):
    write(delta / "site=a b" / "3.parquet", 3, v=0.5)
    commit(delta, 2, add("site=a%20b/3.parquet"))
    np.testing.assert_array_equal(read(delta, "y").X["v"][::4], [np.nan, np.nan, 0.5])


@pytest.mark.parametrize(
    ("version", "action", "cause"),
    [
        (2, add("site=a%20b/1.parquet", deletionVector={"cardinality": 1}), "deletion vectors"),
        (2, {"metaData": {"configuration": {"delta.columnMapping.mode": "name"}}}, "column names"),
        (2, add("gone.parquet"), "gone.parquet, which is missing"),
        (2, {"add": "3.parquet"}, "log is damaged"),
        (3, add("site=a%20b/3.parquet"), "lacks version 2"),
    ],
)
def test_a_delta_table_that_cannot_be_followed_is_refused(delta, version, action, cause):
    commit(delta, version, action)
    with pytest.raises(ValueError, match=cause):
        read(delta)


def test_other_tables_with_a_history_are_refused(tmp_path):
    write(tmp_path / "0.parquet", 0)
    (tmp_path / ".hoodie").mkdir()
    with pytest.raises(ValueError, match="Hudi"):
        read(tmp_path)
