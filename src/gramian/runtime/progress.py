"""Progress bars on standard error."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

Report = Callable[[float], None]

_SILENT: AbstractContextManager[Report] = nullcontext(lambda fraction_done: None)

# Two live displays on one terminal would overwrite each other, so all open bars share one.
_display: Progress | None = None
_open_bars = 0
_display_lock = threading.Lock()


def progress_bar(description: str, *, enabled: bool = True) -> AbstractContextManager[Report]:
    """Open a bar, and yield a thread-safe ``report(fraction_done)`` that moves it.

    Bars may be nested or opened from several threads. Where standard error is not a terminal,
    each bar leaves one line, written when the last open bar closes.
    """
    return _drawn_bar(description) if enabled else _SILENT


@contextmanager
def _drawn_bar(description: str) -> Iterator[Report]:
    with _shared_display() as display:
        task = display.add_task(description, total=1.0)

        def report(fraction_done: float) -> None:
            # Written so that NaN counts as 0.
            display.update(task, completed=min(1.0, max(0.0, float(fraction_done))))

        yield report
        report(1.0)


@contextmanager
def _shared_display() -> Iterator[Progress]:
    global _display, _open_bars
    with _display_lock:
        if _display is None:
            _display = _start_display()
        display = _display
        _open_bars += 1
    try:
        yield display
    finally:
        with _display_lock:
            _open_bars -= 1
            if _open_bars == 0:
                _display = None
                display.stop()


def _start_display() -> Progress:
    from rich import progress
    from rich.console import Console

    display = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        # Rich would otherwise send the caller's results to standard error with the bar.
        redirect_stdout=False,
    )
    display.start()
    return display
