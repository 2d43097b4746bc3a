"""A stray quote never swallows rows, and a real cell of several lines stays whole."""

import csv
import gzip
import io

import numpy as np
import pytest

from gramian import read
from gramian.io.formats import read_chunks
from gramian.io.tables.quotes import check_quotes, whole_rows


def table(changes, separator=",", n_rows=3000):
    """`changes` has the middle cell of some lines, by their numbers."""
    rows = ([f"{n % 97}.5", changes.get(n, "red"), "ab"[n % 2]] for n in range(2, n_rows + 2))
    return "".join(separator.join(row) + "\n" for row in [["size", "shade", "kind"], *rows])


@pytest.mark.parametrize("separator", ",;\t ")
@pytest.mark.parametrize("line", [3, 1500])
@pytest.mark.parametrize("later", ["red", '"blue"', 'blue"', '"blue', '"', '5"disk', '""'])
def test_the_error_names_the_line(file_of, separator, line, later):
    path = file_of(table({line: '"red', line + 40: later}, separator))
    with pytest.raises(ValueError, match=f"line {line} opens a quote"):
        read(path)


@pytest.mark.parametrize("later", ["red", '"blue"', 'blue"'])
def test_the_header_is_checked(file_of, later):
    with pytest.raises(ValueError, match="line 1 opens a quote"):
        read(file_of(table({50: later}).replace("shade", '"shade')))


def test_two_neighbouring_rows_of_numbers_are_not_joined(file_of):
    with pytest.raises(ValueError, match="line 3 opens a quote"):
        read(file_of('a,b,c\n1,red,0\n2,"red,1\n3,blue",0\n4,red,1\n'))


def test_an_earlier_inch_mark_hides_nothing(file_of):
    with pytest.raises(ValueError, match="line 2000 opens a quote"):
        read(file_of(table({200: '5" disk', 2000: '"red'})))


@pytest.mark.parametrize("later", ["red", 'blue"'])
def test_a_compressed_stream_is_checked_across_blocks(file_of, later):
    layout, path = read(file_of(table({}))).layout, file_of("", "long.csv.gz")
    path.write_bytes(
        gzip.compress(table({30_000: '"red', 190_000: later}, n_rows=200_000).encode())
    )
    with pytest.raises(ValueError, match="line 30000 opens a quote"):
        list(read_chunks(path, like=layout, labelled=False))


@pytest.mark.parametrize("line", [3, 1500])
@pytest.mark.parametrize("cell", ["Flat 2, Elm Road\n12, Leeds", 'one\n\n""two"", 3\n4,5,6\nend'])
def test_a_cell_of_several_lines_is_read(file_of, line, cell):
    data = read(file_of(table({line: f'"{cell}"'})))
    assert len(data.y) == 3000
    assert data.X["shade"][line - 2] == cell.replace('""', '"')


def test_a_row_past_the_limit_is_refused_and_its_quote_named():
    blocks = whole_rows([b'1,a\n2,"b\n', *[b"3,c\n"] * 1000], ",", longest=100)
    assert next(blocks) == b"1,a\n"
    with pytest.raises(ValueError, match="line 2 opens a quote"):
        check_quotes(next(blocks), ",", 2, 2)
    with pytest.raises(ValueError, match="limit"):
        next(blocks)


@pytest.mark.parametrize("seed", range(4))
def test_blocks_are_cut_only_between_rows(seed):
    rng = np.random.default_rng(seed)
    cells = ["a", '5" disk', '""', '"x,\n"', '"\n,""y""\nz"', '"b"', ' "c\nd"', 'say "hi', '""""']
    text = "".join(",".join(rng.choice(cells, 3)) + "\n" for _ in range(300))

    def rows(text):
        return list(csv.reader(io.StringIO(text), skipinitialspace=True))

    lines = text.encode().splitlines(keepends=True)
    blocks = [b"".join(lines[at : at + 3 + seed]) for at in range(0, len(lines), 3 + seed)]
    cut = list(whole_rows(blocks, ","))
    assert len(cut) > 50
    assert [row for block in cut for row in rows(block.decode())] == rows(text)


ARFF = "@relation r\n@attribute a {}\n@attribute kind {{x,y}}\n@data\n{}\n"


@pytest.mark.parametrize("quote", "'\"")
def test_arff_names_the_line_too(file_of, quote):
    text = ARFF.format("string", f"red,x\n{quote}red,y\nred,x\nred{quote},y")
    with pytest.raises(ValueError, match="line 6 "):
        read(file_of(text, "data.arff"))


def test_an_arff_date_needs_no_year(file_of):
    days = read(file_of(ARFF.format('date "dd/MM"', "29/02,x\n31/12,y"), "data.arff")).X["a"]
    assert days.dt.strftime("%m-%d").tolist() == ["02-29", "12-31"]
