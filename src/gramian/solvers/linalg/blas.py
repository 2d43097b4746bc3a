"""BLAS and LAPACK in place on blocks of a row-major matrix, free of the GIL.

SciPy's Python wrappers would copy each block, so its exported C entry points are called instead.
Fortran sees every block transposed, which is why a lower triangle is named "U" here.
"""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address
from scipy.__config__ import CONFIG
from scipy.linalg import lapack

_TINY = 128  # rows; with no more, a call through ctypes is a large share of the time
_is_wide = CONFIG["Build Dependencies"]["blas"].get("cython blas ilp64")
_integer = ctypes.c_int64 if _is_wide else ctypes.c_int


@cache
def _routine(library: str, name: str, n_arguments: int) -> Any:
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * n_arguments)(address)


def _call(library: str, name: str, dtype: np.dtype, *arguments: Any) -> None:
    """An array stands for two arguments: its address and its leading dimension."""
    letter, real = ("s", ctypes.c_float) if dtype == np.float32 else ("d", ctypes.c_double)
    passed: list[Any] = []
    for value in arguments:
        if isinstance(value, np.ndarray):
            assert value.dtype == dtype
            assert value.strides[1] == dtype.itemsize or value.shape[1] == 1
            stride = max(value.strides[0] // dtype.itemsize, value.shape[1])
            passed += value.ctypes.data, ctypes.byref(_integer(stride))
        elif isinstance(value, int | float):
            number = _integer(value) if isinstance(value, int) else real(value)
            passed.append(ctypes.byref(number))
        else:
            passed.append(value)
    _routine(library, letter + name, len(passed))(*passed)


def subtract_product(out: np.ndarray, A: np.ndarray, B: np.ndarray) -> None:
    """out -= A @ B.T"""
    if A.size and B.size:
        sizes = len(B), len(A), A.shape[1]
        _call("blas", "gemm", out.dtype, b"T", b"N", *sizes, -1.0, B, A, 1.0, out)


def subtract_square(out: np.ndarray, A: np.ndarray) -> None:
    """out -= A @ A.T, in the lower triangle."""
    if A.size:
        _call("blas", "syrk", out.dtype, b"U", b"T", *A.shape, -1.0, A, 1.0, out)


def divide(B: np.ndarray, L: np.ndarray, *, transposed: bool) -> None:
    """B = B @ inv(L.T) or B @ inv(L), for a lower triangle L."""
    if B.size:
        form = b"T" if transposed else b"N"
        _call("blas", "trsm", B.dtype, b"L", b"U", form, b"N", len(L), len(B), 1.0, L, B)


def cholesky(A: np.ndarray) -> bool:
    """Turn the lower triangle into its Cholesky factor. False if A is not positive definite."""
    if len(A) <= _TINY and A.flags.c_contiguous:  # SciPy's wrapper then copies nothing
        potrf = lapack.spotrf if A.dtype == np.float32 else lapack.dpotrf
        return not potrf(A.T, False, False, True)[1]
    status = _integer(0)
    _call("lapack", "potrf", A.dtype, b"U", len(A), A, ctypes.byref(status))
    return status.value == 0


def invert_triangle(L: np.ndarray) -> None:
    _call("lapack", "trtri", L.dtype, b"U", b"N", len(L), L, ctypes.byref(_integer(0)))
