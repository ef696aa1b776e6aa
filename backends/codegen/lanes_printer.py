"""Spells a loop whose steps share the lanes of vectors. A jump parks its lanes at the label; a mask has the rest."""

from __future__ import annotations

from contextlib import ExitStack, nullcontext
from itertools import groupby
from typing import Literal

from ...kernels.ir.graph import BOOL, INDEX, Constant, DType, LengthValue, Map, Node, length_value
from ...kernels.ir.lengths import Integer
from ...kernels.ir.ops import identity
from ...kernels.loops.lanes import Lanes
from ...kernels.loops.roles import cost_of
from ...kernels.loops.routine import (
    Allocate,
    Bail,
    Block,
    Jump,
    Label,
    Loop,
    Read,
    Reduction,
    SetVariable,
    Statement,
    Store,
    Variable,
    expanded,
    reads_of,
    statements,
    variable_of,
    variables_in,
)
from .c_ops import type_name
from .serial_printer import SerialPrinter, declared

WORTH_SKIPPING = 25  # cycles of work, when no lane is active
SMALL_BODY, LARGE_BODY = 20, 80  # statements


def combined(reduction: Reduction, total: Node, part: Node) -> Node:
    """The value of a reduction that has come to `total`, after the steps that gave `part`."""
    if reduction.op == "set":
        assert reduction.constant is not None
        return Map("where", total.dtype, Map("equal", BOOL, part, reduction.constant), part, total)
    if reduction.op in ("greater", "less"):
        return Map("where", total.dtype, Map(reduction.op, BOOL, part, total), part, total)
    return Map(reduction.op, total.dtype, total, part)


def start_of(reduction: Reduction) -> Node:
    """What a share of the steps starts from."""
    if reduction.op in ("set", "greater", "less"):
        return reduction.variable
    return Constant(identity(reduction.op, reduction.variable.dtype), reduction.variable.dtype)


def vectors_in_flight(lanes: Lanes) -> int:
    """A step that waits for its own results goes faster beside others."""
    loop = lanes.loop
    inside = list(statements(loop.body))
    elements = [s.target if type(s) is Store else s.value for s in inside if isinstance(s, SetVariable | Store)]
    if any(type(each) is Read and lanes.access(each).pattern in ("strided", "scattered") for each in elements):
        return 1
    if len(inside) > LARGE_BODY or not (loop.reductions or any(type(each) is Loop for each in inside)):
        return 1
    most = 4 if len(inside) <= SMALL_BODY and not any(type(each) is Jump for each in inside) else 2
    most = max(1, most // max(1, len(loop.reductions)))
    return max(1, min(most, loop.trips // lanes.width)) if type(loop.trips) is int else most


class LanesPrinter:
    def __init__(self, text: SerialPrinter, lanes: Lanes) -> None:
        assert lanes.loop.counter is not None
        self.text, self.names, self.lanes, self.width = text, text.names, lanes, lanes.width
        self.counter, self.most = lanes.loop.counter, vectors_in_flight(lanes)
        self.mask = Variable(BOOL)
        self.copies = range(self.most)
        self.active: Literal["all", "first", "any"] = "all"  # which lanes the statements at hand are for
        self.entry: Literal["all", "first"] = "all"  # those of the step as a whole
        self.count = ""
        self.parked: dict[Label, Variable] = {}
        self.thinning = 0  # the loops around here that lanes drop out of
        self.declared: dict[Variable, None] = {}

    def loop(self, first: str, end: str) -> None:
        text, loop, width = self.text, self.lanes.loop, self.width
        counter, inside = text.name(variable_of(self.counter), "i"), list(statements(loop.body))
        with text.braces():
            top = len(text.lines)
            for reduction in loop.reductions:
                self.assign(reduction.variable, start_of(reduction), is_uniform=True)
            text.emit(f"{counter} = {first};")
            has_masks = any(type(each) is Jump for each in inside)
            is_whole = type(loop.trips) is int and not loop.trips % (self.most * width) and first == "0"
            if is_whole or self.most > 1 or (len(inside) <= LARGE_BODY and not has_masks):
                step = self.most * width
                with text.braces(f"if ({counter} + {step} <= {end})") if loop.reductions else nullcontext():
                    with text.braces(f"for (; {counter} + {step} <= {end}; {counter} += {step})"):
                        self.step("all")
                    self.copies = range(1)
                    for reduction in loop.reductions:
                        self.absorb(reduction, [self.name(reduction.variable, k) for k in range(1, self.most)])
            self.copies = range(1)
            if not is_whole:
                self.count = f"{end} - {counter}"
                with text.braces(f"for (; {counter} < {end}; {counter} += {width})"):
                    self.step("first")
            for reduction in loop.reductions:
                self.fold(reduction)
            text.lines[top:top] = [f"{'    ' * text.depth}{line}" for line in self.declarations()]

    def declarations(self) -> list[str]:
        by_type: dict[str, list[str]] = {}
        for variable in self.declared:
            names = (f"{self.name(variable, copy)} = {{0}}" for copy in range(self.most))
            by_type.setdefault(type_name(variable.dtype, self.width), []).extend(names)
        return declared(by_type)

    def step(self, active: Literal["all", "first"]) -> None:
        self.active = self.entry = active
        lanes = self.call("first_lanes", BOOL, self.count) if active == "first" else self.call("splat", BOOL, "1")
        for copy in self.copies:
            self.text.emit(f"{self.name(self.mask, copy)} = {lanes};")
        self.block(self.lanes.loop.body)

    def absorb(self, reduction: Reduction, vectors: list[str]) -> None:
        """Combines each of these with the reduction's first vector."""
        variable, other = reduction.variable, Variable(reduction.variable.dtype)
        self.active, self.lanes = "all", self.lanes._replace(varying=self.lanes.varying | {other})
        for vector in vectors:
            self.text.emit(f"{self.name(other, 0)} = {vector};")
            self.assign(variable, combined(reduction, variable, other))

    def fold(self, reduction: Reduction) -> None:
        variable, dtype, part = reduction.variable, reduction.variable.dtype, Variable(reduction.variable.dtype)
        vector = self.name(variable, 0)
        if reduction.op == "logical_or":
            value = self.any_of([vector])
        else:
            distances = (self.width >> k for k in range(1, self.width.bit_length()))
            self.absorb(reduction, [self.call("swap_lanes", dtype, vector, str(distance)) for distance in distances])
            value = self.text.first_lane(dtype, self.width, vector)
        self.text.emit(f"{self.text.name(part)} = {value};")
        self.text.assign(variable, combined(reduction, variable, part))

    # Values

    def name(self, variable: Variable, copy: int) -> str:
        self.declared[variable] = None
        return f"{self.names(variable, 'mask' if variable is self.mask else '')}_{copy}"

    def call(self, name: str, dtype: DType, *arguments: str) -> str:
        return self.names.primitive(name, dtype, self.width, *arguments)

    def varies(self, node: Node) -> bool:
        found = reads_of([node])
        return not (found.isdisjoint(self.lanes.varying) and found.isdisjoint(self.lanes.private))

    def leaf(self, node: Node, copy: int) -> str:
        if isinstance(node, Variable) and node in self.lanes.varying and node is not self.counter.source:
            return self.name(node, copy)
        return self.text.vector(node.dtype, self.width, self.value(node, copy))

    def value(self, node: Node, copy: int) -> str:
        if not self.varies(node):
            return self.text.splat(node.dtype, self.width, self.text.leaf(node))
        if node is self.counter.source:
            first = f"{self.text.name(variable_of(self.counter))} + {copy * self.width}"
            return f"{self.call('lanes', INDEX)} + ({first})"
        if type(node) is LengthValue:
            return self.value(expanded(node.length), copy)
        if type(node) is Read:
            return self.load(node, copy)
        if type(node) is Map:
            return self.names.applied(node, self.width, [self.leaf(operand, copy) for operand in node.operands])
        return self.leaf(node, copy)

    def assign(self, target: Variable, node: Node, is_uniform: bool = False) -> None:
        is_total = any(target is each.variable for each in self.lanes.loop.reductions)
        is_masked = (self.active == "any" and target in self.lanes.merged) or (self.active == "first" and is_total)
        for copy in self.copies:
            name = self.name(target, copy)
            value = (
                self.text.splat(node.dtype, self.width, self.text.leaf(node)) if is_uniform else self.value(node, copy)
            )
            value = self.call("select", target.dtype, self.name(self.mask, copy), value, name) if is_masked else value
            self.text.emit(f"{name} = {value};")

    # Memory

    def address(self, element: Read, stride: Integer, copy: int) -> str:
        """Of the first lane's element."""
        offset = element.offset * self.most * self.width if element.memory in self.lanes.private else element.offset
        return f"{self.text.name(element.memory)} + ({self.text.length(offset + stride * copy * self.width)})"

    def offsets(self, element: Read, copy: int) -> str:
        offsets = self.leaf(length_value(element.offset), copy)
        if element.memory not in self.lanes.private:
            return offsets
        return f"{offsets} * {self.most * self.width} + {self.call('lanes', INDEX)} + {copy * self.width}"

    def load(self, element: Read, copy: int) -> str:
        (pattern, stride), dtype, mask = self.lanes.access(element), element.dtype, self.name(self.mask, copy)
        if pattern == "scattered":
            return self.call("gather_masked", dtype, self.text.name(element.memory), self.offsets(element, copy), mask)
        address, is_private = self.address(element, stride, copy), element.memory in self.lanes.private
        if self.active == "any" and not is_private:
            return self.call("load_masked", dtype, address, self.text.length(stride), mask)
        count = str(self.width) if self.active == "all" or is_private else self.count
        if pattern == "contiguous":
            return self.call("load", dtype, address, count)
        return self.call("load_strided", dtype, address, self.text.length(stride), count)

    def store(self, element: Read, node: Node, copy: int) -> None:
        (pattern, stride), dtype, mask = self.lanes.access(element), element.dtype, self.name(self.mask, copy)
        text, value = self.text, self.leaf(node, copy)
        is_noted = text.may_undo and element.memory in text.shared
        if pattern == "scattered":
            place = text.name(element.memory), self.offsets(element, copy)
            scatter = self.call("scatter_masked", dtype, "worker" if is_noted else "0", *place, value, mask)
            return text.emit(f"if ({scatter}) goto done;")
        address, step = self.address(element, stride, copy), text.length(stride)
        if is_noted:
            text.emit(f"if ({self.call('note_masked', dtype, 'worker', address, step, mask)}) goto done;")
        count = str(self.width) if self.active == "all" or element.memory in self.lanes.private else self.count
        if self.active == "any":
            text.emit(self.call("store_masked", dtype, address, step, value, mask) + ";")
        elif pattern == "contiguous":
            text.emit(self.call("store", dtype, address, value, count) + ";")
        else:
            text.emit(self.call("store_strided", dtype, address, step, value, count) + ";")

    # Control

    def any_of(self, masks: list[str]) -> str:
        return f"any_{type_name(BOOL, self.width)}({' | '.join(masks)})"

    def any_active(self) -> str:
        return self.any_of([self.name(self.mask, copy) for copy in self.copies])

    def block(self, block: Block) -> None:
        for steers, group in groupby(block, key=lambda each: isinstance(each, Jump | Label)):
            run = tuple(group)
            with ExitStack() as guard:
                if not steers and self.active == "any" and self.needs_a_lane(run):
                    guard.enter_context(self.text.braces(f"if ({self.any_active()})"))
                for each in run:
                    self.statement(each)

    def needs_a_lane(self, run: Block) -> bool:
        """A load that is the same for all lanes is safe only if one of them makes it."""
        loads = (each.value for each in run if type(each) is SetVariable and type(each.value) is Read)
        is_unsafe = any(not self.varies(load) or load.memory in self.lanes.private for load in loads)
        return is_unsafe or any(isinstance(each, Loop | Allocate) for each in run) or cost_of(run) >= WORTH_SKIPPING

    def statement(self, statement: Statement) -> None:
        match statement:
            case SetVariable(target, value) if target in self.lanes.varying:
                self.assign(target, value)
            case SetVariable(target, value):
                self.text.assign(target, value)
            case Allocate(target, size):
                self.text.allocate(target, size, self.most * self.width)
            case Store(target, value):
                for copy in self.copies:
                    self.store(target, value, copy)
            case Bail(checkpoint, condition):
                self.text.bail(checkpoint, self.any_of(self.lanes_where(condition)))
            case Jump(label, condition, outcome):
                self.park(
                    self.parking(label), condition if outcome or not condition else Map("logical_not", BOOL, condition)
                )
            case Label() if statement in self.parked:
                self.unpark(self.parked.pop(statement))
            case Loop():
                self.inner_loop(statement)

    def lanes_where(self, condition: Node | None) -> list[str]:
        masks = [self.name(self.mask, copy) for copy in self.copies]
        return masks if condition is None else [f"({m} & {self.leaf(condition, k)})" for k, m in enumerate(masks)]

    def parking(self, label: Label) -> Variable:
        """It is empty until a jump fills it: lanes are taken out of it again at the label."""
        return self.parked.setdefault(label, Variable(BOOL))

    def park(self, place: Variable, condition: Node | None) -> None:
        for copy, leaving in enumerate(self.lanes_where(condition)):
            parked, mask = self.name(place, copy), self.name(self.mask, copy)
            self.text.emit(f"{parked} |= {leaving};", f"{mask} ^= {leaving};")
        self.active = "any"

    def unpark(self, place: Variable) -> None:
        for copy in self.copies:
            parked = self.name(place, copy)
            self.text.emit(f"{self.name(self.mask, copy)} |= {parked};", f"{parked} = {self.call('splat', BOOL, '0')};")
        self.active = "any" if self.parked or self.thinning else self.entry

    def inner_loop(self, loop: Loop) -> None:
        inside = list(statements(loop.body))
        labels = {each for each in inside if type(each) is Label}
        is_uneven = not self.lanes.varying.isdisjoint(variables_in(loop.trips))
        thins = is_uneven or any(type(each) is Jump and each.label not in labels for each in inside)
        self.thinning += thins
        after = self.names.new("label") if thins else None
        self.active, finished = "any" if thins else self.active, Variable(BOOL)
        with self.text.steps(loop, end="(1ll << 62)" if is_uneven else None):
            if is_uneven and loop.counter:
                self.park(finished, Map("less_equal", BOOL, length_value(loop.trips), variable_of(loop.counter)))
            if thins:
                self.text.emit(f"if (!{self.any_active()}) goto {after};")
            self.block(loop.body)
        self.thinning -= thins
        if thins:
            self.text.emit(f"{after}:;")
            self.unpark(finished)
