"""The transposes of linear nodes, and the sums of the cotangents that they give."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import IntEnum
from functools import singledispatch
from math import prod
from typing import NamedTuple

import numpy as np

from ..ir.graph import (
    INDEX,
    Constant,
    Gather,
    Input,
    Iota,
    Map,
    Matmul,
    Node,
    Reduce,
    Reshape,
    Scan,
    Scatter,
    Section,
    Shape,
    Update,
    View,
    length_value,
)
from ..ir.lengths import example, has_surely, is_surely, is_symbolic
from ..ir.regions import beneath, compose, flipped, view, whole
from . import marks
from .algebra import (
    apply,
    backwards,
    converted,
    indices_of,
    is_zero,
    part,
    positions,
    repeated_axes,
    sliced,
    spread,
    sum_of,
    summed,
    summed_to,
    times,
    unspread,
    with_axes,
)
from .marks import zero_wins
from .tangents import gathered

MOST_PADDED = 6  # values; with more, adding each in place needs less memory
SHORT_WINDOW = 32
LARGE_WINDOWS = 4096  # elements in all of them


class Holes(IntEnum):
    """Whether a cotangent is zero at elements that the result does not use. Such a zero beats a slope that is NaN."""

    NONE = 0
    UNREAD = 1
    CUT = 2  # rows, by an index or a write; this is worth a pass over the caller's data in a product
    MASKED = 3  # by the user, as missing data are; this is worth a pass over the operands of a product too


class Cotangent(NamedTuple):
    """`value` broadcasts to the shape of its node; or with `where`, to that region or those indices of it."""

    value: Node
    holes: Holes = Holes.NONE
    where: Section | tuple[Node, ...] | None = None


def total(node: Node, terms: Sequence[Cotangent]) -> Cotangent:
    """Large boxes are padded, so that one kernel reads them all. The rest is added in place."""
    terms = _rejoined(node, terms)
    dense = [term for term in terms if term.where is None]
    is_full = any(not term.holes for term in dense)
    holes = Holes.NONE if is_full else max(Holes.UNREAD, *(term.holes for term in terms))
    if not any(_reaches_every_row(term.where, node.shape) for term in terms):
        holes = max(holes, Holes.CUT)
    boxes = [term for term in terms if _is_large_box(term.where, node.shape)]
    if len({_scaled(term.value)[1] for term in boxes}) > MOST_PADDED:
        boxes = []
    values = [term.value for term in dense] + _padded(node, boxes)
    result = sum_of(values) if values else Constant(0, node.dtype)
    for value, _, where in (term for term in terms if term.where is not None and not any(term is x for x in boxes)):
        result = spread(result, node.shape)
        if isinstance(where, Section):
            old = part(result, where)
            result = Update(result, where, value if is_zero(old) else apply("add", old, value))
        else:
            result = Scatter("add", result, value, *where)  # type: ignore[misc]
    return Cotangent(result, holes)


def _reaches_every_row(where: Section | tuple[Node, ...] | None, shape: Shape) -> bool:
    """As a column does, or the score of each row's label."""
    if where is None or not shape:
        return True
    if isinstance(where, Section):
        return any(is_surely(where.shape[axis], shape[0]) for axis in _moves(where)[0])
    return isinstance(rows := beneath(where[0]), Iota) and is_surely((rows.size, where[0].size), (shape[0], shape[0]))


def _rejoined(node: Node, terms: Sequence[Cotangent]) -> Sequence[Cotangent]:
    """`a[region] += b` takes a cotangent apart, into the region and the rest. This puts those together again."""
    for rest in terms:
        cleared = rest.value
        if (
            not rest.where
            and isinstance(cleared, Update)
            and is_zero(cleared.operands[1])
            and is_surely(cleared.shape, node.shape)
        ):
            joined = cleared.operands[0]
            inside = Cotangent(unspread(part(joined, cleared.region)))
            for value, _, where in _through(cleared.region, node.shape, inside):
                if twin := next((x for x in terms if x.value is value and is_surely(x.where, where) and where), None):
                    others = [x for x in terms if x is not rest and x is not twin]
                    return [*others, Cotangent(joined, twin.holes)]
    return terms


def _is_large_box(where: object, shape: Shape) -> bool:
    if not isinstance(where, Section) or is_symbolic(where.starts) or len(where.shape) != len(shape):
        return False
    return is_surely(where.steps, whole(where.shape).steps) and 2 * example(prod(where.shape)) > example(prod(shape))


def _scaled(value: Node) -> tuple[complex, Node]:
    """The value as a finite constant times a node."""
    match value:
        case Map(op="negative", operands=(inner,)):
            factor = -1
        case Map(op="multiply", operands=(inner, Constant() as by) | (Constant() as by, inner)) if np.isfinite(
            by.value
        ):
            factor = by.value.item()
        case _:
            return 1, value
    more, rest = _scaled(inner)
    return factor * more, rest


def _padded(node: Node, boxes: Iterable[Cotangent]) -> list[Node]:
    """A value that goes to several boxes, as a stencil's does, is padded once and read at several offsets."""
    uses: defaultdict[tuple[Node, Shape], list[tuple[complex, Shape]]] = defaultdict(list)
    for value, _, region in boxes:
        assert isinstance(region, Section)
        factor, rest = _scaled(value)
        uses[rest, region.shape].append((factor, region.starts))
    found = []
    for (value, shape), places in uses.items():
        sides = list(zip(*(starts for _, starts in places), strict=True))
        room = tuple(n + max(side) - min(side) for n, side in zip(node.shape, sides, strict=True))
        corner = tuple(map(max, sides))
        padded = Update(spread(Constant(0, node.dtype), room), whole(shape)._replace(starts=corner), value)
        for factor, starts in places:
            shift = tuple(a - b for a, b in zip(corner, starts, strict=True))
            found.append(times(view(padded, whole(node.shape)._replace(starts=shift)), factor))
    return found


def is_used(cotangent: Node, axes: Sequence[int]) -> Node:
    found = apply("not_equal", cotangent, 0)
    return Reduce("logical_or", found, tuple(axes)) if axes else found


def finite_where_unused(node: Node, used: Node) -> Node:
    """Finite values stay, since a second derivative needs them even where the first cotangent is zero."""
    return apply("where", apply("logical_or", used, apply("isfinite", node)), node, 0)


@singledispatch
def transposed(node: Node, position: int, given: Cotangent) -> Iterable[Cotangent]:
    """The terms that the cotangent of a linear node adds to that of one operand."""
    raise AssertionError(f"a tangent holds a {type(node).__name__}")


@transposed.register
def _(node: Map, position: int, given: Cotangent) -> Iterable[Cotangent]:
    (value, holes, _), operand = given, node.operands[position]
    match node.op:
        case "multiply":
            value = (zero_wins if holes else times)(value, node.operands[1 - position])
        case marks.ZERO_WINS:
            value = zero_wins(node.operands[0], value) if position else zero_wins(value, node.operands[1])
            holes = max(holes, Holes.UNREAD)
        case "where":
            arms = (value, 0) if position == 1 else (0, value)
            value, holes = apply("where", node.operands[0], *arms), max(holes, Holes.UNREAD)
        case "negative" | "conjugate":
            value = apply(node.op, value)
        case op:
            assert op in ("add", "cast", "real")
    yield Cotangent(summed_to(converted(value, operand.dtype), operand.shape, node.shape), holes)


@transposed.register
def _(node: Reduce, position: int, given: Cotangent) -> Iterable[Cotangent]:
    value = spread(given.value, node.shape) if given.value.shape else given.value
    yield given._replace(value=unspread(with_axes(value, node.axes)))


@transposed.register
def _(node: Scan, position: int, given: Cotangent) -> Iterable[Cotangent]:
    totals = Scan("add", backwards(spread(given.value, node.shape), node.axis), node.axis)
    yield given._replace(value=backwards(totals, node.axis))


@transposed.register
def _(node: Reshape, position: int, given: Cotangent) -> Iterable[Cotangent]:
    value = given.value
    yield given._replace(value=Reshape(spread(value, node.shape), node.operands[0].shape) if value.shape else value)


@transposed.register
def _(node: Matmul, position: int, given: Cotangent) -> Iterable[Cotangent]:
    value, operand, other = spread(given.value, node.shape), node.operands[position], node.operands[1 - position]
    # A row of data that no result uses may hold anything.
    if given.holes >= (Holes.CUT if isinstance(beneath(other), Input) else Holes.MASKED):
        axis = len(node.shape) - 2 + position
        other = finite_where_unused(other, with_axes(is_used(value, [axis]), [axis]))
    if position and len(operand.shape) == 2 < len(node.shape):  # one product of tall matrices, and no stack of them
        value, other = (Reshape(each, (prod(each.shape[:-1]), each.shape[-1])) for each in (value, other))
    product = Matmul(flipped(other), value) if position else Matmul(value, flipped(other))
    yield given._replace(value=summed_to(product, operand.shape, product.shape))


@transposed.register
def _(node: Gather, position: int, given: Cotangent) -> Iterable[Cotangent]:
    yield given._replace(where=node.operands[1:] or None)


@transposed.register
def _(node: Update, position: int, given: Cotangent) -> Iterable[Cotangent]:
    value = spread(given.value, node.shape)
    if not position:
        yield Cotangent(Update(value, node.region, Constant(0, node.dtype)), max(given.holes, Holes.CUT))
    else:
        inside = unspread(part(value, node.region))
        yield given._replace(value=summed_to(inside, node.operands[1].shape, node.region.shape))


@transposed.register
def _(node: Scatter, position: int, given: Cotangent) -> Iterable[Cotangent]:
    value, indices, holes = spread(given.value, node.shape), node.operands[2:], max(given.holes, Holes.CUT)
    if not position and node.op in ("add", "subtract"):
        yield given
    elif not position:
        everywhere = spread(Constant(0, node.dtype), node.domain)
        yield Cotangent(Scatter(node.op, value, everywhere, *indices), holes)
    else:
        found = times(gathered(value, indices, 0), -1 if node.op == "subtract" else 1)
        if node.op == "copy":  # only the last write to an element counts
            sizes = [length_value(prod(node.domain[axis + 1 :])) for axis in range(len(node.domain))]
            turn = sum_of([Constant(0, INDEX), *(times(positions(node.domain, k), n) for k, n in enumerate(sizes))])
            last = Scatter("copy", spread(Constant(-1, INDEX), node.shape), turn, *indices)
            found = apply("where", apply("equal", gathered(last, indices, -1), turn), found, 0)
        yield Cotangent(summed_to(found, node.operands[1].shape, node.domain), holes)


@transposed.register
def _(node: View, position: int, given: Cotangent) -> Iterable[Cotangent]:
    value, region = given.value, node.region
    if repeats := repeated_axes(region):
        value = with_axes(summed(spread(value, node.shape), repeats), repeats)
        region = region._replace(shape=tuple(1 if axis in repeats else n for axis, n in enumerate(region.shape)))
    return _through(region, node.operands[0].shape, given._replace(value=value))


def _through(region: Section, shape: Shape, given: Cotangent) -> Iterable[Cotangent]:
    """The terms for an array of `shape`, from the cotangent of a region that moves along each of its long axes."""
    value = spread(given.value, region.shape)
    if has_surely(region.shape, 0):
        return
    if found := _as_box(region):
        box, inverse = found
        is_all = is_surely((box.shape, box.starts), (shape, (0,) * len(shape)))
        yield given._replace(value=unspread(view(value, inverse)), where=None if is_all else box)
    elif not (shared := _overlapping_axes(region)):
        yield given._replace(where=region)
    else:
        short, *_, long = sorted(shared, key=lambda axis: example(region.shape[axis]))
        width, is_window = region.shape[short], all(is_surely(steps[short], steps[long]) for steps in region.steps)
        if is_window and example(prod(region.shape)) >= LARGE_WINDOWS and region.shape[long] >= 4 * width:
            yield from _through_windows(region, shape, given._replace(value=value), long, short)
        elif type(width) is int and width <= SHORT_WINDOW:
            for one in (sliced(region.shape, short, k) for k in range(width)):
                yield from _through(compose(region, one), shape, given._replace(value=view(value, one)))
        else:
            yield given._replace(where=tuple(indices_of(region)))


def _through_windows(region: Section, shape: Shape, given: Cotangent, long: int, short: int) -> Iterable[Cotangent]:
    """An element that lies in a full set of sliding windows sums a diagonal of them. The two ends are scattered."""
    count, width = region.shape[long], region.shape[short]
    middle = sliced(region.shape, long, width - 1, count - width + 1)
    rows = [
        tuple(-1 if (axis, k) == (long, short) else s for k, s in enumerate(row))
        for axis, row in enumerate(middle.steps)
    ]
    sums = summed(view(given.value, middle._replace(steps=tuple(rows))), [short])
    yield from _through(
        compose(region, compose(middle, sliced(middle.shape, short, 0))), shape, given._replace(value=sums)
    )
    for start, test in ((0, "less"), (count - width + 1, "greater_equal")):
        end = sliced(region.shape, long, start, width - 1)
        reach = apply("add", positions(end.shape, long), positions(end.shape, short))
        value = apply("where", apply(test, reach, length_value(width - 1)), view(given.value, end), 0)
        yield given._replace(value=value, where=tuple(indices_of(compose(region, end))))


def _moves(region: Section) -> list[list[int]]:
    """For each axis of the base, the axes of the region that move along it."""
    long = [axis for axis, n in enumerate(region.shape) if not is_surely(n, 1)]
    return [[axis for axis in long if not is_surely(steps[axis], 0)] for steps in region.steps]


def _as_box(region: Section) -> tuple[Section, Section] | None:
    """The box that the region fills, if it does, and the view of the region that has the axes of that box."""
    moves, rank = _moves(region), len(region.shape)
    lengths, corner, starts, steps = [], [], [0] * rank, [[0] * len(moves) for _ in range(rank)]
    for axis, (start, row, moved) in enumerate(zip(region.starts, region.steps, moves, strict=True)):
        length, step = (region.shape[moved[0]], row[moved[0]]) if moved else (1, 1)
        if len(moved) > 1 or type(step) is not int or abs(step) > 1 or (moved and moves.count(moved) > 1):
            return None
        lengths.append(length)
        corner.append(start if step > 0 else start - length + 1)
        for k in moved:
            starts[k], steps[k][axis] = 0 if step > 0 else length - 1, step
    inverse = Section(tuple(lengths), tuple(starts), tuple(map(tuple, steps)))
    return whole(tuple(lengths))._replace(starts=tuple(corner)), inverse


def _overlapping_axes(region: Section) -> list[int]:
    """Those along which the region may name an element twice, as sliding windows do."""
    moves = _moves(region)
    for steps, moved in zip(region.steps, moves, strict=True):
        shared = [axis for axis in moved if [axis] not in moves]
        if len(shared) > 1 and is_symbolic((steps, region.shape)):
            return shared
        reach = 0
        for step, length in sorted((abs(steps[axis]), region.shape[axis]) for axis in shared):
            if step <= reach:
                return shared
            reach += step * (length - 1)
    return []
