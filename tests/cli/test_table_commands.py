from pathlib import Path

import pytest

from gramian.studies import targets


@pytest.fixture
def _shops(run):
    rows = (f"{at},{at % 7}.5,{['Leeds,yes', 'York,no'][at % 2]}\n" for at in range(30))
    Path("shops.csv").write_text("id,size,town,open\n" + "".join(rows))
    assert "row identifiers: 'id'" in run("train shops.csv -o model --method logistic").err


@pytest.mark.usefixtures("_shops")
def test_an_untidy_file_is_predicted_with_its_keys(run):
    Path("new.csv").write_text("Shops\n\nTOWN ;Key;Size\n york;007;1,5\nLEEDS;-1;\nYork;=A1;2\n")
    lines = run("predict model new.csv --id key").lines
    assert lines == ["Key,prediction", "007,no", "-1,yes", "'=A1,no"]


@pytest.mark.usefixtures("_shops")
def test_labels_match_classes_in_any_case(run):
    Path("new.csv").write_text("size,town,open\n1,York,NO\n2,Leeds,Yes\n")
    assert "2 of 2 rows right" in run("evaluate model new.csv").out


@pytest.mark.usefixtures("_shops")
def test_predict_streams_and_a_late_fault_leaves_no_file(run):
    rows = "size,town\n" + "1,York\n2,Leeds\n3,Hull\n" * 20_000
    Path("new.csv").write_text(rows)
    result = run("predict model new.csv")
    assert (result.lines[1::3], result.lines[2::3]) == (["no"] * 20_000, ["yes"] * 20_000)
    assert result.err.count("note:") == 1
    Path("new.csv").write_text(rows + "big,York\n")
    assert "line 60002, column 'size'" in run("predict model new.csv -o out.csv", 2).err
    assert sorted(path.name for path in Path().iterdir()) == ["model", "new.csv", "shops.csv"]


def test_too_many_classes_are_refused(run, write_pets, monkeypatch):
    monkeypatch.setattr(targets, "MAX_CLASSES", 1)
    write_pets()
    assert "2 classes, and the limit is 1" in run("train pets.csv -o model", 2).err


def test_commands_take_a_separator_and_name_a_code_page_once(run):
    rows = "".join(f"{at % 2 * 5 + at / 20}:{('sí', 'no')[at % 2]}\n" for at in range(20))
    Path("rows.txt").write_text("size:open\n" + rows, encoding="cp1252")
    run("train rows.txt --separator : --method logistic --set C=1 -o model")
    result = run("predict model rows.txt --separator :")
    assert result.lines[1:] == ["sí", "no"] * 10
    assert result.err.count("cp1252") == 1
