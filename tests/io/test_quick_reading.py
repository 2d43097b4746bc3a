"""The readers' shortcuts give what the plain ways do."""

import numpy as np
import pyarrow as pa
import pytest

import gramian
from gramian.features.cells import marks, numbers
from gramian.io.tables import grid


@pytest.mark.parametrize("words", [["a", "b", "1,5"], [" a", "NA", "", "1,5", "2.5", None]])
def test_recurring_cells_read_as_they_do_one_by_one(words):
    rows = np.random.default_rng(0).integers(len(words), size=5000)
    few = pa.array(words)
    for function in marks.tidy, lambda cells: numbers.fit(cells, ","):
        assert function(few.take(rows)).equals(function(few).take(rows))


def test_numbers_below_a_run_of_words_still_count(tmp_path):
    cells = ["unknown"] * 150 + [str(number / 4) for number in range(2000)]
    (path := tmp_path / "a.csv").write_text("x,y\n" + "".join(f"{cell},a\n" for cell in cells))
    with pytest.raises(ValueError, match="line 2, column 'x': 'unknown' is not a number"):
        gramian.read(path, header=True)


def test_a_sheet_s_column_of_numbers_is_written_as_its_cells_are():
    rng = np.random.default_rng(0)
    values = rng.normal(size=2000) * 10.0 ** rng.integers(-9, 19, 2000)
    edges = [None, 0.0, -0.0, 1e-4, 1e10, 9_999_999_999.0, 2.0**53, np.inf, np.nan]
    cells = [*values.tolist(), *values.round().tolist(), *edges]
    assert grid._written_column(cells).to_pylist() == list(map(grid._written, cells))
