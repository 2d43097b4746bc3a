"""Atomic writes, and CSV output."""

import io
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context
from pathlib import Path

import pytest

from gramian.io.atomic import replacing
from gramian.io.outputs.predictions import write_csv


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(file_of, tmp_path):
    path = file_of("old")

    def write_half():
        with replacing(path) as file:
            file.write(b"new")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs named pipes")
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe, received = tmp_path / "pipe", []
    os.mkfifo(pipe)
    reader = threading.Thread(target=lambda: received.append(pipe.read_bytes()), daemon=True)
    reader.start()
    with replacing(pipe) as file:
        file.write(b"rows")
    reader.join(10)
    assert received == [b"rows"]
    assert pipe.is_fifo()


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        ("=1+1", "'=1+1"),
        ("@SUM(A1)", "'@SUM(A1)"),
        ("-1+A1", "'-1+A1"),
        ("+ve", "'+ve"),
        (-1, "-1"),
        ("+1", "+1"),
        (-2.5e-7, "-2.5e-07"),
        ("-", "-"),
        ('a,"b"', '"a,""b"""'),
        ("ñ", "ñ"),
    ],
)
def test_formulas_are_escaped_and_numbers_are_not(value, cell):
    file = io.BytesIO()
    write_csv(file, {"prediction": [value]})
    assert file.getvalue().decode() == f"prediction\n{cell}\n"


def test_long_output_keeps_every_row_in_order():
    file = io.BytesIO()
    write_csv(file, {"row": range(10_000)})
    assert file.getvalue().decode().split() == ["row", *map(str, range(10_000))]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a full device")
def test_no_file_of_a_group_is_replaced_unless_all_are_written(file_of, tmp_path):
    path = file_of("old")

    def write_both(other):
        with replacing(other) as first, replacing(path) as second:
            first.write(b"header")
            second.write(b"new")

    with pytest.raises(OSError, match="/dev/full"):
        write_both(Path("/dev/full"))
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])
    write_both(tmp_path / "header")
    assert (path.read_text(), (tmp_path / "header").read_text()) == ("new", "header")


def test_a_save_removes_what_a_killed_one_left(tmp_path):
    script = """if True:
        import os, pathlib
        from gramian.io.atomic import replacing
        with replacing(pathlib.Path("model")) as file:
            os._exit(0)
    """
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert len(list(tmp_path.iterdir())) == 1
    with replacing(tmp_path / "model") as file:
        file.write(b"whole")
    assert list(tmp_path.iterdir()) == [tmp_path / "model"]


def test_a_save_spares_one_that_is_still_going(tmp_path):
    def save(text):
        with replacing(tmp_path / "model") as file:
            file.write(text)

    with replacing(tmp_path / "companion"), ThreadPoolExecutor(1) as pool:
        save(b"waits for its companion")
        pool.submit(Context().run, save, b"overtakes").result()
    assert (tmp_path / "model").read_bytes() == b"waits for its companion"
