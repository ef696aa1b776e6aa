"""Array operations on nodes, for writing rules. They assume nothing of lengths."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from ..ir.graph import (
    BOOL,
    INDEX,
    Constant,
    DType,
    Iota,
    Map,
    Node,
    Reduce,
    Section,
    Shape,
    Update,
    View,
    cast,
    length_value,
    walk,
)
from ..ir.lengths import Assumption, assuming, is_surely
from ..ir.ops import OPS
from ..ir.regions import are_disjoint, arrangement, beneath, broadcast, view, whole

MOST_WRITES_SKIPPED = 64


def is_inexact(node: Node) -> bool:
    return node.dtype.kind in "fc"


def real_dtype(dtype: DType) -> DType:
    return np.finfo(dtype).dtype


def apply(row: str, *operands: Any) -> Node:
    """A row of the op table, on nodes and Python numbers, with NumPy's promotion. Constants are folded."""
    values = operands[row == "where" :]
    dtype = np.result_type(*(x.dtype if isinstance(x, Node) else x for x in values))
    taken, given = [BOOL] * (row == "where") + [dtype] * len(values), dtype
    if ufunc := OPS[row].ufunc:
        *taken, given = ufunc.resolve_dtypes((*taken, None))
    nodes = [cast(x, to) if isinstance(x, Node) else Constant(x, to) for x, to in zip(operands, taken, strict=True)]
    if row == "where" and isinstance(nodes[0], Constant):
        return nodes[1] if nodes[0].value else nodes[2]
    if OPS[row].cost <= 1 and ufunc and all(isinstance(x, Constant) for x in nodes):
        with np.errstate(all="ignore"):
            return Constant(ufunc(*(x.value for x in nodes)), given)  # type: ignore[attr-defined]
    return Map(row, given, *nodes)


def converted(node: Node, dtype: DType) -> Node:
    """A complex value loses its imaginary part."""
    if node.dtype.kind == "c" and dtype.kind != "c":
        node = Map("real", real_dtype(node.dtype), node)
    return Constant(node.value, dtype) if isinstance(node, Constant) else cast(node, dtype)


def times(left: Any, right: Any) -> Node:
    for one, other in ((left, right), (right, left)):
        is_exact = isinstance(one, Constant) and isinstance(other, Node) and np.can_cast(one.dtype, other.dtype)
        value = one.value if is_exact else one
        if isinstance(other, Node) and not isinstance(value, Node) and value in (1, -1):
            return other if value == 1 else apply("negative", other)
    return apply("multiply", left, right)


def sum_of(terms: Iterable[Node]) -> Node:
    return reduce(lambda total, term: apply("add", total, term), terms)


def zeros_like(node: Node) -> Node:
    return broadcast(Constant(0, node.dtype), node.shape)


def is_zero(node: Node) -> bool:
    return isinstance(fill := beneath(node), Constant) and not fill.value


def spread(node: Node, shape: Shape) -> Node:
    return node if is_surely(node.shape, shape) else broadcast(node, shape)


def unspread(node: Node) -> Node:
    """Something that broadcasts to the node's value, and has 1 for each axis along which that is only repeated."""
    if not isinstance(node, View) or not (repeats := repeated_axes(node.region)):
        return node
    if not node.operands[0].shape:
        return node.operands[0]
    shape = tuple(1 if axis in repeats else n for axis, n in enumerate(node.shape))
    return view(node.operands[0], node.region._replace(shape=shape))


def repeated_axes(region: Section) -> tuple[int, ...]:
    long = (axis for axis, n in enumerate(region.shape) if not is_surely(n, 1))
    return tuple(axis for axis in long if all(is_surely(steps[axis], 0) for steps in region.steps))


def with_axes(node: Node, axes: Sequence[int]) -> Node:
    """With axes of length 1 put back where a reduction took `axes` away."""
    if not node.shape:
        return node
    kept = [axis for axis in range(len(node.shape) + len(axes)) if axis not in axes]
    shape = tuple(node.shape[kept.index(axis)] if axis in kept else 1 for axis in range(len(kept) + len(axes)))
    return view(node, arrangement(shape, kept))


def summed(node: Node, axes: Sequence[int]) -> Node:
    """Half floats are added up as single ones, as NumPy's are."""
    wide = np.promote_types(node.dtype, np.float32) if is_inexact(node) else node.dtype
    return cast(Reduce("add", cast(node, wide), tuple(axes)), node.dtype) if axes else node


def summed_to(node: Node, shape: Shape, source: Shape) -> Node:
    """The transpose of broadcasting `shape` to `source`, to which the node itself broadcasts."""
    extra = len(source) - len(shape)
    is_repeated = [is_surely(n, 1) and not is_surely(m, 1) for n, m in zip(shape, source[extra:], strict=True)]
    ones = [axis for axis, repeats in enumerate(is_repeated) if repeats]
    if not (extra or ones):
        return node
    return with_axes(summed(spread(node, source), [*range(extra), *(extra + axis for axis in ones)]), ones)


def positions(shape: Shape, axis: int) -> Node:
    """The position along one axis, in a shape that broadcasts to `shape`."""
    return view(Iota(shape[axis]), arrangement((shape[axis], *[1] * (len(shape) - axis - 1)), [0]))


def indices_of(region: Section) -> list[Node]:
    """For each axis of the base, the position that each element of the region has on it."""

    def index(start: int, steps: Sequence[int]) -> Node:
        moves = [(axis, step) for axis, step in enumerate(steps) if not is_surely(step, 0)]
        return sum_of([length_value(start), *(times(positions(region.shape, k), length_value(s)) for k, s in moves)])

    return [cast(index(start, steps), INDEX) for start, steps in zip(region.starts, region.steps, strict=True)]


def sliced(shape: Shape, axis: int, start: int, length: int | None = None, step: int = 1) -> Section:
    """Part of one axis. With no length it is one position, and the axis goes."""
    lengths = (*shape[:axis], *([] if length is None else [length]), *shape[axis + 1 :])
    if length is None:
        region = arrangement(lengths, [None if k == axis else k - (k > axis) for k in range(len(shape))])
    else:
        steps = whole(shape).steps
        region = Section(lengths, (), (*steps[:axis], tuple(step * s for s in steps[axis]), *steps[axis + 1 :]))
    return region._replace(starts=tuple(start if k == axis else 0 for k in range(len(shape))))


def backwards(node: Node, axis: int) -> Node:
    return view(node, sliced(node.shape, axis, node.shape[axis] - 1, node.shape[axis], -1))


def provably(test: Callable[..., Any], *operands: Any) -> bool:
    made: list[Assumption] = []
    with assuming(made.append):
        return bool(test(*operands)) and not made


def part(node: Node, region: Section) -> Node:
    """`view`, which looks through the writes to other elements."""
    for _ in range(MOST_WRITES_SKIPPED):
        if isinstance(node, Update) and is_surely(node.region, region):
            return spread(node.operands[1], region.shape)
        if not (isinstance(node, Update) and provably(are_disjoint, node.region, region)):
            break
        node = node.operands[0]
    return view(node, region)


def chosen(condition: Node, one: Node, other: Node) -> Node:
    """`where` on whole arrays. If the two differ only by writes, each of those is made conditional instead."""
    ours, theirs = _versions(one), _versions(other)
    if ours[0] is not theirs[0]:
        return Map("where", one.dtype, condition, one, other)
    shared = sum(a is b for a, b in zip(ours, theirs, strict=False))
    result = ours[shared - 1]
    for writes, order in ((ours[shared:], 1), (theirs[shared:], -1)):
        for write in writes:
            assert isinstance(write, Update)
            arms = (write.operands[1], view(result, write.region))[::order]
            result = Update(result, write.region, Map("where", one.dtype, condition, *arms))
    return result


def _versions(node: Node) -> list[Node]:
    return walk([node], lambda each: each.operands[:1] if isinstance(each, Update) else ())
