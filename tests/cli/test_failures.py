import os
import subprocess
import sys
from pathlib import Path

import pytest

import gramian


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("trian", "No such command"),
        ("train pets.csv", "gramian train --help"),
        ("train absent.csv -o new", "absent.csv: No such file"),
        ("train . -o new", "folder"),
        ("train pets.csv -o new --method tree", "auto, svm, svm-poly, svm-linear, lssvm, rfm"),
        ("train pets.csv -o new --set C", "NAME=VALUE"),
        ("train pets.csv -o new --set c=1", "no setting 'c'"),
        ("train pets.csv -o new --set C=-1", "C"),
        ("train pets.csv -o new --set C=[bold]", "[bold]"),
        ("train pets.csv -o new --set scale=maybe", "'scale'"),
        ("train pets.csv -o new --set deskew=false", "no setting 'deskew'"),
        ("train pets.csv -o new --image 28", "28x28"),
        ("train pets.csv -o new --image 3x3", "9 pixels"),
        ("train pets.csv -o new --scoring f1-macro", "f1_macro"),
        ("train pets.csv -o new --scoring r2", "'r2' does not suit this target"),
        ("train pets.csv -o new --set grid={'C':3}", "lists by name"),
        ("train pets.csv -o new --max-time 0", "max_time"),
        ("train pets.csv -o new --groups owner", "--groups"),
        ("train rows.svm -o new --groups 1", "--groups does not apply"),
        ("train rows.svm -o new --method logistic --task regression", "only classifies"),
        ("train pets.csv -o new --seed -1", "--seed"),
        ("train pets.csv -o new --target colour", "'width', 'height', 'kind'"),
        ("train pets.csv -o new --drop colour", "give --drop one of"),
        ("train pets.csv -o new --task regression", "has 'cat'"),
        ("train pets.csv -o new --class-weight heavy", "'balanced'"),
        ("train pets.csv -o new --class-weight fish=2", "no class 'fish'"),
        ("train rows.svm -o new --set kernel=precomputed", "must be dense"),
        ("train pets.csv -o ./pets.csv", "also an input"),
        ("train absent.csv -o nowhere/new", "no folder"),
        ("train pets.csv -o .", "is a folder"),
        ("predict model pets.csv -o model", "also an input"),
        ("predict bare pets.csv --proba -o new", "probability=True"),
        ("predict pets.csv model", "not a Gramian model file"),
        ("evaluate model unlabelled.csv", "no target"),
        ("inspect absent", "absent: No such file"),
        ("demo other", "digits"),
    ],
)
def test_mistakes_exit_2_with_one_line_and_change_no_file(run, pets, command, message):
    Path("unlabelled.csv").write_text("width,height\n1,2\n")
    Path("rows.svm").write_text("1 1:1\n-1 2:1\n")
    gramian.save(gramian.SVC().fit(pets.X, pets.labels), "bare")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    failed = run(command, status=2)
    (line,) = (line for line in failed.err.splitlines() if not line.startswith("note: "))
    assert line.startswith("error: ")
    assert message in line
    assert failed.out == ""
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_ctrl_c_is_quiet_and_keeps_the_old_model(run, pets, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    before = Path("model").read_bytes()
    monkeypatch.setattr("gramian.train", interrupt)
    assert run("train pets.csv --target kind -o model", status=130).err == ""
    assert Path("model").read_bytes() == before


def test_a_real_process_exits_2_without_a_traceback():
    command = [sys.executable, "-m", "gramian", "train", "data.csv", "-o", "nowhere/model"]
    process = subprocess.run(command, capture_output=True, text=True)
    assert (process.returncode, process.stderr.count("\n")) == (2, 1)


@pytest.mark.skipif(os.name != "posix", reason="Windows reports closed pipes differently")
@pytest.mark.parametrize("command", ["predict model pets.csv", "--version"])
def test_a_closed_pipe_is_quiet(pets, command):
    reader, writer = os.pipe()
    os.close(reader)
    process = subprocess.run(
        [sys.executable, "-m", "gramian", *command.split()], stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (process.returncode, process.stderr) == (1, b"")
