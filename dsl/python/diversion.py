"""Readies the frame for a step that CPython makes on CuPy's arrays, where they are unlike NumPy's."""

from __future__ import annotations

from operator import getitem
from typing import Any

import numpy as np

from ...backends.cuda.device import is_device_array
from ...backends.cuda.memory import to_host
from ..array.arrays import Traced
from ..array.operands import Method
from ..array.routing import DISPATCHED
from ..array.symbols import Lower, NeedsValue, Symbol
from ..array.trace import current_trace
from ..tape.recorder import Ref
from .frames import Frame
from .objects import Bound, opened
from .positions import Rows

_KEY_PARTS = {"set_item": 1, "get_slice": 2, "set_slice": 2}  # by action: the values on the stack that make its key


class _Converted(Symbol):
    """What a function makes of a value, once the tape has built that."""

    __slots__ = ("function", "value")

    def __init__(self, function: Any, value: Any) -> None:
        self.function, self.value = function, value

    def _lower(self, lower: Lower) -> Ref:
        return current_trace().tape.effect(self.function, lower(self.value))


def divert(frame: Frame, cause: Exception) -> bool:
    """The region ends at the frame's step, for that cause. True if the step would not go as well without this."""
    if isinstance(cause, NeedsValue):
        _fetch_indices(frame)
    return _divert_call(frame) or _count_rows(frame)


def _divert_call(frame: Frame) -> bool:
    """CuPy takes no operand from the host, and lacks some of NumPy's functions. `call_on_device` makes up for both."""
    from ...backends.cuda.twins import call_method, call_on_device

    if (position := frame.callee_position()) is None:
        return False
    callee = opened(frame.stack[position])
    if type(callee) is Method and type(callee.owner) is Traced and hasattr(np.ndarray, callee.name):
        frame.stack[position] = Bound(Bound(call_method, callee.name), callee.owner)
    elif type(callee) is Bound and type(callee.owner) is np.ufunc:
        frame.stack[position] = Bound(call_on_device, getattr(callee.owner, callee.function.__name__))
    elif type(callee) in (np.ufunc, DISPATCHED):
        frame.stack[position] = Bound(call_on_device, callee)
    else:
        return False
    return True


def _count_rows(frame: Frame) -> bool:
    """A loop can be taken all at once only if its iterator can say where it is, as CuPy's cannot."""
    (action, how), position = frame.listing.instructions[frame.point][:2], frame.callee_position()
    is_wrapped = action == "call" and any(opened(frame.stack[position or 0]) is each for each in (enumerate, zip))
    count = how[0] if is_wrapped else int(action == "iterate")
    found = [k for k in range(-count, 0) if type(array := opened(frame.stack[k])) is Traced and array.ndim]
    for k in found:
        frame.stack[k] = _Converted(Rows, frame.stack[k])
    return bool(found)


def _fetch_indices(frame: Frame) -> None:
    """CuPy's scalars are arrays, which Python takes for no index. So a call or a subscript is given NumPy's."""
    action, how = frame.listing.instructions[frame.point][:2]
    count = how[0] if action == "call" else 1 if how == (getitem, 2) else _KEY_PARTS.get(action, 0)
    for position in range(-count, 0):
        frame.stack[position] = _fetched(frame.stack[position])


def _fetched(value: Any) -> Any:
    if type(value) is slice:
        return slice(*map(_fetched, (value.start, value.stop, value.step)))
    if type(value) is tuple:
        return tuple(map(_fetched, value))
    return _Converted(_fetch, value) if type(value) is Traced and isinstance(value, np.integer) else value


def _fetch(scalar: Any) -> Any:
    return to_host(scalar)[()] if is_device_array(scalar) else scalar
