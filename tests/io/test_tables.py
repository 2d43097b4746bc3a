"""Types, labels, identifiers and streaming, which all tabular formats share."""

import csv
import gzip
import io
import os
import threading

import numpy as np
import pandas as pd
import pytest

from gramian import read
from gramian.io.dataset import Layout
from gramian.io.formats import read_chunks
from gramian.io.tables import grid
from gramian.io.text import unpacking

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

KEYED = "id,size,town,kind\n" + "".join(
    f"{row},{row % 3}.5,{'ab'[row % 2]},{['cat', 'dog'][row % 2]}\n" for row in range(20)
)


@pytest.fixture
def column_of(file_of):
    def read_column(cells, **options):
        path = file_of("x;y\n" + "".join(f"{cell};a\n" for cell in cells))
        return pd.DataFrame(read(path, header=True, **options).X).iloc[:, 0].tolist()

    return read_column


@pytest.mark.parametrize("seed", range(12))
def test_random_tables_survive_any_dialect(tmp_path, seed):
    rng = np.random.default_rng(seed)
    n_rows = [30, 12_000][seed % 2]
    words = ["Málaga", "a, b; c", 'the 5" disk', "two\nlines", "=A1", None]
    frame = pd.DataFrame(
        {
            "tamaño": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(0, 1e4, n_rows)),
            "count": rng.integers(-5, 5, n_rows).astype(float),
            "note": pd.array([words[at] for at in rng.integers(6, size=n_rows)], "str"),
            "day": pd.to_datetime(rng.integers(19000, 20000, n_rows), unit="D").as_unit("us"),
        }
    )
    labels = rng.choice(["007", "NA", "España"], n_rows)
    separator = ",;\t|"[seed % 4]
    written = frame.assign(label=labels).to_csv(
        sep=separator,
        index=False,
        decimal=rng.choice([".", ","]).item(),
        na_rep=rng.choice(["", "NA", "?"]).item(),
        date_format=rng.choice(["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%y", "%d %b %Y"]).item(),
        lineterminator=rng.choice(["\n", "\r\n"]).item(),
        quoting=[csv.QUOTE_MINIMAL, csv.QUOTE_ALL][seed // 4 % 2],
    )
    stored = written.encode(["utf-8", "utf-16", "cp1252"][seed % 3])
    path = tmp_path / "table"
    path.write_bytes(gzip.compress(stored) if seed % 5 == 0 else stored)

    data = read(path)
    pd.testing.assert_frame_equal(data.X, frame, check_exact=True)
    assert data.y.tolist() == labels.tolist()
    chunks = list(read_chunks(path, like=data.layout, labelled=False))
    assert (len(chunks) > 1) == (n_rows > 30)
    pd.testing.assert_frame_equal(pd.concat([c.X for c in chunks], ignore_index=True), frame)


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1.234,5", "2.000"], {}, [1234.5, 2000]),
        (["1,234.5", "2,000"], {}, [1234.5, 2000]),
        (["1 234,5", "0,125"], {}, [1234.5, 0.125]),
        (["1,234", "5"], {"decimal": "comma"}, [1.234, 5]),
        (["1,234", "5"], {"decimal": "point"}, [1234, 5]),
        (["1.234", "5"], {"decimal": "comma"}, [1234, 5]),
        (["$1.50", "45%"], {}, [1.5, 0.45]),
        (["007", "12"], {}, ["007", "12"]),
        (["1", "2"], {"text": ["x"]}, ["1", "2"]),
        (["2", "4", "more"] * 2, {}, ["2", "4", "more"] * 2),
        (["01/02/2024", "13/02/2024"], {}, pd.to_datetime(["2024-02-01", "2024-02-13"])),
        (["01/02/2024"], {"date_order": "mdy"}, pd.to_datetime(["2024-01-02"])),
        (["2024-01-02T03:00+02:00"], {}, pd.to_datetime(["2024-01-02 01:00"])),
        (["1/13/2024 3:30 PM"], {}, pd.to_datetime(["2024-01-13 15:30"])),
    ],
)
def test_values(column_of, cells, options, expected):
    assert column_of(cells, **options) == list(expected)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1,234", "5"], "'1,234' can be read in two ways.*--decimal"),
        (["01/02/2024", "03/04/2024"], "'01/02/2024' can be read in two ways.*--date-order"),
        (["13/02/2024", "14/02/2024", "02/15/2024"], "line 4, column 'x': '02/15/2024'"),
        (["2024-01-01", "2024-02-30"], "line 3, column 'x': '2024-02-30'"),
        ([f"{at}.5 kg" for at in range(30)], "line 2, column 'x': '0.5 kg'"),
        (["1.5"] * 100_000 + ["", "oops"], "line 100003, column 'x': 'oops'"),
    ],
)
def test_doubtful_cells_are_named(column_of, cells, message):
    with pytest.raises(ValueError, match=message):
        column_of(cells)


def test_points_that_could_be_thousands_get_a_note(column_of):
    with pytest.warns(UserWarning, match="--decimal comma"):
        assert column_of(["1.234", "5"]) == [1.234, 5]


@pytest.mark.parametrize(
    ("early", "late", "first"),
    [("1,234", "0,5", 1.234), ("01/02/2024", "02/13/2024", pd.Timestamp("2024-01-02"))],
)
def test_a_late_row_settles_the_style(column_of, early, late, first):
    assert column_of([early] * 80_000 + [late])[0] == first


def test_later_files_are_read_as_in_training(file_of):
    like = read(file_of("Unit price;day;zip;y\n0,5;13/01/2024;007;a\n")).layout
    later = read(file_of("ZIP;unit_price;Day\n12;1,234;01/02/2024\n"), like=like)
    assert later.X.to_dict("records") == [
        {"Unit price": 1.234, "day": pd.Timestamp("2024-02-01"), "zip": "12"}
    ]


def test_a_model_without_types_takes_numbers_only(file_of):
    with pytest.raises(ValueError, match="line 2, column 'x': 'big'"):
        read(file_of("x,y\nbig,a\n"), like=Layout(1, ["x"], "y", 1))


@pytest.mark.parametrize("others", ["u,v,w,x,a", "u,2,3,4,a"])
def test_a_first_row_that_is_mostly_missing_is_data(file_of, others):
    assert read(file_of(f"u,,,,a\n{others}\n{others}\n")).X.shape == (3, 4)


def test_a_table_of_categories_needs_no_header(file_of):
    rows = "y,n,red\nn,n,blue\ny,y,red\n"
    assert [len(read(file_of(top + rows)).y) for top in ("", "tax,aid,party\n", "Votes,,\n\n")] == [
        3
    ] * 3


@pytest.mark.parametrize(
    ("labels", "expected", "note"),
    [
        (["1", "NA", "2", ""], [1, 2], "no label: 2"),
        (["EU", "NA", "?"], ["EU", "NA"], "no label: 1"),
        (["Big cat", "big  CAT", " Big cat"], ["Big cat"] * 3, "one class"),
        (["a", "A", "b"], ["a", "A", "b"], "different classes"),
    ],
)
def test_labels(file_of, labels, expected, note):
    with pytest.warns(UserWarning, match=note):
        data = read(file_of("x,y\n" + "".join(f"1,{label}\n" for label in labels)))
    assert (data.y.tolist(), len(data.X)) == (expected, len(expected))


def test_identifiers_are_left_out_unless_kept(file_of):
    with pytest.warns(UserWarning, match="row identifiers: 'id'"):
        assert read(file_of(KEYED)).feature_names == ["size", "town"]
    data = read(file_of(KEYED), keep=["id"], drop=["town"])
    assert (list(data.X), data.layout.kept) == (["id", "size"], ["id"])
    assert data.take(np.array([3, 1])).X["id"].tolist() == [3, 1]


@pytest.mark.parametrize("row", ["77,1.5,b,cat", "77,1.5,b", "1.5,b"])
def test_files_without_names_line_up_around_identifiers(file_of, row):
    like = read(file_of(KEYED.partition("\n")[2])).layout
    later = read(file_of(row), like=like, labelled=False)
    assert later.X.to_dict("records") == [{"column 1": 1.5, "column 2": "b"}]


def test_a_row_of_missing_values_is_still_a_row(file_of):
    like = read(file_of("a,b,y\n1,2,x\n")).layout
    later = read(file_of("a,b\n,\n1,2\n\nNA,?\n"), like=like, labelled=False)
    np.testing.assert_array_equal(later.X, [[np.nan] * 2, [1, 2], [np.nan] * 2])


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(KEYED.encode())))
    assert read("-").X.shape == (20, 2)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=[KEYED], daemon=True).start()
    assert read(pipe).X.shape == (20, 2)


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_COLUMNS", "MAX_UNPACKED_BYTES"])
def test_limits(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(grid if hasattr(grid, limit) else unpacking, limit, 2)
    (path := tmp_path / "data.csv.gz").write_bytes(gzip.compress(b"1,2,a\n" * 5000))
    with pytest.raises(ValueError, match="limit"):
        read(path)


def test_a_row_of_totals_is_named_but_a_class_called_total_is_data(tmp_path):
    path = tmp_path / "sheet.csv"
    path.write_text("kind,width,price\na,1.5,2\nb,2.5,3\na,1,4\nTotal,5,9\n\n")
    with pytest.raises(ValueError, match="line 5 looks like a row of totals"):
        read(path)
    path.write_text("width,loss\n1.5,total\n2.5,partial\n1,partial\n3.5,total\n")
    assert len(read(path).y) == 4
