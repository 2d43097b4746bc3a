"""Compiled code on disk: reused while it is current and whole, and otherwise compiled afresh."""

import os
import subprocess
import sys

import pytest

HELPER = """
from gramian.runtime.jit import inlined

@inlined
def scaled(x):
    return {} * x
"""
LOOP = """
from gramian.extra_helper import scaled
from gramian.runtime.jit import compiled

@compiled
def loop(x):
    return scaled(x) + 1
"""
CALL = """
import gramian
gramian.__path__.append(".")
from gramian.extra_loop import loop
print(loop(10), sum(loop.stats.cache_hits.values()))
"""


@pytest.fixture
def call(tmp_path):
    """Call the loop in a new process, which prints its value and 1 if the cache served it."""
    (tmp_path / "extra_helper.py").write_text(HELPER.format(2))
    (tmp_path / "extra_loop.py").write_text(LOOP)

    def run(**variables):
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")} | variables
        command = [sys.executable, "-B", "-c", CALL]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        return done.stdout.strip() or done.stderr

    return run


def test_a_change_to_a_helper_in_another_file_is_noticed(call, tmp_path):
    assert [call(), call()] == ["21 0", "21 1"]
    (tmp_path / "extra_helper.py").write_text(HELPER.format(3))
    assert call() == "31 0"


def test_damaged_files_are_replaced(call, tmp_path):
    call()
    (index,), (code,) = tmp_path.rglob("*.nbi"), tmp_path.rglob("*.nbc")
    index.write_bytes(b"")
    assert call() == "21 0"
    whole = code.read_bytes()
    code.write_bytes(whole[:500] + bytes(100) + whole[600:])
    assert [call(), call()] == ["21 0", "21 1"]


def test_disabling_numba_is_explained(call):
    assert "Unset NUMBA_DISABLE_JIT" in call(NUMBA_DISABLE_JIT="1")
