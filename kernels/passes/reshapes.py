"""Moves a reshape down to the inputs, where it is only a change of strides."""

from __future__ import annotations

from collections.abc import Sequence

from ..ir.graph import Input, Iota, Map, Node, Reshape, Section, Shape, View, walk
from ..ir.regions import arrangement, beneath, broadcast, dot, strides_through, view

MOST_MOVED = 200  # nodes; beyond that, storing the operand costs little beside computing it


def reshape(base: Node, shape: Shape) -> Node:
    def is_entered(node: Node) -> bool:
        return isinstance(node, Map) and node.size == base.size

    nodes = walk([base], lambda node: node.operands if is_entered(node) else ())
    moved: dict[Node, Node] = {}
    for node in nodes:
        if is_entered(node):
            assert isinstance(node, Map)
            moved[node] = Map(node.op, node.dtype, *(moved[operand] for operand in node.operands))
        elif len(nodes) <= MOST_MOVED and (leaf := _restrided(broadcast(node, base.shape), shape)):
            moved[node] = leaf
        else:
            return Reshape(base, shape)
    return moved[base]


def _restrided(node: Node, shape: Shape) -> Node | None:
    source = beneath(node)
    if source.size == 1:
        return view(source, arrangement(shape, [None] * len(source.shape)))
    if not isinstance(source, Input | Iota):
        return None
    strides, offset = (source.strides, source.offset) if isinstance(source, Input) else ((1,), 0)
    if isinstance(node, View):
        strides, offset = strides_through(node.region, strides), offset + dot(strides, node.region.starts)
    if (new_strides := reshaped_strides(node.shape, strides, shape)) is None:
        return None
    if isinstance(source, Iota):
        return View(source, Section(shape, (offset,), (new_strides,)))
    return Input(source.slot, source.dtype, shape, new_strides, offset)


def reshaped_strides(old_shape: Shape, old_strides: Sequence[int], shape: Shape) -> tuple[int, ...] | None:
    """The strides that show the same elements, in C order, in `shape`; None if there are none."""
    axes = [(length, stride) for length, stride in zip(old_shape, old_strides, strict=True) if length != 1]
    strides: list[int] = []
    run, step = 1, 0  # what is left of a run of evenly spaced elements
    for length in reversed(shape):
        while run % length:
            outer, stride = axes.pop()
            if run > 1 and stride != run * step:
                return None
            run, step = run * outer, step if run > 1 else stride
        strides.append(step)
        run, step = run // length, step * length
    return tuple(reversed(strides))
