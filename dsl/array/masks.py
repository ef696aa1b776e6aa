"""Boolean masks: their positions, and packing the elements that they pick."""

from __future__ import annotations

import operator
from math import prod
from typing import Any

import numpy as np

from ...backends.cuda.device import is_device_array
from ...kernels.ir.graph import INDEX, Constant, Empty, Map, Reduce, Scan, Scatter, cast
from ...kernels.ir.lengths import Length, has_surely
from ..tape.recorder import Ref
from . import primitives
from .arrays import Traced
from .staging import can_stage, in_memory, is_concrete, staged
from .storage import reshaped
from .symbols import Lower
from .trace import current_trace
from .windows import dense

LARGE = 1 << 14  # elements; working on all of a smaller array costs less than counting first
ROW = 32  # elements for each of the mask's, from which even a computed mask is worth a kernel of its own
RARE_ROWS, RARE_ELEMENTS = 4, 32  # with fewer than one in this many picked, it pays to visit those alone


class Mask:
    """A mask as it was when it was used."""

    def __init__(self, source: Traced) -> None:
        self.array = primitives.snapshot(source)
        self.node = primitives.node_of(self.array)
        self.origin = source._storage, source._storage.version, source._window
        self.step = current_trace().step

    def matches(self, other: Mask) -> bool:
        return self.origin == other.origin or self.node is other.node

    def spread(self, ndim: int) -> Traced:
        """With axes added, to broadcast over the axes that it does not cover."""
        view: Traced = self.array[(..., *[None] * (ndim - self.array.ndim))]
        return view

    def picks_few_of(self, x: Traced, is_costly: bool = False) -> bool:
        """Whether to go by positions, and not to work on all of `x`. The answer is guarded."""
        row, trace = prod(x.shape[self.array.ndim :]), current_trace()
        if not can_stage() or x.size < LARGE or not (row >= ROW or is_costly or self._is_given()):
            return False
        if trace.is_for_gpu or not is_concrete(self.node):  # a device would have to be waited for
            return False
        if trace.would_copy(self.node):
            return False
        tape = trace.tape
        count = tape.read(np.count_nonzero, staged(self.node))
        most = self.array.size // (RARE_ELEMENTS if row < ROW else RARE_ROWS)
        limit = trace.measures.ref_of(most) if type(most) is Length else tape.constant(most)
        return bool(tape.check_value(tape.read(operator.lt, tape.read(int, count), limit)))

    def _is_given(self) -> bool:
        """Whether it is an array of the caller's that is quick to count."""
        ref = None if self.node in current_trace().staged else in_memory(self.node)
        return ref is not None and ref.value.flags.forc

    def positions(self) -> tuple[Any, ...]:
        """As `np.nonzero`. Their length is a symbol."""
        trace, shape = current_trace(), self.array.shape
        if 0 in shape:
            return (primitives.wrap(Empty(INDEX, (0,))),) * len(shape)
        found = trace.tape.read(_flat_positions, staged(self.node))
        count = trace.measures.loaded(trace.tape.read(len, found))
        rest: Any = np.clip(primitives.wrap(trace.input(found, INDEX, dense((count,)))), 0, self.array.size - 1)
        inner = []  # the clip changes nothing, but spares each use a check
        for length in shape[:0:-1]:
            rest, position = rest // length, rest % length
            inner.append(position)
        return rest, *reversed(inner)

    def packed(self, whole: Traced, lower: Lower) -> Ref:
        """Has the tape build `whole[mask]`, for a `whole` of the mask's shape. Its length need not be known."""
        flat = (self.array.size,)
        picked, values = reshaped(self.node, flat), reshaped(primitives.node_of(whole), flat)
        ones, last = cast(picked, INDEX), Constant(-1, INDEX)
        places = Map("where", INDEX, picked, Map("add", INDEX, Scan("add", ones, 0), last), last)
        room = primitives.wrap(Scatter("pack", Empty(values.dtype, flat), values, places), dtype=whole.dtype)
        return current_trace().tape.effect(_cut_to, lower(room), lower(primitives.wrap(Reduce("add", ones, (0,)))))

    def can_pack(self, whole: Traced) -> bool:
        return whole.ndim == self.array.ndim and not has_surely(whole.shape, 0)


def _flat_positions(mask: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    return mask.ravel().nonzero()[0]


def _cut_to(room: np.ndarray[Any, Any], count: Any) -> np.ndarray[Any, Any]:
    if is_device_array(room):  # CuPy cannot shrink an array, and a view keeps all of its memory
        picked = room[: int(count)]
        return picked if 2 * picked.size > room.size else picked.copy()
    room.resize(int(count), refcheck=False)
    return room
