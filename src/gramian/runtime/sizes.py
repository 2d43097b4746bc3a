"""Amounts of memory, in words."""

from gramian.runtime import memory


def needs(n_bytes: float) -> str:
    """The end of a refusal's first sentence."""
    wanted, limit = (
        f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.1f} MB"
        for size in (n_bytes, memory.memory_limit())
    )
    return f"need about {wanted} of memory, and there are {limit}"
