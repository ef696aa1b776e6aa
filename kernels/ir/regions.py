"""The algebra of affine regions, and the views built from it."""

from __future__ import annotations

from collections.abc import Sequence
from math import gcd, prod
from typing import NamedTuple

from .graph import Axes, Node, Section, Shape, View, is_repeated
from .lengths import Length, has_surely, is_surely, terms_of


def whole(shape: Shape) -> Section:
    return arrangement(shape, range(len(shape)))


def arrangement(shape: Shape, axes: Sequence[int | None]) -> Section:
    """The region of `shape` in which base axis `a` follows axis `axes[a]`, or stays at 0 for None."""
    steps = tuple(tuple(int(k == axis) for k in range(len(shape))) for axis in axes)
    return Section(shape, (0,) * len(axes), steps)


def compose(outer: Section, inner: Section) -> Section:
    """The part `inner` of the region `outer`, as a region of `outer`'s base."""
    pairs = zip(outer.starts, outer.steps, strict=True)
    starts = tuple(start + dot(steps, inner.starts) for start, steps in pairs)
    return Section(inner.shape, starts, tuple(strides_through(inner, steps) for steps in outer.steps))


def strides_through(region: Section, strides: Sequence[int]) -> tuple[int, ...]:
    """The strides of `region` in a base that has `strides`."""
    return tuple(dot(strides, [steps[k] for steps in region.steps]) for k in range(len(region.shape)))


def dot(left: Sequence[int], right: Sequence[int]) -> int:
    return sum(a * b for a, b in zip(left, right, strict=True))


def dense_strides(shape: Shape, order: Sequence[int]) -> tuple[int, ...]:
    """Element strides of a gapless array whose axes lie in `order`, outermost first."""
    strides, stride = [0] * len(shape), 1
    for axis in reversed(order):
        strides[axis] = stride
        stride *= shape[axis] if type(shape[axis]) is Length else max(shape[axis], 1)
    return tuple(strides)


def is_whole(region: Section, shape: Shape) -> bool:
    return is_surely(region.shape, shape) and is_surely(without_idle_steps(region), without_idle_steps(whole(shape)))


def view(base: Node, region: Section) -> Node:
    """`View`, in its one canonical form: views of views are composed, and a view of everything is the base."""
    if isinstance(base, View):
        return view(base.operands[0], compose(base.region, region))
    return base if is_whole(region, base.shape) else View(base, without_idle_steps(region))


def beneath(node: Node) -> Node:
    """What a view is a view of; any other node is itself."""
    return node.operands[0] if isinstance(node, View) else node


def transpose(base: Node, order: Axes) -> Node:
    shape = tuple(base.shape[axis] for axis in order)
    return view(base, arrangement(shape, [order.index(axis) for axis in range(len(order))]))


def flipped(matrices: Node) -> Node:
    """Each matrix of a stack, transposed."""
    rank = len(matrices.shape)
    return transpose(matrices, (*range(rank - 2), rank - 1, rank - 2))


def with_new_axis(base: Node, at: int) -> Node:
    """As `np.expand_dims`."""
    at %= len(base.shape) + 1
    shape = (*base.shape[:at], 1, *base.shape[at:])
    return view(base, arrangement(shape, [axis + (axis >= at) for axis in range(len(base.shape))]))


def broadcast(base: Node, shape: Shape) -> Node:
    return view(base, spread(base.shape, shape))


def spread(source: Shape, shape: Shape) -> Section:
    """The region that broadcasts `source`, which is known to fit, to `shape`."""
    axes = range(len(shape) - len(source), len(shape))
    return arrangement(shape, [None if is_repeated(n, shape[a]) else a for a, n in zip(axes, source, strict=True)])


def without_idle_steps(region: Section) -> Section:
    """A step along an axis of length 1 is never taken."""
    if not has_surely(region.shape, 1):
        return region
    steps = tuple(
        tuple(0 if is_surely(n, 1) else s for s, n in zip(row, region.shape, strict=True)) for row in region.steps
    )
    return region._replace(steps=steps)


class Span(NamedTuple):
    """A `range` whose ends may be lengths."""

    start: int
    stop: int
    step: int = 1


def upto(stop: int) -> Span:
    return Span(0, stop)


def spans(region: Section) -> list[Span]:
    """For each axis of the base, a span that holds every position that the region takes."""
    result = []
    for start, steps in zip(region.starts, region.steps, strict=True):
        reaches = [step * (length - 1) for step, length in zip(steps, region.shape, strict=True)]
        low, high = start + sum(min(r, 0) for r in reaches), start + sum(max(r, 0) for r in reaches)
        factors = [k for step, reach in zip(steps, reaches, strict=True) if reach for k in terms_of(step).values()]
        result.append(Span(low, high + 1, gcd(*factors) or 1))
    return result


def are_disjoint(one: Section, other: Section) -> bool:
    """True only if the regions share no element. They may be disjoint in ways that this does not see."""
    pairs = zip(spans(one), spans(other), strict=True)
    return any(a.stop <= b.start or b.stop <= a.start or (a.start - b.start) % gcd(a.step, b.step) for a, b in pairs)


def box(sides: Sequence[Span]) -> Section:
    """The region that takes a run of neighbours on each axis."""
    shape = tuple(side.stop - side.start for side in sides)
    return whole(shape)._replace(starts=tuple(side.start for side in sides))


def as_box(region: Section) -> list[Span] | None:
    """The sides of the box that `region` fills, if it fills one."""
    sides = [Span(span.start, span.stop) for span in spans(region)]
    return sides if prod(max(side.stop - side.start, 0) for side in sides) == prod(region.shape) else None


def around(region: Section, shape: Shape) -> list[Section]:
    """Boxes that cover the rest of `shape`: exactly, if `region` is a box, and else by covering all of it."""
    inside = as_box(region)
    if inside is None:
        return [whole(shape)]
    return [
        box([*inside[:axis], side, *map(upto, shape[axis + 1 :])])
        for axis, length in enumerate(shape)
        for side in (upto(inside[axis].start), Span(inside[axis].stop, length))
        if side.start < side.stop
    ]


def order_of(strides: Sequence[int]) -> Axes:
    """The axes from the outermost in memory to the innermost."""
    return tuple(sorted(range(len(strides)), key=lambda axis: -abs(strides[axis])))
