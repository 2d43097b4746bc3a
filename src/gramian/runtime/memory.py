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


def share(fraction: float) -> int:
    """So much of the memory, in bytes."""
    return int(fraction * memory_limit())


def fits(n_bytes: float, fraction: float = 1.0) -> bool:
    """Whether so many bytes fit in that `fraction` of the memory. An unknown size, NaN, does."""
    return not n_bytes > share(fraction)


def working_memory(threads: int = 1) -> int:
    """Bytes that each of some threads may spend on a stored block of kernel values."""
    return min(share(1 / 4) // threads, 1 << 30)


def in_words(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e9 else f"{n_bytes / 1e6:,.1f} MB"


def needs(n_bytes: float) -> str:
    """The end of a refusal's first sentence."""
    return f"need about {in_words(n_bytes)} of memory, and there are {in_words(memory_limit())}"


def refusal(n_bytes: float, who: str, what: str, remedy: str) -> ValueError:
    return ValueError(
        f"{who} needs about {in_words(n_bytes)} of memory for {what}, and there are "
        f"{in_words(memory_limit())}. {remedy}"
    )


def require(n_bytes: float, who: str, what: str, remedy: str, fraction: float = 1.0) -> None:
    """Refuse a job that does not fit in that `fraction` of the memory."""
    if not fits(n_bytes, fraction):
        raise refusal(n_bytes, who, what, remedy)
