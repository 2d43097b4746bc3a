"""The one way that Gramian compiles a loop: serial, free of the GIL and cached on disk."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import config, njit, types
from numba.extending import intrinsic

from gramian.runtime.compile_cache import CompileCache

# Compiled code allocates nothing, so reference counting is left out: it compiles far sooner.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
}


def compiled(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls."""
    if config.DISABLE_JIT:
        return _refuse
    dispatcher = njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # no folder can hold the cache
        dispatcher._cache = CompileCache(function)
    return dispatcher


def _refuse(*arguments: Any) -> None:
    raise RuntimeError("Gramian's loops cannot run uncompiled. Unset NUMBA_DISABLE_JIT.")


def subroutine(function: Callable[..., Any]) -> Any:
    """Compile a function that only compiled code calls."""
    return njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """Like `subroutine`, for a short function in an inner loop."""
    return njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)


def inlined_sum(function: Callable[..., Any]) -> Any:
    """Like `inlined`, with leave to reorder sums so that they vectorise."""
    reorder = {"reassoc", "contract"}
    return njit(no_cpython_wrapper=True, forceinline=True, fastmath=reorder, **_OPTIONS)(function)


@intrinsic
def as_written(typing: Any) -> Any:
    """Keep the calling function from being unrolled, vectorised or inlined.

    Code on explicit SIMD vectors gains nothing from those, and they double the time to compile.
    """

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        for attribute in ("optsize", "noinline"):
            builder.function.attributes.add(attribute)
        return context.get_dummy_value()

    return types.none(), lower


def _raw_type(kind: Any) -> Any:
    if isinstance(kind, types.Array):
        assert kind.layout == "C"
        return types.CPointer(kind.dtype)
    if isinstance(kind, types.BaseTuple):
        named = getattr(kind, "instance_class", None)
        return types.BaseTuple.from_types([_raw_type(item) for item in kind], named)
    return kind


@intrinsic
def raw(typing: Any, value: Any) -> Any:
    """`value` with each array in it, however nested in tuples, as a pointer to its flat data.

    Pointers have no shape and no negative indices, so they compile sooner and index faster.
    """

    def convert(context: Any, builder: Any, kind: Any, item: Any) -> Any:
        if isinstance(kind, types.Array):
            return context.make_array(kind)(context, builder, item).data
        if not isinstance(kind, types.BaseTuple):
            return item
        parts = [
            convert(context, builder, k, builder.extract_value(item, i)) for i, k in enumerate(kind)
        ]
        return context.make_tuple(builder, _raw_type(kind), parts)

    return _raw_type(value)(value), lambda c, b, _, values: convert(c, b, value, values[0])
