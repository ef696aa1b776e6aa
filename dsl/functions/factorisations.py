"""The linear algebra that LAPACK does. Stacks of small matrices are taken from it later, by a pass."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...kernels.ir.graph import Node
from ...kernels.ir.regions import arrangement, view
from ..array import NotCompiled, Traced, implements
from ..array.primitives import as_traced
from .common import converted, modelled_on, setting, stand_in
from .library import called


@implements(np.linalg.solve)
def solve(a: Any, b: Any) -> Any:
    a, b = as_traced(a), as_traced(b)
    model = np.linalg.solve(_regular(a), stand_in(b))
    (x,) = called("solve", *_in_double(a, b[:, None] if b.ndim == 1 else b))
    if b.ndim == 1:
        x = view(x, arrangement(x.shape[:-1], [*range(len(x.shape) - 1), None]))
    return modelled_on(model, x)


@implements(np.linalg.inv)
def inv(a: Any) -> Any:
    return _factorised(np.linalg.inv, "inv", a)


@implements(np.linalg.det)
def det(a: Any) -> Any:
    return _factorised(np.linalg.det, "det", a)


@implements(np.linalg.slogdet)
def slogdet(a: Any) -> Any:
    return _factorised(np.linalg.slogdet, "slogdet", a)


@implements(np.linalg.cholesky)
def cholesky(a: Any, /, *, upper: Any = False) -> Any:
    return _factorised(np.linalg.cholesky, "cholesky_up" if setting(upper) else "cholesky_lo", a)


@implements(np.linalg.eigh)
def eigh(a: Any, UPLO: Any = "L") -> Any:
    return _factorised(np.linalg.eigh, f"eigh_{_HALVES[UPLO.upper()]}", a)


@implements(np.linalg.eigvalsh)
def eigvalsh(a: Any, UPLO: Any = "L") -> Any:
    return _factorised(np.linalg.eigvalsh, f"eigvalsh_{_HALVES[UPLO.upper()]}", a)


@implements(np.linalg.svd)
def svd(a: Any, full_matrices: Any = True, compute_uv: Any = True, hermitian: Any = False) -> Any:
    if setting(hermitian):
        raise NotCompiled
    name = "svd" if not setting(compute_uv) else "svd_f" if setting(full_matrices) else "svd_s"
    return _factorised(partial(np.linalg.svd, compute_uv=name != "svd"), name, a)


@implements(np.linalg.svdvals)
def svdvals(x: Any, /) -> Any:
    return svd(x, compute_uv=False)


_HALVES = {"L": "lo", "U": "up"}


def _factorised(function: Callable[[Any], Any], name: str, a: Any) -> Any:
    """The results of the library's `name`, in the form that NumPy's `function` gives them."""
    a = as_traced(a)
    model = function(_regular(a))
    results = called(name, *_in_double(a))
    if isinstance(model, tuple):
        return type(model)(*map(modelled_on, model, results))
    return modelled_on(model, results[0])


def _regular(a: Traced) -> Any:
    """A stand-in that holds identity matrices, since NumPy would refuse zeros."""
    zeros = stand_in(a)
    if zeros.ndim < 2:
        return zeros
    regular = np.ndarray(zeros.shape, zeros.dtype, bytearray(zeros.base), strides=zeros.strides)
    regular[...] = np.eye(*zeros.shape[-2:])
    return regular


def _in_double(*arrays: Traced) -> list[Node]:
    """NumPy gives LAPACK no other precision."""
    dtype = np.dtype(complex if any(array.dtype.kind == "c" for array in arrays) else float)
    return [converted(array, dtype) for array in arrays]
