"""`random` and `uniform` of NumPy's default generator, made inside the kernels that use them.

A guard reads the generator's state, and works out where each draw starts. The generator is moved on only when the
region's checks have passed, and only if no other thread has drawn in the meantime. Otherwise CPython runs the region.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from math import isfinite, prod
from operator import is_
from typing import Any

import numpy as np

from ...backends.cpu.machine import host
from ...kernels.ir import pcg64
from ...kernels.ir.graph import INDEX, DType, Iota, Map, Section, Shape, View
from ...kernels.ir.lengths import Length
from ...kernels.ir.regions import dense_strides
from ..array.arrays import Traced
from ..array.primitives import as_traced, fails_if, is_writeable, wrap
from ..array.routing import name_of, route
from ..array.scalars import calculate, is_number, number
from ..array.symbols import Exit, NotCompiled, plain, real
from ..array.trace import Drawn, Trace
from ..array.windows import dense, is_contiguous
from ..tape.recorder import Ref
from .objects import Evaluation, Instance, opened

FEWEST = 6000  # numbers; NumPy makes fewer in less time than it takes to read and set the state

_DOUBLE = np.dtype(np.float64)
_METHOD_TYPES = ("cython_function_or_method", "method_descriptor")  # it depends on how NumPy was built
_ROWS = {dtype: row for row, dtype in pcg64.DRAWS.items()}


def method_name(machine: Evaluation, function: Any, owner: Any) -> str | None:
    """If `function` is a method that NumPy gives the caller's generator `owner`, its name."""
    if type(owner) is not Instance or owner.ref is None or not owner.kind.__module__.startswith("numpy.random"):
        return None
    ref = function.ref if type(function) is Instance else None
    method = ref.value if ref else function
    name = getattr(method, "__name__", "")
    if owner.kind not in (np.random.Generator, np.random.RandomState) or method is not vars(owner.kind).get(name):
        return None
    if ref:
        machine.tape.check_identity(ref)
    return name


def rule_for(machine: Evaluation, function: Any, args: tuple[Any, ...]) -> Callable[..., Any] | None:
    """What takes the other arguments of a call of a method in C, if it is a draw that a kernel can make."""
    trace, method = machine.trace, function.ref.value if type(function) is Instance and function.ref else function
    if type(method).__name__ not in _METHOD_TYPES or not args or trace.loop or trace.on_device:
        return None
    if trace.is_whole:  # a transform may evaluate a line once for many steps, or twice for one
        return None
    rule: Any = {"Generator.random": _random, "Generator.uniform": _uniform}.get(method.__qualname__)
    if not rule or not method_name(machine, function, owner := opened(args[0])):
        return None
    bits = machine.tape.read(getattr, owner.ref, machine.tape.constant("bit_generator"))
    machine.tape.check_type(bits)
    if type(bits.value) is not np.random.PCG64 or trace.options.backend == "cuda":
        return None

    def draw(*args: Any, **kwargs: Any) -> Any:
        try:
            return rule(trace, bits, *args, **kwargs)
        except NotCompiled:
            raise NotCompiled(name_of(method)) from None

    return draw


def _random(trace: Trace, bits: Ref, /, size: Any = None, dtype: Any = float, out: Any = None) -> Any:
    size, dtype, out = plain(size), np.dtype(real(dtype)), opened(out)
    if dtype not in _ROWS:
        raise Exit("a draw of another dtype")
    if out is None:
        return _numbers(trace, bits, _shape(size), dtype)
    fits = type(out) is Traced and is_writeable(out) and out.dtype == dtype
    if not fits or (size is not None and _shape(size) != out.shape):
        raise NotCompiled
    in_order = out if is_contiguous(out._window, "C") else out.T
    if not is_contiguous(in_order._window, "C"):
        raise NotCompiled
    in_order[...] = _numbers(trace, bits, in_order.shape, dtype)
    return out


def _uniform(trace: Trace, bits: Ref, /, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
    low, high, size = plain(low), plain(high), plain(size)
    if not _rounds_twice():
        raise NotCompiled
    if is_number(low) and is_number(high):
        shape, start = _shape(size), calculate(float, low)
        width = calculate(_width, start, calculate(float, high))
    else:
        start, end = map(_bound, (low, high))
        width = end - start
        shape = _shape(width.shape or None) if size is None else _shape(size)
        np.broadcast_to(width, shape)  # raises unless the bounds fit the size
        fails_if(np.any(~np.isfinite(width) | np.signbit(width)))
    return route(np.asarray, (start + width * _numbers(trace, bits, shape, _DOUBLE),), {"order": "C"})


def _bound(value: Any) -> Traced:
    if not np.can_cast((array := as_traced(value)).dtype, _DOUBLE):
        raise NotCompiled
    return as_traced(array, _DOUBLE)


def _width(low: float, high: float) -> float:
    """A guard that raises does not apply, so CPython makes the call, and NumPy raises its own error."""
    if not isfinite(width := high - low) or np.signbit(width):
        raise ValueError("the bounds are no interval")
    return width


@cache
def _rounds_twice() -> bool:
    """Whether NumPy's compiler has left `low + width * number` unfused, as it need not on every processor."""
    one, other = np.random.default_rng(0), np.random.default_rng(0)
    return bool((one.uniform(0.1, 0.8, 100) == 0.1 + (0.8 - 0.1) * other.random(100)).all())


def _shape(size: Any) -> Shape:
    if size is None:  # one Python float
        raise NotCompiled
    return route(np.empty, (size, bool), {}).shape  # type: ignore[no-any-return]


def _numbers(trace: Trace, bits: Ref, shape: Shape, dtype: DType) -> Any:
    """The next numbers of the stream, in C order."""
    tape, count, is_single = trace.tape, prod(shape), dtype.itemsize == 4
    has_lanes = not is_single or host().vector_bytes > 16  # two lanes do not make up for taking each step twice
    if not (trace.options.strict or (has_lanes and count >= FEWEST)) or count >= pcg64.FARTHEST:
        raise NotCompiled
    drawn = _drawn_from(trace, bits)
    # A half that an earlier draw has left over stands at position 1, as the high half of the latest step.
    start = tape.check_value(tape.read(getattr, drawn.now, tape.constant("has_half"))) if is_single else 0
    stream = trace.input(tape.read(pcg64.stream, drawn.now, tape.constant(1 - start)), INDEX, dense((4,)))
    words = [View(stream, Section((), (k,), ((),))) for k in range(4)]
    # The spare length keeps these positions apart from an `arange` of the user's, which might be stored.
    positions = View(Iota(count + 2), Section(shape, (start,), (dense_strides(shape, range(len(shape))),)))
    order = tuple(range(len(shape)))
    numbers: Any = wrap(Map(_ROWS[dtype], dtype, positions, *words), order)
    if start:
        numbers = np.where(wrap(positions, order) == 1, number(tape.read(_left_over, drawn.now)), numbers)
    taken = trace.measures.ref_of(count) if type(count) is Length else tape.constant(count)
    after = tape.read(pcg64.after_singles if is_single else pcg64.after_doubles, drawn.now, taken)
    trace.drawn[id(bits.value)] = drawn._replace(now=after)
    return numbers


def _left_over(state: pcg64.GeneratorState) -> np.float32:
    return np.float32((state.half >> 8) * 2.0**-24)


def _drawn_from(trace: Trace, bits: Ref) -> Drawn:
    """Generators may share a bit generator. Later calls must share them as this one does."""
    tape = trace.tape
    if drawn := trace.drawn.get(id(bits.value)):
        tape.check_same(bits, drawn.bits)
        return drawn
    for other in trace.drawn.values():
        tape.check_identity(tape.read(is_, bits, other.bits))
    state = tape.read(pcg64.state_of, bits)
    return Drawn(bits, state, state)


def move_generators(trace: Trace) -> None:
    """Adds the last trial that can fail."""
    if refs := [ref for drawn in trace.drawn.values() for ref in drawn]:
        trace.tape.insist(trace.tape.add(trace.tape.trials, _move, *refs))


def _move(bits: Any, before: pcg64.GeneratorState, now: pcg64.GeneratorState, *others: Any) -> bool:
    """All the generators move, or none. Waiting for a lock while holding another could deadlock, so it never waits."""
    if not bits.lock.acquire(False):
        return False
    try:
        if pcg64.state_of(bits) != before or (others and not _move(*others)):
            return False
        pcg64.set_state(bits, now)
        return True
    finally:
        bits.lock.release()
