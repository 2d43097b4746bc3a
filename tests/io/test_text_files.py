"""Encodings, line ends and compression, which all text formats share."""

import bz2
import gzip
from itertools import repeat

import pytest

from gramian import read
from gramian.io.text.unpacking import read_blocks


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unicode_is_read_without_a_note(file_of, recwarn, encoding):
    data = read(file_of("año,tamaño,país\n1,2,España\n3,4,México\n", encoding=encoding))
    assert (data.feature_names, data.y.tolist()) == (["año", "tamaño"], ["España", "México"])
    assert not recwarn.list


@pytest.mark.parametrize("label", ["≥50K", "Ü", "€", "✓"])
def test_utf8_with_few_letters_is_not_garbled(file_of, label):
    assert read(file_of(f"0.5,12,{label}\n" * 40)).y[0] == label


@pytest.mark.parametrize("name", ["Preis (€)", "ação", "°C", "ID3 é", "RIFF é"])
def test_a_code_page_is_named_in_a_note(file_of, name):
    with pytest.warns(UserWarning, match="cp1252; --encoding"):
        data = read(file_of(f"{name},y\n1,a\n2,b\n", encoding="cp1252"))
    assert data.feature_names == [name]


@pytest.mark.filterwarnings("ignore:text that is not UTF-8")
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
def test_the_encoding_is_found_however_late_it_shows(tmp_path, pack, encoding):
    text = "x,y\n" + "1,plain and long\n" * 40_000 + "1,España\n"
    (path := tmp_path / "data").write_bytes(pack(text.encode(encoding)))
    assert read(path).y[-2:].tolist() == ["plain and long", "España"]


@pytest.mark.parametrize(("label", "encoding"), [("Łódź", "cp1250"), ("Москва", "cp1251")])
def test_any_other_encoding_can_be_named(file_of, label, encoding):
    path = file_of(f"x,y\n1,{label}\n", encoding=encoding)
    assert read(path, encoding=encoding).y.tolist() == [label]
    for wrong in "utf-8", "no-such-encoding":
        with pytest.raises(ValueError, match="--encoding"):
            read(path, encoding=wrong)


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_blocks_of_any_size_are_whole_lines(tmp_path, pack, encoding, end):
    lines = ["año", "", "≥ 50 and a longer line", "x", "last"]
    (path := tmp_path / "data").write_bytes(pack(end.join(lines).encode(encoding)))
    for size in range(1, 12):
        blocks = list(read_blocks(path, encoding, repeat(size)))
        assert all(block.endswith(b"\n") for block in blocks)
        assert b"".join(blocks).decode() == "\n".join(lines) + "\n"


def test_an_endless_line_is_refused(file_of):
    with pytest.raises(ValueError, match="limit"):
        list(read_blocks(file_of(" " * 2000), sizes=repeat(100), longest=1000))
