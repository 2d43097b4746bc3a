"""A clock for timing fits, which stands still while Numba compiles or loads compiled code."""

import threading
import time

from numba.core import event


class _Pauses(event.Listener):
    """Sums the time during which any thread holds, or waits for, the compiler's lock."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.depth = 0
        self.since = self.total = 0.0

    def on_start(self, _: event.Event) -> None:
        with self.lock:
            if not self.depth:
                self.since = time.perf_counter()
            self.depth += 1

    def on_end(self, _: event.Event) -> None:
        with self.lock:
            if self.depth == 1:
                self.total += time.perf_counter() - self.since
            # The lock may have been taken before this module was imported.
            self.depth = max(0, self.depth - 1)


_pauses = _Pauses()
event.register("numba:compiler_lock", _pauses)


def working_time() -> float:
    """Seconds from an arbitrary start, so that a first fit is timed like any later one."""
    with _pauses.lock:
        return (_pauses.since if _pauses.depth else time.perf_counter()) - _pauses.total
