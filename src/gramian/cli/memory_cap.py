"""Running under a cap on the address space, as `ulimit -v` and batch schedulers set.

Native libraries reserve far more than they use, and some hang or abort when refused.
"""

import mmap
import os
import sys
from contextlib import suppress

_LIBRARY_BYTES = 10**9
_THREAD_BYTES = 250 * 10**6  # a stack and a buffer in each BLAS, and rows to work on
_M_ARENA_MAX = -8


def cap() -> int | None:
    """The bytes of address space that this process may take, if they are limited."""
    if sys.platform != "linux":
        return None
    import resource

    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return None if limit == resource.RLIM_INFINITY else limit


def reserve_little() -> None:
    """Under a cap, keep libraries from reserving it. Call this before they load."""
    if (limit := cap()) is None:
        return
    import ctypes

    with suppress(AttributeError):  # glibc takes 64 MB for each thread
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # its own takes 1 GB
    threads = max(1, (limit - _LIBRARY_BYTES) // _THREAD_BYTES)
    if threads < (os.cpu_count() or 1):
        os.environ.setdefault("OMP_NUM_THREADS", str(threads))  # BLAS and Arrow both read it


def check_cap() -> None:
    if (limit := cap()) is not None and limit < _LIBRARY_BYTES:
        raise MemoryError(f"the libraries alone need {_LIBRARY_BYTES / 1e9:g} GB")


def is_used_up() -> bool:
    """Whether so little of a cap is left that a library or a thread could fail to start."""
    if cap() is None:
        return False
    try:
        mmap.mmap(-1, _THREAD_BYTES).close()
    except OSError, MemoryError:
        return True
    return False


def explain(error: Exception) -> str:
    cause = f" ({error})" if str(error) else ""
    if (limit := cap()) is None:
        return f"out of memory{cause}; use fewer rows or features"
    remedy = "" if limit < _LIBRARY_BYTES else ", or use fewer rows or features"
    return f"out of memory{cause}; raise the limit of {limit / 1e9:.2f} GB (ulimit -v){remedy}"
