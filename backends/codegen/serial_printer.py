"""Spells a routine's statements as C that takes one step at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise

from ...kernels.ir.graph import Node
from ...kernels.ir.lengths import Integer
from ...kernels.loops.roles import SHORT_LOOP, cost_of, own_cost
from ...kernels.loops.routine import (
    Allocate,
    Append,
    Bail,
    Block,
    Checkpoint,
    Jump,
    Label,
    Loop,
    Memory,
    SetVariable,
    Statement,
    Store,
    Variable,
    statements,
    variable_of,
)
from .c_ops import element_name
from .c_text import FunctionText, Names, declaration, member

LARGEST_ON_STACK = 4096  # bytes of one array
STEPS_BETWEEN_LOOKS = 4096  # of an innermost loop, which counts its work in such runs
MOST_UNROLLED = 4
MOST_SELECTED = 2  # assignments of floats in the arms of a branch that the C compiler may turn into selections


class SerialPrinter(FunctionText):
    """For the routine's own function or, with `may_undo` set, for a task, which fails where the routine bails."""

    def __init__(
        self,
        names: Names,
        holders: Mapping[Variable, Sequence[Variable]],
        kept: frozenset[Variable],
        shared_out: Callable[[SerialPrinter, Loop], None],
        may_undo: bool | None = None,
    ) -> None:
        super().__init__(names)
        self.holders, self.kept, self.shared_out, self.may_undo = holders, kept, shared_out, may_undo
        self.blocks: dict[Variable, int | None] = {}  # the elements of each on the stack, or None on the heap
        self.checkpoints: dict[int, Checkpoint] = {}
        self.bails: set[int] = set()
        self.labels: dict[Label, str] = {}
        self.shared: frozenset[Variable] = frozenset()  # the memory of a task that others can see
        self.has_roles = True
        self.loop_depth = 0
        self.unspent = ""  # the work that has been counted ahead

    # The parts of the function

    def opening(self, parameters: Sequence[Variable]) -> list[str]:
        by_type: dict[str, list[str]] = {}
        for variable in self.locals:
            if variable not in parameters:
                star = "*" * (type(variable) is Memory)
                start = " = {0}" if variable.dtype.kind == "c" and not star else " = 0"
                by_type.setdefault(declaration(variable).rstrip(" *"), []).append(star + self.names(variable) + start)
        lines = ["int status = 1;", "i64 fuel = NF_FUEL;"]
        lines += declared(by_type)
        for memory, size in self.blocks.items():
            name, count = self.names((memory,), "blocks"), len(self.holders.get(memory, ())) + 1
            on_stack = f"_Alignas(64) {element_name(memory.dtype)} {name}[{count}][{size}];"
            lines.append(f"void *{name}[{count}] = {{0}};" if size is None else on_stack)
        return [f"    {line}" for line in lines]

    def close(self) -> None:
        for number in sorted(self.bails):
            _, values, body = self.checkpoints[number]
            self.lines.append(f"checkpoint_{number}:;")
            self.has_roles = False
            self.block(body)
            words = self.words(values)
            self.emit(f"context->leave(context, {number}, {words}, fuel);", "status = 0;", "goto done;")
        self.lines.append("done:")
        for memory, size in self.blocks.items():
            for k in range(len(self.holders.get(memory, ())) + 1 if size is None else 0):
                self.emit(f"release({self.names((memory,))}[{k}]);")
        self.emit("return status;")

    def words(self, values: Sequence[Node]) -> str:
        words = ", ".join(f"{{.{member(value)} = {self.leaf(value)}}}" for value in values)
        return f"(const nf_word[]){{{words or '{0}'}}}"

    # Statements

    def block(self, block: Block) -> None:
        """Jumps over the statements before a label of the same block are written as `if` and `else`."""
        place = 0
        while place < len(block):
            jump, end = block[place], _landing(block, place)
            if type(jump) is not Jump or jump.condition is None or end is None:
                self.statement(jump)
                place += 1
                continue
            last = block[end - 1]
            after = _landing(block, end - 1) if type(last) is Jump and last.condition is None else None
            with self.braces(f"if ({'!' * jump.outcome}{self.leaf(jump.condition)})"):
                if sum(map(_moves_a_float, block[place : after or end])) > MOST_SELECTED:
                    self.emit("STAYS_A_BRANCH;")
                self.block(block[place + 1 : end - bool(after)])
            if after:
                with self.braces("else"):
                    self.block(block[end:after])
            place = after or end

    def statement(self, statement: Statement) -> None:
        match statement:
            case SetVariable(target, value):
                self.assign(target, value)
            case Allocate(target, size):
                self.allocate(target, size)
            case Store(target, value):
                element, text = self.element(target), self.leaf(value)
                if self.may_undo and target.memory in self.shared:
                    size = target.dtype.itemsize
                    self.emit(f"if (note(worker, &{element}, 1, {size}, &{element}, {size})) goto done;")
                self.emit(f"{element} = {text};")
            case Label() if statement in self.labels:
                self.emit(f"{self.labels.pop(statement)}:;")
            case Jump(label, condition, outcome):
                name = self.labels.get(label) or self.labels.setdefault(label, self.names.new("label"))
                self.emit(
                    f"if ({'!' * (not outcome)}{self.leaf(condition)}) goto {name};" if condition else f"goto {name};"
                )
            case Bail(checkpoint, condition):
                self.bail(checkpoint, self.leaf(condition) if condition else None)
            case Checkpoint(number):
                self.checkpoints[number] = statement
            case Append(form, values):
                self.append(form, values)
            case Loop() if statement.role != "serial" and self.has_roles:
                self.shared_out(self, statement)
            case Loop():
                with self.steps(statement):
                    self.block(statement.body)

    def bail(self, checkpoint: int, condition: str | None) -> None:
        self.bails.update([checkpoint] if self.may_undo is None else [])
        goto = f"goto checkpoint_{checkpoint};" if self.may_undo is None else "goto done;"
        goto = f"{{ fuel += {self.unspent}; {goto} }}" if self.unspent and self.may_undo is None else goto
        self.emit(f"if (UNLIKELY({condition})) {goto}" if condition else goto)

    def allocate(self, target: Memory, size: Integer, copies: int = 1) -> None:
        is_small = type(size) is int and size * target.dtype.itemsize <= LARGEST_ON_STACK and target not in self.kept
        self.blocks[target] = max(self.blocks.get(target) or 1, int(size) * copies) if is_small else None
        blocks, name, which = self.names((target,), "blocks"), self.name(target), "0"
        if holders := self.holders.get(target):
            which = self.names.new("spare")
            is_held = " || ".join(f"{blocks}[{which}] == {self.name(holder)}" for holder in holders)
            self.emit(f"int {which} = 0;", f"while ({blocks}[{which}] && ({is_held})) {which}++;")
        on_heap = f"reserve(&{blocks}[{which}], {self.length(size * copies)}, {target.dtype.itemsize})"
        self.emit(f"{name} = {blocks}[{which}];" if is_small else f"if (!({name} = {on_heap})) goto done;")

    def append(self, form: int, values: Sequence[Node]) -> None:
        count = 1 + len(values)
        texts = [f"{member(value)} = {self.leaf(value)}" for value in values]
        is_full = f"context->appended_end - context->appended < {count}"
        self.emit(f"if (UNLIKELY({is_full}) && context->grow_appended(context, {count})) goto done;")
        self.emit(*(f"context->appended++->{text};" for text in (f"i64 = {form}", *texts)))
        for value, source in pairwise(values):
            if type(value) is Memory:  # the word after an address says which input it is, if any
                self.emit(f"if ({self.leaf(source)} < 0 && {self.name(value)}) keep(context, {self.name(value)});")

    # Loops

    @contextmanager
    def steps(self, loop: Loop, first: str = "0", end: str | None = None) -> Iterator[None]:
        """The head of a loop, with its look for signals."""
        self.loop_depth += 1
        cost = 1 + round(sum(map(own_cost, loop.body)) + sum(cost_of((s,)) for s in loop.body if _is_short(s)))
        if loop.counter is None:
            with self.braces("for (;;)"):
                self.spend(loop, str(cost))
                yield
        else:
            counter, end = self.name(variable_of(loop.counter), "i"), end or self.length(loop.trips)
            start = "" if first == counter else f"{counter} = {first}"
            has_loops = any(type(each) is Loop and not _is_short(each) for each in loop.body)
            if loop.line is not None and not has_loops and not _is_short(loop):
                stop = self.names.new("stop")
                with self.braces(f"for ({start}; {counter} < {end};)"):
                    self.emit(f"const i64 {stop} = {counter} + least({end} - {counter}, {STEPS_BETWEEN_LOOKS});")
                    self.spend(loop, f"({stop} - {counter}) * {cost}")
                    self.unspent = f"({stop} - {counter}) * {cost}"
                    with self.braces(f"for (; {counter} < {stop}; {counter}++)"):
                        yield
                    self.unspent = ""
            else:
                if loop.line is None and not _is_short(loop):
                    self.emit(f"fuel -= ({end}) * {cost};")
                if type(loop.trips) is int and loop.trips <= MOST_UNROLLED and _is_short(loop) and first == "0":
                    self.emit("UNROLLED")
                with self.braces(f"for ({start}; {counter} < {end}; {counter}++)"):
                    if loop.line is not None and not _is_short(loop):
                        self.spend(loop, str(cost))
                    yield
        self.loop_depth -= 1

    def spend(self, loop: Loop, work: str) -> None:
        """Counts a loop's work. Whenever a good deal has been done, the runtime says whether to stop."""
        if self.may_undo is None and loop.line is None:
            return self.emit(f"fuel -= {work};")
        is_outermost = self.may_undo is None and self.loop_depth == 1 and loop.role == "serial"
        has_loops = any(type(each) is Loop and not _is_short(each) for each in loop.body)
        with self.braces(f"if (UNLIKELY((fuel -= {work}) < 0{' || context->is_due' * (is_outermost and has_loops)}))"):
            self.emit("fuel = NF_FUEL;")
            if self.may_undo is not None:
                self.emit("if (worker->context->is_stopped(worker)) goto done;")
            elif loop.body and type(head := loop.body[0]) is Checkpoint:
                self.checkpoints[head.number] = head
                self.bail(head.number, f"context->poll(context, {int(is_outermost)})")
            else:  # CPython could not go on from here, so only an error stops it
                self.emit("if (context->poll(context, 0) && context->is_interrupted) goto done;")


def declared(by_type: Mapping[str, list[str]]) -> list[str]:
    return [
        f"{kind} {', '.join(names[k : k + 8])};" for kind, names in by_type.items() for k in range(0, len(names), 8)
    ]


def _is_short(statement: Statement) -> bool:
    """Whether this is a loop whose little work is known."""
    if type(statement) is not Loop or cost_of((statement,)) >= SHORT_LOOP:
        return False
    return all(type(s.trips) is int and s.counter for s in statements((statement,)) if type(s) is Loop)


def _moves_a_float(statement: Statement) -> bool:
    return type(statement) is SetVariable and type(statement.value) is Variable and statement.value.dtype.kind == "f"


def _landing(block: Block, place: int) -> int | None:
    label = getattr(block[place], "label", None)
    return label and next((k for k in range(place + 1, len(block)) if block[k] is label), None)
