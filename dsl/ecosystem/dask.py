"""Dask arrays. A twin is the array that plain Dask makes: it knows shape, chunks and dtype, and is never computed."""

from __future__ import annotations

from operator import getitem
from typing import Any

import dask.array as da
import numpy as np

from ...backends.interpreter import interpret
from ...kernels.ir.graph import Graph, Result
from ..array import NotCompiled, Traced, primitives, routing
from ..array.scalars import Number
from ..array.symbols import Lower, leaves, real
from ..array.trace import current_trace
from ..python.objects import Evaluation, Instance
from ..tape.recorder import Ref
from . import blocks, partials
from .blocks import Lazy
from .wrappers import Named, Unsuited, Wrapper, is_elementwise

FEWEST = 100_000  # elements, below which kernels do not repay the evaluation that each call needs

_REDUCTIONS = {spelling: name for name in partials.REDUCTIONS for spelling in (getattr(np, name), Named(name))}
_REDUCTIONS |= {np.amax: "max", np.amin: "min"}
# Elementwise, with so many operands.
_MAPS = {np.where: 3, np.clip: 3, np.real: 1, np.imag: 1, np.zeros_like: 1, Named("astype"): 2, Named("clip"): 3}
_ATTRIBUTES = {"T": np.transpose, "real": np.real, "imag": np.imag}
_VIEWS = (getitem, np.transpose, Named("transpose"))


class Dask(Wrapper):
    def __init__(self, machine: Evaluation, ref: Ref | None, lazy: Lazy | None = None) -> None:
        super().__init__(machine, ref, lazy and lazy.twin)
        self._steps = lazy

    def _lazy(self) -> Lazy:
        """Dask's graph is built while the region is evaluated, and every call needs one of its own."""
        self._machine.trace.is_reusable = False
        self._steps = self._steps or _leaf(self._model)
        return self._steps

    def _is_small(self) -> bool:
        """Only an argument is, since work that has begun to be fused is best finished."""
        if self._ref is None or not self._machine.trace.is_reusable:
            return False
        tape = self._machine.tape
        return bool(tape.check_value(tape.read(_has_few_elements, self._ref)))

    def _build(self, lower: Lower) -> Ref:
        return self._machine.tape.constant(blocks.computed(self._lazy()).copy())

    def _attribute(self, name: str) -> Any:
        if name in _ATTRIBUTES:
            return self._fuse(_ATTRIBUTES[name], (self,), {})
        if name not in ("chunks", "dtype", "ndim", "numblocks", "shape", "size"):
            raise NotCompiled
        self._machine.trace.is_reusable = False
        return getattr(self._model, name)

    def __len__(self) -> int:  # type: ignore[override]
        return len(self._lazy().twin)

    def _fuse(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if function is type(da.exp).__call__ and type(args[0]) is Instance and args[0].ref:
            function, args = args[0].ref.value, args[1:]
        function = _in_numpy(function)
        if not self._machine.trace.options.strict and all(x._is_small() for x in (self, *args) if type(x) is Dask):
            raise Unsuited
        if (is_elementwise(function, len(args)) or _MAPS.get(function) == len(args)) and not kwargs:
            lazy = blocks.mapped(function, list(map(_operand, args)))
        elif args and args[0] is self and (function in _REDUCTIONS or function in _VIEWS):
            lazy = _of_one_array(function, self._lazy(), *_settings((args[1:], kwargs)))
        else:
            raise NotCompiled
        return Dask(self._machine, None, lazy)


def _has_few_elements(array: Any) -> bool:
    return bool(array.size < FEWEST)


def _operand(operand: Any) -> Any:
    """No other call uses the tape, so numbers need no guard."""
    if type(operand) is Dask:
        return operand._lazy()
    if isinstance(operand, Wrapper) or routing.is_opaque(operand) or type(operand) in (list, tuple, range):
        raise NotCompiled
    value = _present(operand) if type(operand) is Traced else operand._ref.value if type(operand) is Number else operand
    return _leaf(da.asanyarray(value.copy())) if type(value) is np.ndarray else value


def _present(array: Traced) -> Any:
    """Dask's graph holds the value of a NumPy array, so it is needed before any kernel runs."""
    trace, node = current_trace(), primitives.node_of(array)
    if trace.on_device or trace.tape.trials:  # the trials make inputs, which have no value yet
        raise NotCompiled
    graph = Graph(len(trace.slots), (Result(node, primitives.memory_order(array)),))
    value = interpret(graph, *(ref.value for ref in trace.slots))[0]
    return value[()] if array._scalar else value


def _leaf(array: Any) -> Lazy:
    """Blocks must be NumPy's own arrays, of known sizes. Assignment changes a Dask array, so this keeps a copy."""
    is_known = all(length > 0 for lengths in array.chunks for length in lengths)
    if not is_known or not isinstance(array._meta, np.ndarray | np.generic) or np.ma.isMaskedArray(array._meta):
        raise Unsuited
    if not routing.is_compiled(array.dtype):
        raise Unsuited
    return Lazy(array.copy())


def _in_numpy(function: Any) -> Any:
    """`da.exp` means what `np.exp` means."""
    name = getattr(function, "__name__", "")
    return getattr(np, name, function) if vars(da).get(name) is function else function


def _settings(values: Any) -> Any:
    if any(routing.is_opaque(leaf) or isinstance(leaf, Wrapper | Traced | np.ndarray) for leaf in leaves(values)):
        raise NotCompiled
    return real(values)


def _of_one_array(function: Any, array: Lazy, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Lazy:
    if function in _VIEWS:
        entries = list(leaves(args)) if function is getitem else []
        if list in map(type, (*args, *(args[0] if args and type(args[0]) is tuple else ()))):
            raise NotCompiled
        if all(entry in (None, ..., slice(None)) for entry in entries):
            return blocks.rearranged(lambda x: function(x, *args, **kwargs), array)
        return _leaf(blocks.computed(array)[args[0]])  # an exit would end the kernels of all other arrays too
    options = {name: value for name, value in kwargs.items() if value is not None}
    if len(args) > 1 or not options.keys() <= {"axis", "keepdims", "ddof"}:
        raise NotCompiled
    return partials.reduced(_REDUCTIONS[function], array, *args, **options)


# With the setting `array.query-planning`, `da.Array` is another class, which cannot be made from a graph of tasks.
WRAPPERS = {da.Array: Dask} if da.Array is da.core.Array else {}
