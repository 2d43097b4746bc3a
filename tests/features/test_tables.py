import io
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import check_estimator

import gramian
from gramian import TableFeatures
from gramian.features.tables import encoding
from gramian.features.tables.identifiers import find_identifiers
from gramian.features.tables.transformer import one_warning

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
N = 120
RNG = np.random.default_rng(0)
SIZES = RNG.normal(50, 9, N).round(2)
DAYS = pd.date_range("2021-01-05", periods=N)
TABLE = pd.DataFrame(
    {
        "size": np.where(np.arange(N) % 40 == 3, np.nan, SIZES),
        "town": RNG.choice(["New York", "Leeds", "Köln"], N),
        "seen": DAYS,
        "paid": RNG.random(N) < 0.5,
    }
)


def rows_of(frame, **settings):
    return TableFeatures(**settings).fit_transform(frame)


def test_it_follows_scikit_learns_contract():
    with warnings.catch_warnings(action="ignore"):
        check_estimator(TableFeatures())


@pytest.mark.parametrize("seed", range(4))
def test_it_agrees_with_scikit_learn_on_new_rows(seed):
    rng = np.random.default_rng(seed)
    numbers = np.where(rng.random((200, 3)) < 0.01, np.nan, rng.normal(size=(200, 3)))
    numbers[0] = np.nan
    frame = pd.DataFrame(numbers, columns=list("abc"))
    frame[["p", "q"]] = rng.choice(list("uvwx"), (200, 2))
    peer = make_column_transformer((SimpleImputer(), list("abc")), (OneHotEncoder(), ["p", "q"]))
    ours = TableFeatures().fit(frame[:100]).transform(frame[100:])
    np.testing.assert_allclose(ours, peer.fit(frame[:100]).transform(frame[100:]), atol=1e-14)


def test_dates_become_a_standard_score():
    rows = TableFeatures().fit(TABLE[["seen"]]).transform(TABLE[["seen"]][5:7])
    np.testing.assert_allclose(rows[:, 0], (np.array([5, 6]) - (N - 1) / 2) / np.arange(N).std())


TWINS = {
    "case": lambda t: t.assign(town=" " + t.town.str.upper().str.replace(" ", "\xa0 ")),
    "bytes": lambda t: t.assign(town=[town.encode() for town in t.town]),
    "categorical": lambda t: t.astype({"town": "category"}),
    "nullable": lambda t: t.convert_dtypes(),
    "arrow": lambda t: t.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda t: t.astype(object),
    "csv": lambda t: pd.read_csv(io.StringIO(t.to_csv(index=False, na_rep="?")), dtype=str),
    "decimal comma": lambda t: t.assign(size=t["size"].astype(str).str.replace(".", ",")),
    "day first": lambda t: t.assign(seen=t.seen.dt.strftime("%d/%m/%Y")),
    "hours": lambda t: t.assign(seen=t.seen.dt.strftime("%d/%m/%Y\xa0 %Hh%M")),
    "month first": lambda t: t.assign(seen=t.seen.dt.strftime("%m/%d/%Y")),
    "month name": lambda t: t.assign(seen=t.seen.dt.strftime("%b %d, %Y")),
    "long month name": lambda t: t.assign(seen=t.seen.dt.strftime("%d %B %Y")),
    "zone": lambda t: t.assign(seen=t.seen.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
    "period": lambda t: t.assign(seen=t.seen.dt.to_period("D")),
    "index": lambda t: t.set_axis(np.zeros(N)),
    "empty column": lambda t: t.assign(nothing=None, nil=np.nan, never=pd.NaT, blank=" "),
    "identifier": lambda t: t.assign(n=range(N), code=[f"K{at}" for at in range(N)]),
    "arrow table": pa.Table.from_pandas,
}


@pytest.mark.parametrize("name", TWINS)
def test_an_untidy_frame_gives_the_rows_of_its_clean_twin(name):
    twin, clean = TWINS[name](TABLE), rows_of(TABLE)
    np.testing.assert_allclose(rows_of(twin), clean, atol=1e-12)
    np.testing.assert_allclose(TableFeatures().fit(twin).transform(TABLE), clean, atol=1e-12)


def test_an_array_of_objects_is_a_table():
    np.testing.assert_allclose(rows_of(TABLE.to_numpy()), rows_of(TABLE))
    np.testing.assert_allclose(rows_of(TABLE.to_numpy().tolist()), rows_of(TABLE))


def test_columns_are_matched_by_name():
    features = TableFeatures().fit(TABLE)
    shuffled = TABLE.assign(extra=[[]] * N).iloc[:, ::-1]
    np.testing.assert_array_equal(features.transform(shuffled), rows_of(TABLE))
    with pytest.raises(ValueError, match="model needs: 'town'"):
        features.transform(TABLE.drop(columns="town"))
    with pytest.raises(ValueError, match="More than one column of X is named 'size'"):
        features.transform(pd.concat([TABLE, TABLE[["size"]]], axis=1))


def test_unseen_categories_get_the_training_shares_and_one_warning():
    features = TableFeatures().fit(pd.DataFrame({"c": list("aaab" * 2)}))
    new = pd.DataFrame({"c": ["z", "B", "Z"]})
    with pytest.warns(UserWarning, match="4 cells .* 'z' in 'c'") as caught, one_warning():
        rows, _ = features.transform(new), features.transform(new)
    assert len(caught) == 1
    assert rows.tolist() == [[0.75, 0.25], [0, 1], [0.75, 0.25]]


def test_rare_categories_are_pooled_and_not_taken_for_unseen():
    frame = pd.DataFrame({"c": [*"aaaabbbccd", None, "?"]})
    features = TableFeatures(max_categories=3).fit(frame)
    assert features.get_feature_names_out().tolist() == ["c is missing", "c=a", "c=b", "c is rare"]
    assert features.transform(frame).sum(axis=0).tolist() == [2, 4, 3, 3]
    with pytest.warns(UserWarning, match="1 cell of"):
        assert features.transform(pd.DataFrame({"c": ["new"]})).tolist() == [[0, 0, 0, 1]]


def test_the_indicators_of_a_table_are_limited(monkeypatch):
    monkeypatch.setattr(encoding, "MOST_INDICATOR_CELLS", 20 * 600)
    frame = pd.DataFrame(RNG.integers(30, size=(600, 3))).astype("category")
    rows = rows_of(frame)
    assert rows.shape[1] == 20
    assert (rows.sum(axis=1) == 3).all()


def test_only_gaps_that_go_with_the_target_are_flagged():
    y = np.arange(N) % 2
    X = RNG.normal(size=(N, 2))
    X[np.arange(N) % 3 == 0, 0] = X[np.arange(N) % 4 == 0, 1] = np.nan
    for target in y, y + RNG.normal(0, 0.1, N), y.astype(str):
        assert TableFeatures().fit(X, target).flagged_.tolist() == [1]
    assert rows_of(X).shape == (N, 4)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*SIZES[:7], "12 kg", *SIZES[8:]], "'c' has '12 kg' in row 7"),
        ([*"010" * 9, "one"], "'one' in row 27"),
        (["1,234", "5"], "'1,234' in row 0, where a number"),
        ([1.0, np.inf], "infinity at row 1, column c"),
        ([*DAYS.astype(str), "soon"], "'soon' in row 120, where a date"),
        (["01/02/2020", "03/04/2020"], "day or the month first"),
        ([None, None], "no column to learn from"),
    ],
)
def test_a_wrong_cell_is_named(cells, message):
    with pytest.raises(ValueError, match=message):
        rows_of(pd.DataFrame({"c": cells}))


def test_an_index_of_dates_is_no_identifier():
    frame = pd.DataFrame({"Unnamed: 0": DAYS.astype(str), "size": SIZES})
    assert TableFeatures().fit(frame).kinds_.tolist() == ["date", "number"]


def test_grades_are_categories_and_stay_so():
    features = TableFeatures().fit(pd.DataFrame({"c": ["1", "2", "3+"] * 9}))
    assert features.transform(pd.DataFrame({"c": [2.0]})).tolist() == [[0, 1, 0]]


def test_keep_and_drop_override():
    frame = pd.DataFrame({"n": range(N), "key": [f"K{at}" for at in range(N)], "size": SIZES})
    features = TableFeatures().fit(frame)
    assert "'n', 'key'" in features.notes_[0]
    assert features.transform(frame[["size"]]).shape == (N, 1)
    rows = rows_of(frame, keep=["n", 1], drop=["size"])
    np.testing.assert_array_equal(rows[:, 0], range(N))
    assert len(np.unique(rows[:, 1:], axis=0)) == N
    with pytest.raises(ValueError, match="drop has 'Size'"):
        rows_of(frame, drop=["Size"])


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("a", np.arange(N) + 1.0, True),
        ("a", RNG.permutation(N), True),
        ("a", np.sort(RNG.choice(4 * N, N, replace=False)), True),
        ("PatientID", RNG.integers(10**6, size=N), True),
        ("Unnamed: 0", np.arange(5), True),
        ("code", [f"K{at}" for at in range(N)], True),
        ("remark", [f"it came {at % 80} days late" for at in range(N)], True),
        ("store_id", RNG.integers(9, size=N), False),
        ("income", RNG.choice(10**5, N, replace=False), False),
        ("a", np.sort(SIZES), False),
        ("a", np.arange(N) * 5, False),
        ("a", np.arange(1900, 1900 + N), False),
        ("a", DAYS, False),
        ("a", DAYS.strftime("%Y%m%d").astype(int), False),
        ("age", np.arange(18, 80), False),
        ("humid", RNG.choice(10**4, N, replace=False), False),
        ("body mass index", RNG.choice(10**4, N, replace=False), False),
        ("town", [f"town {at % 40}" for at in range(N)], False),
    ],
)
def test_identifiers(name, cells, expected):
    frame = pd.DataFrame({name: cells, "other": 0.5})
    assert find_identifiers(frame, list(frame)) == [name] * expected
    if frame[name].dtype.kind in "if":
        assert find_identifiers(frame.to_numpy(), list(frame)) == [name] * expected


def test_it_is_saved_as_plain_data(tmp_path):
    gramian.save(TableFeatures().fit(TABLE), tmp_path / "model")
    np.testing.assert_array_equal(gramian.load(tmp_path / "model").transform(TABLE), rows_of(TABLE))


def test_arrays_do_not_need_pandas():
    code = (
        "import sys; sys.modules['pandas'] = None; import gramian; "
        "print(gramian.TableFeatures().fit_transform([[1.0], [float('nan')], [3.0]])[1, 0])"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "2.0\n", done.stderr
