"""Writes *resumptions*: the user's own opcodes, made into a function that starts and stops in the middle of them.

A resumption takes a list of two words of the dispatcher's, then a frame's variables and stack. It empties the list, so
that objects die when they would have. It ends as the original does, or returns such a list where it is told to stop.
It has the original's name, file, lines, variables and handlers, so whatever looks at its frame sees the user's.
"""

from __future__ import annotations

import dis
from collections.abc import Callable, Iterable, Iterator
from inspect import CO_VARARGS, CO_VARKEYWORDS
from itertools import accumulate, count, groupby, takewhile
from types import CodeType
from typing import Any, NamedTuple

from bytecode import ConcreteBytecode, ConcreteInstr
from bytecode.concrete import ExceptionTableEntry
from bytecode.instr import UNSET, InstrLocation, opcode_has_argument

from .flow import FlowState, Held, can_hand_over
from .listing import UNBOUND, Bytecode, Handler, Listing, Value
from .reader import VERSION, method_load

_JUMP_IF_FALSE = "POP_JUMP_IF_FALSE" if VERSION >= (3, 12) else "POP_JUMP_FORWARD_IF_FALSE"
_LOAD_CHECKED = "LOAD_FAST_CHECK" if VERSION >= (3, 12) else "LOAD_FAST"
_SUBSCRIPT = Bytecode("BINARY_OP", 26) if VERSION >= (3, 14) else Bytecode("BINARY_SUBSCR")
_ON_SLOTS = {*dis.haslocal, *dis.hasfree}


class EntryPoint(NamedTuple):
    point: int
    handler: Handler | None  # for a signal that is pending as it starts
    raises: bool = False  # the list ends with an error, which is raised at once
    must_run: bool = False  # its instruction is run, even if coming back to it is a stop


class HandOver(NamedTuple):
    words: tuple[Any, Any]  # the first two of the list
    condition: object  # unless it is None, CPython goes on instead whenever it is false


class _Line(NamedTuple):
    """An opcode in its place. Targets are labels: the original's points, or negative numbers."""

    opcode: Bytecode
    positions: dis.Positions
    handler: Handler | None
    target: int | None


def resumption(
    listing: Listing, states: dict[int, FlowState], start: EntryPoint, stop_at: Callable[[int], HandOver | None]
) -> CodeType:
    """`stop_at(point)` gives None if CPython is always to run that instruction."""
    writer = _Writer(listing, states)
    writer.open(start)
    forced = writer.new_label()  # past the hand-over at the start, if it has one
    if start.raises:
        writer.emit("RAISE_VARARGS", 1)
    else:
        writer.emit("JUMP_FORWARD", target=forced if start.must_run else start.point)
    reached = _reached(listing, states, start, stop_at)
    kept = {point for point, hand_over in reached.items() if hand_over is None} - {start.point}
    writer.replacements = dict(_unbound_methods(listing, states, kept))
    for point, hand_over in sorted(reached.items()):
        writer.place(point)
        writer.move_to(point)
        if hand_over is not None:
            writer.hand_over(states[point], hand_over)
        if point == start.point:
            writer.place(forced)
        if _may_run(point, hand_over, start):
            writer.keep(point)
    return writer.assembled()


def _may_run(point: int, hand_over: HandOver | None, start: EntryPoint) -> bool:
    return hand_over is None or hand_over.condition is not None or (start.must_run and point == start.point)


def _reached(
    listing: Listing, states: dict[int, FlowState], start: EntryPoint, stop_at: Callable[[int], HandOver | None]
) -> dict[int, HandOver | None]:
    reached: dict[int, HandOver | None] = {}
    pending = [None if start.raises else start.point, start.handler and start.handler.target]
    while pending:
        if (point := pending.pop()) is None or point in reached:
            continue
        instruction = listing.instructions[point]
        reached[point] = stop_at(point) if can_hand_over(listing, states, point) else None
        if _may_run(point, reached[point], start):
            pending += instruction.target, point + 1 if instruction.falls_through else None
            pending.append(instruction.handler and instruction.handler.target)
    return reached


def _unbound_methods(
    listing: Listing, states: dict[int, FlowState], kept: set[int]
) -> Iterator[tuple[int, tuple[Bytecode, ...]]]:
    """The opcodes that spare a call its bound method, where CPython goes straight on from the load to the call."""
    instructions = listing.instructions
    straight = kept - {each.target for each in instructions}
    for load in kept:
        if opcodes := method_load(listing, load):
            onward = takewhile(lambda k: k in straight and instructions[k].target is None, count(load + 1))
            ends = (k for k in onward if k + 1 in states and len(states[k + 1].stack) == len(states[load].stack))
            if (end := next(ends, None)) is not None and instructions[end].action == "call":
                yield from enumerate(opcodes, load)


class _Writer:
    def __init__(self, listing: Listing, states: dict[int, FlowState]) -> None:
        self.listing, self.states = listing, states
        self.lines: list[_Line] = []
        self.replacements: dict[int, tuple[Bytecode, ...]] = {}  # for the opcodes of some points
        self.labels: dict[int, int] = {}  # the line that each stands before
        self.positions, self.handler = dis.Positions(), listing.instructions[0].handler
        self.shift = int(not listing.code.co_varnames)  # the list needs a variable to arrive in, ahead of any cells

    def move_to(self, point: int) -> None:
        self.positions, self.handler = self.listing.instructions[point].positions, None

    def emit(self, name: str, argument: int | Value = 0, target: int | None = None) -> None:
        if isinstance(argument, int) and dis.opmap[name] in _ON_SLOTS:
            argument += self.shift
        self.lines.append(_Line(Bytecode(name, argument), self.positions, self.handler, target))

    def new_label(self) -> int:
        self.labels[label := -1 - len(self.labels)] = -1
        return label

    def place(self, label: int) -> None:
        self.labels[label] = len(self.lines)

    def open(self, start: EntryPoint) -> None:
        """Puts the list's values in the frame. No signal is handled until they are there."""
        state, first = self.states[start.point], -self.shift
        self.move_to(start.point)
        self.positions = dis.Positions(*[self.listing.line(start.point)] * 2)
        self.emit("LOAD_FAST", first)
        self.emit("DELETE_FAST", first)
        for slot in self.listing.cells:  # `locals()` looks into a cell only if this opcode has made one
            self.emit("MAKE_CELL", slot)
        # The list stays on top of the stack, and each value goes beneath it or into its variable.
        numbers = count(2)
        for slot in state.slots:
            self.fetch(next(numbers))
            self.store(slot, may_be_unbound=slot not in state.bound)
        for held in (*state.stack, *[Held.VALUE] * start.raises):
            if held is Held.NULL:
                self.emit("PUSH_NULL")
            else:
                self.fetch(next(numbers))
            self.emit("SWAP", 2)
        self.emit("LOAD_CONST", Value(None))
        self.emit("COPY", 1)
        self.emit("BUILD_SLICE", 2)
        self.emit("DELETE_SUBSCR")
        self.handler = start.handler
        self.emit("RESUME")

    def fetch(self, number: int) -> None:
        self.emit("COPY", 1)
        self.emit("LOAD_CONST", Value(number))
        self.emit(*_SUBSCRIPT)

    def store(self, slot: int, may_be_unbound: bool) -> None:
        self.emit("STORE_FAST", slot)
        if may_be_unbound:
            self.emit("LOAD_FAST", slot)
            self.emit("LOAD_CONST", Value(UNBOUND))
            self.emit("IS_OP")
            self.emit(_JUMP_IF_FALSE, target=(done := self.new_label()))
            self.emit("DELETE_FAST", slot)
            self.place(done)

    def load(self, slot: int, state: FlowState, depth: int) -> None:
        """Pushes a variable's value or UNBOUND, on a stack that is `depth` deep."""
        if slot in state.bound or slot not in state.possible:
            self.emit(*(("LOAD_FAST", slot) if slot in state.bound else ("LOAD_CONST", Value(UNBOUND))))
            return
        outer, missing, done = self.handler, self.new_label(), self.new_label()
        self.handler = Handler(missing, depth, False)
        self.emit(_LOAD_CHECKED, slot)
        self.handler = outer
        self.emit("JUMP_FORWARD", target=done)
        self.place(missing)
        self.emit("POP_TOP")
        self.emit("LOAD_CONST", Value(UNBOUND))
        self.place(done)

    def keep(self, point: int) -> None:
        instruction, state = self.listing.instructions[point], self.states[point]
        self.handler, slot = instruction.handler, instruction.argument
        if instruction.action == "save":  # the original would push an empty slot, which cannot be handed over
            self.load(slot, state, len(state.stack))
            self.emit("LOAD_CONST", Value(None))
            self.emit("STORE_FAST", slot)
            self.emit("DELETE_FAST", slot)
        elif instruction.action == "store":
            self.store(slot, may_be_unbound=state.stack[-1] is Held.SAVED)
        else:
            for opcode in self.replacements.get(point, instruction.opcodes):
                self.emit(*opcode, target=instruction.target)

    def hand_over(self, state: FlowState, hand_over: HandOver) -> None:
        if hand_over.condition is None:
            return self.stop(state, hand_over.words)
        self.emit("LOAD_CONST", Value(hand_over.condition))
        if VERSION >= (3, 13):
            self.emit("TO_BOOL")
        self.emit(_JUMP_IF_FALSE, target=(onward := self.new_label()))
        self.stop(state, hand_over.words)
        self.place(onward)

    def stop(self, state: FlowState, words: Iterable[Any]) -> None:
        depth = len(state.stack)
        for word in words:
            self.emit("LOAD_CONST", Value(word))
        for pushed, slot in enumerate(state.slots, 2):
            self.load(slot, state, depth + pushed)
        pushed = 2 + len(state.slots)
        for position, held in enumerate(state.stack):
            if held is not Held.NULL:
                self.emit("COPY", depth - position + pushed)
                pushed += 1
        self.emit("BUILD_LIST", pushed)
        for held in reversed(state.stack):
            self.emit("SWAP", 2)
            self.emit(*(("STORE_FAST", -self.shift) if held is Held.NULL else ("POP_TOP",)))  # POP_TOP needs an object
        self.emit("RETURN_VALUE")

    def assembled(self) -> CodeType:
        code = self.listing.code
        constants = list(code.co_consts)
        groups = [self.encoded(line, constants) for line in self.lines]
        offsets = [0, *accumulate(sum(each.size for each in group) // 2 for group in groups)]
        for number, (line, group) in enumerate(zip(self.lines, groups, strict=True)):
            if line.target is not None:
                group[0].arg = abs(offsets[self.labels[line.target]] - offsets[number + 1])
        table = []
        for handler, run in groupby(range(len(self.lines)), lambda number: self.lines[number].handler):
            first, *_, last = list(run) * 2
            if handler is not None:
                target = offsets[self.labels[handler.target]]
                table.append(ExceptionTableEntry(offsets[first], offsets[last + 1] - 1, target, *handler[1:]))
        bytecode = ConcreteBytecode([each for group in groups for each in group], exception_table=table)
        bytecode.first_lineno = code.co_firstlineno
        encoded = bytecode.to_code(0, compute_exception_stack_depths=False)
        return code.replace(
            co_code=encoded.co_code,
            co_linetable=encoded.co_linetable,
            co_exceptiontable=encoded.co_exceptiontable,
            co_consts=tuple(constants),
            co_stacksize=2 * code.co_stacksize + len(self.listing.variables) + 8,
            co_flags=code.co_flags & ~(CO_VARARGS | CO_VARKEYWORDS),
            co_argcount=1,
            co_posonlyargcount=0,
            co_kwonlyargcount=0,
            co_varnames=code.co_varnames or (".state",),
            co_nlocals=len(code.co_varnames) or 1,
        )

    def encoded(self, line: _Line, constants: list[Any]) -> list[ConcreteInstr]:
        """The opcode and its caches. A jump takes a fixed room, so that its length can be filled in later."""
        name, argument = line.opcode
        if isinstance(argument, Value):
            constants.append(argument.value)
            argument = len(constants) - 1
        location = InstrLocation(*line.positions)
        room = None if line.target is None else 1 if len(self.lines) < 4000 else 2
        number: Any = argument if opcode_has_argument(dis.opmap[name]) else UNSET
        first = ConcreteInstr(name, number, location=location, extended_args=room)
        return [first, *[ConcreteInstr("CACHE", 0, location=location)] * first.use_cache_opcodes()]
