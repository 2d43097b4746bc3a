"""Writing a file so that a failure leaves the earlier version in place."""

import atexit
import errno
import io
import os
import secrets
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import BinaryIO

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

_Renames = dict[Path, Path | None]  # a temporary file and, once it is whole, the name to give it
_pending: ContextVar[tuple[_Renames, ExitStack] | None] = ContextVar("renames", default=None)


def check_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Raise ValueError now if `path` could not be written later, or is one of `inputs`."""
    if path.is_dir():
        raise ValueError(f"{path} is a folder; give the name of a file to write")
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise ValueError(f"{path} is also an input; choose another name for the output")
    if _is_stream(path):
        return
    folder = path.resolve().parent
    if not folder.is_dir():
        raise ValueError(f"cannot write {path}: there is no folder {folder}; create it first")
    if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise ValueError(f"no permission to write {path}; choose another place")


@contextmanager
def replacing(path: Path, *, private: bool = False) -> Iterator[BinaryIO]:
    """Yield a new file that takes the name `path` once the block has succeeded.

    Nested blocks write files that belong together: none takes its name until all are written.
    An earlier file's permissions stay. Without one, a `private` file is its owner's alone.
    """
    check_output(path)
    with _renaming_together() as (renames, claims), naming_failure(path):
        if _is_stream(path):
            # Buffered because a zip needs true file positions, which /dev/null does not give.
            buffer = io.BytesIO()
            yield buffer
            path.write_bytes(buffer.getvalue())
            return
        path = path.resolve()
        remove_leftovers(path)
        opener = partial(os.open, mode=0o600 if private else 0o666)
        while True:  # another save may take the new file for a leftover before it is claimed
            temporary = path.with_name(_temporary_name(path, secrets.token_hex(6)))
            renames[temporary] = None
            claim = claims.enter_context(open(temporary, "xb", opener=opener))  # noqa: SIM115
            if _lock(claim) and temporary.exists():
                break
        with os.fdopen(os.dup(claim.fileno()), "wb") as file:
            if path.exists():
                temporary.chmod(path.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        renames[temporary] = path


@contextmanager
def _renaming_together() -> Iterator[tuple[_Renames, ExitStack]]:
    """Yield the renames to make, and the open files that show them to be in progress."""
    if (pending := _pending.get()) is not None:
        yield pending
        return
    renames, claims = _Renames(), ExitStack()

    def remove() -> None:
        claims.close()
        for temporary in list(renames):
            temporary.unlink(missing_ok=True)

    atexit.register(remove)  # for a process that ends before this block can
    token = _pending.set((renames, claims))
    try:
        yield renames, claims
        if sys.platform == "win32":  # which renames no open file
            claims.close()
        for temporary, path in renames.items():
            if path is not None:
                temporary.replace(path)
    finally:
        _pending.reset(token)
        remove()
        atexit.unregister(remove)


@contextmanager
def naming_failure(output: Path | str) -> Iterator[None]:
    """Say which output found no room, as a failed write does not."""
    try:
        yield
    except OSError as error:
        if error.errno in NO_ROOM and not error.filename:
            error.filename = str(output)
        raise


def remove_leftovers(path: Path) -> None:
    """Delete what killed processes had written towards `path`."""
    for leftover in path.parent.glob(_temporary_name(path, "*")):
        with suppress(OSError), leftover.open("r+b") as file:
            if _lock(file):
                if sys.platform == "win32":  # which refuses to delete what a writer has open
                    file.close()
                leftover.unlink()


def _lock(file: BinaryIO) -> bool:
    """False if a writer holds the file. The system ends its hold however its process ends."""
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:  # some file systems have no locks
            return not isinstance(error, BlockingIOError)
    return True


def _temporary_name(path: Path, token: str) -> str:
    return f".gramian-{zlib.crc32(os.fsencode(path.name)):08x}-{token}.tmp"


def _is_stream(path: Path) -> bool:
    """Pipes and devices such as /dev/stdout must be written to, never renamed over."""
    return path.exists() and not path.is_file()
