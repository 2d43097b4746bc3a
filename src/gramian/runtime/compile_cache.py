"""Numba's disk cache, made to notice changed helpers and damaged files.

Numba checks only a function's own source file, and trusts whatever it finds on disk.
"""

import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import Enum
from functools import cache
from hashlib import sha256
from numbers import Number
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.extending import is_jitted

_TOOLS = "gramian.runtime.jit", "gramian.runtime.simd"


def _drawn_on(module: str) -> Iterator[str]:
    """The modules of the functions and types that compiled code in this one could name."""
    for value in list(vars(sys.modules[module]).values()):
        if isinstance(value, ModuleType):
            yield value.__name__
        elif (
            is_jitted(value)
            or (isinstance(value, type) and issubclass(value, tuple | Enum))
            or getattr(value, "__module__", None) in _TOOLS
        ):
            yield value.__module__


@cache
def _source_digest(module: str) -> bytes:
    spec: Any = sys.modules[module].__spec__
    return sha256(spec.loader.get_data(spec.origin)).digest()


@cache
def _ingredients(module: str) -> tuple[bytes, tuple[Any, ...]]:
    """A digest of the sources that a module's compiled code draws on, and their constants.

    This runs on import, so it describes the code that was loaded, even if an update follows.
    """
    found = [module]
    for name in found:
        found += {m for m in _drawn_on(name) if m.startswith("gramian.") and m not in found}
    found.sort()
    constants = [
        value
        for name in found
        for value in vars(sys.modules[name]).values()
        if isinstance(value, Number)
    ]
    return b"".join(map(_source_digest, found)), tuple(map(repr, constants))


class _SealedFiles(IndexDataCacheFile):
    """Each file starts with a checksum of its content and the sources. Any other is ignored."""

    def _seal(self, content: bytes) -> bytes:
        # Plain Numba reads a pickled version here, and so takes the file for another version's.
        return pickle.dumps(sha256(self._source_stamp + content).hexdigest(), protocol=5)

    def _read(self, path: str) -> Any:
        # An intact file may still name a class that has since moved.
        with suppress(OSError, ImportError, AttributeError):
            whole, start = Path(path).read_bytes(), len(self._seal(b""))
            if whole[:start] == self._seal(whole[start:]):
                return pickle.loads(whole[start:])
        return None

    def _write(self, path: str, value: Any) -> None:
        content = self._dump(value)
        with self._open_for_write(path) as file:
            file.write(self._seal(content) + content)

    def _load_index(self) -> dict[Any, str]:
        return self._read(self._index_path) or {}

    def _save_index(self, overloads: dict[Any, str]) -> None:
        self._write(self._index_path, overloads)

    def _load_data(self, name: str) -> Any:
        return self._read(self._data_path(name))

    def _save_data(self, name: str, data: Any) -> None:
        self._write(self._data_path(name), data)

    # Two processes that compile at once may give one file name to different signatures.
    def save(self, key: Any, data: Any) -> None:
        super().save(key, (key, data))

    def load(self, key: Any) -> Any:
        own_key, data = super().load(key) or (None, None)
        return data if own_key == key else None


class CompileCache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        sources, self._constants = _ingredients(function.__module__)
        stamp = repr((numba.__version__, self._impl.locator.get_source_stamp(), sources)).encode()
        self._cache_file = _SealedFiles(self._cache_path, self._impl.filename_base, stamp)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        # Some constants follow the processor, and unlike machines may share one folder.
        return super()._index_key(signature, codegen), self._constants

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):  # a full disk must not fail the call
            super().save_overload(signature, result)
