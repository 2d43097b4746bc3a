"""Faults that only a real process meets: signals, full disks, closed streams and memory caps."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

resource = pytest.importorskip("resource")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and rlimits")

# A command that is held up while it writes, in the ways that libraries hold one up.
HELD_UP = """
import hashlib, sys, time
from pathlib import Path
from gramian.cli import app, process
from gramian.io.atomic import replacing

def in_native_code():
    print(flush=True)
    hashlib.pbkdf2_hmac("sha256", b"", b"", 2**31 - 1)

def swallowing():
    try:
        print(flush=True)
        time.sleep(600)
    except KeyboardInterrupt:
        time.sleep(600)

def importing():
    try:
        print(flush=True)
        time.sleep(600)
    except KeyboardInterrupt as error:
        raise ImportError from error

def main():
    with replacing(Path("out")):
        globals()[sys.argv[1]]()

app.main = main
process.run()
"""


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def gramian(command, limit=None, **streams):
    return subprocess.run(
        [sys.executable, "-m", "gramian", *command.split()],
        **{"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, **streams},
        preexec_fn=limit and (lambda: resource.setrlimit(limit[0], (limit[1], limit[1]))),
        text=True,
        timeout=300,
    )


def error_of(process):
    (line,) = (line for line in process.stderr.splitlines() if not line.startswith("note: "))
    assert process.returncode == 2
    return line


@pytest.mark.parametrize("held_up", ["in_native_code", "swallowing", "importing"])
def test_ctrl_c_ends_a_command_quietly_and_leaves_only_the_old_file(held_up):
    Path("out").write_text("old")
    with subprocess.Popen(
        [sys.executable, "-c", HELD_UP, held_up],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            process.stdout.readline()
            assert len(files()) == 2
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.1)
            process.send_signal(signal.SIGINT)
            assert (process.wait(30), process.stderr.read()) == (130, b"")
        finally:
            process.kill()
    assert files() == {"out": b"old"}


def test_a_file_that_finds_no_room_is_named_and_the_old_one_stays(pets):
    Path("out").write_text("old")
    before = files()
    process = gramian("export model --format gramian -o out", (resource.RLIMIT_FSIZE, 500))
    assert "cannot write out: File too large" in error_of(process)
    assert files() == before


@pytest.mark.parametrize(
    "command",
    [
        "train pets.csv --method logistic -o /dev/full",
        "predict model pets.csv -o /dev/full",
        "export model --format onnx -o /dev/full",
    ],
)
def test_a_full_device_is_named(run, pets, command):
    assert "error: cannot write /dev/full: No space" in run(command, status=2).err


def test_a_full_standard_output_is_reported_once():
    with Path("/dev/full").open("w") as full:
        assert "cannot write standard output" in error_of(gramian("--version", stdout=full))


def test_a_closed_standard_error_does_not_cost_the_model(write_pets):
    write_pets()
    reader, writer = os.pipe()
    os.close(reader)
    process = gramian("train pets.csv --method logistic -o model", stderr=writer)
    os.close(writer)
    assert (process.returncode, Path("model").exists()) == (0, True)


def test_a_cap_too_small_for_the_libraries_is_reported_before_they_load():
    process = gramian("train data.csv -o model", (resource.RLIMIT_AS, 300 * 10**6))
    assert "libraries alone need 1 GB); raise the limit of 0.30 GB" in error_of(process)


def test_a_fit_too_large_for_a_cap_is_reported_and_the_old_model_stays():
    generator = np.random.default_rng(0)
    np.savez("rows.npz", X=generator.normal(size=(19_000, 2)), y=np.arange(19_000) % 2)
    Path("model").write_text("old")
    before = files()
    command = "train rows.npz --method lssvm --set n_centers=18000 --set C=1 --set gamma=1 -o model"
    assert "memory" in error_of(gramian(command, (resource.RLIMIT_AS, 1200 * 10**6)))
    assert files() == before
