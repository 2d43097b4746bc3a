"""Fits among other threads and processes, under interruption, and with nowhere to cache."""

import _thread
import os
import shutil
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

import gramian
from gramian import SVC
from tests.support import blobs, every_machine, other_threads, problem, scores

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and fork")
PRELUDE = """
import numpy as np
import gramian
X = np.random.default_rng(0).normal(size=(1500, 8))
y = X[:, 0] > 0
"""


def output_of(script, **options):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script)]
    run = subprocess.run(command, capture_output=True, text=True, timeout=180, **options)
    assert run.returncode == 0, run.stderr
    return run.stdout.split()


@every_machine
@pytest.mark.parametrize(("n_rows", "shape"), [(3000, "narrow"), (1200, "wide")])
def test_the_number_of_threads_does_not_change_the_model(machine, n_rows, shape):
    X, y = problem(machine, n_rows, 3, shape)
    one, three = (machine(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3))
    assert_array_equal(one.support_, three.support_)
    assert_allclose(scores(one, X), scores(three, X), atol=1e-9)


def test_a_thread_limit_is_respected(monkeypatch):
    started, start, before = [], _thread.start_new_thread, other_threads()
    monkeypatch.setattr(_thread, "start_new_thread", lambda *job: started.append(start(*job)))
    X, y = blobs(3000, 6)
    with threadpool_limits(1):
        SVC().fit(X, y).predict(X)
    assert not started
    SVC(n_jobs=2).fit(X, y)
    assert started
    assert other_threads(before) <= before


def test_fits_and_predictions_on_the_users_own_threads():
    X, y = blobs(1500, 6)
    shared = SVC().fit(X, y)
    with ThreadPoolExecutor(4) as pool:
        results = list(
            pool.map(lambda i: (shared if i % 2 else SVC().fit(X, y)).predict(X), range(6))
        )
    for result in results:
        assert_array_equal(result, shared.predict(X))


@posix_only
def test_a_parallel_search_and_a_fork_after_a_fit():
    accuracies = output_of("""
        import multiprocessing
        from sklearn.model_selection import GridSearchCV

        def accuracy(C):
            return gramian.SVC(C=C, n_jobs=2).fit(X, y).score(X, y)

        accuracy(1)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(*pool.map(accuracy, [1, 10]))
        print(GridSearchCV(gramian.SVC(), {"C": [1, 10]}, cv=2, n_jobs=2).fit(X, y).best_score_)
    """)
    assert [float(accuracy) > 0.9 for accuracy in accuracies] == [True] * 3


@posix_only
def test_ctrl_c_stops_a_fit_and_leaves_no_thread():
    results = output_of("""
        import os, signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        rng = np.random.default_rng(0)
        X, y = rng.normal(size=(60_000, 30)), rng.integers(3, size=60_000)
        from gramian.solvers.svm import solve
        improve, rounds = solve.improve, []

        def interrupted(*problem):
            rounds.append(threading.get_ident())
            if len(rounds) == 1:
                os.kill(os.getpid(), signal.SIGINT)
            return improve(*problem)

        for name in "SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM":
            solve.improve, model = improve, getattr(gramian, name)(gamma=0.3, n_jobs=2)
            model.fit(X[:1500], y[:1500])
            solve.improve, rounds = interrupted, []
            try:
                model.fit(X, y)
            except KeyboardInterrupt:
                print(len(rounds), threading.active_count(), model.shape_fit_[0])
    """)
    assert max(map(int, results[::3])) < 10
    assert results[1::3] == ["1"] * 5
    assert results[2::3] == ["1500"] * 5


def test_an_install_with_nowhere_to_write_compiles_afresh(tmp_path):
    # Files in place of the cache folders stop even a user who may write anywhere.
    package, blocked = tmp_path / "gramian", tmp_path / "blocked"
    shutil.copytree(
        Path(gramian.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__")
    )
    for marker in list(package.rglob("__init__.py")):
        marker.with_name("__pycache__").touch()
    blocked.touch()
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked / "cache"))
    script = "print(gramian.__file__.startswith(os.getcwd()), gramian.SVC().fit(X, y).score(X, y))"
    is_copy, accuracy = output_of(
        f"import os; {script}", cwd=tmp_path, env=os.environ | homes | {"PYTHONPATH": str(tmp_path)}
    )
    assert is_copy == "True"
    assert float(accuracy) > 0.9
    assert not list(tmp_path.rglob("*.nbi"))


@posix_only
def test_a_disk_too_full_for_the_compiled_code_stops_nothing(tmp_path):
    script = """
    import resource
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
    print(gramian.SVC().fit(X, y).score(X, y))
    """
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
    assert float(output_of(script, env=env)[0]) > 0.9
    assert not list(tmp_path.rglob("*.nbc"))
