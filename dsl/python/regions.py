"""Finds the longest region that starts at a site, and makes its tape.

An evaluation goes on until a step fails. Nothing has run, so the region is simply evaluated again, up to that step.
"""

from __future__ import annotations

from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple

from ...kernels.ir.lengths import example
from ..array.symbols import Exit, Overlap
from ..array.trace import Trace
from ..tape.recorder import Ref
from ..tape.steps import JUMP, StepKind, Tape
from .attributes import member
from .bytecode.flow import can_hand_over
from .bytecode.listing import NULL
from .clone import Clone, Stretch
from .dead_arrays import drop_dead_arrays
from .diversion import divert
from .evaluator import STOPPED, Cut, Evaluator
from .following import is_compilable
from .frames import Frame
from .journal import Reason, Stop, Why, reason_for, stop_at
from .launching import Size, graphs_of, is_hosts_work, launch, size_of
from .lowering import Lowering
from .lulls import Lull
from .objects import Bound, Function, Instance, opened
from .positions import STAND_INS
from .sites import PATIENCE, Fallback, Site, float_errors_matter, is_from_signal, tracing
from .spots import spot_at

# Between two stretches of CPython's, less than this is not worth a kernel.
FEWEST_OPERATIONS = 4
LEAST_WORK = 20_000  # elements

MOST_SHAPES = 24  # misses at a site inside a function, after which small work is left to NumPy
WORTH_PLANNING = 1_000_000  # elements an operation, to repay a plan that runs once
LONGEST_REPLAY = 200  # guards; if there is no kernel, CPython is quicker than more


class Ending(NamedTuple):
    """Where a region stops before its function returns, and why."""

    step: int
    cause: Exception
    reason: Reason  # for the user: the first cause, if this one has only moved the end further back

    @property
    def is_cut(self) -> bool:
        """Whether the next region starts at this very step. Otherwise CPython does it."""
        return isinstance(self.cause, Cut) and self.step > 0

    @property
    def is_mishap(self) -> bool:
        """Whether it is due to an error or an overlap, which no guard tells from the next call's luck."""
        return isinstance(self.cause, Overlap) or not isinstance(self.cause, Exit)


class Region(NamedTuple):
    """One that has been evaluated to its end, with all its effects on the tape."""

    evaluator: Evaluator
    frame: Frame
    ending: Ending | None
    result: Ref
    stops: list[Stop]  # the step that CPython does next, if there is one
    is_followed: bool  # it ends at a call, which goes to a compiled version of the callee
    is_diverted: bool  # it ends at a step on a device, for which `divert` has changed the frame

    @property
    def points(self) -> list[int]:
        """Those that CPython would run in its place."""
        return self.evaluator.visited + [self.frame.point] * bool(self.ending and not self.ending.is_cut)


class RegionSite(Site):
    """A site in a Python function. A subclass says how its arguments make a frame."""

    _lull: Lull
    _starts_call = False  # it is at the function's first instruction
    _takes_any_shape = False  # it plans anew for any number of shapes

    def _frame(self, evaluator: Evaluator) -> Frame:
        raise NotImplementedError

    def _clone(self, evaluator: Evaluator, frame: Frame) -> Clone:
        raise NotImplementedError

    def _follower(self, function: FunctionType, arguments: list[Any]) -> Site | None:
        """The site to call in place of `function`, with that as its first argument; None if it would not pay."""
        raise NotImplementedError

    def _otherwise(self, points: list[int]) -> Callable[..., Any]:
        """What takes the site's arguments, and has CPython do the whole region."""
        raise NotImplementedError

    def _passed_to(self, site: Site) -> Callable[..., Any]:
        """What takes the site's arguments, and has another site go on with them."""
        return site

    def _plain_tape(self, evaluator: Evaluator, points: list[int]) -> Tape:
        """One with the guards so far, which has CPython run through `points` and then look for the next region."""
        raise NotImplementedError

    def _note_gain(self, has_kernels: bool) -> None:
        raise NotImplementedError

    def _region(self, args: tuple[Any, ...], kwargs: dict[str, Any], retry: _Retry | None = None) -> Tape:
        keep, is_call = (retry or self)._keep, self._is_called and not retry
        history, options, errors_matter = self._history, self._options(), float_errors_matter()
        history.misses += 1
        ending: Ending | None = None
        is_for_host = False
        while True:
            with tracing(args, kwargs, options, history) as trace:
                evaluator, trace.may_check = Evaluator(trace), not retry
                trace.on_device &= not is_for_host
                frame = self._frame(evaluator)
                try:
                    region = self._evaluate(evaluator, frame, ending)
                except Exception as error:
                    if is_from_signal(error):
                        raise
                    ending = _earlier(ending, evaluator, error)
                    # A loop that cannot be unrolled to its end is left whole to the entry at its head.
                    if (
                        (start := evaluator.start_of_loop(frame)) is not None
                        and start <= ending.step
                        and not isinstance(error, Cut)
                    ):
                        ending = Ending(start, cut := Cut("a loop", start), reason_for(cut, None))
                    continue
                if history.learn(evaluator.trace):
                    ending = None
                    continue
                if not is_for_host and is_hosts_work(trace):
                    ending, is_for_host = None, True
                    continue
                tape, left = self._tape(region, errors_matter)
                record = self._journal.record(trace, is_call, left, region.stops, self._names)
            if tape is None:  # CPython keeps these points, whatever the values
                with tracing(args, kwargs, options, history) as trace:
                    evaluator = Evaluator(trace)
                    return keep(self._journal.counted(self._left_tape(evaluator, region.points), record))
            tape = self._journal.counted(tape, record)
            # Such a tape would hide the longer region from later calls, so it is kept only if mishaps are the rule.
            history.mishaps += bool(ending and ending.is_mishap)
            is_doubtful = ending and ending.is_mishap and history.mishaps <= PATIENCE
            return tape if is_doubtful or not evaluator.trace.is_reusable else keep(tape)

    def _evaluate(self, evaluator: Evaluator, frame: Frame, ending: Ending | None) -> Region:
        value = evaluator.walk(frame, None if ending is None else ending.step)
        lower, is_followed, is_diverted = Lowering(evaluator), False, False
        stops: list[Stop] = []
        if ending is None or value is not STOPPED:
            ending, result = None, lower(value)
        else:
            clone, point = self._clone(evaluator, frame), frame.point
            if not can_hand_over(clone.listing, clone.states, point):
                raise Exit("the end of a loop")
            if not ending.is_cut:
                stop = stop_at(frame, spot_at(frame.listing, point), ending.reason)
                if is_followed := bool(callee := self._follow(evaluator, frame)):
                    stop = Stop(stop.spot, Reason(Why.FOLLOWED, is_librarys=stop.reason.is_librarys), callee.__code__)
                stops.append(stop)
            elif ending.reason.what == "the start of a block":
                stops.append(Stop(spot_at(frame.listing, point), Reason(Why.BLOCK)))
            has_device_arrays = evaluator.trace.on_device or evaluator.trace.is_beside_device
            if has_device_arrays and not (is_followed or ending.is_cut or ending.is_mishap):
                is_diverted = divert(frame, ending.cause)
            if not ending.is_cut:
                place = clone.resumption(clone.stretch(point, point))
            elif handler := ending.cause.handler:  # type: ignore[attr-defined]
                place = clone.resumption(Stretch(point, frozenset(), handler))
            else:
                place = clone.entry(point)
            if not (ending.is_mishap or is_followed):
                drop_dead_arrays(frame)
            result = jump(lower, clone, frame, place)
        lower.land_stores()
        return Region(evaluator, frame, ending, result, stops, is_followed, is_diverted)

    def _follow(self, evaluator: Evaluator, frame: Frame) -> Any:
        """If CPython is about to call a Python function, gives it, and puts a compiled version on the stack."""
        if (position := frame.callee_position()) is None:
            return None
        callee, owners = opened(frame.stack[position]), list[Any]()
        if id(callee) in STAND_INS and frame.listing.instructions[frame.point + 1].action == "iterate":
            frame.stack[position] = STAND_INS[id(callee)]
            return frame.stack[position]
        while type(callee) in (Bound, Instance) and len(owners) < 3:
            owners.insert(0, callee.owner if type(callee) is Bound else callee)
            callee = opened(callee.function) if type(callee) is Bound else member(evaluator, callee.kind, "__call__")
        if type(callee) is not Function or callee.ref is None or not is_compilable(callee.ref.value):
            return None
        site = self._follower(callee.ref.value, [*owners, *frame.stack[position + 1 :]])
        if site is None:
            return None
        callee.part("__code__"), callee.part("__globals__")  # the site is for these alone
        frame.stack[position] = Bound(site, callee)
        for owner in owners:
            frame.stack[position] = Bound(frame.stack[position], owner)
        return callee.ref.value

    def _tape(self, region: Region, errors_matter: bool) -> tuple[Tape | None, Reason | None]:
        """The region compiled; or left to CPython under its guards, and why. No tape if that is for good."""
        evaluator, frame, ending, result, _, is_followed, is_diverted = region
        trace, listing = evaluator.trace, frame.listing
        cause = ending.cause if ending else None
        if isinstance(cause, Exit) and cause.is_forbidden and trace.options.strict and not is_followed:
            raise Fallback(cause.what, listing.code.co_filename, listing.line(frame.point)).refusal()
        wanted = [storage for storage in trace.storages if storage.result is not None]
        graphs = graphs_of(trace, wanted)
        size, is_whole = size_of(trace, graphs), ending is None and self._starts_call
        must_compile = trace.options.strict or trace.on_device or not trace.is_reusable
        gains = is_followed or is_diverted or not trace.is_reusable or is_worth_compiling(size, is_whole, trace)
        gains |= is_whole and len(trace.tape.guards) <= LONGEST_REPLAY
        has_too_many_shapes = self._history.misses > MOST_SHAPES and not (self._takes_any_shape or must_compile)
        is_hopeless = has_too_many_shapes and size.work < WORTH_PLANNING * max(size.operations, 1)
        if gains and not (errors_matter or is_hopeless):
            launch(trace, wanted, graphs)
            self._note_gain(example(size.work) >= LEAST_WORK)
            may_fail = trace.on_device and any(not check.warn for check in trace.checks)
            otherwise = self._passed_to(_Retry(self)) if may_fail else self._otherwise(region.points)
            tape, has_work = trace.tape.tape(result, otherwise), size.operations or must_compile
            if not (has_work or self._starts_call):
                self._clone(evaluator, frame).note_idle(region.points, self._lull)
            ends_lull = not is_whole if self._is_called else has_work  # after a whole call, no entry is left to ask
            return self._lull.ended_by(tape) if ends_lull else tape, None
        left = Reason(Why.TOO_SMALL if not gains else Why.FLOAT_ERRORS if errors_matter else Why.TOO_MANY_SHAPES)
        trace.trail.works.clear()
        clone = self._clone(evaluator, frame)
        has_no_arrays = not (gains or size.operations or (ending and ending.is_mishap))
        if is_hopeless or (has_no_arrays and region.points[0] not in clone.entered):
            clone.leave_to_python(region.points)
            return None, left
        clone.note_idle(region.points, self._lull)
        return self._left_tape(evaluator, region.points), left

    def _left_tape(self, evaluator: Evaluator, points: list[int]) -> Tape:
        tape = self._plain_tape(evaluator, points)
        return self._lull.ended_by(tape) if self._is_called else tape


class _Retry(Site):
    """Takes the calls in which a check on a device has failed. Its regions end at the step that would make a check.

    CPython cannot be given the whole region instead, since CuPy refuses the NumPy arrays that kernels take.
    """

    def __init__(self, site: RegionSite) -> None:
        super().__init__(site._journal)
        self._site = site

    def _miss(self, /, *args: Any, **kwargs: Any) -> Tape:
        return self._site._region(args, kwargs, self)

    def _throw(self, error: BaseException, *values: Any) -> Any:
        return self._site._throw(error, *values)  # type: ignore[attr-defined]


def is_worth_compiling(size: Size, is_whole: bool, trace: Trace) -> bool:
    if is_whole or ((trace.options.strict or trace.on_device) and size.operations):
        return bool(size.work)
    if trace.on_device:  # there, even arithmetic on single elements is a launch for each operation
        return size.work > 1
    return size.operations >= FEWEST_OPERATIONS or (size.operations > 0 and size.work >= LEAST_WORK)


def _earlier(ending: Ending | None, evaluator: Evaluator, error: Exception) -> Ending:
    """Each evaluation that fails moves the end back, so the search ends."""
    step = getattr(error, "step", None) if isinstance(error, Exit) else None
    step = evaluator.trace.step if step is None else step
    if ending is not None and ending.step == 0:
        raise error
    error.__context__ = None
    reason = reason_for(error, evaluator.trace.trail.at)
    reason = ending.reason if ending and reason.why is not Why.FALLBACK else reason
    return Ending(step if ending is None else min(step, ending.step - 1), error.with_traceback(None), reason)


def jump(lower: Lowering, clone: Clone, frame: Frame, place: Any) -> Ref:
    """The list that takes a frame's values to another place."""
    values = [frame.variables[slot] for slot in clone.states[frame.point].slots]
    values += [value for value in frame.stack if value is not NULL]
    return lower.tape.effect(StepKind.LIST, lower.tape.constant(JUMP), lower.tape.constant(place), *map(lower, values))
