"""Support vector machines keep to the memory that there is, or refuse before they start."""

import re
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from gramian import SVC, SVR, NuSVC, OneClassSVM
from gramian.runtime import memory
from tests.support import assert_optimal, every_machine, problem, scores

pytestmark = pytest.mark.filterwarnings("error")


def noisy(machine, n_rows, width=20):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, width))
    y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + rng.normal(size=n_rows) / 2
    return X, y if machine is SVR else y > 0


def peak_of(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("machine", "settings", "width"),
    [
        (SVC, {"C": 10}, 20),
        (SVC, {"C": 10}, 140),
        (SVR, {"C": 3}, 20),
        (NuSVC, {"nu": 0.3}, 20),
        (OneClassSVM, {"gamma": 0.2, "nu": 0.1}, 20),
    ],
)
def test_a_small_budget_gives_the_same_model(set_memory, machine, settings, width):
    X, y = noisy(machine, 3000, width)
    roomy = machine(**settings, n_jobs=4).fit(X, y)
    set_memory(limit := 20e6)  # a block of 559 variables
    tight = machine(**settings, n_jobs=4)
    assert peak_of(lambda: tight.fit(X, y)) < limit - X.nbytes
    sizes = np.abs(tight.dual_coef_)
    assert np.count_nonzero(sizes < sizes.max()) > 1000
    assert_optimal(tight, X, y)
    np.testing.assert_allclose(scores(tight, X), scores(roomy, X), atol=5e-3)
    assert np.sum(tight.n_iter_) < 5 * np.sum(roomy.n_iter_)
    again = machine(**settings, n_jobs=4).fit(X, y)
    np.testing.assert_array_equal(again.dual_coef_, tight.dual_coef_)


@every_machine
def test_a_refusal_names_a_number_of_rows_that_fits(set_memory, machine):
    X, y = problem(machine, 20_000)
    set_memory(4e6)
    with pytest.raises(ValueError, match=r"about \d+\.\d MB of memory for 20,000 rows") as refusal:
        machine(n_jobs=1).fit(X, y)
    message = str(refusal.value)
    assert ("n_centers" in message) == (machine is not OneClassSVM)
    rows = int(re.search(r"at most ([\d,]+) rows", message)[1].replace(",", ""))
    assert machine(n_jobs=1).fit(X[:rows], y[:rows]).fit_status_ == 0
    with pytest.raises(ValueError, match="MB of memory"):
        machine(n_jobs=1).fit(X[: rows + 2], y[: rows + 2])


def test_a_refusal_names_fewer_threads_where_that_is_enough(set_memory):
    X, y = problem(SVC, 1500, 6)
    set_memory(8e6)
    with pytest.raises(ValueError, match="Use n_jobs=") as refusal:
        SVC(multiclass="ovr", n_jobs=6).fit(X, y)
    threads = int(re.search(r"n_jobs=(\d)", str(refusal.value))[1])
    assert SVC(multiclass="ovr", n_jobs=threads).fit(X, y).fit_status_ == 0


def test_a_kernel_function_is_not_called_for_more_values_than_fit():
    def kernel(X, Z):
        pytest.fail("the kernel was called")

    rows = np.zeros((2_000_000, 1))
    with pytest.raises(ValueError, match=r"32,00\d.* GB.*LSSVR.* with a named kernel"):
        SVR(kernel=kernel).fit(rows, rows[:, 0])


@pytest.mark.parametrize(
    ("groups", "files", "least"),
    [
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": 5, "memory.max": 7}, 5),
        ("0::/a/b", {"a/b/memory.max": 3, "a/memory.max": 5, "a/c/memory.max": 1}, 3),
        ("4:memory:/a\n1:cpu:/b", {"memory/a/memory.limit_in_bytes": 4}, 4),
        ("4:memory:/the/host's/name", {"memory/memory.limit_in_bytes": 6}, 6),
        (None, {"memory.max": 8}, 8),
        ("0::/", {"memory.max": "max"}, None),
    ],
)
def test_the_limits_of_nested_control_groups(tmp_path, groups, files, least):
    contents = {f"sys/fs/cgroup/{name}": value for name, value in files.items()}
    for name, value in (contents | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{value}\n")
    assert min(memory.container_limits(tmp_path), default=None) == least


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces it")
def test_a_limit_on_the_address_space():
    code = (
        "import resource; resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30));"
        "from gramian.runtime.memory import memory_limit; print(memory_limit())"
    )
    found = int(subprocess.check_output([sys.executable, "-c", code]))
    assert 1 << 29 <= found < 1 << 30
