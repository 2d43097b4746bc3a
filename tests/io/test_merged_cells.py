"""A merged cell's value belongs to all the rows and columns that it spans."""

import openpyxl
import pandas as pd
import pytest
import xlwt
from odf import opendocument, table, text

from gramian import read

pytestmark = pytest.mark.filterwarnings("ignore:the table starts at")


def write_ods(path, rows, spans):
    sheet = table.Table(name="data")
    for i, row in enumerate(rows):
        sheet.addElement(line := table.TableRow())
        for j, value in enumerate(row):
            bottom, right = spans.get((i, j), (i, j))
            cell = table.TableCell(
                numberrowsspanned=bottom - i + 1, numbercolumnsspanned=right - j + 1
            )
            if isinstance(value, str):
                cell.setAttribute("valuetype", "string")
                cell.addElement(text.P(text=value))
            elif value is not None:
                cell.setAttribute("valuetype", "float"), cell.setAttribute("value", value)
            line.addElement(cell)
    (book := opendocument.OpenDocumentSpreadsheet()).spreadsheet.addElement(sheet)
    book.save(path)


def write_xls(path, rows, spans):
    sheet = (book := xlwt.Workbook()).add_sheet("data")
    for i, row in enumerate(rows):
        for j, value in enumerate(row):
            if (i, j) in spans:
                sheet.write_merge(i, spans[i, j][0], j, spans[i, j][1], value)
            elif value is not None:
                sheet.write(i, j, value)
    book.save(path)


def write_xlsx(path, rows, spans):
    sheet = (book := openpyxl.Workbook()).active
    for row in rows:
        sheet.append(row)
    for (top, left), (bottom, right) in spans.items():
        sheet.merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
    book.save(path)


@pytest.fixture(params=[write_xlsx, write_xls, write_ods])
def read_sheet(request, tmp_path):
    """Read rows with merged cells, which are given as {first cell: last cell}."""

    def read_rows(rows, spans, **options):
        request.param(path := tmp_path / "book", rows, spans)
        return read(path, **options)

    return read_rows


_ = None


def test_labels_and_features(read_sheet):
    rows = [
        ["Soils", _, _],
        ["u", "v", "soil"],
        [1.5, 7, "clay"],
        [2.5, _, _],
        [3.5, _, "sand"],
        [4.5, _, _],
    ]
    spans = {(0, 0): (0, 2), (2, 1): (3, 1), (2, 2): (3, 2), (4, 2): (5, 2), (5, 0): (5, 1)}
    data = read_sheet(rows, spans)
    assert data.y.tolist() == ["clay", "clay", "sand", "sand"]
    assert str(data.X.tolist()) == "[[1.5, 7.0], [2.5, 7.0], [3.5, nan], [4.5, 4.5]]"
    assert str(read_sheet(rows, spans, like=data.layout, labelled=False).X) == str(data.X)


def test_cells_that_are_merged_only_to_be_larger(read_sheet):
    rows = [["u", _, "soil"], [_, _, _], [1.5, _, "clay"], [2.5, _, "sand"]]
    data = read_sheet(rows, {(0, 0): (1, 1), (0, 2): (1, 2), (2, 0): (2, 1), (3, 0): (3, 1)})
    assert (data.feature_names, data.X.tolist()) == (["u"], [[1.5], [2.5]])


def test_a_header_of_two_rows(read_sheet):
    rows = [
        ["age", "petal", _, "sepal", _, "kind"],
        [_, "long", "wide", "long", "thick", _],
        [1.5, 2, 3, 4, 5, "a"],
        [2.5, 6, 7, 8, 9, "b"],
    ]
    data = read_sheet(rows, {(0, 0): (1, 0), (0, 1): (0, 2), (0, 3): (0, 4), (0, 5): (1, 5)})
    assert data.feature_names == ["age", "petal long", "wide", "sepal long", "thick"]
    assert (data.target_name, data.y.tolist()) == ("kind", ["a", "b"])


def test_names_are_not_copied_into_a_row_of_units(read_sheet):
    rows = [["mass", "soil"], ["kg", _], [1.5, "clay"], [2.5, "sand"]]
    with pytest.warns(UserWarning, match="taken as units"):
        assert read_sheet(rows, {(0, 1): (1, 1)}).y.tolist() == ["clay", "sand"]


def test_the_index_that_pandas_merges(tmp_path):
    frame = pd.DataFrame({"site": list("aabb"), "plot": list("xyxy"), "y": [1, 2, 1, 2]})
    frame.set_index(["site", "plot"]).to_excel(tmp_path / "t.xlsx")
    assert read(tmp_path / "t.xlsx").X["site"].tolist() == list("aabb")
