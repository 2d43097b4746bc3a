"""How much memory a job may take."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import psutil

_GRAIN = 1 << 28


@cache
def memory_limit() -> int:
    """Bytes of memory in the machine or, if less, in the container or the address space.

    Not what is free just now: the same job on the same machine must take the same path.
    """
    return min([psutil.virtual_memory().total, *container_limits(Path("/")), *_address_space()])


def container_limits(root: Path) -> Iterator[int]:
    """The limits of this process's control group and of each group above it, in either version."""
    listing = root / "proc/self/cgroup"
    lines = listing.read_text(errors="replace").splitlines() if listing.is_file() else []
    groups = dict(line.split(":", 2)[1:] for line in lines)
    for controller, name in ("", "memory.max"), ("memory", "memory.limit_in_bytes"):
        # A container may see its own group mounted as the top one, under the host's name for it.
        group = Path(groups.get(controller, "").lstrip("/"))
        for folder in group, *group.parents:
            try:
                text = (root / "sys/fs/cgroup" / controller / folder / name).read_text().strip()
            except OSError:
                continue
            if text.isdigit():
                yield int(text)


def _address_space() -> Iterator[int]:
    """What `ulimit -v` leaves beside the libraries, coarsely, so that runs agree."""
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        limit = process.rlimit(psutil.RLIMIT_AS)[0]
        if limit != psutil.RLIM_INFINITY:
            yield max(limit - (process.memory_info().vms // _GRAIN + 1) * _GRAIN, _GRAIN // 4)


def working_memory(threads: int = 1) -> int:
    """Bytes that each of some threads may spend on a stored block of kernel values."""
    return min(memory_limit() // (4 * threads), 1 << 30)
