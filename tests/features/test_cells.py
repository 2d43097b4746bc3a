"""What cells mean, which is the same in every format and in a data frame."""

import arff
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import gramian
from gramian import TableFeatures
from gramian.features.cells import marks
from gramian.studies.columns import as_declared

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
FORMATS = ["csv", "xlsx", "parquet", "arff"]


@pytest.fixture
def saved(tmp_path):
    def save(cells, labels=None, form="csv", declared=False):
        labels = labels or ["p", "q"] * len(cells)
        frame = pd.DataFrame({"size": 0.5, "x": cells, "y": labels[: len(cells)]})
        path = tmp_path / f"table.{form}"
        if form == "arff":
            kinds = [(n, sorted(set(frame[n])) if declared else "STRING") for n in "xy"]
            rows = frame.to_numpy().tolist()
            table = {"relation": "r", "attributes": [("size", "REAL"), *kinds], "data": rows}
            path.write_text(arff.dumps(table), "utf-8")
        else:
            frame = frame.astype({"x": "category", "y": "category"}) if declared else frame
            getattr(frame, "to_" + form.replace("xlsx", "excel"))(path, index=False)
        return path

    return save


def repeated(uses):
    return [text for text, count in uses.items() for _ in range(count)]


def classes_of(values):
    """Each row's number among the distinct ones, in order of appearance."""
    seen = {}
    return [seen.setdefault(str(row), len(seen)) for row in np.asarray(values).tolist()]


def encoded(X):
    return TableFeatures(keep=["x"]).fit_transform(pd.DataFrame(X).set_axis(["size", "x"], axis=1))


APART = [
    {"AA": 20, "Aa": 9, "aa": 1},
    {"AA": 9, "Aa": 9, "aa": 9, "not typed": 4},
    {"AABB": 5, "AaBb": 9, "aabb": 5},
    {"CM7": 300, "Cm7": 25, "Cdim": 9},
    {"C#M": 9, "C#m": 9},
    {"Co": 9, "CO": 9, "Argon": 9},
    {"5 mW": 9, "5 MW": 9, "off": 9},
    {"EU": 9, "NA": 9, "AS": 9},
]
MERGED = [
    {"Yes": 9, "yes": 9, "YES": 9, "No": 9, "no": 9},
    {"No": 9, "no": 9, "Yes": 9},
    {"New York": 9, "new  york": 9, "New york": 9, "NY": 9, "ny": 9},
    {"Type1": 9, "type1": 9, "Non-smoker": 9, "NON-SMOKER": 9},
    {"Stage 2a": 9, "stage 2a": 9, "R&D team": 9, "r&d team": 9},
    {">50K": 9, ">50k": 9, "<=50K": 9},
    {"Yes": 200, "yEs": 5, "No": 90},
    {"CM7": 30, "cm7": 1, "Cdim": 9},
    {"UK": 30, "uk": 1, "France": 9},
]


@pytest.mark.parametrize("uses", APART + MERGED, ids=lambda uses: "/".join(uses))
def test_spellings_are_one_value_or_several(saved, uses):
    cells = repeated(uses)
    wanted = classes_of(cells if uses in APART else ["".join(c.lower().split()) for c in cells])
    data = gramian.read(saved(cells, cells))
    assert classes_of(data.y) == wanted
    for X in data.X, as_declared(data).X, {"size": 0.5, "x": cells}:
        assert classes_of(encoded(X)) == wanted


@pytest.mark.parametrize("form", ["parquet", "arff"])
@pytest.mark.parametrize("values", [["Red", "red", "RED"], ["1", "2", "NA"], ["a", "N/A", "null"]])
@pytest.mark.parametrize("in_passes", [False, True])
def test_declared_values_stay_apart(saved, form, values, in_passes):
    data = gramian.read(saved(values * 2, values * 2, form, declared=True), in_passes=in_passes)
    assert data.y.tolist() == data.X[:]["x"].tolist() == values * 2
    assert classes_of(encoded(data.X[:])) == [0, 1, 2] * 2


def test_rows_in_passes_still_merge_spellings(saved):
    data = gramian.read(saved(["Yes", "yes", "No"] * 5), in_passes=True)
    assert classes_of(encoded(data.X[:])) == [0, 0, 1] * 5


@pytest.mark.parametrize(
    ("values", "mark", "is_category"),
    [
        (["EU", "AS", "N/A"], "NA", True),
        (["EMEA", "APAC"], "NA", True),
        (["Europe", "Asia", ""], "NA", True),
        (["K", "Mg", "Ca"], "Na", True),
        (["+", ""], "-", True),
        (["red", "blue"], "NA", False),
        (["red", "", "N/A"], "NA", False),
        (["TRUE", "FALSE"], "NA", False),
        (["M", "F"], "NA", False),
        (["EU", "AS"], "N/A", False),
    ],
)
def test_a_mark_is_a_category_or_a_gap(saved, values, mark, is_category):
    data = gramian.read(saved([mark, *values] * 4))
    later = gramian.read(saved([mark]), like=data.layout)
    for cell in data.X["x"][0], later.X["x"][0]:
        assert cell == mark if is_category else pd.isna(cell)


@pytest.mark.parametrize("from_file", [False, True])
def test_a_saved_model_tells_the_same_values_apart_in_a_short_file(saved, tmp_path, from_file):
    cells, labels = ["NA", "", "Aa", "AA", "EU"], ["CM7", "Cm7", "Cdim", "Cm7", "CM7"]
    if from_file:
        model = gramian.train(gramian.read(saved(cells * 6, labels * 6)), "logistic")
    else:
        frame = pd.DataFrame({"size": 0.5, "x": cells * 6})
        model = gramian.Tuned(gramian.LSSVC(), grid={"C": [10]}).fit(frame, labels * 6)
    gramian.save(model, tmp_path / "model")
    model = gramian.load_model(tmp_path / "model")
    later = gramian.read(saved(cells, labels), like=model.layout, target="y")
    assert model.estimator.predict(later.X).tolist() == later.y.tolist() == labels


def test_a_spelling_that_training_lacked_is_new_only_where_case_counts():
    features = TableFeatures().fit(pd.DataFrame({"x": ["AA", "Aa", "bb"] * 2}))
    assert features.get_feature_names_out().tolist() == ["x=AA", "x=Aa", "x=bb"]
    with pytest.warns(UserWarning, match="1 cell .* 'aa'"):
        rows = features.transform(pd.DataFrame({"x": ["Aa", "BB", "aa"]}))
    np.testing.assert_allclose(rows, [[0, 1, 0], [0, 0, 1], [1 / 3] * 3])


@pytest.mark.parametrize(
    "written", ["%Y-%m", "%Y/%m", "%m/%Y", "%YM%m", "%b %Y", "%B %Y", "%Y-%b", "%b-%y"]
)
def test_a_month_is_its_first_day(saved, written):
    months = pd.date_range("1999-05", periods=14, freq="MS", unit="us")
    cells = months.strftime(written).tolist()
    assert gramian.read(saved(cells)).X["x"].tolist() == months.tolist()
    np.testing.assert_allclose(*(encoded({"size": 0.5, "x": x}) for x in (cells, months)))


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["007", "012"], "text"),
        (["45%", "12%", "7%"], "number"),
        (["2009-10", "2010-11", "2011-12"], "text"),
        (["2019-01", "2019-02", "2019-03", "2019-27", "2019-52"], "text"),
        (["Marathon 2019", "Decathlon 2020"], "text"),
        (["0", "1", "2"] * 50 + ["3+"], "text"),
        (["1", "2", "3"] * 50 + ["4 or more"], "text"),
        (["1", "2", "3"] * 50 + [">3"], "text"),
        (["(2.16)", "3.5"], "number"),
    ],
)
def test_files_and_frames_agree_on_types(saved, cells, kind):
    assert gramian.read(saved(cells)).layout.types[1] == kind
    assert TableFeatures().fit(pd.DataFrame({"x": cells})).kinds_.tolist() == [kind]


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(
    "numbers",
    [
        {"(2.16)": -2.16, "2.16-": -2.16, "(1,234.50)": -1234.5, "7-": -7, "1e-2": 0.01},
        {"1.234,5-": -1234.5, "(0,5)": -0.5, "3": 3},
        {str(age): age for age in range(50, 90)} | {"90+": 90},
    ],
    ids=["points", "commas", "ages"],
)
def test_numbers_as_accounts_and_surveys_write_them(saved, form, numbers):
    cells, values = list(numbers), list(numbers.values())
    data = gramian.read(saved(cells, cells, form), keep=["x"])
    assert data.X["x"].tolist() == data.y.tolist() == values
    assert encoded({"size": 0.5, "x": cells})[:, 1].tolist() == values


def test_signs_go_with_currencies_and_shares(saved):
    cells = ["($5.25)", "$(5.25)", "(50%)", "5.25 €-", "5.25- €"]
    assert gramian.read(saved(cells)).X[:, 1].tolist() == [-5.25, -5.25, -0.5, -5.25, -5.25]


@pytest.mark.parametrize("cell", ["5.-", "(-5)", "(5", "5--"])
def test_what_only_looks_negative_is_named(saved, cell):
    with pytest.raises(ValueError, match=r"line 22, column 'x': .* is not a number"):
        gramian.read(saved([*map(str, np.arange(20) / 4), cell]))


def test_an_open_top_is_a_class_and_may_first_come_in_a_later_file(saved):
    data = gramian.read(saved(["0", "1", "2", "1"], ["0", "3", "3+", "NA"]))
    assert data.y.tolist() == ["0", "3", "3+"]
    assert gramian.read(saved(["3+"]), like=data.layout).X.tolist() == [[0.5, 3]]


@pytest.mark.parametrize(
    "odd", ["", "NA", "\u2014", "(null)", " a", "a\t", "é\xa0", "Naples", None]
)
def test_a_long_column_is_tidied_as_its_cells_are(odd):
    few = pa.array(["a b", "cd", "efg", "h", odd], pa.string())
    rows = np.append(np.random.default_rng(0).integers(5, size=5000), 4)
    assert marks.tidy(few.take(rows)[3:]).equals(marks.tidy(few).take(rows[3:]))
