import pytest

from gramian.estimators import low_rank
from gramian.runtime import memory


@pytest.fixture
def set_memory(monkeypatch):
    """Call it with the bytes that the machine is to have. The libraries take at most half."""
    libraries = low_rank.LIBRARIES

    def set_to(n_bytes):
        monkeypatch.setattr(memory, "memory_limit", lambda: int(n_bytes))
        monkeypatch.setattr(low_rank, "LIBRARIES", min(libraries, int(n_bytes) // 2))

    return set_to
