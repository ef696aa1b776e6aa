"""Spells a routine as C: a test of its assumptions, its own function, and a task for each loop that has threads."""

from __future__ import annotations

from collections.abc import Sequence

from ...kernels.ir.lengths import proves, terms_of
from ...kernels.ir.target import Target
from ...kernels.loops.bounds import upper_bounds
from ...kernels.loops.lanes import lanes_of
from ...kernels.loops.roles import NOMINAL_REPEATS, may_fail, step_cost
from ...kernels.loops.routine import (
    Aliases,
    Append,
    Checkpoint,
    Loop,
    Memory,
    Routine,
    Variable,
    assigned_in,
    reads_of,
    statements,
    values_of,
    variable_of,
    variables_in,
)
from ...kernels.loops.tidy import holders
from ..hashing import digest
from ..plan import Code
from .c_ops import prelude
from .c_text import FunctionText, Names, declaration, member
from .lanes_printer import LanesPrinter, combined, start_of, vectors_in_flight
from .serial_printer import SerialPrinter

FEWEST_REGROUPED = 8  # terms of a float sum
LONGEST_IN_LANES = 1 << 16  # steps of an inner loop between two looks for signals

_RELATIONS = {"equal": "==", "not_equal": "!=", "greater_equal": ">="}


def routine_code(routine: Routine, target: Target) -> Code:
    """Its one public function gives the addresses of an `nf_applies` and an `nf_routine`."""
    return _RoutinePrinter(routine, target).code()


class _RoutinePrinter:
    def __init__(self, routine: Routine, target: Target) -> None:
        self.routine, self.target, self.names = routine, target, Names(target)
        self.aliases, self.holders = Aliases(routine), holders(routine)
        appended = (value for each in statements(routine.body) if type(each) is Append for value in each.values)
        self.kept = frozenset[Variable]().union(*(self.aliases.blocks(x) for x in appended if type(x) is Memory))

    def code(self) -> Code:
        parameters = self.routine.parameters
        for parameter in parameters:
            self.names(parameter, "" if type(parameter) is Memory else "given")
        text = self.printer(None)
        text.block(self.routine.body)
        self.finish("loop", text, parameters, [("nf_context *", "context")])
        self.names.functions.append(self.assumptions())
        body = "\n".join(self.names.functions)
        name = "routine_" + digest(body.encode())[:16]
        entry = f"void *{name}(int which)\n{{\n    return which ? (void *)loop : (void *)applies;\n}}\n"
        return Code(name, ('#include "cpu/scalar.h"', *prelude(self.names.uses)), f"{body}\n{entry}")

    def printer(self, may_undo: bool | None) -> SerialPrinter:
        return SerialPrinter(self.names, self.holders, self.kept, self.shared_out, may_undo)

    def assumptions(self) -> str:
        """In wide integers, since the parameters may be of any size until these have been tested."""
        text = FunctionText(self.names)
        for difference, relation in self.routine.assumptions:
            text.emit(f"if (!({text.length(difference)} {_RELATIONS[relation]} 0)) return 0;")
        words = enumerate(self.routine.parameters)
        given = [f"    const __int128 {self.names(x)} = words[{k}].{member(x)};" for k, x in words if x in text.locals]
        return "\n".join(["static int applies(const nf_word *words)", "{", *given, *text.lines, "    return 1;", "}\n"])

    def finish(self, name: str, text: SerialPrinter, given: Sequence[Variable], more: list[tuple[str, str]]) -> None:
        """Two functions, since a C compiler takes `restrict` seriously only on parameters."""
        text.close()
        used = [(k, x) for k, x in enumerate(given) if x in text.locals]
        apart = {x for _, x in used if type(x) is Memory}
        apart -= {x for x in apart for y in apart if x is not y and self.aliases.may_overlap(x, y)}
        own = [declaration(x, "restrict " * (x in apart)) + self.names(x) for _, x in used]
        rest = [kind + parameter for kind, parameter in more]
        arguments = [*(f"words[{k}].{member(x)}" for k, x in used), *(parameter for _, parameter in more)]
        lines = [f"INLINE int {name}_body({', '.join([*own, *rest])})", "{", *text.opening(given), *text.lines, "}\n"]
        lines += [f"static int {name}({', '.join(['const nf_word *words', *rest])})", "{"]
        self.names.functions.append("\n".join([*lines, f"    return {name}_body({', '.join(arguments)});", "}\n"]))

    def shared_out(self, text: SerialPrinter, loop: Loop) -> None:
        if loop.role != "lanes":
            return self.in_rounds(text, loop)
        trips = text.length(loop.trips)
        if text.may_undo is None or loop.line is None or proves(LONGEST_IN_LANES - loop.trips):
            text.emit(f"fuel -= ({trips});")
            return self.in_lanes(text, loop, "0", trips)
        first, end = self.names.new("first"), self.names.new("end")
        with text.braces(f"for (i64 {first} = 0, {end}; {first} < {trips}; {first} = {end})"):
            text.emit(f"{end} = {first} + least({trips} - {first}, {LONGEST_IN_LANES});")
            self.in_lanes(text, loop, first, end)
            text.spend(loop, f"{end} - {first}")

    def in_lanes(self, text: SerialPrinter, loop: Loop, first: str, end: str) -> None:
        lanes = lanes_of(loop, self.target)
        assert lanes is not None
        is_float_sum = any(each.op == "add" and each.variable.dtype.kind in "fc" for each in loop.reductions)
        if not is_float_sum or proves(loop.trips - FEWEST_REGROUPED):
            return LanesPrinter(text, lanes).loop(first, end)
        with text.braces(f"if ({text.length(loop.trips)} < {FEWEST_REGROUPED})"):
            self.in_order(text, loop, first, end)
        with text.braces("else"):
            LanesPrinter(text, lanes).loop(first, end)

    def in_order(self, text: SerialPrinter, loop: Loop, first: str, end: str) -> None:
        had_roles, text.has_roles = text.has_roles, False
        with text.steps(loop, first, end):
            text.block(loop.body)
        text.has_roles = had_roles

    def in_rounds(self, text: SerialPrinter, loop: Loop) -> None:
        assert loop.counter is not None
        own = assigned_in((loop,)) - {each.variable for each in loop.reductions}
        inside = [each for each in statements((loop,)) if type(each) is not Checkpoint]
        read = reads_of(node for each in inside for node in values_of(each)) | {r.variable for r in loop.reductions}
        task, given = self.task(loop, read - own)
        lanes = lanes_of(loop, self.target) if loop.role == "both" else None
        granule = lanes.width * vectors_in_flight(lanes) if lanes else 1
        cost = f"({self.cost(text, loop, own)}) / {lanes.width / 2 if lanes else 1}"
        counter, trips, rounds = (
            text.name(variable_of(loop.counter), "i"),
            text.length(loop.trips),
            self.names.new("rounds"),
        )
        settings = f"{trips}, {granule}, {cost}, {len(loop.reductions)}, {int(may_fail(loop))}"
        with text.braces():
            text.emit(f"nf_rounds {rounds} = {{{task}, 0, {settings}}};")
            with text.braces(f"for ({counter} = 0; {counter} < {trips};)"):
                text.emit(f"{rounds}.shared = {text.words(given)};")
                text.emit(f"const int outcome = context->run_round(context, &{rounds}, {counter});")
                text.emit("if (outcome < 0) goto done;")
                with text.braces("if (outcome)"):
                    self.add_totals(text, loop, rounds)
                    text.emit(f"fuel -= ({rounds}.end - {counter}) * {rounds}.step_cost;", f"{counter} = {rounds}.end;")
                with text.braces("else"):
                    if loop.line is None:
                        text.emit("goto done;")
                    else:
                        text.emit("fuel = context->is_stopping ? -1 : fuel;")
                text.spend(loop, "0")
                if may_fail(loop):
                    with text.braces("if (!outcome)"):
                        self.in_order(text, loop, counter, f"{rounds}.end")
                elif loop.line is not None:
                    text.emit("if (!outcome) goto done;")  # only for want of memory

    def add_totals(self, text: SerialPrinter, loop: Loop, rounds: str) -> None:
        if loop.reductions:
            with text.braces(f"for (i64 task = 0; task < {rounds}.tasks; task++)"):
                for k, reduction in enumerate(loop.reductions):
                    total, part = reduction.variable, Variable(reduction.variable.dtype)
                    text.emit(
                        f"{text.name(part)} = {rounds}.totals[task * {len(loop.reductions)} + {k}].{member(part)};"
                    )
                    with text.braces("if (task)"):
                        text.assign(part, combined(reduction, total, part))
                    text.assign(total, part)

    def task(self, loop: Loop, read: set[Variable]) -> tuple[str, list[Variable]]:
        """The first task of a round goes on from the totals so far, and the others start afresh."""
        text, name = self.printer(may_fail(loop)), self.names.new("task")
        text.shared = frozenset(read)
        for reduction in (each for each in loop.reductions if start_of(each) is not each.variable):
            with text.braces("if (worker != worker->context->workers)"):
                text.assign(reduction.variable, start_of(reduction))
        if loop.role == "both":
            self.in_lanes(text, loop, "first", "end")
        else:
            with text.steps(loop, "first", "end"):
                text.block(loop.body)
        for k, reduction in enumerate(loop.reductions):
            text.emit(f"totals[{k}].{member(reduction.variable)} = {text.name(reduction.variable)};")
        text.emit("status = 0;")
        given = [variable for variable in text.locals if variable in read]
        self.finish(
            name, text, given, [("i64 ", "first"), ("i64 ", "end"), ("nf_word *", "totals"), ("nf_worker *", "worker")]
        )
        return name, given

    def cost(self, text: SerialPrinter, outer: Loop, changing: set[Variable]) -> str:
        """A C expression for the cycles that one step of a loop takes, roughly."""
        terms = [str(1.0 + step_cost(outer))]
        for loop in outer.body:
            if type(loop) is Loop:
                bounds = upper_bounds(loop.trips, lambda atom: bool(atom.op) or variable_of(atom) in changing)
                # The range of a loaded integer's dtype is a bound too, but it says nothing of the cost.
                tight = (n for n in bounds if abs(terms_of(n).get((), 0)) < 2**31 - 1)
                trips = next((f"greatest({text.length(n)}, 0)" for n in tight if not variables_in(n) & changing), None)
                trips = trips if trips and loop.counter else "1" if loop.in_order else str(NOMINAL_REPEATS)
                terms.append(f"{trips} * ({self.cost(text, loop, changing)}){' / 4' * (loop.role == 'lanes')}")
        return " + ".join(terms)
