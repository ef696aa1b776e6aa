"""The derivative of each kind of node, written once: its tangent, given those of its operands.

A tangent is built from linear nodes alone, so reverse mode is its transpose. None stands for zero.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, singledispatch
from math import log, prod
from typing import Any, TypeAlias

from ..ir.graph import (
    Carried,
    Constant,
    Empty,
    Gather,
    LibraryCall,
    Map,
    Matmul,
    Node,
    Pick,
    Recurrence,
    Reduce,
    Reshape,
    Scan,
    Scatter,
    Section,
    Slot,
    Update,
    View,
    cast,
    length_value,
    walk,
)
from ..ir.lengths import has_surely, is_surely
from ..ir.ops import OPS
from ..ir.regions import beneath, transpose, view, whole
from ..ir.repeats import Carry, Outcome, Placeholder, Repeat, Steps, closed, new_counter, opened, placeholder_like
from ..ir.rewriting import rewrite
from ..ir.slopes import slope
from ..ir.sorts import Sort
from .algebra import (
    apply,
    backwards,
    converted,
    is_inexact,
    positions,
    real_dtype,
    sliced,
    spread,
    sum_of,
    summed,
    times,
    with_axes,
    zeros_like,
)
from .marks import ZERO_WINS, Custom, NoDerivative, Opaque, StopGradient, Tag, zero_wins

Changes: TypeAlias = Sequence[Node | None]


def operands_of(node: Node) -> Sequence[Node]:
    """A result of a library call or of a recurrence is differentiated as a function of that one's operands."""
    is_result = isinstance(node, Pick | Carried) and isinstance(node.operands[0], LibraryCall | Recurrence)
    return node.operands[0].operands if is_result else node.operands


def varying_operands(node: Node) -> Sequence[Node]:
    """Those that a derivative may pass through."""
    if isinstance(node, Custom):
        return node.inputs
    is_flat = isinstance(node, Map) and node.op in OPS and set(OPS[node.op].slopes.split(", ")) == {"0"}
    if is_flat and not (node.op == "sign" and node.dtype.kind == "c"):  # type: ignore[attr-defined]
        return ()
    return (
        ()
        if isinstance(node, StopGradient) or not (is_inexact(node) or isinstance(node, Repeat))
        else operands_of(node)
    )


class Activity:
    """The nodes between `sources` and `roots` that have a derivative, operands first."""

    def __init__(self, roots: Iterable[Node], sources: Iterable[Node]) -> None:
        self.active = set(sources)
        self.sources, self.order = frozenset(self.active), list[Node]()
        self.expansions: dict[Node, Node] = {}  # the nodes that are differentiated as something simpler
        self.loops: dict[Node, tuple[Steps, list[Carry]]] = {}  # with the carries that have a derivative
        self.extend(roots)

    def extend(self, roots: Iterable[Node], seen: Iterable[Node] = ()) -> None:
        known = self.sources.union(seen)
        for node in walk(roots, lambda node: () if node in known else varying_operands(node)):
            if node in known or node in self.active or self.active.isdisjoint(varying_operands(node)):
                continue
            if isinstance(node, Repeat):
                self.loops[node] = (steps := opened(node)), self.active_carries(steps)
            elif isinstance(node, Outcome) and (loop := self.loops.get(node.operands[0])):
                if loop[0].carries[node.number] not in loop[1]:
                    continue
            elif (simpler := expansion(node)) is not None:
                self.expansions[node] = simpler
                self.extend([simpler], operands_of(node))
            self.active.add(node)
            self.order.append(node)

    def active_carries(self, steps: Steps) -> list[Carry]:
        given = [inner for inner, outer in steps.given.items() if outer in self.active]
        found = [carry for carry in steps.carries if carry.start in self.active]
        while True:
            reached = Activity(steps.roots, [*given, *(carry.current for carry in found)]).active
            more = [carry for carry in steps.carries if carry in found or carry.next in reached]
            if more == found:
                return found
            found = more


@singledispatch
def expansion(node: Node) -> Node | None:
    """The same value in other nodes, if the node is to be differentiated so."""
    return None


@expansion.register
def _(node: Map) -> Node | None:
    """The square of a root, as of a norm or a distance, is smooth at 0 although the root is not."""
    if (base := _base_of_square(node)) is None or not (isinstance(root := beneath(base), Map) and root.op == "sqrt"):
        return None
    return spread(view(root.operands[0], base.region) if isinstance(base, View) else root.operands[0], node.shape)


def _base_of_square(node: Node) -> Node | None:
    match node:
        case Map(op="square", operands=(base,)):
            return base
        case Map(op="multiply", operands=(base, other)) if base is other:
            return base
        case Map(op="power", operands=(base, power)) if isinstance(two := beneath(power), Constant) and two.value == 2:
            return base
    return None


def _is_count(node: Node) -> bool:
    node = beneath(node)
    return isinstance(node, Constant) or (
        isinstance(node, Map) and node.op == "cast" and not is_inexact(node.operands[0])
    )


def _is_sum_of_squares(root: Node) -> bool:
    """Or a multiple of one, such as their mean."""

    def terms(node: Node) -> Sequence[Node]:
        if isinstance(node, View) or (isinstance(node, Map | Reduce) and node.op in ("add", "cast")):
            return node.operands
        is_scaled = isinstance(node, Map) and node.op == "divide" and _is_count(node.operands[1])
        return node.operands[:1] if is_scaled else ()

    return root.dtype.kind == "f" and all(terms(x) or _base_of_square(x) for x in walk([root], terms))


@expansion.register
def _(node: Scan) -> Node | None:
    if node.op == "add" or has_surely(node.shape, 0):
        return None
    (terms,), length = node.operands, node.shape[node.axis]
    counter, result = new_counter(length - 1), placeholder_like(node)
    before, here = (sliced(node.shape, node.axis, counter.length + k) for k in (0, 1))
    next_result = Update(result, here, Map(node.op, node.dtype, view(result, before), view(terms, here)))
    return closed(Steps(counter, length - 1, length_value(length - 1), (Carry(result, terms, next_result),), {}))[0]


@expansion.register
def _(node: Carried) -> Node | None:
    return _as_loop(node.operands[0])[node.number]


@lru_cache(maxsize=8)  # so that the values which one recurrence carries share a loop
def _as_loop(recurrence: Recurrence) -> list[Node]:
    shape, axis, count = recurrence.shape, recurrence.axis, len(recurrence.step)
    counter, length = new_counter(shape[axis]), shape[axis]
    here, operands = sliced(shape, axis, counter.length), [spread(each, shape) for each in recurrence.operands]
    starts = [view(each, sliced(shape, axis, 0)) for each in operands[:count]]
    values = [*map(placeholder_like, starts), *(view(each, here) for each in operands[count:])]

    def on_values(node: Node) -> Node:
        if isinstance(node, Slot):
            return values[node.number]
        return Map(node.op, node.dtype, *node.operands) if isinstance(node, Map) else node

    nexts = [spread(each, here.shape) for each in rewrite(list(recurrence.step), on_values)]
    results = [Placeholder(each.dtype, shape) for each in nexts]
    stacks = [Carry(x, Empty(x.dtype, shape), Update(x, here, each)) for x, each in zip(results, nexts, strict=True)]
    return closed(Steps(counter, length, length_value(length), (*stacks, *map(Carry, values, starts, nexts)), {}))[
        :count
    ]


@expansion.register
def _(node: Sort) -> Node | None:
    return _picked_in_order(node, whole(node.shape))


@expansion.register
def _(node: View) -> Node | None:
    """Only the ranks that are read need their positions found."""
    return _picked_in_order(sort, node.region) if isinstance(sort := node.operands[0], Sort) else None


def _picked_in_order(sort: Sort, region: Section) -> Node:
    order = Sort("argsort", sort.operands[0], sort.axis, is_stable=True)
    indices = (order if axis == sort.axis else positions(sort.shape, axis) for axis in range(len(sort.shape)))
    return Gather(sort.operands[0], *(view(spread(index, sort.shape), region) for index in indices))


@singledispatch
def tangent(node: Node, changes: Changes) -> Node | None:
    """It has the node's dtype, and broadcasts to its shape. `changes` have their operands' shapes."""
    raise NoDerivative(node, f"a step of the kind {type(node).__name__}")


@tangent.register
def _(node: Opaque, changes: Changes) -> Node | None:
    if any(changes[1:]):
        raise NoDerivative(node, "")
    return changes[0]


@tangent.register
def _(node: Tag, changes: Changes) -> Node | None:
    return changes[0]


@tangent.register(View)
@tangent.register(Reshape)
@tangent.register(Gather)
@tangent.register(Update)
@tangent.register(Scan)
def _linear(node: Node, changes: Changes) -> Node | None:
    pairs = zip(node.operands, changes, strict=True)
    return node.with_operands(tuple(change or (zeros_like(x) if is_inexact(x) else x) for x, change in pairs))


@tangent.register
def _(node: Matmul, changes: Changes) -> Node | None:
    (left, right), (of_left, of_right) = node.operands, changes
    return sum_of(filter(None, [of_left and Matmul(of_left, right), of_right and Matmul(left, of_right)]))


@tangent.register
def of_row(node: Map, changes: Changes, multiply: Callable[[Node, Any], Node] = times) -> Node | None:
    if node.op in ("conjugate", "sign") and node.dtype.kind == "c":  # no slope can say these
        return _not_analytic(node, changes[0])  # type: ignore[arg-type]
    if node.op == ZERO_WINS:
        (left, right), (of_left, of_right) = node.operands, changes
        return sum_of(filter(None, [of_left and zero_wins(of_left, right), of_right and zero_wins(left, of_right)]))
    if not OPS[node.op].slopes:
        raise NoDerivative(node, node.op)
    terms = []
    for position, change in enumerate(changes):
        if change and (found := slope(node.op, position, node.operands, node, apply)):
            if node.op == "sqrt" and _is_sum_of_squares(node.operands[0]):  # a norm, whose kink is that of `hypot`
                found = found._replace(factor=apply("where", apply("equal", node, 0), 0, found.factor))
            term = converted(multiply(change, found.factor), node.dtype)
            terms.append(term if found.chosen is True else apply("where", found.chosen, term, 0))
    return sum_of(terms) if terms else None


def _not_analytic(node: Map, change: Node) -> Node:
    mirrored = Map("conjugate", node.dtype, change)
    if node.op == "conjugate":
        return mirrored
    size = Map("absolute", real_dtype(node.dtype), node.operands[0])
    scale = apply("where", apply("equal", size, 0), 0, apply("divide", 0.5, size))
    return times(sum_of([change, times(mirrored, times(times(node, node), -1))]), scale)


@tangent.register
def _(node: Reduce, changes: Changes) -> Node | None:
    (terms,), (change,), result = node.operands, changes, with_axes(node, node.axes)
    assert change is not None
    if node.op == "add":
        return node.with_operands((change,))
    if node.op in _EXTREMES:
        is_chosen = _is_extreme(node.op, terms, result)
        shares = apply("reciprocal", summed(cast(is_chosen, real_dtype(node.dtype)), node.axes))
        return times(summed(apply("where", is_chosen, change, 0), node.axes), shares)
    if node.op not in _WEIGHTS:
        raise NoDerivative(node, f"{node.op}.reduce")
    return summed(times(change, _WEIGHTS[node.op](terms, result, node.axes)), node.axes)


_EXTREMES = ("maximum", "minimum", "fmax", "fmin")


def _is_extreme(op: str, terms: Node, result: Node) -> Node:
    is_equal = apply("equal", terms, result)
    return is_equal if op in ("fmax", "fmin") else apply("logical_or", is_equal, apply("isnan", terms))


def _product_of_others(terms: Node, result: Node, axes: Sequence[int]) -> Node:
    """With no division, so that it is right where a factor is zero."""
    order = (*(axis for axis in range(len(terms.shape)) if axis not in axes), *axes)
    moved, last = transpose(terms, order), len(order) - len(axes)
    rows = moved if len(axes) == 1 else Reshape(moved, (*moved.shape[:last], prod(moved.shape[last:])))
    if is_surely(length := rows.shape[last], 0):
        return terms

    def before(factors: Node) -> Node:
        earlier = view(factors, sliced(rows.shape, last, 0, length - 1))
        ones = spread(Constant(1, rows.dtype), rows.shape)
        return Scan("multiply", Update(ones, sliced(rows.shape, last, 1, length - 1), earlier), last)

    others = times(before(rows), backwards(before(backwards(rows, last)), last))
    others = others if len(axes) == 1 else Reshape(others, moved.shape)
    return transpose(others, tuple(map(order.index, range(len(order)))))


def _softmax(terms: Node, result: Node, scale: float = 1) -> Node:
    return apply("exp", times(apply("subtract", terms, result), scale))


# The slope of a reduction with respect to each of its terms.
_WEIGHTS: dict[str, Callable[[Node, Node, Any], Node]] = {
    "multiply": _product_of_others,
    "logaddexp": lambda terms, result, _: _softmax(terms, result),
    "logaddexp2": lambda terms, result, _: _softmax(terms, result, log(2)),
    "hypot": lambda terms, result, _: apply("divide", terms, apply("where", apply("equal", result, 0), 1, result)),
}


@tangent.register
def _(node: Scatter, changes: Changes) -> Node | None:
    if node.op in ("add", "subtract", "copy", "pack"):
        return _linear(node, changes)
    if node.op in ("multiply", "divide"):
        return _of_scattered_product(node, changes)
    if node.op not in _EXTREMES:
        raise NoDerivative(node, f"{node.op}.at")
    base, value, *indices = node.operands
    stays, wins = _is_extreme(node.op, base, node), _is_extreme(node.op, value, gathered(node, indices, 0))

    def total(old: Node, new: Node) -> Node:
        return Scatter("add", apply("where", stays, old, 0), apply("where", wins, new, 0), *indices)

    one = Constant(1, node.dtype)
    shares = apply("reciprocal", total(one, one))
    return times(total(changes[0] or zeros_like(base), changes[1] or zeros_like(value)), shares)


def _of_scattered_product(node: Scatter, changes: Changes) -> Node:
    """Factors of zero are kept out of the division: each one's slope is the product of all the others."""
    (base, value, *indices), (of_base, of_value) = node.operands, changes[:2]
    ones, zeros = spread(Constant(1, node.dtype), node.shape), zeros_like(node)

    def added(terms: Node) -> Node:
        return Scatter("add", zeros, spread(terms, node.domain), *indices)

    terms = [times(of_base, Scatter(node.op, ones, value, *indices))] if of_base else []
    if of_value and node.op == "divide":
        terms.append(times(added(times(of_value, apply("reciprocal", value))), times(node, -1)))
    elif of_value:
        vanishes = apply("equal", value, 0)
        safe, zero = apply("where", vanishes, 1, value), apply("where", vanishes, value, 1)
        of_others = added(apply("where", vanishes, 0, times(of_value, apply("reciprocal", safe))))
        is_lone = apply("equal", gathered(count := added(cast(vanishes, node.dtype)), indices, 0), 1)
        # Beside one other zero, the slope is that zero, which the second derivative must see.
        partner = apply("subtract", gathered(added(apply("where", vanishes, value, 0)), indices, 0), value)
        weight = apply("where", is_lone, 1, apply("where", apply("equal", gathered(count, indices, 0), 2), partner, 0))
        of_zeros = added(apply("where", vanishes, times(of_value, weight), 0))
        inner = sum_of([times(of_others, Scatter("multiply", ones, zero, *indices)), of_zeros])
        terms.append(times(inner, Scatter("multiply", base, safe, *indices)))
    return sum_of(terms)


def gathered(table: Node, indices: Sequence[Node], otherwise: Any) -> Node:
    """`table[indices]`, with `otherwise` where an index lies outside its axis."""
    if 0 in table.shape:
        return Constant(otherwise, table.dtype)
    pairs = list(zip(indices, table.shape, strict=True))
    clipped = [apply("clip", index, 0, length_value(length - 1)) for index, length in pairs]
    found: Node = Gather(table, *clipped) if indices else table
    for (index, _), inside in zip(pairs, clipped, strict=True):
        found = apply("where", apply("equal", index, inside), found, otherwise)
    return found
