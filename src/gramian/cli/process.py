"""The process around the command line, which Ctrl-C ends promptly and quietly at any moment.

A KeyboardInterrupt alone would not: a factorisation delays it, Numba's compiler can swallow it,
and an import can turn it into another error.
"""

import atexit
import gc
import os
import signal
import socket
import sys
import threading
import time
from typing import NoReturn

from gramian.cli import INTERRUPTED, memory_cap

_SECONDS_TO_UNWIND = 0.5
_SECONDS_TO_CLEAN_UP = 0.5
_PARTIAL_COLLECTIONS = 100  # between two full ones; start-up takes about 50
_SHOW_CURSOR = b"\x1b[?25h\n"  # progress bars hide it


class _CtrlC:
    """Raises KeyboardInterrupt as usual, and ends the process if that has not soon done so."""

    def __init__(self) -> None:
        self.pressed = False
        self._terminal = os.dup(2) if os.isatty(2) else None
        self._leaving = threading.Lock()
        # Python writes a signal's number here at once, whatever the main thread is doing.
        self._signals, self._sender = socket.socketpair()
        self._sender.setblocking(False)

    def watch(self) -> None:
        signal.set_wakeup_fd(self._sender.fileno())
        signal.signal(signal.SIGINT, self._interrupt)
        threading.Thread(target=self._wait, daemon=True).start()

    def _interrupt(self, *_: object) -> None:
        if not self.pressed:  # a second press must not cut the cleaning short
            self.pressed = True
            _discard(2)
            raise KeyboardInterrupt

    def _wait(self) -> None:
        while self._signals.recv(1)[0] != signal.SIGINT:
            pass
        time.sleep(_SECONDS_TO_UNWIND)
        self.leave()

    def leave(self) -> NoReturn:
        with self._leaving:
            _discard(2)
            if self._terminal is not None:
                os.write(self._terminal, _SHOW_CURSOR)
            threading.Timer(_SECONDS_TO_CLEAN_UP, os._exit, [INTERRUPTED]).start()
            atexit._run_exitfuncs()  # these remove temporary files and folders
            os._exit(INTERRUPTED)


def _discard(descriptor: int) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def run() -> int:
    """The ``gramian`` program."""
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:  # the caller closed it
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), mode))
    memory_cap.reserve_little()
    # The libraries' imports make 200,000 lasting objects. Searching those for garbage, again
    # and again and then at exit, would take a third of a short command's time.
    gc.set_threshold(*gc.get_threshold()[:2], _PARTIAL_COLLECTIONS)
    atexit.register(gc.freeze)
    ctrl_c = _CtrlC()
    try:
        # A shell has its background jobs ignore the signal.
        if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
            ctrl_c.watch()
        from gramian.cli.app import main

        status = main()
    finally:
        if ctrl_c.pressed:
            ctrl_c.leave()
    # Python would try again to write what has failed, and report that as it exits.
    for stream in (sys.stdout, sys.stderr) if status else (sys.stderr,):
        try:
            stream.flush()
        except OSError:
            _discard(stream.fileno())
    return status
