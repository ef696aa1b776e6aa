"""Code that is written for CuPy. Each of its functions is evaluated as NumPy's of the same name."""

from __future__ import annotations

from functools import cache, partial
from typing import Any

import numpy as np

from ...backends.cuda import device
from ...kernels.ir.graph import Map
from ..array import routing
from ..array.arrays import Traced
from ..array.primitives import as_traced, memory_order, node_of, wrap
from ..array.scalars import is_number
from ..array.symbols import Exit, NotCompiled, leaves, plain
from .attributes import class_of
from .calls import evaluates
from .lifting import TWINS
from .objects import Evaluation, opened


def admit_cupy() -> None:
    """Puts CuPy's functions on the allow-list, if it has been imported."""
    if hasattr(cupy := device.library(), "get_array_module"):
        _admit(cupy)


@cache
def _admit(cupy: Any) -> None:
    from ...backends.cuda.twins import twins

    for function, twin in twins(cupy):
        if routing.knows(twin):
            TWINS[id(function)] = twin
            evaluates(function)(partial(_as_twin, twin))
    evaluates(cupy.get_array_module)(partial(_array_module, cupy))


def _as_twin(twin: Any, machine: Evaluation, /, *args: Any, **kwargs: Any) -> Any:
    name = routing.name_of(twin).replace("numpy", "cupy", 1)
    plain(list(leaves((args, kwargs))))  # opening a CuPy array puts the region on the device
    if not machine.trace.on_device:  # whatever the region made would be on the host
        raise NotCompiled(name)
    try:
        result = machine.call(twin, args, kwargs)
    except NotCompiled as refusal:
        refusal.what = name if refusal.step is None else refusal.what
        raise
    if type(result) is Traced and result._storage.is_on_host():  # as from `cupy.asarray`
        machine.trace.uploads.add(upload := Map("copy", (node := node_of(result)).dtype, node))
        result = wrap(upload, memory_order(result))
    elif isinstance(twin, np.ufunc) and is_number(result):
        result = as_traced(result)
    for leaf in leaves(result):
        if type(leaf) is Traced and leaf._storage.ref is None:
            leaf._storage.is_hosts = False
    return result


def _array_module(cupy: Any, machine: Evaluation, /, *args: Any) -> Any:
    kinds = [class_of(opened(value)) for value in args]
    if cupy.ndarray in kinds:
        return cupy
    if any(kind.__module__.startswith("cupy") or issubclass(kind, cupy.ndarray) for kind in kinds):
        raise Exit("an array of CuPy's that kernels do not take")
    return np
