"""`nf.vmap`."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from ...kernels.ir.graph import Node, Reduce, walk
from ...kernels.ir.repeats import Placeholder
from ...kernels.transforms.batching import batched, for_each
from ..array.arrays import Traced
from ..array.primitives import node_of, wrap
from ..array.symbols import real
from ..array.weak import integer
from .derivatives import values_of
from .errors import Cause, Misuse, Stopped
from .numbers import array_of, is_numeric
from .rolling import Whole
from .sites import transformed, transforms
from .trees import along, flattened


def _moved(array: Any, source: int, destination: int) -> Any:
    return np.moveaxis(array, source, destination)


def _is_axis(value: Any) -> bool:
    return value is None or type(value) is int


@dataclasses.dataclass(frozen=True)
class Mapped:
    in_axes: Any
    out_axes: Any

    def axes(self, count: int) -> list[Any]:
        """For each positional argument."""
        if not _is_axis(self.in_axes) and not (isinstance(self.in_axes, tuple | list) and len(self.in_axes) == count):
            raise Misuse(ValueError(f"in_axes must be an axis, or have an item for each of the {count} arguments"))
        return [self.in_axes] * count if _is_axis(self.in_axes) else list(self.in_axes)

    def apply(self, walker: Whole, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        trace, elements = walker.trace, list[tuple[Traced, Traced, Node]]()

        def element(leaf: Any, axis: int | None) -> Any:
            if axis is None:
                return leaf
            if not is_numeric(leaf) or not -(array := array_of(leaf)).ndim <= axis < array.ndim:
                raise Misuse(
                    ValueError(f"nf.vmap was asked to map an argument along axis {axis}, which it does not have")
                )
            rows = _moved(array, axis, 0)
            if elements and rows.shape[0] != elements[0][0].shape[0]:
                lengths = real((elements[0][0].shape[0], rows.shape[0]))
                raise Misuse(ValueError(f"nf.vmap needs mapped axes of one length, but has lengths {lengths}"))
            one = Placeholder(node_of(rows).dtype, rows.shape[1:])
            elements.append((rows, wrap(one, scalar=True), one))
            return elements[-1][1]

        def argument(value: Any, axes: Any) -> Any:
            if axes is None:
                return value
            tree, leaves = flattened(walker, value)
            return tree.filled(walker, map(element, leaves, along(walker, tree, axes, "in_axes", _is_axis)))

        older = {storage: storage.version for storage in trace.storages}
        checks, outputs = len(trace.checks), len(walker.outputs)
        args = tuple(map(argument, args, self.axes(len(args))))
        kwargs = {name: argument(value, 0) for name, value in kwargs.items()}
        if not elements:
            raise Misuse(ValueError("nf.vmap needs an argument to map"))
        size, given = elements[0][0].shape[0], {one: node_of(rows) for rows, _, one in elements}
        walker.maps += 1
        try:
            value = walker.call_given(function, args, kwargs)
        finally:
            walker.maps -= 1
        tree, _, nodes = values_of(walker, value, "the value of a mapped function")
        if any(storage.version != older.get(storage, 0) for storage in (*older, *trace.outside)):
            raise Stopped(Cause("a write to something that all the elements share", trace.place))

        def batch_of(node: Node) -> Node | None:
            return batched([node], given, size)[0]

        for k, check in enumerate(trace.checks[checks:], checks):
            if check.found and (found := batch_of(check.found)):
                trace.checks[k] = check._replace(found=Reduce("logical_or", found, (0,)))
        walker.outputs[outputs:] = [
            x.repeated(integer(size), batched(x.nodes, given, size)) for x in walker.outputs[outputs:]
        ]
        for rows, array, one in elements:
            if (node := node_of(array)) is not one:
                rows[...] = wrap(for_each(node, batch_of(node), size))
        axes = along(walker, tree, self.out_axes, "out_axes", _is_axis)
        origins = trace.trail.origins
        made = [node for node in walk(nodes) if node in origins]
        batches = batched([*nodes, *made], given, size)
        for node, batch in zip(made, batches[len(nodes) :], strict=True):  # for `nf.explain`
            origins.setdefault(batch or node, origins[node])
        return tree.filled(walker, map(_result, nodes, batches, axes, [size] * len(nodes)))

    def refusal(self, cause: Cause) -> None:
        return None

    def run_plainly(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """A loop in Python."""
        given, axes, lengths = (args, kwargs), (tuple(self.axes(len(args))), 0), list[int]()
        _zipped(lambda axis, array: lengths.append(np.shape(array)[axis]) if axis is not None else None, axes, given)

        def element(k: int) -> Any:
            return _zipped(lambda axis, x: x if axis is None else np.moveaxis(x, axis, 0)[k], axes, given)

        results = [function(*args, **kwargs) for args, kwargs in map(element, range(lengths[0]))]
        if not results:
            raise ValueError("nf.vmap cannot tell the shape of no results of a function that it cannot compile")
        return _zipped(lambda axis, *xs: xs[0] if axis is None else np.stack(xs, axis), self.out_axes, *results)


def _result(node: Node, batch: Node | None, axis: int | None, size: int) -> Any:
    if axis is None and batch:
        raise Misuse(ValueError("out_axes is None for a result that differs between the elements"))
    if axis is not None and not -1 - len(node.shape) <= axis <= len(node.shape):
        raise Misuse(ValueError(f"out_axes has {axis} for a result with {len(node.shape) + 1} axes"))
    if axis is None:
        return wrap(node, scalar=True)
    return wrap(node_of(_moved(wrap(for_each(node, batch, size)), 0, axis)))


def _zipped(leaf: Callable[..., Any], axes: Any, *values: Any) -> Any:
    """Real structures, with `leaf(axis, *their leaves)` at each leaf."""
    first = values[0]

    def branch(key: Any, get: Callable[[Any, Any], Any]) -> Any:
        return _zipped(leaf, axes if _is_axis(axes) else get(axes, key), *(get(value, key) for value in values))

    if axes is None or first is None:
        return first if first is None else leaf(None, *values)
    if isinstance(first, dict):
        return {key: branch(key, dict.__getitem__) for key in first}
    if isinstance(first, tuple | list):
        items = [branch(k, lambda value, k: value[k]) for k in range(len(first))]
        return items if isinstance(first, list) else tuple.__new__(type(first), items)
    if dataclasses.is_dataclass(first):
        return dataclasses.replace(first, **{x.name: branch(x.name, getattr) for x in dataclasses.fields(first)})  # type: ignore[type-var]
    return leaf(axes, *values)


@transforms(lambda in_axes=0, out_axes=0: Mapped(in_axes, out_axes))
def vmap(function: Callable[..., Any], /, in_axes: Any = 0, out_axes: Any = 0) -> Callable[..., Any]:
    """`function` for each position along one axis of its arguments, with the results stacked, compiled.

    `in_axes` is that axis, or None for an argument that all share, or a tuple of such for the arguments. A structure
    gives each of its branches an axis. Keyword arguments are mapped along axis 0. `out_axes` places the new axis.
    """
    return transformed(Mapped(in_axes, out_axes), function)
