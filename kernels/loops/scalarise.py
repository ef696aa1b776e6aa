"""Turns array statements into loops over elements, and every value into one operation on variables."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, TypeAlias

import numpy as np

from ..ir.graph import (
    BOOL,
    INDEX,
    Constant,
    Empty,
    Gather,
    Iota,
    LengthValue,
    Map,
    Matmul,
    Node,
    Reduce,
    Reshape,
    Scan,
    Section,
    Update,
    View,
    Zeros,
    cast,
    length_value,
    walk,
)
from ..ir.lengths import Integer, atoms_of, example, is_surely, least, proves, symbol
from ..ir.ops import identity
from ..ir.rewriting import rewrite, rewrite_from
from ..ir.target import Target
from ..passes.powers import reduce_power
from ..passes.widening import is_too_narrow, widened
from .bounds import are_apart, subscripts
from .inlining import inlined_arrays, region_within
from .routine import (
    Aliases,
    Allocate,
    Append,
    Bail,
    Block,
    Checkpoint,
    Compute,
    Define,
    Jump,
    Label,
    Loop,
    Memory,
    Read,
    Routine,
    SetVariable,
    Statement,
    Store,
    Variable,
    plain,
)

Index: TypeAlias = tuple[Integer, ...]
Known: TypeAlias = dict[Node, Node]  # the variable that holds each value, on every path to here

FEW_ELEMENTS = 4
ROWS = 4  # of a matrix product, that are made together
SUM_BLOCK = 1024  # terms of a long float sum that are added up before they join the total
_SINGLE, _DOUBLE = np.dtype(np.float32), np.dtype(np.float64)


def scalarise(routine: Routine, target: Target) -> Routine:
    return routine._replace(body=_Scalariser(routine, target).block(routine.body))


class _Scalariser:
    def __init__(self, routine: Routine, target: Target) -> None:
        self.routine, self.target, self.aliases = routine, target, Aliases(routine)
        self.inlined = inlined_arrays(routine, self.aliases)
        self.out: list[Statement] = []
        self.known: Known = {}
        self.arriving: dict[Label, Known] = {}
        self.is_reached = True

    def block(self, statements: Block) -> Block:
        return self.nested(lambda: list(map(self.statement, statements)))

    def nested(self, emit: Callable[[], Any]) -> Block:
        before = self.out, self.known, self.is_reached
        self.out, self.known = [], dict(self.known)
        emit()
        body, (self.out, self.known, self.is_reached) = tuple(self.out), before
        return body

    def statement(self, statement: Statement) -> None:
        match statement:
            case Compute(value):
                self.number(value)
            case SetVariable(target, value):
                self.out.append(SetVariable(target, self.operation(self.prepared(value, is_outermost=True))))
            case Define(target, value) if target.memory not in self.inlined:
                self.define(target, self.prepared(value))
            case Store(target, value):
                self.store(target, self.apart_from(target, self.prepared(value)))
            case Jump(label, condition):
                self.out.append(statement._replace(condition=condition and self.number(condition)))
                self.arrive(label)
                self.is_reached = condition is not None
            case Bail(checkpoint, condition):
                self.out.append(Bail(checkpoint, condition and self.number(condition)))
                self.is_reached = condition is not None
            case Label():
                self.arrive(statement)
                self.known, self.is_reached = self.arriving.pop(statement, {}), True
                self.out.append(statement)
            case Loop():
                self.out.append(statement._replace(body=self.block(statement.body)))
                self.is_reached = statement.counter is not None
            case Checkpoint(number, values):
                found: list[Node] = []
                body = self.nested(lambda: found.extend(self.handed_over(values)))
                self.out.append(Checkpoint(number, tuple(found), body))
            case Append(form, values):
                self.out.append(Append(form, tuple(map(self.number, values))))

    def arrive(self, label: Label) -> None:
        if self.is_reached:
            others = self.arriving.get(label, self.known)
            self.arriving[label] = {node: held for node, held in self.known.items() if others.get(node) is held}

    def handed_over(self, values: Sequence[Node]) -> list[Node]:
        copies: dict[Node, Node] = {}
        for memory in dict.fromkeys(values):
            if type(memory) is Memory and memory in self.inlined:
                whole, value = self.inlined[memory]
                copies[memory] = copy = Memory(memory.dtype)
                self.define(Read(copy, 0, whole.shape, whole.strides), self.prepared(value))
        return [copies.get(value) or self.number(value) for value in values]

    # Numbers

    def number(self, node: Node) -> Node:
        """A leaf with the value of a 0-d node."""
        if isinstance(node, Variable | Constant | LengthValue):
            return plain(node)
        if node not in self.known and type(node) is Map:
            roots: list[Node] = [node]
            for each in walk(roots, lambda n: n.operands if type(n) is Map and n not in self.known else ()):
                if type(each) is Map and each not in self.known:
                    self.known[each] = self.held(self.operation(each))
        return self.known[node] if type(node) is Map else self.element(self.prepared(node, is_outermost=True), ())

    def operation(self, node: Node) -> Node:
        """One operation on leaves, with the value of a 0-d node."""
        if not node.operands or isinstance(node, View | Reduce | Gather | Reshape):
            return node if not node.operands and not isinstance(node, Empty) else self.element(node, ())
        node = node.with_operands(tuple(map(self.number, node.operands)))
        if type(node) is Map and node.op == "power" and type(exponent := node.operands[1]) is Constant:
            cheaper = reduce_power(node.operands[0], exponent, self.target.has_fma)
            return node if cheaper is None else self.number(cheaper)
        return self.number(widened(node)) if type(node) is Map and is_too_narrow(node) else node

    def held(self, node: Node) -> Node:
        if isinstance(node, Variable | Constant | LengthValue):
            return node
        self.out.append(SetVariable(variable := Variable(node.dtype), node))
        return variable

    # Arrays

    def prepared(self, root: Node, is_outermost: bool = False, is_operand: bool = False) -> Node:
        """The same value, once its numbers have been worked out, and whatever its elements would share stored."""

        def rule(old: Node, node: Node) -> Node:
            if type(node) is Read and node.memory in self.inlined:
                whole, value = self.inlined[node.memory]
                region = region_within(whole, node)
                assert region is not None
                node = viewed(_spread(self.prepared(value, is_operand=True), whole.shape), region)
            elif isinstance(node, Scan | Update | Reshape):
                node = self.stored(node)
            elif isinstance(node, Map | Gather | Matmul | View):
                node = node.with_operands(tuple(self.unless_repeated(node, k) for k in range(len(node.operands))))
            if (
                isinstance(node, Matmul | Reduce)
                and (old is not root or is_operand)
                and not proves(FEW_ELEMENTS - prod(node.shape))
            ):
                node = self.stored(node)  # so that what follows may have lanes, whichever loop of this has
            return node if node.shape or is_outermost or isinstance(node, Empty) else self.element(node, ())

        if type(root) is Map and not root.shape:
            return self.number(root)
        return rewrite_from([root], rule)[0]

    def unless_repeated(self, node: Node, k: int) -> Node:
        operand = node.operands[k]
        if not any(each.shape and isinstance(each, Map | Reduce | Matmul) for each in walk([operand])):
            return operand
        if type(node) is Matmul:
            is_repeated = not is_surely(node.shape[-1 - k], 1) or len(operand.shape) < len(node.shape)
        else:
            is_repeated = example(prod(operand.shape)) < example(prod(node.shape))
        return self.stored(operand) if is_repeated else operand

    def stored(self, node: Node) -> Read:
        """A new dense array with this value. Its operands have been prepared."""
        if type(node) is Reshape:
            return _dense(self.stored(node.operands[0]).memory, node.shape)
        target = _dense(Memory(node.dtype), node.shape)
        self.define(target, node)
        return target

    def define(self, target: Read, value: Node) -> None:
        self.out.append(Allocate(target.memory, prod(target.shape)))
        if type(value) is Update:
            self.store(target, value.operands[0])
            self.store(viewed(target, value.region), value.operands[1])  # type: ignore[arg-type]
        elif type(value) is Scan:
            self.scan(target, value)
        elif type(value) is Matmul and not proves(ROWS - value.shape[-2]):
            self.store_product(target, value)
        elif type(value) is not Empty:
            self.store(target, value)

    def store(self, target: Read, value: Node) -> None:
        def step(index: Index) -> None:
            self.out.append(Store(_element_of(target, index), self.element(value, _broadcast(value.shape, index))))

        self.loops(target.shape, _memory_order(target), step)

    def apart_from(self, target: Read, value: Node) -> Node:
        """The same value, with a copy of whatever storing it in `target` would overwrite before it is read."""
        if not target.shape:
            return value
        pointwise = walk([value], lambda node: node.operands if type(node) is Map else ())
        indirect = set(walk(operand for node in pointwise if type(node) is not Map for operand in node.operands))
        risky = [
            node
            for node in walk([value])
            if type(node) is Read and (node is not target or node in indirect) and self.may_meet(node, target)
        ]
        if sum(example(prod(node.shape)) for node in risky) >= example(prod(value.shape)) and risky:
            return self.stored(value)
        return rewrite([value], lambda node: node, {node: self.stored(node) for node in risky})[0]

    def may_meet(self, one: Read, other: Read) -> bool:
        if one.memory is not other.memory:
            return not self.routine.is_linear and self.aliases.may_overlap(one.memory, other.memory)
        indices = [tuple(symbol(None, 0, [0], [n - 1]) for n in each.shape) for each in (one, other)]
        free = set().union(*map(atoms_of, indices[0] + indices[1]))
        axes = self.routine.axes.get(one.memory, ())
        parts = (subscripts(_element_of(*pair).offset, axes) for pair in zip((one, other), indices, strict=True))
        return not any(are_apart(a, b, free.__contains__) for a, b in zip(*parts, strict=True))

    def loops(
        self, shape: Sequence[Integer], order: Sequence[int], step: Callable[[Index], Any], in_order: bool = False
    ) -> None:
        """Has `step` write the body of loops over the axes in `order`, outermost first. The other axes stay at 0."""

        def level(depth: int, index: Index) -> None:
            if depth == len(order):
                step(index)
            elif is_surely(trips := shape[axis := order[depth]], 1):
                level(depth + 1, index)
            else:
                counter = symbol(Variable(INDEX), example(trips) // 2, [0], [trips - 1])
                body = self.nested(lambda: level(depth + 1, (*index[:axis], counter, *index[axis + 1 :])))
                self.out.append(Loop(body, atoms_of(counter).pop(), trips, in_order=in_order))

        level(0, (0,) * len(shape))

    def element(self, node: Node, index: Index) -> Node:
        """A leaf with the value of one element of a prepared node."""
        found: dict[tuple[Node, Index], Node] = {}

        def at(node: Node, index: Index) -> Node:
            if (node, index) not in found:
                found[node, index] = self.computed(node, index, at)
            return found[node, index]

        return at(node, index)

    def computed(self, node: Node, index: Index, at: Callable[[Node, Index], Node]) -> Node:
        operands = node.operands
        match node:
            case Map():
                return self.number(Map(node.op, node.dtype, *(at(x, _broadcast(x.shape, index)) for x in operands)))
            case Read():
                return self.held(_element_of(node, index))
            case View():
                return at(operands[0], _through(node.region, index))
            case Gather():
                picked = (_as_length(at(x, _broadcast(x.shape, index))) for x in operands[1:])
                return at(operands[0], tuple(picked))
            case Iota():
                return length_value(index[0])
            case Zeros() | Empty():
                return Constant(0, node.dtype)
            case Reduce():
                return self.reduce(node, index)
            case Matmul():
                return self.product(node, [index])[0]
        return self.held(self.operation(node))

    def reduce(self, node: Reduce, index: Index) -> Node:
        (operand,), kept = node.operands, iter(index)
        outer = tuple(0 if axis in node.axes else next(kept) for axis in range(len(operand.shape)))

        def term(inner: Index) -> Node:
            return self.element(operand, _plus(outer, inner))

        if node.op in ("argmax", "argmin"):
            return self.position_of_extreme(node, term)
        reads = [each for each in walk([operand]) if type(each) is Read and len(each.shape) == len(operand.shape)]
        order = [axis for axis in (_memory_order(reads[0]) if reads else node.axes) if axis in node.axes]
        order = order if node.op == "add" else list(node.axes)
        return self.fold(node.op, operand, order, lambda total, inner: Map(node.op, node.dtype, total, term(inner)))

    def product(self, node: Matmul, indices: Sequence[Index]) -> list[Variable]:
        """Several elements of one column, side by side."""
        left, right = node.operands
        totals, column = [self.accumulator(0, node.dtype) for _ in indices], indices[0]

        def step(inner: Index) -> None:
            b = self.element(right, (*_broadcast(right.shape[:-2], column[:-2]), inner[-1], column[-1]))
            for total, index in zip(totals, indices, strict=True):
                a = self.element(left, (*_broadcast(left.shape[:-2], index[:-2]), index[-2], inner[-1]))
                if node.dtype in (_SINGLE, _DOUBLE) and self.target.has_fma:
                    self.out.append(SetVariable(total, Map("fma", node.dtype, a, b, total)))
                else:
                    term = self.number(Map("multiply", node.dtype, a, b))
                    self.out.append(SetVariable(total, Map("add", node.dtype, total, term)))

        self.loops(left.shape, [len(left.shape) - 1], step)
        return totals

    def store_product(self, target: Read, node: Matmul) -> None:
        """A few rows at a time, which share their loads. The last group may repeat a row."""
        *stack, rows, columns = node.shape

        def step(index: Index) -> None:
            indices = [(*index[:-2], least(index[-2] * ROWS + k, rows - 1), index[-1]) for k in range(ROWS)]
            totals = self.product(node, indices)
            self.out += (Store(_element_of(target, each), total) for each, total in zip(indices, totals, strict=True))

        self.loops((*stack, (rows + ROWS - 1) // ROWS, columns), range(len(node.shape)), step)

    def fold(self, op: str, over: Node, order: Sequence[int], step: Callable[[Node, Index], Node]) -> Node:
        """A float sum that may be long is a sum of short ones, which keeps its error near that of a pairwise sum."""
        dtype, shape, axis = over.dtype, over.shape, order[-1]

        def plain(lengths: Sequence[Integer], axes: Sequence[int], shift: Index) -> Node:
            total = self.accumulator(0 if op == "add" else identity(op, dtype), dtype)
            self.loops(
                lengths, axes, lambda inner: self.out.append(SetVariable(total, step(total, _plus(shift, inner))))
            )
            return total

        if op != "add" or dtype.kind not in "fc" or proves(SUM_BLOCK - prod(shape[each] for each in order)):
            return plain(shape, order, (0,) * len(shape))
        total = self.accumulator(0, np.promote_types(dtype, _DOUBLE))

        def add_block(outer: Index) -> None:
            start = outer[axis] * SUM_BLOCK
            lengths = (*shape[:axis], least(shape[axis] - start, SUM_BLOCK), *shape[axis + 1 :])
            part = plain(lengths, [axis], (*outer[:axis], start, *outer[axis + 1 :]))
            self.out.append(SetVariable(total, Map("add", total.dtype, total, self.number(cast(part, total.dtype)))))

        blocks = 1 if proves(SUM_BLOCK - shape[axis]) else (shape[axis] + SUM_BLOCK - 1) // SUM_BLOCK
        self.loops((*shape[:axis], blocks, *shape[axis + 1 :]), order, add_block, in_order=True)
        return self.number(cast(total, dtype))

    def accumulator(self, start: Any, dtype: np.dtype[Any]) -> Variable:
        self.out.append(SetVariable(total := Variable(dtype), Constant(start, dtype)))
        return total

    def position_of_extreme(self, node: Reduce, term: Callable[[Index], Node]) -> Node:
        """The first NaN, or else the first of the extremes."""
        (operand,) = node.operands
        lengths = [n if axis in node.axes else 1 for axis, n in enumerate(operand.shape)]
        best, place = Variable(operand.dtype), self.accumulator(0, INDEX)
        self.out.append(SetVariable(best, term((0,) * len(lengths))))

        def step(inner: Index) -> None:
            value, skip = term(inner), Label()
            loses = Map("less_equal" if node.op == "argmax" else "greater_equal", BOOL, value, best)
            self.statement(Jump(skip, Map("logical_or", BOOL, loses, Map("isnan", BOOL, best))))
            self.out += (
                SetVariable(best, value),
                SetVariable(place, length_value(_element_of(_dense(Memory(INDEX), lengths), inner).offset)),
            )
            self.statement(skip)

        self.loops(lengths, node.axes, step)
        return self.number(cast(place, node.dtype))

    def scan(self, target: Read, node: Scan) -> None:
        def row(outer: Index) -> None:
            total = self.accumulator(identity(node.op, node.dtype), node.dtype)

            def step(inner: Index) -> None:
                index = _plus(outer, inner)
                self.out.append(
                    SetVariable(total, Map(node.op, node.dtype, total, self.element(node.operands[0], index)))
                )
                self.out.append(Store(_element_of(target, index), total))

            self.loops(node.shape, [node.axis], step)

        self.loops(node.shape, [axis for axis in range(len(node.shape)) if axis != node.axis], row)


def _dense(memory: Memory, shape: Sequence[Integer]) -> Read:
    return Read(memory, 0, tuple(shape), tuple(prod(shape[axis + 1 :]) for axis in range(len(shape))))


def _memory_order(array: Read) -> list[int]:
    return sorted(range(len(array.shape)), key=lambda axis: -abs(example(array.strides[axis])))


def _plus(left: Index, right: Index) -> Index:
    return tuple(a + b for a, b in zip(left, right, strict=True))


def _dot(left: Sequence[Integer], right: Sequence[Integer]) -> Integer:
    return sum(a * b for a, b in zip(left, right, strict=True))


def _element_of(array: Read, index: Index) -> Read:
    return Read(array.memory, array.offset + _dot(array.strides, index))


def _through(region: Section, index: Index) -> Index:
    return tuple(start + _dot(steps, index) for start, steps in zip(region.starts, region.steps, strict=True))


def viewed(base: Node, region: Section) -> Node:
    if type(base) is not Read:
        return View(base, region)
    strides = tuple(_dot(base.strides, [steps[k] for steps in region.steps]) for k in range(len(region.shape)))
    return Read(base.memory, _element_of(base, region.starts).offset, region.shape, strides)


def _spread(node: Node, shape: Sequence[Integer]) -> Node:
    """A defined array's value may be one that broadcasts to its shape."""
    extra = len(shape) - len(node.shape)
    if not extra:
        return node
    steps = tuple(tuple(int(k == extra + axis) for k in range(len(shape))) for axis in range(len(node.shape)))
    return View(node, Section(tuple(shape), (0,) * len(steps), steps))


def _broadcast(shape: Sequence[Integer], index: Index) -> Index:
    return tuple(0 if is_surely(n, 1) else i for n, i in zip(shape, index[len(index) - len(shape) :], strict=True))


def _as_length(leaf: Node) -> Integer:
    if isinstance(leaf, LengthValue | Constant):
        return leaf.length if type(leaf) is LengthValue else int(leaf.value)  # type: ignore[union-attr]
    return symbol(leaf, 0, [0])
