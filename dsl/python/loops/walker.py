"""Evaluates every path through a loop, and writes the routine that takes them.

Points are visited in the order of the code, so all the paths to a point have ended before it is evaluated. A path
that meets an exit or an error bails out.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from inspect import CO_GENERATOR, CO_VARARGS, CO_VARKEYWORDS
from types import CodeType
from typing import Any, NamedTuple, TypeAlias

from ....kernels.loops.routine import Jump, Label
from ...array.operands import Method
from ...array.symbols import Exit, NotCompiled, Symbol
from ...array.trail import Spot
from ...tape.dispatcher import Dispatcher
from ...tape.steps import MISSING
from ..bytecode.flow import can_hand_over, live_at, loops_of, states_of
from ..bytecode.listing import NULL, UNBOUND, Instruction
from ..evaluator import DEEPEST, Evaluator
from ..frames import Frame, frame_for
from ..journal import Stop, reason_for
from ..objects import Bound, Function, Outside, opened
from ..sites import is_from_signal
from ..spots import spot_at
from .body import Body
from .forms import Either, Forms
from .paths import EndedPath, Paths, fact_of
from .sequences import Remaining, steps_of
from .states import State, restore
from .writing import DeadEnd, LoopTrace, Refusal, Undecided

Edges: TypeAlias = defaultdict[int, list[EndedPath]]  # by point; a jump back to a head is under `~head`

MOST_INSTRUCTIONS = 60_000

_KEPT = {"store": 1, "store_cell": 1, "append": 1, "store_attribute": 2, "set_item": 3}  # values that each puts away


class Generator(Symbol):
    """One that has not been started. Only a builtin that uses it up at once may be given it."""

    def __init__(self, walker: BodyWalker, frame: Frame) -> None:
        self.walker, self.frame, self.birth = walker, frame, (walker.depth, walker.copies)
        self.user: tuple[Frame, int] | None = None  # the instruction, which may be evaluated more than once

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        effects = self.walker.trace.effects
        items = self.walker.fold(self, (), lambda items, item: ((*items, item), False))
        if self.walker.trace.effects != effects or type(items) is not tuple:
            raise Refusal("a generator with effects, or of unknown length")
        return iter(items)


class InlinedCall(NamedTuple):
    """A frame, and what the walker keeps beside it."""

    frame: Frame
    is_direct: bool  # a `call` instruction made it, and takes its result as it is
    consume: Callable[[Any], bool] | None  # is given what it yields; True stops it


class BodyWalker(Evaluator):
    trace: LoopTrace

    def __init__(self, trace: LoopTrace) -> None:
        super().__init__(trace)
        self.body = trace.loop = Body(trace, self.append)
        self.forms = Forms(self, self.body)
        self.paths = Paths(trace, self.forms, self.roots)

    def begin(self) -> None:
        self.trace.begin()
        self.paths.snapshots.clear()
        self.calls: list[InlinedCall] = []
        self.frames.clear()
        self.stacks: dict[int, tuple[Any, ...]] = {}  # by frame: as it was before the instruction at hand
        self.totals: list[Any] = []  # of the builtins that are using up generators
        self.before: State | None = None  # the instruction at hand, if that has called back
        self.is_direct = False
        self.pending: tuple[bool, Callable[[Any], bool] | None] = False, None  # for the next frame's `InlinedCall`
        self.depth, self.copies = 0, 1  # the loops around here, and how often this code is written out
        self.stops: list[Stop] = []  # the steps that the routine leaves to CPython
        self.last_exit = ""
        self.last_spot: Spot | None = None
        self.iterator: Remaining | None = None  # of the outermost loop, once its step has taken an item

    def roots(self) -> list[Any]:
        return [each for frame in self.frames for each in (frame.variables, frame.stack)] + [self.totals]

    def loop(self, frame: Frame, edges: Edges) -> None:
        raise NotImplementedError

    def append(self, target: Any, value: Any) -> None:
        raise NotImplementedError

    def helper(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Calls one of our own functions, which is evaluated as the user's are."""
        self.is_direct = False
        return self.call(Outside(self, self.tape.constant(function)), args, kwargs)

    def leave(self) -> None:
        self.trace.checkpoint = None
        self.checkpoint(is_rare=False)
        self.trace.bail()

    # Calls

    def inline(self, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        is_direct, self.is_direct = self.is_direct, False
        if any(map(_is_iterator, (*args, *kwargs.values()))) and _keeps_arguments(function.code):
            raise Exit("an iterator that may be used in more than one place")
        if function.code.co_flags & CO_GENERATOR:
            frame = frame_for(self, function, args, kwargs)
            if any(each.action == "catch" for each in frame.listing.instructions):
                raise Exit("a generator with a handler")
            return Generator(self, frame)
        if sum(frame.listing.code is function.code for frame in self.frames) > 2 or len(self.frames) > DEEPEST:
            raise Refusal("a function that calls itself")
        self.pending = is_direct, None
        return super().inline(function, args, kwargs)

    def fold(self, generator: Generator, start: Any, step: Callable[[Any, Any], tuple[Any, bool]]) -> Any:
        """Uses a generator up. `step` takes the total and an item, and gives the new total and whether to stop."""
        user = self.frames[-1], self.frames[-1].point
        if generator.birth != (self.depth, self.copies) or generator.user not in (None, user):
            raise Exit("a generator that is used in more than one place")
        self.before = self.before or self.paths.save()
        frame = Frame(generator.frame.listing, generator.frame.globals, list(generator.frame.variables))
        place, generator.user = len(self.totals), user
        self.totals.append(start)

        def consume(item: Any) -> bool:
            self.totals[place], is_done = step(self.totals[place], item)
            return is_done

        self.pending = False, consume
        self.walk(frame)
        return self.totals.pop()

    def walk(self, frame: Frame, limit: int | None = None) -> Any:
        call, trace = InlinedCall(frame, *self.pending), self.trace
        before = self.before if call.is_direct else self.before or self.paths.save()
        decisions, end, edges = trace.decisions, len(frame.listing.instructions), Edges(list)
        self.calls.append(call)
        self.frames.append(frame)
        try:
            self.go_on(frame, edges)
            self.run(frame, edges, 0, end - 1)
            if end not in edges:
                raise DeadEnd
            self.paths.meet(edges[end], lambda holder, _: holder is frame.variables)
            return frame.stack.pop()
        except Exception as error:  # it is no one instruction's, so statements have been left half written
            raise refusal_for(error) from None
        finally:
            del self.calls[-1], self.frames[-1]
            self.before, trace.decisions = before, decisions

    # Paths

    def run(self, frame: Frame, edges: Edges, first: int, last: int) -> None:
        """Follows all the paths that lead to these points."""
        while (point := min((point for point in edges if first <= point <= last), default=None)) is not None:
            self.meet(frame, point, edges.pop(point))
            self.go_on(frame, edges)

    def meet(self, frame: Frame, point: int, paths: list[EndedPath]) -> None:
        live = live_at(frame.listing, point)
        self.paths.meet(paths, lambda holder, slot: holder is frame.variables and slot not in live)
        frame.point = point

    def go_on(self, frame: Frame, edges: Edges) -> None:
        if frame.point in loops_of(frame.listing):
            self.loop(frame, edges)
        else:
            self.straight(frame, edges, [])

    def straight(self, frame: Frame, edges: Edges, decisions: list[bool], alone: bool = False) -> None:
        """Until the path ends. `decisions` are for its first instruction; with `alone`, it ends after that.

        Or as soon as it can: a method that is yet to be called cannot be held where paths meet.
        """
        trace, listing = self.trace, frame.listing
        while True:
            point, stack, effects = frame.point, tuple(frame.stack), trace.effects
            self.stacks[id(frame)], self.before, trace.decisions = stack, None, list(decisions)
            if trace.checkpoint is None:
                self.checkpoint()
            try:
                following = self.step(frame, listing.instructions[point])
            except Undecided as undecided:
                if trace.effects != effects:
                    raise Refusal("a decision that comes after an effect, inside a builtin") from None
                restore(self.before or {})
                frame.stack[:] = stack
                return self.fork(frame, edges, decisions, undecided)
            except DeadEnd:
                return None
            except Exception as error:
                return self.give_up(frame, error)
            if (
                (alone and Method not in map(type, frame.stack))
                or following != point + 1
                or following in edges
                or following in loops_of(listing)
                or following > self.last(frame)
            ):
                return edges[following if following > point else ~following].append(self.paths.end())
            frame.point, decisions = following, []

    def last(self, frame: Frame) -> int:
        """The last point of the innermost loop around the frame's point, or of its code."""
        around = (end for head, end in loops_of(frame.listing).items() if head <= frame.point <= end)
        return min(around, default=len(frame.listing.instructions) - 1)

    def fork(self, frame: Frame, edges: Edges, decisions: list[bool], undecided: Undecided) -> None:
        trace, point, otherwise = self.trace, frame.point, Label()
        state, checkpoint, facts = self.paths.save(), trace.checkpoint, trace.facts
        trace.out.append(Jump(otherwise, undecided.condition, outcome=False))
        for outcome in (True, False):
            restore(state)
            frame.point, trace.checkpoint, trace.facts = (
                point,
                checkpoint,
                facts + fact_of(undecided.condition, outcome),
            )
            self.straight(frame, edges, [*decisions, outcome], alone=True)
            trace.out += [otherwise] * outcome

    def give_up(self, frame: Frame, error: Exception) -> None:
        if is_from_signal(error):
            raise error
        spot = self.trace.trail.at if frame.is_library else spot_at(frame.listing, frame.point)
        if frame.spots or isinstance(error, NotCompiled):  # our own helpers leave only to have NumPy raise
            self.stops.append(Stop(spot, reason_for(error, spot)))
        self.last_spot = spot
        self.last_exit = getattr(error, "what", None) or type(error).__name__
        self.trace.bail()

    def checkpoint(self, is_rare: bool = True) -> None:
        """Takes one, if CPython could go on from here in every frame."""
        top = self.frames[-1]
        if all(call.is_direct for call in self.calls) and can_hand_over(top.listing, states_of(top.listing), top.point):
            self.stacks[id(top)] = tuple(top.stack)
            frames = tuple((frame, frame.point, self.stacks[id(frame)]) for frame in self.frames)
            self.paths.checkpoint(frames, self.iterator, is_rare)

    def step(self, frame: Frame, instruction: Instruction) -> int:
        """One instruction. Gives the point that follows."""
        action, stack, end = instruction.action, frame.stack, len(frame.listing.instructions)
        if self.instructions > MOST_INSTRUCTIONS:
            raise Refusal("its body is too long")
        if action == "give" and len(self.frames) == 1:
            self.leave()
            raise DeadEnd
        if action == "give" or (action == "suspend" and self.calls[-1].consume(stack[-1])):  # type: ignore[misc]
            stack[:] = stack[-1:]
            return end
        if action == "suspend":
            stack[-1] = None
        elif action == "iterate":
            stack[-1] = self.own_steps(stack[-1])
        elif _shares_an_iterator(frame, instruction):
            raise Exit("an iterator that may be used in more than one place")
        else:
            self.is_direct = action == "call" and _is_direct(stack, instruction.argument[0])
            if self.perform(frame, instruction):
                return instruction.target  # type: ignore[return-value]
            if action in ("load", "load_cell"):
                stack[-1] = self.other_than(UNBOUND if action == "load" else MISSING, stack[-1])
        return frame.point + 1

    def other_than(self, absent: Any, value: Any) -> Any:
        """`value`, after a bail on the paths where it is `absent`."""
        if value is absent:
            raise UnboundLocalError
        if type(value) is not Either or not (tags := [k for k, each in value.options.items() if each is absent]):
            return value
        self.trace.bail(value.is_option(tags[0]))
        rest = {k: each for k, each in value.options.items() if each is not absent}
        return Either(value.tag, rest) if len(rest) > 1 else next(iter(rest.values()))

    def own_steps(self, value: Any) -> Remaining:
        steps = steps_of(self, value)
        if steps.depth not in (-1, self.depth):
            raise Exit("an iterator that outlives its loop")
        steps.depth = self.depth
        return steps


def refusal_for(error: Exception) -> BaseException:
    return error if is_from_signal(error) else Refusal(f"of {getattr(error, 'what', None) or repr(error)}")


def _shares_an_iterator(frame: Frame, instruction: Instruction) -> bool:
    """An iterator's symbol does not move on when it is used, so no second reference to it may be made."""
    action, argument = instruction.action, instruction.argument
    if action == "load":
        return _is_iterator(frame.variables[argument]) and argument in live_at(frame.listing, frame.point + 1)
    count = argument if action in ("build_tuple", "build_list") else _KEPT.get(action, 0)
    return any(map(_is_iterator, frame.stack[len(frame.stack) - count :]))


def _keeps_arguments(code: CodeType) -> bool:
    """In a tuple, a dict or a cell."""
    return bool(code.co_flags & (CO_VARARGS | CO_VARKEYWORDS) or {*code.co_cellvars} & {*code.co_varnames})


def _is_iterator(value: Any) -> bool:
    return issubclass(type(value), Remaining)


def _is_direct(stack: list[Any], count: int) -> bool:
    callee = opened(next(value for value in stack[-count - 2 :] if value is not NULL))
    while type(callee) is Bound:
        callee = opened(callee.function)
    return type(callee) is Function or (isinstance(callee, Dispatcher) and hasattr(callee, "_family"))
