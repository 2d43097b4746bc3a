"""Searches, comparisons and low-rank fits on a real cluster of two worker processes."""

import os
import socket
import time
import warnings
from collections import Counter
from contextlib import contextmanager

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.naive_bayes import GaussianNB

import gramian
from gramian import LSSVC, LSSVR, SVC, KernelFisher, LogisticClassifier, Tuned, compare, load
from gramian.cli.app import main
from gramian.runtime.dask import collections
from gramian.runtime.dask.cluster import Shared, active_cluster
from tests.many_rows import lower_row_limits

X, y = make_classification(600, 6, n_informative=4, n_classes=3, random_state=0)
GRID = {"C": [1, 10], "gamma": [0.02, 0.1, 0.5, 2]}
FRAME = pd.DataFrame(X, columns=list("abcdef"))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    log, fuse = folder / "log", folder / "fuse"

    class Watch(WorkerPlugin):
        """Logs each task as it starts, and ends the process at the one that the fuse names."""

        def setup(self, worker):
            self.address = worker.address

        def transition(self, key, start, finish, **_):
            if finish != "executing":
                return
            name = str(key).rsplit("-", 5)[0]
            with log.open("a") as file:
                file.write(f"{self.address} {name}\n")
            try:
                wanted, count = fuse.read_text().split()
                if name == wanted and log.read_text().count(wanted) >= int(count):
                    fuse.unlink()
                    os._exit(1)
            except FileNotFoundError:
                pass

    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": folder}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # any free port
    with LocalCluster(n_workers=2, threads_per_worker=1, scheduler_port=0, **options) as cluster:
        with Client(cluster) as client:
            client.register_plugin(Watch())
        cluster.log, cluster.fuse = log, fuse
        yield cluster


@contextmanager
def using(cluster):
    with Client(cluster) as client:
        client.wait_for_workers(2, timeout=60)
        cluster.log.write_text("")
        yield client


def tasks_by_worker(cluster, name):
    lines = (line.split(" ", 1) for line in cluster.log.read_text().splitlines())
    return Counter(worker for worker, task in lines if task == name)


def assert_same_search(found, expected):
    assert found.best_params_ == expected.best_params_
    assert found.notes_ == expected.notes_
    assert list(found.cv_results_["params"]) == list(expected.cv_results_["params"])
    assert_allclose(found.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"])
    assert_allclose(found.predict_proba(X), expected.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize(
    "search",
    [Tuned(SVC()), Tuned([SVC(), LSSVC()], scale="columns"), Tuned(SVC(), {**GRID, "C": [-1, 1]})],
    ids=["automatic", "rivals", "a setting fails"],
)
def test_a_search_equals_the_local_one(cluster, search):
    expected = clone(search).fit(X, y)
    with using(cluster):
        found = clone(search).fit(X, y)
    assert_same_search(found, expected)
    assert len(tasks_by_worker(cluster, "perform")) == 2
    assert tasks_by_worker(cluster, "bytes").total() == 1  # the rows were sent once


def test_a_blend_of_dask_rows_equals_the_local_one(cluster):
    search, labels = gramian.AutoClassifier(cv=2), (X[:420, 0] > 0) ^ (X[:420, 1] > 0.5)
    expected, rows = clone(search).fit(X[:420], labels), da.from_array(X[:420], 250)
    with using(cluster):
        found = clone(search).fit(rows, da.from_array(labels))
        assert_array_equal(found.predict(rows), expected.predict(X[:420]))
    assert_same_search(found, expected)
    assert found.scaling_ not in ("shared", "columns")
    assert len(tasks_by_worker(cluster, "perform")) == 2


def test_a_tiny_search_stays_here(cluster):
    with using(cluster):
        assert Tuned(SVC()).fit(X[:100], y[:100]).best_score_ > 0.5
    assert not cluster.log.read_text()


def test_no_task_starts_after_the_deadline(cluster):
    with using(cluster):
        found = Tuned(SVC(), GRID, scale=False, max_time=1e-6).fit(X, y)
    assert_same_search(found, Tuned(SVC(), GRID, scale=False, max_time=1e-6).fit(X, y))
    assert tasks_by_worker(cluster, "perform").total() == 1
    assert "time budget" in found.notes_[-1]


def test_a_running_task_gives_up_at_the_deadline(cluster):
    def outlasts_the_budget(model, X, y):
        time.sleep(model.var_smoothing)
        return 1.0

    grid = {"var_smoothing": [0, 0.6]}
    with using(cluster):
        search = Tuned(GaussianNB(), grid, scoring=outlasts_the_budget, scale=False, max_time=1)
        found = search.fit(X, y)
    assert list(found.cv_results_["params"]) == [{"var_smoothing": 0}]
    assert "time budget" in found.notes_[-1]


def test_workers_do_only_the_tasks_that_the_search_needs(cluster):
    with using(cluster):
        found = Tuned(SVC(), GRID, scale=False).fit(X, y)
    assert len(found.cv_results_["params"]) == 8
    assert tasks_by_worker(cluster, "perform").total() == len(GRID["gamma"])
    assert tasks_by_worker(cluster, "bytes").total() == 1


def test_an_item_is_drawn_only_when_a_worker_is_free(cluster):
    drawn = []

    def items():
        for number in range(-7, 0):
            drawn.append(number)
            yield number

    with using(cluster):
        active, results = active_cluster(), {}
        for number, value in active.map(Shared(active, abs), items()):
            results[number] = value
            assert len(drawn) <= len(results) + 2
    assert results == dict(enumerate(range(7, 0, -1)))


def test_a_worker_with_another_version_is_refused(cluster):
    def set_version(version):
        import gramian

        gramian.__version__ = version

    with using(cluster) as client:
        worker = min(client.nthreads())
        client.run(set_version, "0.0.1", workers=[worker])
        try:
            with pytest.raises(ValueError, match=f"the worker {worker} has Gramian 0.0.1"):
                Tuned(SVC(), GRID).fit(X, y)
        finally:
            client.run(set_version, gramian.__version__)
    assert not tasks_by_worker(cluster, "perform")


def test_warnings_and_errors_of_workers_are_raised_here(cluster):
    def warns(model, X, y):
        warnings.warn(f"from {os.getpid()}", UserWarning, stacklevel=1)
        return 1.0

    def fails(model, X, y):
        raise KeyError("no such score")

    with using(cluster) as client:
        with pytest.warns(UserWarning, match="from") as caught:
            Tuned(GaussianNB(), scoring=warns).fit(X, y)
        assert str(caught[0].message) in {f"from {pid}" for pid in client.run(os.getpid).values()}
        with pytest.raises(KeyError, match="no such score"):
            Tuned(GaussianNB(), scoring=fails).fit(X, y)


def test_a_comparison_equals_the_local_one(cluster):
    def outcomes(X, y):
        methods = ["svm", GaussianNB(), SVC(C=-1)]
        found = compare(X, y, methods, n_splits=2).findings.outcomes
        return [(each.name, each.split_scores, each.failure) for each in found]

    expected = outcomes(X[:200], y[:200])
    with using(cluster):
        assert outcomes(da.from_array(X[:200], 50), da.from_array(y[:200])) == expected
    counts = tasks_by_worker(cluster, "perform")
    assert (len(counts), counts.total()) == (2, 6)


@pytest.fixture
def most_taken(monkeypatch):
    """How many rows were fetched at once. Nothing larger than y may be gathered whole."""
    sizes, gathered, take = [], [], collections.DaskRows.take
    monkeypatch.setattr(
        collections.DaskRows, "take", lambda self, rows: sizes.append(len(rows)) or take(self, rows)
    )
    monkeypatch.setattr(collections, "_require_room", gathered.append)
    yield lambda: max(sizes)
    assert not any(n_values > len(y) for n_values in gathered)


@pytest.fixture
def parquet(tmp_path):
    dd.from_pandas(FRAME.assign(label=y), npartitions=4).to_parquet(tmp_path / "rows")
    return dd.read_parquet(tmp_path / "rows")


@pytest.mark.parametrize(
    "model", [LSSVC(), LSSVR(), KernelFisher(), LogisticClassifier(kernel="rbf")], ids=repr
)
def test_a_low_rank_fit_equals_the_local_one(cluster, model, most_taken):
    model, weights = clone(model).set_params(n_centers=40), np.linspace(0, 2, len(y))
    method = "predict" if isinstance(model, LSSVR) else "decision_function"
    expected = getattr(clone(model).fit(X, y, weights), method)(X)
    rows = da.from_array(X, ((250, 0, 200, 150), (4, 2)))

    def check():
        model.fit(rows, da.from_array(y, 77), da.from_array(weights))
        assert_allclose(getattr(model, method)(rows), expected, atol=2e-3)
        assert model.score(rows, da.from_array(y, 77)) == pytest.approx(model.score(X, y))

    check()
    with using(cluster):
        check()
    assert len(tasks_by_worker(cluster, "_add_on_worker")) == 2
    assert tasks_by_worker(cluster, "perform")
    assert isinstance(model, KernelFisher) or most_taken() == 40  # which calibrates on a sample


def test_parquet_keeps_its_names(cluster, parquet, most_taken):
    expected, rows = LSSVC(n_centers=40).fit(FRAME, y), parquet.drop(columns="label")
    with using(cluster):
        model = LSSVC(n_centers=40).fit(rows, parquet["label"])
        assert_array_equal(model.predict(rows), expected.predict(FRAME))
        assert model.score(rows, parquet["label"]) == expected.score(FRAME, y)
        with pytest.raises(ValueError, match="feature names"):
            model.predict(rows[list("bacdef")])
    assert list(model.feature_names_in_) == list("abcdef")
    assert most_taken() == 40


def test_tuned_trains_in_passes_on_text_and_gaps(cluster, most_taken, monkeypatch):
    lower_row_limits(monkeypatch, many_rows=300, sample=200)
    monkeypatch.setattr("gramian.tuning.passes._HEAD_ROWS", 200)
    frame = FRAME.assign(a=FRAME.a.where(FRAME.a < 2), side=np.where(X[:, 1] > 0, "up", "down"))
    search, rows = Tuned(LSSVC(n_centers=30, C=10), scale="shared"), dd.from_pandas(frame, 3)
    expected = clone(search).fit(frame, y)
    with using(cluster):
        found = search.fit(rows, dd.from_pandas(pd.Series(y), 2))
        probabilities = found.predict_proba(rows[list(frame)[::-1]])
    assert found.best_params_ == expected.best_params_
    assert_allclose(probabilities, expected.predict_proba(frame), atol=2e-3)
    assert len(tasks_by_worker(cluster, "_add_on_worker")) == 2
    assert most_taken() == 200


def test_exact_models_gather_the_rows_or_refuse(parquet, set_memory):
    rows = parquet.drop(columns="label")
    for model in SVC(), LSSVC():
        expected = clone(model).fit(FRAME, y).predict(FRAME)
        assert_array_equal(model.fit(rows, parquet["label"]).predict(rows), expected)
        assert list(model.feature_names_in_) == list("abcdef")
    assert SVC().fit(rows.to_dask_array(), y).n_features_in_ == 6  # of unknown length
    set_memory(1000)
    with pytest.raises(ValueError, match="all of a Dask collection at once"):
        SVC().fit(rows, y)


def test_bad_rows_are_named(parquet):
    model, gap = LSSVC(n_centers=40), X.copy()
    gap[450, 2] = np.nan
    with pytest.raises(ValueError, match="NaN at row 450, column 2"):
        model.fit(da.from_array(gap, 200), y)
    with pytest.raises(ValueError, match=r"partition 2 .* NaN at row 50, column 2"):
        model.fit(X, y).predict(da.from_array(gap, 200))
    with pytest.raises(ValueError, match="column 'side'"):
        model.fit(parquet.assign(side="up"), y)
    with pytest.raises(ValueError, match="inconsistent numbers"):
        model.fit(parquet, y[1:])


@pytest.mark.parametrize("method", ["disk", "p2p"])
def test_rows_in_no_steady_order_are_refused(parquet, method):
    joined = parquet.merge(parquet[["a"]], on="a", shuffle_method=method, broadcast=False)
    for frame in parquet.shuffle("label", shuffle_method=method), joined:
        for rows in frame, frame.to_dask_array():
            with pytest.raises(ValueError, match="different order each time"):
                LSSVC(n_centers=40).fit(rows, y)
    kept = parquet.shuffle("label").persist()
    assert LSSVC(n_centers=40).fit(kept, kept["label"]).score(kept, kept["label"]) > 0.9


def test_the_commands_take_a_scheduler(cluster, tmp_path, capsys):
    FRAME.assign(label=y).to_csv(data := tmp_path / "rows.csv", index=False)
    train = ["train", str(data), "--method", "svm", "-o"]
    remote = ["--scheduler", cluster.scheduler_address]
    assert main([*train, str(tmp_path / "here")]) == 0
    for command in [*train, str(tmp_path / "there")], ["compare", str(data), "--methods=svm,lssvm"]:
        cluster.log.write_text("")
        assert main(command + remote) == 0
        assert len(tasks_by_worker(cluster, "perform")) == 2
    here, there = (load(tmp_path / name).predict_proba(X) for name in ("here", "there"))
    assert_allclose(there, here, atol=1e-6)


def test_an_unreachable_scheduler_is_one_line(capsys, monkeypatch):
    monkeypatch.setattr("gramian.runtime.dask.cluster._PATIENCE", 0.5)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        assert main(["compare", "rows.csv", "--scheduler", address]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert f"no Dask scheduler answers at '{address}'" in line


def test_a_search_outlives_a_worker(cluster):
    expected = Tuned(SVC(), GRID).fit(X, y)
    with using(cluster):
        cluster.fuse.write_text("perform 3")
        found = Tuned(SVC(), GRID).fit(X, y)
    assert not cluster.fuse.exists()
    assert_same_search(found, expected)


def test_a_low_rank_fit_outlives_a_worker(cluster):
    rows, model = da.from_array(X, 100), LSSVC(n_centers=40)
    with using(cluster):
        expected = clone(model).fit(rows, y)
    with using(cluster):
        cluster.fuse.write_text("_add_on_worker 4")
        model.fit(rows, y)
    assert not cluster.fuse.exists()
    assert_allclose(model.decision_function(X), expected.decision_function(X), atol=1e-9)
