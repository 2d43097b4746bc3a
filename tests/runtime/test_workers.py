"""The parallel map: order, nesting, failures and the hold on BLAS."""

import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn import config_context, get_config
from threadpoolctl import threadpool_info, threadpool_limits

from gramian.runtime.threads import Workers, spans
from gramian.tuning.context import workers_for
from tests.support import other_threads


@pytest.fixture(autouse=True)
def _no_thread_is_left():
    before = other_threads()
    yield
    assert other_threads(before) <= before


def blas_threads():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


@pytest.mark.parametrize("n_jobs", [None, 1, 3, -1, -100])
def test_nested_maps_keep_their_order(n_jobs):
    with Workers(n_jobs) as workers:
        table = workers.map(lambda i: workers.map(lambda j: (i, j), range(i)), range(20))
    assert table == [[(i, j) for j in range(i)] for i in range(20)]


def test_items_run_side_by_side():
    meeting = threading.Barrier(3, timeout=30)
    with Workers(3) as workers:
        assert sorted(workers.map(lambda _: meeting.wait(), range(3))) == [0, 1, 2]


def test_nested_maps_stay_within_the_budget():
    running = set()

    def count_running(_):
        running.add(threading.get_ident())
        time.sleep(0.002)
        count = len(running)
        running.remove(threading.get_ident())
        return count

    with Workers(3) as workers:
        counts = workers.map(lambda _: max(workers.map(count_running, range(6))), range(6))
    assert max(counts) <= 3


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
@pytest.mark.parametrize("failing", [0, 1])
def test_a_failure_stops_the_other_threads_and_reaches_the_caller(error, failing):
    meeting, deadline = threading.Barrier(2, timeout=30), time.monotonic() + 30

    def work(item):
        meeting.wait()
        if item == failing:
            raise error("the cause")
        while time.monotonic() < deadline:
            workers.check()

    with pytest.raises(error, match="the cause"), Workers(2) as workers:
        workers.map(work, range(2))
    assert time.monotonic() < deadline
    test_items_run_side_by_side()


def test_blas_is_held_to_one_thread_and_then_restored():
    with Workers():
        pass  # loads every BLAS that will be held
    before = blas_threads()
    with Workers():
        with Workers():
            pass
        assert set(blas_threads()) <= {1}
    assert blas_threads() == before


def test_a_thread_limit_is_the_default_budget():
    with threadpool_limits(1), Workers() as workers:
        assert set(workers.map(lambda _: threading.get_ident(), range(50))) == {
            threading.get_ident()
        }
        assert workers.count == 1


def test_spans_cover_the_range():
    assert spans(5, 2) == [slice(0, 2), slice(2, 4), slice(4, 5)]
    assert spans(0, 2) == []


def test_a_job_on_another_thread_holds_blas_and_gives_it_back():
    def job():
        with Workers():
            return blas_threads()

    with threadpool_limits(2), ThreadPoolExecutor(1) as pool:
        before = blas_threads()
        job()
        assert set(pool.submit(job).result()) == {1}
        assert blas_threads() == before
        later = Workers()
        with Workers():
            pool.submit(later.__enter__).result()
        pool.submit(later.__exit__, None, None, None).result()
        assert blas_threads() == before


def test_a_search_shares_its_configuration_and_keeps_its_warning_filters():
    meeting, before = threading.Barrier(2, timeout=30), list(warnings.filters)

    def look(_):
        meeting.wait()
        warnings.resetwarnings()
        return get_config()["enable_metadata_routing"], np.geterr()["under"]

    routing = config_context(enable_metadata_routing=True)
    with routing, np.errstate(under="raise"), workers_for(2) as workers:
        assert workers.map(look, range(2)) == [(True, "raise")] * 2
        assert warnings.filters == before
