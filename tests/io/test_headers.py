"""Headers of wavelengths, below notes, one name short and in Orange's forms, in text and sheets."""

import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest

from gramian import read

pytestmark = pytest.mark.filterwarnings("ignore:the table starts", "ignore:left out")

NAMES = ["heat", "hours", "shelf", "cracked"]
BODY = [[row * 7 % 24 / 4 + 0.1, row % 5, row % 3, ("yes", "no")[row % 2]] for row in range(24)]
WORDS = [[("red", "blue", "grey")[row % 3], "sml"[row % 4 % 3], "ab"[row % 2]] for row in range(24)]


@pytest.fixture(params=["csv", "tab", "xlsx"])
def saved(request, tmp_path):
    def save(rows):
        path = tmp_path / f"table.{request.param}"
        if request.param == "xlsx":
            book = openpyxl.Workbook()
            for row in rows:
                book.active.append([None if cell == "" else cell for cell in row])
            book.save(path)
        else:
            with path.open("w", newline="", encoding="utf-8") as file:
                csv.writer(file, "excel" if request.param == "csv" else "excel-tab").writerows(rows)
        return path

    return save


def spectra(kind, width, n_rows=20):
    noise = np.random.default_rng(0).uniform(0.1, 0.9, (n_rows, width))
    values = {"shares": noise, "counts": (4000 * noise).round(), "rising": noise.cumsum(1)}[kind]
    return values.round(3).tolist()


@pytest.mark.parametrize("kind", ["shares", "counts", "rising"])
@pytest.mark.parametrize(
    "axis", [range(900, 924, 2), np.linspace(4000, 600, 150).round(2).tolist(), range(12)]
)
@pytest.mark.parametrize("top", [[], [["Instrument", "NIR"], ["Scans", 32]]])
def test_wavelengths_are_names(saved, kind, axis, top):
    rows = spectra(kind, len(axis))
    data = read(saved([*top, list(axis), *rows]))
    assert list(map(float, [*data.feature_names, data.target_name])) == list(axis)
    assert np.column_stack([data.X, data.y]).tolist() == rows


@pytest.mark.parametrize(
    ("axis", "kind"),
    [
        ([475, 560, 668, 842], "shares"),
        ([443, 490, 560, 665, 705, 842, 1610], "counts"),
        ([970, 680, 1450, 550], "shares"),
        ([2019, 2020, 2021, 2022], "counts"),
        (["2024-01-05", "2024-01-12"], "counts"),
    ],
)
@pytest.mark.parametrize("targets", [["oak", "elm"] * 10, np.linspace(3, 9, 20) ** 2 % 7])
def test_a_few_bands_or_dates_beside_a_named_target(saved, axis, kind, targets):
    rows = [[*row, target] for row, target in zip(spectra(kind, len(axis)), targets, strict=True)]
    data = read(saved([[*axis, "wood"], *rows]), -1)
    assert (data.feature_names, len(data.y)) == (list(map(str, axis)), 20)


def test_numpy_writes_wavelengths_as_a_comment(tmp_path):
    header = ",".join(map(str, range(900, 916, 2)))
    np.savetxt(path := tmp_path / "a.csv", spectra("shares", 8), delimiter=",", header=header)
    assert (read(path).feature_names[0], read(path).target_name) == ("900", "914")


def test_one_new_spectrum_is_matched_by_its_wavelengths(saved):
    axis, rows = list(range(900, 924, 2)), spectra("shares", 12)
    like = read(saved([axis, *rows])).layout
    later = read(saved([axis[-2::-1], rows[0][-2::-1]]), like=like, labelled=False)
    assert later.X.tolist() == [rows[0][:-1]]


@pytest.mark.parametrize("n_rows", [2, 20])
@pytest.mark.parametrize("width", [3, 6, 40])
def test_a_rising_row_among_others_is_data(saved, n_rows, width):
    assert len(read(saved(spectra("rising", width, n_rows))).y) == n_rows


def test_a_lone_ordered_row_within_the_data_is_not_guessed(saved):
    rows = spectra("counts", 12)
    with pytest.raises(ValueError, match=r"in order.*--header or --no-header"):
        read(saved([sorted(rows[0]), *rows[1:]]))


@pytest.mark.parametrize(
    "notes",
    [
        [["Kiln trial"], ["Site", "north yard", "Batch", "second"], []],
        [["Site", "north yard", "Batch", "second"]],
        [["Site", "north", "Batch", 2], ["Day", "2024-01-02", "Heat", 21.5], []],
        [["Site:", "north", "", "Batch:", 2, "By", "Ann"], [], ["Results"]],
        [["Site", "north", "yard"], ["Batch", 2], [], []],
        [["", "Measured", "", "Outcome"]],
        [[f"Setting {at}", at] for at in range(30)],
    ],
)
@pytest.mark.parametrize("options", [{}, {"header": True}, {"target": "cracked"}])
def test_notes_above_the_header_are_skipped(saved, notes, options):
    with pytest.warns(UserWarning, match=f"starts at line {len(notes) + 1};"):
        data = read(saved([*notes, NAMES, *BODY]), **options)
    assert (data.feature_names, data.X.tolist()) == (NAMES[:3], [row[:3] for row in BODY])


@pytest.mark.parametrize("gap", [[], [[]]])
def test_notes_above_a_table_of_words(saved, gap):
    data = read(saved([["Site", "north", "yard"], *gap, ["shade", "size", "kind"], *WORDS]))
    assert (data.feature_names, len(data.y)) == (["shade", "size"], 24)


def test_a_blank_row_below_the_header_makes_no_note_of_it(saved):
    data = read(saved([["shade", "size", "kind"], [], ["pink", "xl", "a"], *WORDS]))
    assert (data.feature_names, len(data.y)) == (["shade", "size"], 25)


def test_a_second_table_is_no_reason_to_skip_the_first(saved):
    with pytest.raises(ValueError, match="'warmth' is not a number"):
        read(saved([NAMES, *BODY[:3], [], ["warmth", "time", "place", "state"], *BODY]))


@pytest.mark.parametrize("units", [["°C", "h", "", ""], ["(K)", "(hours)", "(no.)", "(yes/no)"]])
def test_a_row_of_units_is_skipped(saved, units):
    with pytest.warns(UserWarning, match="line 2 is taken as units"):
        data = read(saved([NAMES, units, *BODY]))
    assert (data.feature_names, len(data.y)) == (NAMES[:3], 24)


@pytest.mark.parametrize(
    "rows", [BODY, WORDS, [[*row, "ab"[row[0] > 0.5]] for row in spectra("shares", 3)]]
)
def test_the_name_that_is_missing_is_the_target_s(saved, rows):
    names = NAMES[: len(rows[0]) - 1]
    data = read(saved([names, *rows]))
    assert (data.feature_names, data.y.tolist()) == (names, [row[-1] for row in rows])
    later = read(saved([names, rows[0]]), like=data.layout)
    assert (pd.DataFrame(later.X).iloc[0].tolist(), later.y[0]) == (rows[0][:-1], rows[0][-1])


def test_wavelengths_or_a_key_may_head_a_short_header(saved):
    rows = [[*row, "ab"[at % 2]] for at, row in enumerate(spectra("shares", 8))]
    assert read(saved([list(range(900, 916, 2)), *rows])).feature_names[0] == "900"
    keyed = [[at + 1, *row] for at, row in enumerate(BODY)]
    assert read(saved([["id", *NAMES[:3]], *keyed])).feature_names == NAMES[:3]


@pytest.mark.parametrize("name", ["{0}", "kiln {1}", '"{1}"'])
def test_r_leaves_out_the_name_of_its_row_names(file_of, name):
    lines = [
        ",".join(map(str, [name.format(at, at * 7 % 24), *row])) for at, row in enumerate(BODY)
    ]
    data = read(file_of('"' + '","'.join(NAMES) + '"\n' + "\n".join(lines)))
    assert (data.feature_names, data.X.tolist()) == (NAMES[:3], [row[:3] for row in BODY])


def test_a_short_header_above_unordered_whole_numbers_is_not_guessed(file_of):
    path = file_of("u,v\n" + "".join(f"{at * 7 % 24},{at % 3}.5,{at % 2}\n" for at in range(24)))
    with pytest.raises(ValueError, match=r"2 names for 3 columns.*--id 0"):
        read(path)
    assert read(path, id=0).feature_names == ["u"]


ORANGE = [
    ["ab"[at % 2], at % 3, ("NA", "EU", "?")[at % 3], at % 7 / 2, f"n{at % 4}"] for at in range(24)
]
ORANGE_NAMES = ["kind", "zone", "region", "mass", "remark"]


@pytest.mark.parametrize(
    "header",
    [
        [ORANGE_NAMES, ["discrete"] * 3 + ["continuous", "string"], ["class", "", "", "", "meta"]],
        [ORANGE_NAMES, ["d", "d", "d", "c", "s"], ["c", "", "", "", "i"]],
        [ORANGE_NAMES, ["a b", "0 1 2", "EU NA", "", "d"], ["class", "", "", "unit=kg", "m"]],
        [ORANGE_NAMES, ["d", "0 1", "d", "c", "python"], ["class", "", "", "", "meta"]],
        [["cD#kind", "D#zone", "D#region", "mass", "mS#remark"]],
    ],
)
def test_orange_declares_types_and_roles(saved, header):
    data = read(path := saved([*header, *ORANGE]))
    assert (data.target_name, data.y.tolist()) == ("kind", ["a", "b"] * 12)
    assert data.feature_names == ["zone", "region", "mass"]
    assert data.layout.types == ["text", "text", "number"]
    assert data.X["region"][:2].tolist() == ["NA", "EU"]
    assert data.X["region"].isna().sum() == 8
    pd.testing.assert_frame_equal(read(path, like=data.layout).X, data.X)
    assert read(path, "mass", keep=["remark"]).feature_names == ["kind", "zone", "region", "remark"]


@pytest.mark.parametrize("flags", [[], ["", "", ""], ["", "", "class"], ["class"]])
@pytest.mark.parametrize("types", [["d", "d", "d"], ["red blue grey", "s m l", "a b"]])
def test_orange_s_roles_may_be_blank_or_short(saved, types, flags):
    data = read(saved([["shade", "size", "kind"], types, flags, *WORDS]))
    assert (len(data.y), data.target_name) == (24, "shade" if flags == ["class"] else "kind")


def test_letters_and_sharps_that_only_resemble_orange_s(saved):
    rows = [["c", "d", "s"], ["m", "c", "i"], ["d", "s", "s"]] * 4
    data = read(saved([["C#4", "D#4", "key"], *rows]))
    assert (data.feature_names, len(data.y)) == (["C#4", "D#4"], 12)
