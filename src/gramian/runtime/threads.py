"""The threads of one job: a nested parallel map, within a budget that the process shares."""

import _thread
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache, partial
from typing import Any, Self

from joblib import cpu_count
from threadpoolctl import OpenBLASController, ThreadpoolController


class _AbandonedError(Exception):
    """Unwinds the other threads of a job once one has failed or been interrupted."""


class _Alarm:
    """Counts as a list of failures from when it is due."""

    def __init__(self, is_due: Callable[[], bool]) -> None:
        self._is_due = is_due

    def __bool__(self) -> bool:
        return self._is_due()


@cache
def thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be found)

    return ThreadpoolController()


@cache
def _blas() -> list[Any]:
    return thread_pools().select(user_api="blas").lib_controllers


@cache
def _blas_of_each_thread() -> list[Any]:
    """The libraries whose limit holds only for the thread that sets it."""
    return [
        library
        for library in _blas()
        if library.internal_api == "mkl" or getattr(library, "threading_layer", "") == "openmp"
    ]


def _hold_own_blas() -> list[int]:
    """Hold this thread's BLAS to one thread, and return the limits that it had."""
    counts = [library.get_num_threads() for library in _blas_of_each_thread()]
    for library in _blas_of_each_thread():
        library.set_num_threads(1)
    return counts


@cache
def _cores() -> int:
    # threadpoolctl cannot see Apple's Accelerate, whose limit joblib states in this variable.
    stated = "" if _blas() else os.environ.get("VECLIB_MAXIMUM_THREADS", "")
    return max(1, min(cpu_count(), int(stated))) if stated.isdecimal() else int(cpu_count())


class _Process:
    """What all running jobs share: the count of busy threads, and the hold on BLAS."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.jobs = self.busy = 0
        self.blas_threads: list[int] = []

    def enter(self) -> tuple[int, list[int]]:
        """Count a job in. Return how many threads the process may use, and what `leave` needs."""
        with self.lock:
            if not self.jobs:
                self.blas_threads = [library.get_num_threads() for library in _blas()]
            own = _hold_own_blas()
            if not self.jobs:
                self.set_blas(1)
            self.jobs += 1
            self.busy += 1
        # joblib and threadpoolctl state their limits by way of BLAS, so that limit is ours too.
        return min([_cores(), *self.blas_threads]), own

    def leave(self, own: list[int]) -> None:
        with self.lock:
            self.jobs -= 1
            self.busy -= 1
            if not self.jobs:
                self.set_blas(None)
            for library, count in zip(_blas_of_each_thread(), own, strict=True):
                library.set_num_threads(count)

    def set_blas(self, threads: int | None) -> None:
        # threadpoolctl lets only one thread set OpenBLAS's limit, until its claim is cleared.
        OpenBLASController.clear_controlling_thread(force=True)
        for library, own in zip(_blas(), self.blas_threads, strict=True):
            library.set_num_threads(min(threads or own, own))
        OpenBLASController.clear_controlling_thread(force=True)

    def reserve(self, wanted: int, limit: int) -> int:
        with self.lock:
            granted = max(0, min(wanted, limit - self.busy))
            self.busy += granted
        return granted

    def release(self, count: int) -> None:
        with self.lock:
            self.busy -= count

    def after_fork(self) -> None:
        if self.jobs:
            self.set_blas(None)
        self.lock, self.jobs, self.busy = threading.Lock(), 0, 0


_process = _Process()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_process.after_fork)


class _Helper:
    """A thread that runs `work` on a reserved place, unless it is cancelled before it begins."""

    def __init__(self, work: Callable[[], None]) -> None:
        self._claim, self._working = threading.Lock(), threading.Lock()
        self._working.acquire()
        # Unlike Thread.start, this does not wait a millisecond for a sleeping core to wake.
        _thread.start_new_thread(self._run, (work,))

    def _run(self, work: Callable[[], None]) -> None:
        if self._claim.acquire(blocking=False):
            _hold_own_blas()
            work()
            _process.release(1)
            self._working.release()

    def cancel(self) -> bool:
        if cancelled := self._claim.acquire(blocking=False):
            _process.release(1)
        return cancelled

    def wait(self) -> None:
        with self._working:
            pass


def _dismiss(helpers: list[_Helper], failures: list[BaseException]) -> None:
    if not (working := [helper for helper in helpers if not helper.cancel()]):
        return
    _process.release(1)  # while this thread waits, a nested map may take its place
    try:
        for helper in working:
            helper.wait()
    except BaseException as interruption:
        failures.append(interruption)
        for helper in working:
            helper.wait()
    finally:
        _process.release(-1)


def _take(queue: deque[int]) -> int | None:
    try:
        return queue.popleft()
    except IndexError:
        return None


class Workers:
    """A context in which `map` spreads work over threads. None of them outlives it.

    `n_jobs` is None or -1 for all the threads that the process may use, -2 for all but one, and
    so on. BLAS runs on one thread meanwhile.
    """

    def __init__(self, n_jobs: int | None = None) -> None:
        self._n_jobs = -1 if n_jobs is None else n_jobs
        self._calls = threading.local()  # .failures: a list for each `map` around this thread
        self._local = threading.local()
        self.count = 1

    def __enter__(self) -> Self:
        allowed, self._own_blas = _process.enter()
        self.count = self._n_jobs if self._n_jobs > 0 else max(1, allowed + 1 + self._n_jobs)
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._local = threading.local()
        _process.leave(self._own_blas)

    @property
    def scratch(self) -> dict[Any, Any]:
        """Storage of the calling thread that lasts until the job ends."""
        return vars(self._local)

    def check(self) -> None:
        """Raise if a `map` that this code runs in has failed. Long loops call this often."""
        if any(getattr(self._calls, "failures", ())):
            raise _AbandonedError

    def attempt(self, work: Callable[[], object], is_late: Callable[[], bool]) -> bool:
        """Whether `work` ran to its end. It is given up at the first `check` that `is_late`."""
        around = getattr(self._calls, "failures", ())
        self._calls.failures = (*around, _Alarm(is_late))
        try:
            self.check()
            work()
        except _AbandonedError:
            if any(around):
                raise
            return False
        finally:
            self._calls.failures = around
        return True

    def map[Item, Result](
        self, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> list[Result]:
        """`[function(item) for item in items]`, helped by idle threads. Calls may nest."""
        results: list[Any] = [None] * len(items)
        queue, around = deque(range(len(items))), getattr(self._calls, "failures", ())
        helpers: list[_Helper] = []
        failures: list[BaseException] = []

        def drain(before_each: Callable[[], None]) -> None:
            self._calls.failures = (*around, failures)
            try:
                while (index := _take(queue)) is not None:
                    self.check()
                    before_each()
                    results[index] = function(items[index])
            except BaseException as failure:
                failures.append(failure)
            self._calls.failures = around

        def recruit() -> None:
            wanted = min(len(queue), self.count - 1 - len(helpers))
            for _ in range(_process.reserve(wanted, self.count) if wanted > 0 else 0):
                helpers.append(_Helper(self._for_helper(lambda: drain(lambda: None))))

        drain(recruit)
        _dismiss(helpers, failures)
        if failures:
            raise min(failures, key=lambda failure: isinstance(failure, Exception))
        return results

    def _for_helper(self, work: Callable[[], None]) -> Callable[[], None]:
        """`work`, in this thread's context, which holds NumPy's error state for one."""
        return partial(copy_context().run, work)

    @contextmanager
    def threaded_blas(self) -> Iterator[None]:
        """Lend idle threads to BLAS, for one large factorisation."""
        lent = _process.reserve(self.count - 1, self.count) if _process.busy == 1 else 0
        try:
            if lent:
                _process.set_blas(1 + lent)
            yield
        finally:
            if lent:
                _process.set_blas(1)
            _process.release(lent)


def serially[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    """`Workers.map`, on the calling thread alone."""
    return [function(item) for item in items]


def spans(count: int, size: int) -> list[slice]:
    """`range(count)` in consecutive slices of at most `size`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
