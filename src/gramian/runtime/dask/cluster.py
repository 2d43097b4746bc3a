"""Whole tasks on a Dask cluster. Dask is imported only if the user has done so, or asks for it.

A worker runs one task at a time, with all its threads. Each has one task in flight, since Dask
would heap them on the worker that first got their data, and could not stop at a deadline.
"""

import math
import pickle
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import cached_property
from importlib import import_module
from typing import Any, NamedTuple

from gramian.runtime.threads import thread_pools

_PATIENCE = 4  # seconds to wait for a scheduler, or for a first worker
_PATIENCE_IN_A_JOB = 60  # for a worker, after all have died
_turn = threading.Lock()  # warning filters and thread limits belong to the whole process


class ClusterError(ConnectionError):
    """A fault of the cluster, and not of the job."""


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Make the scheduler at `address` that of the active client."""
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("a scheduler needs Dask: pip install 'dask[distributed]'") from None
    try:
        if not address:  # Dask would start a cluster of its own
            raise ValueError("the address is empty")
        client = Client(address, timeout=_PATIENCE)
    except (OSError, RuntimeError, ValueError) as error:
        raise ClusterError(
            f"no Dask scheduler answers at {address!r}; give the address that 'dask scheduler' "
            "printed, such as tcp://HOST:8786"
        ) from error
    with client:
        Cluster(client)  # so that its faults show before the data are read
        yield


def active_cluster() -> Cluster | None:
    """That of the active client. None inside a task, which must never wait for other tasks."""
    if (distributed := sys.modules.get("distributed")) is None or _turn.locked():
        return None
    with suppress(ValueError):
        distributed.get_worker()
        return None
    try:
        client = distributed.Client.current()
    except ValueError:
        return None
    return None if client.asynchronous else Cluster(client)


class Parcel:
    """A pickled value, opened once in each worker, where it may then gather caches."""

    def __init__(self, pickled: bytes) -> None:
        self._pickled = pickled

    def __reduce__(self) -> tuple[Any, ...]:
        return Parcel, (self._pickled,)

    @cached_property
    def value(self) -> Any:
        return pickle.loads(self._pickled)


class Shared:
    """A value that is sent once, and then passes from worker to worker.

    It is a task's argument, which the scheduler keeps; scattered data would die with their worker.
    """

    def __init__(self, cluster: Cluster, value: Any) -> None:
        self.cluster, self._copies = cluster, dict[str | None, Any]()
        self._pickled = cluster.submit(None, bytes, pickled(value))

    def on(self, worker: str | None) -> Any:
        """The future of a `Parcel`. Each worker has its own, as Dask drops idle replicas."""
        if worker not in self._copies:
            self._copies[worker] = self.cluster.submit(worker, Parcel, self._pickled)
        return self._copies[worker]


class Done(NamedTuple):
    value: Any
    warned: list[tuple[str, type[Warning], str, int]]


def pickled(value: Any) -> bytes:
    import cloudpickle

    try:
        return bytes(cloudpickle.dumps(value))
    except (TypeError, pickle.PicklingError) as error:
        raise ValueError(
            f"The job cannot be sent to the Dask cluster: {error}. Close the client to run it here."
        ) from error


@contextmanager
def whole_worker() -> Iterator[None]:
    """Within a task: have the worker alone, with its count of threads as the limit of `Workers`."""
    from distributed import get_worker

    with _turn, thread_pools().limit(limits=get_worker().state.nthreads):
        yield


def perform(parcel: Parcel, item: Any) -> Done:
    """A task: the parcel's function on the item, which may be a parcel too."""
    with whole_worker(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        value = parcel.value(item.value if isinstance(item, Parcel) else item)
    return Done(value, [(str(w.message), w.category, w.filename, w.lineno) for w in caught])


class Cluster:
    """A client whose workers are known to have this version of Gramian."""

    def __init__(self, client: Any) -> None:
        self.client, self.workers = client, list[str]()
        self._warned: dict[Any, Any] = {}
        if client.status != "running":
            raise ClusterError(
                "the active Dask client has lost its scheduler; connect again, or close the client"
            )
        with self.explained():
            _require_version({"the scheduler": client.run_on_scheduler(_version_finder())})
            self._call_roll(_PATIENCE)

    def _call_roll(self, patience: float) -> None:
        # A cluster that adapts starts a worker only for a task, and may wait long in a queue.
        adapts = getattr(self.client.cluster, "_adaptive", None) is not None
        end, demand = time.monotonic() + (math.inf if adapts else patience), None
        while not (present := sorted(self.client.nthreads())):
            demand = demand or self.submit(None, int)
            if time.monotonic() > end:
                raise ClusterError(
                    f"the Dask cluster has no workers; start some with 'dask worker "
                    f"{self.client.scheduler.address}'"
                )
            time.sleep(0.1)
        if new := [worker for worker in present if worker not in self.workers]:
            # A worker that dies just now is no fault of the job.
            found = self.client.run(_version_finder(), workers=new, on_error="ignore")
            _require_version({f"the worker {worker}": own for worker, own in found.items()})
        self.workers, self._called = present, time.monotonic()

    @contextmanager
    def explained(self) -> Iterator[None]:
        from distributed import KilledWorker

        try:
            yield
        except KilledWorker as error:
            raise ClusterError(
                "several Dask workers died on the same task; give them more memory"
            ) from error
        except Exception as error:
            if self.client.status == "running" and not isinstance(error, CancelledError):
                raise
            raise ClusterError(f"the Dask cluster dropped the job: {error}") from error

    def submit(self, worker: str | None, function: Callable[..., Any], *arguments: Any) -> Any:
        """A future. It runs on that worker for as long as that one lives."""
        import dask

        where = {} if worker is None else {"workers": [worker], "allow_other_workers": True}
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": 1 << 60}):
            return self.client.submit(function, *arguments, pure=False, **where)

    def wait(self, futures: Iterable[Any], until: str) -> bool:
        """Wait for a second at most, and keep the list of workers fresh."""
        from distributed import wait

        if time.monotonic() > self._called + 1:
            self._call_roll(_PATIENCE_IN_A_JOB)
        with suppress(TimeoutError):
            wait(list(futures), timeout=1, return_when=until)
            return True
        return False

    def gather(self, futures: list[Any]) -> list[Any]:
        with self.explained():
            while not all(f.done() for f in futures) and not self.wait(futures, "ALL_COMPLETED"):
                pass
            return list(self.client.gather(futures))

    def values(self, futures: list[Any]) -> list[Any]:
        """What some calls of `perform` gave. Their warnings and errors are raised here."""
        results = self.gather(futures)
        for _, warned in results:
            for text, kind, file, line in warned:
                warnings.warn_explicit(text, kind, file, line, registry=self._warned)
        return [value for value, _ in results]

    def map(self, function: Shared, items: Iterable[Any]) -> Iterator[tuple[int, Any]]:
        """Each item's number and result, as they finish.

        An item is drawn only when a worker is free for it, so `items` may stop at a deadline.
        """
        numbered, running = enumerate(items), dict[Any, tuple[int, str]]()
        with self.explained():
            while True:
                busy = {worker for _, worker in running.values()}
                free = [worker for worker in self.workers if worker not in busy]
                for worker, (number, item) in zip(free, numbered, strict=False):
                    arguments = function.on(worker), Parcel(pickled(item))
                    running[self.submit(worker, perform, *arguments)] = number, worker
                if not running:
                    return
                # Not `as_completed`, which would wait for ever once all the workers have died.
                self.wait(running, "FIRST_COMPLETED")
                for future in [future for future in running if future.done()]:
                    yield running.pop(future)[0], self.values([future])[0]


def _version_finder() -> Callable[[], str | None]:
    # A nested function is pickled by value, so it runs where Gramian is missing.
    def version() -> str | None:
        try:
            return str(import_module("gramian").__version__)
        except ImportError:
            return None

    return version


def _require_version(found: dict[str, str | None]) -> None:
    own = _version_finder()()
    for name, version in found.items():
        if version != own:
            has = "lacks Gramian" if version is None else f"has Gramian {version}"
            raise ValueError(
                f"in the Dask cluster, {name} {has}; install Gramian {own} on "
                "every machine, and restart the cluster"
            )
