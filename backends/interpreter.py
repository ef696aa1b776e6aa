"""Runs a graph through NumPy, one node at a time: the meaning of each node, and the way to run tiny graphs."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any, Literal, TypeAlias

import numpy as np

from ..kernels.ir.graph import (
    Call,
    Carried,
    Constant,
    DType,
    Empty,
    Gather,
    Graph,
    Input,
    Iota,
    LibraryCall,
    Map,
    Matmul,
    Node,
    Overwrite,
    Pick,
    Recurrence,
    Reduce,
    Reshape,
    Scan,
    Scatter,
    Section,
    Shape,
    Slot,
    Update,
    View,
    walk,
)
from ..kernels.ir.lengths import evaluated
from ..kernels.ir.ops import OPS, PAIRS, SPECIAL, identity
from ..kernels.ir.pcg64 import DRAWS, drawn
from ..kernels.ir.regions import dot, strides_through
from ..kernels.ir.repeats import Outcome, Repeat
from ..kernels.ir.rewriting import with_lengths
from ..kernels.ir.sorts import Sort
from ..kernels.passes.simplify import is_zeros
from ..kernels.passes.subgraphs import inline
from .numpy_internals import outputs_of

Array: TypeAlias = np.ndarray[Any, Any]


def interpret(graph: Graph, *inputs: Any) -> tuple[Array, ...]:
    """One new array for each result of `graph`. Its writes are done too."""
    nodes = walk(graph.roots)
    if any(isinstance(node, Call) for node in nodes):
        return interpret(inline(graph, keep_large=False), *inputs)
    uses = Counter(graph.roots)  # that are still to come; a view uses its base for as long as it lives
    uses.update(operand for node in nodes for operand in node.operands)
    values: dict[Node, Any] = {}  # an array, or a call's list of them
    with np.errstate(all="ignore"):
        for node in nodes:
            operands = [values[operand] for operand in node.operands]
            if isinstance(node, Overwrite) and not _is_private(node.operands[0], uses):
                operands[0] = _copy(node.operands[0], operands[0], "C")
            if isinstance(node, LibraryCall):
                values[node] = outputs_of(node, *operands)
            elif isinstance(node, Repeat):
                values[node] = _repeated(node, *operands)
            elif isinstance(node, Input):
                values[node] = _memory(node, inputs)
            else:
                values[node] = np.asarray(_value(node, *operands))
            finished = [] if isinstance(node, (View, Reshape)) else list(node.operands)
            for operand in finished:
                uses[operand] -= 1
                if not uses[operand]:
                    del values[operand]
                    finished += operand.operands if isinstance(operand, (View, Reshape)) else ()

    def detached(node: Node) -> Array:
        return values[node] if _is_private(node, uses) else _copy(node, values[node], "K")

    results = tuple(_laid_out(detached(node), order) for node, order in graph.results)
    for value, target in [(detached(node), target) for node, target in graph.writes]:
        _memory(target, inputs)[...] = value
    return results


def _repeated(loop: Repeat, trips: Array, *state: Array) -> tuple[Array, ...]:
    state, values = tuple(each.copy() for each in state), dict(zip(loop.symbols, loop.values, strict=True))
    for position in range(trips)[:: -1 if loop.is_reversed else 1]:
        values[loop.counter] = position
        results = interpret(with_lengths(loop.step, partial(evaluated, values=values)), *state)
        if not all(results[loop.carried :]):
            break
        state = (*results[: loop.carried], *state[loop.carried :])
    return state[: loop.carried]


def _is_private(node: Node, uses: Counter[Node]) -> bool:
    """Whether the node's last user may keep or overwrite its memory."""
    return uses[node] == 1 and not isinstance(node, (Input, View, Reshape))


def _copy(node: Node, value: Array, order: Literal["C", "K"]) -> Array:
    """Copying zeros would make all their pages resident."""
    return np.zeros(node.shape, node.dtype) if is_zeros(node) else value.copy(order)


def _laid_out(value: Array, order: tuple[int, ...]) -> Array:
    if value.base is None and value.transpose(order).flags.c_contiguous:
        return value
    dense = np.empty([value.shape[axis] for axis in order], value.dtype)
    if order != tuple(sorted(order)):
        dense = dense.transpose([order.index(axis) for axis in range(len(order))])
    dense[...] = value
    return dense


def _value(node: Node, *operands: Array) -> Any:
    """The value of `node`. An `Overwrite` changes its first operand."""
    match node:
        case Map(op="cast"):
            source = operands[0] if node.dtype.kind in "bc" else operands[0].real
            return source.astype(node.dtype)
        case Map():
            function = OPS[node.op].ufunc if node.op not in OTHER_OPS else OTHER_OPS[node.op]
            assert function is not None
            return function(*operands)
        case Constant():
            return node.value
        case View():
            return _part(operands[0], node.region)
        case Update():
            _part(operands[0], node.region)[...] = operands[1]
            return operands[0]
        case Reduce(op="argmax" | "argmin"):
            last = range(-len(node.axes), 0)
            terms = math.prod(operands[0].shape[axis] for axis in node.axes)
            rows = np.moveaxis(operands[0], node.axes, last).reshape(*node.shape, terms)
            return getattr(rows, node.op)(axis=-1)
        case Reduce(op="last"):
            return operands[0].take(-1, node.axes[0])
        case Reduce() if not operands[0].size:
            return np.full(node.shape, 0 if node.op == "add" else identity(node.op, node.dtype), node.dtype)
        case Reduce():
            return getattr(np, node.op).reduce(operands[0], node.axes, node.dtype)
        case Scan():
            return getattr(np, node.op).accumulate(operands[0], node.axis, node.dtype)
        case Recurrence():
            return _states(node, operands)
        case Carried():
            return operands[0][str(node.number)].copy()
        case Sort():
            return getattr(np, node.op)(operands[0], node.axis, stable=node.is_stable)
        case Matmul():
            return operands[0] @ operands[1]
        case Gather():
            return operands[0][operands[1:]]
        case Scatter():
            return _scattered(node.op, *operands)
        case Pick() | Outcome():
            return operands[0][node.number]
        case Reshape():
            return operands[0].reshape(node.shape)
        case Iota():
            return np.arange(node.size, dtype=node.dtype)
    assert isinstance(node, Empty), node
    return np.zeros(node.shape, node.dtype)


def _scattered(op: str, base: Array, *operands: Array) -> Array:
    value, *indices = np.broadcast_arrays(*operands)
    inside = np.logical_and.reduce([(index >= 0) & (index < n) for index, n in zip(indices, base.shape, strict=True)])
    key = tuple(index[inside] for index in indices)
    if op in ("copy", "pack"):
        base[key] = value[inside]
    else:
        getattr(np, op).at(base, key, value[inside])
    return base


def _states(node: Recurrence, operands: tuple[Array, ...]) -> Array:
    """A record for each position, with a field for each carried value."""
    states = np.empty(node.shape, [(str(number), value.dtype) for number, value in enumerate(node.step)])
    rows, *lines = (np.moveaxis(each, node.axis, 0) for each in np.broadcast_arrays(states, *operands))
    nodes, carried = walk(node.step), len(node.step)
    for position in range(len(rows)):
        earlier = [rows[str(k)][position - 1] if position else lines[k][0] for k in range(carried)]
        slots = earlier + [line[position] for line in lines[carried:]]
        values: dict[Node, Any] = {}
        for each in nodes:
            args = (values[operand] for operand in each.operands)
            values[each] = np.asarray(slots[each.number] if isinstance(each, Slot) else _value(each, *args))
        for number, value in enumerate(node.step):
            rows[str(number)][position] = values[value]
    return states


def _memory(node: Input, inputs: tuple[Any, ...]) -> Array:
    size = node.dtype.itemsize
    strides = tuple(stride * size for stride in node.strides)
    return _window(np.asarray(inputs[node.slot]), node.dtype, node.shape, strides, node.offset * size)


def _part(base: Array, region: Section) -> Array:
    strides = strides_through(region, base.strides)
    return _window(base, base.dtype, region.shape, strides, dot(region.starts, base.strides))


def _window(base: Array, dtype: DType, shape: Shape, strides: tuple[int, ...], offset: int) -> Array:
    """A view of the memory around `base`'s data pointer, with strides and offset in bytes."""
    if (offset, shape, strides, dtype) == (0, base.shape, base.strides, base.dtype):
        return base
    pointer, read_only = base.__array_interface__["data"]
    data = pointer + offset, read_only
    interface = {"version": 3, "typestr": dtype.str, "shape": shape, "strides": strides, "data": data}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=base))


def _complex(real: Array, imag: Array) -> Array:
    result = np.empty(np.broadcast_shapes(real.shape, imag.shape), np.result_type(real, np.complex64))
    result.real, result.imag = real, imag
    return result


def _in_double(function: Callable[[Array], Array]) -> Callable[[Array], Array]:
    return lambda x: function(x.astype(np.float64)).astype(x.dtype)


def _in_scipy(name: str, *operands: Array) -> Array:
    from scipy import special

    return np.asarray(getattr(special, name)(*operands), operands[0].dtype)


def _output(ufunc: np.ufunc, position: int) -> Callable[..., Any]:
    return lambda *operands: ufunc(*operands)[position]


# The rows that are no one-output ufunc of NumPy's. Each gives new memory.
OTHER_OPS: dict[str, Callable[..., Any]] = {
    "copy": np.copy,
    "where": np.where,
    "clip": np.clip,
    "real": lambda z: z.real.copy(order="K"),
    "imag": lambda z: z.imag.copy(order="K"),
    "complex": _complex,
    **{name: partial(drawn, dtype) for name, dtype in DRAWS.items()},
    **{name: partial(_in_scipy, name) for name in SPECIAL},  # but the next three are numfuse's too, and need no SciPy
    "erf": _in_double(np.vectorize(math.erf, otypes=[float])),
    "erfc": _in_double(np.vectorize(math.erfc, otypes=[float])),
    "expit": _in_double(lambda x: np.exp(np.minimum(x, 0)) / (1 + np.exp(-np.abs(x)))),
    "modf_fraction": _output(np.modf, 0),
    **{name: _output(np.frexp, k) for k, name in enumerate(PAIRS[np.frexp])},
}
