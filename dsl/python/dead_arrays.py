"""Spares a region from storing the large arrays that are left in variables which nothing will read."""

from __future__ import annotations

import builtins
import math
from functools import cache

import numpy as np

from ...kernels.ir.lengths import example
from ..array.arrays import Traced
from .bytecode.flow import callees_from, live_at
from .following import LARGE
from .frames import Frame


def drop_dead_arrays(frame: Frame) -> None:
    """A callee may read its caller's variables, as a formula library does. So all callees must be known not to."""
    large = {slot for slot, value in enumerate(frame.variables) if _is_large_and_unstored(value)}
    if large and callees_from(frame.listing, frame.point) <= _harmless_names():
        for slot in large - live_at(frame.listing, frame.point):
            frame.variables[slot] = None


def _is_large_and_unstored(value: object) -> bool:
    return type(value) is Traced and value._storage.ref is None and example(value.size) >= LARGE


@cache
def _harmless_names() -> frozenset[str]:
    """Those of NumPy's, Python's and a logger's functions. `live_at` knows the few of them that read a frame."""
    owners = (math, np, np.ndarray, np.linalg, np.fft, np.random)
    attributes = {"debug", "info", "warning", "error"}.union(*map(dir, owners))
    return frozenset([*dir(builtins), *(f".{name}" for name in attributes)])
