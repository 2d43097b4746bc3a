"""Workbooks, Parquet and ARFF files give what the same table gives as CSV."""

import gzip
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlwt
from PIL import Image

from gramian import read
from gramian.cli.app import main

FORMATS = ["t.xlsx", "t.xls", "t.ods", "t.parquet", "t.arff"]


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def random_frame(seed, n_rows=40):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "size": np.where(rng.random(n_rows) < 0.2, np.nan, rng.normal(size=n_rows).round(6)),
            "count": rng.integers(-5, 5, n_rows),
            "home town": rng.choice(["Köln", "a, b", "it's", "50% off"], n_rows),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 20, n_rows), "D"),
        }
    )
    return frame.assign(kind=(frame["count"] > 0) + 1)


def write(frame, name):
    cells = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    if name.endswith(".csv"):
        frame.to_csv(name, index=False)
    elif name.endswith(".parquet"):
        frame.set_axis(np.arange(len(frame)) ** 2).to_parquet(name)
    elif name.endswith(".xls"):
        sheet = (book := xlwt.Workbook()).add_sheet("data")
        dated = xlwt.easyxf(num_format_str="yyyy-mm-dd")
        for i, row in enumerate([list(frame), *cells]):
            for j, cell in enumerate(row):
                sheet.write(i, j, cell, *[dated] * isinstance(cell, date))
        book.save(name)
    elif name.endswith(".arff"):
        kinds = {"M": "date 'yyyy-MM-dd HH:mm:ss'", "O": "string"}
        head = [f'@attribute "{c}" {kinds.get(frame[c].dtype.kind, "real")}' for c in frame]
        rows = [",".join("?" if cell is None else f'"{cell}"' for cell in row) for row in cells]
        Path(name).write_text("\n".join(["@relation t", *head, "@data", *rows]), encoding="utf-8")
    else:
        frame.to_excel(name, index=False)
    return name


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save("t.xlsx")
    return "t.xlsx"


def text(content, name="twin.csv"):
    Path(name).write_text(content, encoding="utf-8")
    return name


def assert_same(data, twin):
    assert data.feature_names == twin.feature_names
    pd.testing.assert_frame_equal(pd.DataFrame(data.X), pd.DataFrame(twin.X))
    assert repr(data.y.tolist()) == repr(twin.y.tolist())


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("seed", range(3))
def test_round_trip(name, seed):
    frame = random_frame(seed)
    twin = read(write(frame, "twin.csv"))
    assert_same(read(write(frame, name)), twin)
    assert_same(read(Path(name).rename("no suffix")), twin)


@pytest.mark.parametrize("trained_on", ["t.csv", "t.xlsx", "t.parquet", "t.arff"])
def test_a_model_predicts_the_same_from_every_format(capsys, trained_on):
    def run(command):
        assert main(command.split()) == 0
        return capsys.readouterr().out

    run(f"train {write(random_frame(0), trained_on)} -o model --method logistic --set C=1")
    frame = random_frame(1).iloc[:, ::-1]
    outputs = {run(f"predict model {write(frame, name)} --proba") for name in ["t.csv", *FORMATS]}
    assert len(outputs) == 1
    assert {line[:2] for line in outputs.pop().splitlines()[1:]} == {"1,", "2,"}


def test_an_untidy_sheet():
    rows = [
        ["Survey of 2024"],
        [],
        [None, "width", None, "tame", "born", "kind"],
        [None, "1.5", None, True, date(2020, 1, 2), 1.0],
        [],
        [None, "#DIV/0!", None, False, datetime(2020, 1, 3, 12), 2.0],
        [None, 3, None, True, None, "1"],
    ]
    with pytest.warns(UserWarning, match="#DIV/0! in row 6"):
        data = read(workbook(data=rows))
    twin = "width,tame,born,kind\n1.5,TRUE,2020-01-02 00:00,1\n,FALSE,2020-01-03 12:00,2\n3,TRUE,,1"
    assert_same(data, read(text(twin)))


def test_sheets():
    first, second = [["a", "kind"], [1, "x"], [2, "y"]], [["a", "kind"], [3, "z"], [4, "z"]]
    with pytest.raises(ValueError, match=r"'First', 'Second'.*--sheet"):
        read(path := workbook(First=first, Second=second))
    for sheet in "Second", "second", "2", 2:
        assert read(path, sheet=sheet).y.tolist() == ["z", "z"]
    with pytest.raises(ValueError, match="no sheet 'Third'"):
        read(path, sheet="Third")
    with pytest.warns(UserWarning, match="sheet 'First' is read"):
        assert read(workbook(Notes=[["Read me"]], First=first)).y.tolist() == ["x", "y"]
    with pytest.raises(ValueError, match="--sheet does not apply"):
        read(text("a,b\n1,2\n"), sheet="First")


def test_a_workbook_past_the_limit_is_refused():
    with ZipFile(write(random_frame(0), "t.xlsx"), "a") as archive:
        archive.writestr("padding", "")
        archive.getinfo("padding").file_size = 2**33
    with pytest.raises(ValueError, match="limit"):
        read("t.xlsx")


@pytest.mark.parametrize("name", FORMATS[:-1])
def test_a_file_cut_short_is_named(name):
    whole = Path(write(random_frame(0), name)).read_bytes()
    Path(name).write_bytes(whole[: len(whole) // 2])
    with pytest.raises(ValueError, match=f"^{name}: it cannot be read"):
        read(name)


def test_parquet_types():
    columns = {
        "price": [Decimal("0.10"), Decimal("2.35"), None],
        "at": pa.array([0, 3600, 7200], pa.timestamp("s", "Asia/Tokyo")),
        "vector": [[1, 2.5], None, [3, 4]],
        "place": [{"x": 1}, {"x": 5}, {"x": 1}],
        "kind": pa.array(["007", "1", "007"]).dictionary_encode(),
    }
    pq.write_table(pa.table(columns), "t.parquet")
    twin = """price,at,vector[0],vector[1],place.x,kind
0.10,1970-01-01T09:00:00+09:00,1,2.5,1,007
2.35,1970-01-01T10:00:00+09:00,,,5,1
,1970-01-01T11:00:00+09:00,3,4,1,007"""
    assert_same(read("t.parquet"), read(text(twin)))


@pytest.mark.parametrize("unit", ["s", "ns"])
def test_durations_are_seconds(unit):
    waits = [timedelta(hours=30), None, timedelta(seconds=5)]
    pq.write_table(pa.table({"a": pa.array(waits, pa.duration(unit)), "y": [0, 1, 0]}), "t.parquet")
    for name in "t.parquet", workbook(data=[["a", "y"], *zip(waits, [0, 1, 0], strict=True)]):
        np.testing.assert_array_equal(read(name).X.ravel(), [108000, np.nan, 5])


def test_strings_that_parquet_stores_as_codes_read_as_they_do_in_csv():
    cells = {
        "count": ["1", "2", None, "NA"] * 1000,
        "town": ["Köln"] * 3998 + [" York", "?"],
        "kind": ["yes", "?", "no", None] * 999 + ["Yes", "no"] * 2,
    }
    twin, name = (write(pd.DataFrame(cells), name) for name in ("twin.csv", "t.parquet"))
    with pytest.warns(UserWarning, match="no label|are one class"):
        assert_same(read(name), read(twin))
    cells["count"][3500] = "many"
    with pytest.raises(ValueError, match="row 3501, column 'count': 'many'"):
        read(write(pd.DataFrame(cells), name))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_parquet_numbers_in_several_row_groups(dtype):
    values = np.random.default_rng(0).normal(size=(2000, 3)).round(4)
    values[::7, 1:] = values[3, 0] = np.nan
    frame = pd.DataFrame({"id": range(2000), "u": values[:, 0], "y": values[:, 2].astype(dtype)})
    frame.to_parquet("t.parquet", row_group_size=300)
    with pytest.warns(UserWarning, match="no label|identifiers"):
        assert_same(read("t.parquet"), read(write(frame, "twin.csv")))


@pytest.mark.filterwarnings("ignore")
def test_a_damaged_parquet_file_gives_a_clear_error():
    columns = {"u": [[0.5, 1.5]] * 300, "town": list("abc") * 100, "y": list("xyz") * 100}
    pq.write_table(pa.table(columns), "t.parquet", compression="none", store_schema=False)
    whole, rng, n_refused = Path("t.parquet").read_bytes(), np.random.default_rng(0), 0
    for at in rng.choice(len(whole), 100).tolist():
        Path("t.parquet").write_bytes(whole[:at] + b"\xff" + whole[at + 1 :])
        try:
            read("t.parquet")
        except ValueError as error:
            n_refused += str(error).startswith("t.parquet: ")
    assert n_refused > 10


def test_lists_of_unequal_length_are_an_error_only_if_used():
    pq.write_table(pa.table({"a": [1.5, 2], "tags": [[1], [2, 3]], "y": [0, 1]}), "t.parquet")
    with pytest.raises(ValueError, match="tags"):
        read("t.parquet")
    assert read("t.parquet", drop=["tags"]).feature_names == ["a"]


def test_a_pandas_index_is_no_feature_but_can_be_asked_for():
    frame = random_frame(0).assign(patient=np.arange(40) // 4).set_index("patient")
    frame.to_parquet("t.parquet")
    twin = read(write(frame, "twin.csv"))
    assert_same(read("t.parquet"), twin)
    assert_same(data := read("t.parquet", groups="patient"), twin)
    assert list(map(int, data.groups)) == frame.index.tolist()


def test_a_folder_of_parts():
    frame = random_frame(0)
    Path("parts").mkdir(), Path("parts/_SUCCESS").touch()
    for number in range(20):
        write(frame[2 * number : 2 * number + 2], f"parts/part-{number}.parquet")
    assert_same(read("parts"), read(write(frame, "twin.csv")))
    write(frame.drop(columns="day"), "parts/part-20.parquet")
    with pytest.raises(ValueError, match="differ in the columns 'day'"):
        read("parts")


def test_a_folder_keeps_its_test_rows_apart():
    Path("data").mkdir()
    for seed, part in enumerate(["train", "test"]):
        write(random_frame(seed), f"data/{part}-00000-of-00001.parquet")
    for part in "train", "test":
        with pytest.warns(UserWarning, match=f"only '{part}-"):
            assert_same(read("data", part=part), read(f"data/{part}-00000-of-00001.parquet"))


def test_an_output_never_replaces_a_part(capsys):
    Path("data").mkdir(), write(random_frame(0), "data/0.parquet")
    assert main(["train", "data", "-o", "data/0.parquet"]) == 2
    assert "also an input" in capsys.readouterr().err


def test_pictures_with_a_file_of_notes_stay_pictures():
    for label in "ab":
        Path("data", label).mkdir(parents=True)
        Image.new("L", (8, 8)).save(f"data/{label}/1.png")
    write(random_frame(0), "data/metadata.parquet")
    assert read("data").y.tolist() == ["a", "b"]


def test_columns_kept_as_folder_names():
    frame = random_frame(0).sort_values("kind", kind="stable")
    frame.to_parquet("parts", partition_cols=["kind"], index=False)
    assert_same(read("parts", "kind"), read(write(frame, "twin.csv")))


ARFF = """% 100% made up
@RELATION\tpets at home
@ATTRIBUTE\t'body mass'\tINTEGER [0, 9]
@attribute legs{2, 4} % not a number
@attribute seen DATE "dd/MM/yyyy"
@attribute kind {'a cat', "50%", 007}
@data
1.5, 4, 01/02/2024, 'a cat' % the first
?,2,?,"50%"

{0 3, 2 02/02/2024, 3 007}
"""


def test_arff():
    Path("t.arff.gz").write_bytes(gzip.compress(ARFF.replace("\n", "\r\n").encode("utf-8-sig")))
    columns = {
        "body mass": [1.5, None, 3],
        "legs": pa.array(["4", "2", "2"]).dictionary_encode(),
        "seen": [date(2024, 2, 1), None, date(2024, 2, 2)],
        "kind": ["a cat", "50%", "007"],
    }
    pq.write_table(pa.table(columns), "twin.parquet")
    for name in text(ARFF, "t.arff"), "t.arff.gz":
        assert_same(read(name), read("twin.parquet"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("?,2,", "?,3,", "line 9 .* does not list"),
        ("?,2,", "big,2,", "line 9 .* a word"),
        ("?,2,", "2,", "line 9 .* the 4 values"),
        ("01/02/2024", "2024-02-01", "'2024-02-01' in 'seen'"),
        ("INTEGER", "relational", "'body mass' is 'relational"),
        ("@data", "", "not laid out"),
        ("legs", "kind", "more than one attribute"),
    ],
)
def test_arff_mistakes_are_named(old, new, message):
    with pytest.raises(ValueError, match=message):
        read(text(ARFF.replace(old, new), "t.arff"))
