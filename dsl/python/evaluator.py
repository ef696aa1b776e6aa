"""Walks a function's instructions on symbols. It runs nothing that has an effect, so it can give up at any step."""

from __future__ import annotations

from collections.abc import Callable, Generator, Hashable
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR, CO_OPTIMIZED
from operator import length_hint
from typing import Any

from ...kernels.ir.graph import Matmul
from ..array.symbols import Exit
from ..array.trace import SourceLine, Trace
from ..tape.recorder import Ref
from ..tape.steps import MISSING
from . import calls, lifting
from .actions import ACTIONS
from .bytecode.flow import loops_of
from .bytecode.listing import Handler, Instruction
from .cupy_rules import admit_cupy
from .frames import Frame, Progress, frame_for
from .objects import Function, Outside, Silence, is_constant, opened

DEEPEST = 40  # calls, one inside another
LONG_WORK = 50_000  # elements: a signal may well arrive during so much

# A loop is unrolled while all of its steps together stay within these. A longer one is left to its head's entry.
MOST_STEPS = 1024
MOST_COUNTED = 16  # steps over numbers or rows, and four times as many on large arrays, or with those of inner loops
MOST_INSTRUCTIONS = 60_000
MOST_OPERATIONS = 5_000
MOST_SMALL_OPERATIONS = 300
SMALL_OPERATION, LARGE_OPERATION = 2_000, 40_000  # elements
MOST_WORK = 1 << 29  # elements: Ctrl-C waits for the end of a region

STOPPED: Any = object()
_MAKERS = frozenset({"call", "call_unpacked", "iterate", "load_attribute", "load_super", "make_function", "operate"})


class Cut(Exit):
    """The region must end before this step, although the next region can do it.

    A signal that arrives during the region goes to `handler`, if there is one.
    """

    def __init__(self, what: str, step: int, handler: Handler | None = None) -> None:
        super().__init__(what, step)
        self.handler = handler


class Evaluator:
    """One walk from a region's start. A *step* is one instruction of the outermost frame, calls and all."""

    minds_handlers = True

    def __init__(self, trace: Trace) -> None:
        admit_cupy()
        self.trace, self.tape = trace, trace.tape
        self.lifted: dict[int, tuple[Any, Ref]] = {}
        self.sources: dict[int, tuple[Any, Ref]] = {}
        self.stores: dict[Hashable, tuple[Any, ...]] = {}
        self.frames: list[Frame] = []
        self.births: dict[int, tuple[Any, int]] = {}  # by id: the step that made each value which a tape cannot build
        self.visited: list[int] = []  # the point of each step
        self.instructions = 0
        self.counted = 0  # the steps of loops over numbers

    def arguments(self) -> tuple[tuple[Outside, ...], dict[str, Outside]]:
        """Those of the call that the tape is for: by position, and by name."""
        values = [Outside(self, ref) for ref in self.tape.arguments]
        split = len(values) - len(self.tape.keywords)
        return tuple(values[:split]), dict(zip(self.tape.keywords, values[split:], strict=True))

    def lift(self, ref: Ref) -> Any:
        return lifting.lift(self, ref)

    def call(self, callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return calls.call(self, callee, args, kwargs)

    def variable(self, name: str | int, among_globals: bool = False) -> Any:
        """Of the innermost frame, by name or slot; MISSING if it has none such."""
        frame = self.frames[-1]
        if among_globals:
            return frame.globals.get(name, MISSING)
        names = frame.listing.variables
        if type(name) is str and name not in names:
            return MISSING
        slot = name if isinstance(name, int) else names.index(name)
        value = frame.value_of(slot)
        is_cell = slot in frame.listing.cells or slot >= len(names) - len(frame.listing.code.co_freevars)
        return opened(value).get() if is_cell else value

    def inline(self, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        flags = function.code.co_flags
        if flags & (CO_COROUTINE | CO_ASYNC_GENERATOR) or not flags & CO_OPTIMIZED or len(self.frames) > DEEPEST:
            raise Exit(f"a call of {function.code.co_qualname}")
        frame = frame_for(self, function, args, kwargs)
        if not flags & CO_GENERATOR:
            return self.walk(frame)
        if any(each.action == "catch" for each in frame.listing.instructions):  # closing it might run code
            raise Exit("a generator with a handler")
        return self._generate(frame)

    def _generate(self, frame: Frame) -> Generator[Any, None, Any]:
        while True:
            value = self.walk(frame)
            if frame.listing.instructions[frame.point].action == "give":
                return value
            yield value
            frame.stack.append(None)
            frame.point += 1

    def walk(self, frame: Frame, limit: int | None = None) -> Any:
        """Until the frame returns or yields. The outermost frame stops before step `limit`, and gives STOPPED."""
        trace, listing, is_outermost = self.trace, frame.listing, not self.frames
        self.frames.append(frame)
        call = trace.trail.at
        watch = _Handlers(self, frame, is_outermost)
        try:
            while True:
                point, instruction = frame.point, listing.instructions[frame.point]
                if is_outermost:
                    trace.step = len(self.visited)
                    if trace.step == limit:
                        return STOPPED
                    self.visited.append(point)
                    if self.minds_handlers:
                        watch.before_step()
                if instruction.action in ("give", "suspend"):
                    trace.trail.at = call
                    return frame.stack.pop()
                work = trace.work
                jumps = self.perform(frame, instruction)
                if instruction.handler and self.minds_handlers and trace.work - work >= LONG_WORK:
                    watch.after_long_work()
                frame.point = instruction.target if jumps else point + 1  # type: ignore[assignment]
                if frame.point in listing.heads:
                    self.at_head(frame, comes_back=frame.point <= point, is_outermost=is_outermost)
        finally:
            self.frames.pop()

    def perform(self, frame: Frame, instruction: Instruction) -> Any:
        self.instructions += 1
        if frame.spots and (not frame.is_library or len(self.frames) == 1):
            trail = self.trace.trail
            trail.at = frame.spots[frame.point]
            trail.spots[trail.at] = None
        if self.instructions > 8 * MOST_INSTRUCTIONS and len(self.frames) > 1:
            raise Exit("a long run of calls")
        if (action := ACTIONS.get(instruction.action)) is None:
            raise Exit("a statement that is left to Python")
        if instruction.action not in _MAKERS:
            return action(self, frame, instruction.argument)
        self.trace.place = SourceLine(frame.listing.code.co_filename, frame.listing.line(frame.point))
        action(self, frame, instruction.argument)
        made = frame.stack[-1]
        if type(made) is range or not (is_constant(made) or hasattr(type(made), "_storage")):
            self.births.setdefault(id(made), (made, self.trace.step))
        return False

    def mark(self) -> Progress:
        trace, step = self.trace, len(self.visited)
        return Progress(step, self.instructions, len(trace.storages), trace.work, self.counted, len(trace.staged))

    def at_head(self, frame: Frame, comes_back: bool, is_outermost: bool) -> None:
        is_for = frame.listing.instructions[frame.point].action == "advance"
        if not comes_back or (frame.point not in frame.loops and not is_outermost):
            frame.loops[frame.point] = self.mark(), 0
        elif frame.point in frame.loops:
            start, steps = frame.loops[frame.point]
            frame.loops[frame.point] = start, steps + 1
            left, is_on_numbers = (
                length_hint(frame.stack[-1]) if is_for else 0,
                frame.counts.get(frame.point, not is_for),
            )
            is_on_numbers &= self.trace.is_reusable  # or it could not be compiled
            self.counted += is_on_numbers
            # Written out, steps that each take a length from data would need a plan for every combination of those.
            is_led_by_data = len(self.trace.staged) > start.staged and (steps + left > 1 or not is_for)
            is_led_by_data &= not self.trace.is_whole  # a transformed function has to be one region
            if is_led_by_data or is_too_long(start, self.mark(), steps + 1, left, is_on_numbers, self.has_product):
                self.refuse_loop(frame, start, is_outermost)
        else:  # the region began inside this loop
            raise Cut("the next step of a loop", len(self.visited))

    def has_product(self, operations: int) -> bool:
        """Among the last so many. A transformed function has to be one region, so there it makes no difference."""
        latest = self.trace.storages[-operations:]
        return not self.trace.is_whole and any(type(storage.node) is Matmul for storage in latest)

    def start_of_loop(self, frame: Frame) -> int | None:
        """The step at which the frame entered the loop that it is in, if that was after the region's start."""
        ends = loops_of(frame.listing)
        starts = (start.step for head, (start, _) in frame.loops.items() if head <= frame.point <= ends.get(head, -1))
        return min(starts, default=None)

    def refuse_loop(self, frame: Frame, start: Progress, is_outermost: bool) -> None:
        raise Cut("a long loop", start.step) if is_outermost else Exit("a long loop")


def is_too_long(
    start: Progress, now: Progress, steps: int, steps_left: int, is_on_numbers: bool, has_product: Callable[[int], bool]
) -> bool:
    scale = 1 + steps_left / steps
    _, instructions, operations, work, counted, _ = (after - before for before, after in zip(start, now, strict=True))
    if steps + steps_left > MOST_STEPS or instructions * scale > MOST_INSTRUCTIONS or work > int(MOST_WORK / scale):
        return True
    most = MOST_COUNTED * (4 if counted and work >= LARGE_OPERATION * max(operations, 1) else 1)
    if (is_on_numbers and steps + steps_left > most) or counted * scale > 4 * MOST_COUNTED:
        return True
    if steps + steps_left <= 4 or operations * scale <= MOST_SMALL_OPERATIONS:
        return operations * scale > 2 * MOST_OPERATIONS
    if operations * scale > MOST_OPERATIONS or work < SMALL_OPERATION * operations:
        return True
    return has_product(operations // steps + 1)  # little is fused across one, so a step is better planned only once


class _Handlers:
    """Long work must be a region of its own within each `try` or `with`, so that a Ctrl-C meets the right handler."""

    def __init__(self, evaluator: Evaluator, frame: Frame, is_outermost: bool) -> None:
        self.evaluator, self.frame, self.is_outermost = evaluator, frame, is_outermost
        self.first = self.present = self.catchers()[:1] if is_outermost else []
        self.since = 0  # the step at which the present block was entered

    def catchers(self) -> list[Handler]:
        frame = self.frame
        if frame.listing.instructions[frame.point].handler is None:
            return []
        found = frame.listing.catchers(frame.point)
        return [each for each in found if not any(type(x) is Silence for x in frame.stack[: each.depth][-2:])]

    def before_step(self) -> None:
        catchers, trace = self.catchers(), self.evaluator.trace
        if catchers[:1] != self.present and self.frame.listing.instructions[self.frame.point].action != "end_loop":
            if self.first and self.first[0] not in catchers and trace.work >= LONG_WORK:
                fits = len(self.frame.stack) >= self.first[0].depth
                raise Cut("the end of a block", trace.step, self.first[0] if fits else None)
            self.present, self.since = catchers[:1], trace.step

    def after_long_work(self) -> None:
        if not self.is_outermost and self.catchers():
            raise Exit("long work inside a block")
        if self.is_outermost and self.present and self.present != self.first:
            raise Cut("the start of a block", self.since)
