"""The two kinds of site in a Python function: its start, and an entry in its middle."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable
from functools import cached_property, partial
from types import FunctionType
from typing import TYPE_CHECKING, Any

import numpy as np

from ...kernels.ir.options import Options
from .. import config
from ..array.symbols import Exit
from ..tape.recorder import Recorder, Ref
from ..tape.steps import JUMP, MISMATCHES, Tape
from .bytecode.flow import loops_of
from .clone import Clone
from .device_loops import Serial, whole_loop
from .evaluator import Evaluator
from .following import LARGE, is_worth_following, package_of
from .frames import Frame, frame_at, frame_for
from .journal import Journal, Reason, Stop, Why
from .launching import launch
from .lowering import Lowering
from .lulls import Lull
from .objects import Outside
from .regions import RegionSite, jump
from .sites import PATIENCE, Site, float_errors_matter, tracing
from .spots import spot_at, spot_of_loop
from .time_loops import TimeLoop

if TYPE_CHECKING:
    from .loops.entering import NativeLoop

MOST_FRUITLESS = 10  # functions of one library that are followed, one after another, with no kernel to show for it


class Family:
    """What one jit function shares with the functions that it is followed into."""

    def __init__(self, home: str, changes: dict[str, Any]) -> None:
        self.home, self.changes = home, changes  # the function's package, and the options that it sets
        self.followers: dict[tuple[int, int], Follower] = {}
        self.fruitless: Counter[str] = Counter()
        self.journal, self.lull = Journal(), Lull()

    def options(self) -> Options:
        return config.current()._replace(**self.changes)

    def follower(self, function: FunctionType, arguments: list[Any]) -> Follower | None:
        key, package = (id(function.__code__), id(function.__globals__)), package_of(function)
        if not is_worth_following(function, arguments, self.home):
            return None
        if key not in self.followers:
            self.fruitless[package] += package != self.home
            if self.fruitless[package] > MOST_FRUITLESS:
                return None
            self.followers[key] = Follower(self, function)
        return self.followers[key]


class _Member(RegionSite):
    _is_called = False

    def __init__(self, family: Family, package: str) -> None:
        super().__init__(family.journal)
        self._family, self._package, self._lull = family, package, family.lull

    def _options(self) -> Options:
        return self._family.options()

    def _follower(self, function: FunctionType, arguments: list[Any]) -> Site | None:
        return self._family.follower(function, arguments)

    def _note_gain(self, has_kernels: bool) -> None:
        if has_kernels:
            self._family.fruitless[self._package] = 0


class Start(_Member):
    """Where calls of a function arrive. Each kind of arguments has a clone of its own.

    So what CPython keeps for numbers, or for small arrays, may still be compiled for large ones.
    """

    _starts_call = True

    def __init__(self, family: Family, package: str, original: Callable[..., Any]) -> None:
        """`original` takes the same arguments, and compiles nothing."""
        super().__init__(family, package)
        self._original = original
        self._clones: dict[Any, Clone] = {}

    def _call(self, evaluator: Evaluator, args: tuple[Outside, ...]) -> tuple[Outside, tuple[Outside, ...]]:
        """The function, and its positional arguments."""
        raise NotImplementedError

    def _miss(self, /, *args: Any, **kwargs: Any) -> Any:
        options = self._options()
        with tracing(args, kwargs, options, self._history) as trace:
            evaluator = Evaluator(trace)
            if options.backend == "numpy":
                return self._keep(self._recorded(evaluator.tape.tape(None, self._original), trace, Reason(Why.BACKEND)))
            try:
                self._frame(evaluator)
            except (*MISMATCHES, Exit):  # the arguments do not fit, and CPython will say how
                return self._recorded(evaluator.tape.tape(None, self._original), trace, Reason(Why.WRONG_CALL))
        return self._region(args, kwargs)

    def _frame(self, evaluator: Evaluator) -> Frame:
        given, kwargs = evaluator.arguments()
        function, args = self._call(evaluator, given)
        return frame_for(evaluator, function._opened(), args, kwargs)

    def _evaluate_all(self, evaluator: Evaluator) -> Any:
        return evaluator.walk(self._frame(evaluator))

    def _clone(self, evaluator: Evaluator, frame: Frame) -> Clone:
        kinds = [_kind_of(evaluator.tape, ref) for ref in evaluator.tape.arguments]
        key = (id(frame.listing.code), evaluator.trace.options, *kinds)
        if key not in self._clones:
            self._clones[key] = Clone(
                frame.listing, frame.globals.ref.value, partial(Entry, self._family, self._package)
            )
        return self._clones[key]

    def _otherwise(self, points: list[int]) -> Callable[..., Any]:
        return self._original

    def _plain_tape(self, evaluator: Evaluator, points: list[int]) -> Tape:
        tape = evaluator.tape
        tape.trials, tape.effects = [], []
        frame = self._frame(evaluator)
        clone = self._clone(evaluator, frame)
        place = clone.resumption(clone.stretch(0, *points))
        return tape.tape(jump(Lowering(evaluator), clone, frame, place), self._original)

    def _forget(self) -> None:
        super()._forget()
        self._clones = {}


def _kind_of(tape: Recorder, ref: Ref) -> Any:
    """Guards, and gives, as much of an argument as says whether work on it can gain."""
    if not isinstance(ref.value, np.ndarray):
        tape.check_type(ref)
        return type(ref.value)
    tape.check_type(ref)
    dtype, size = (tape.read(getattr, ref, tape.constant(name)) for name in ("dtype", "size"))
    is_large = tape.read(operator.ge, size, tape.constant(LARGE))
    return (
        type(ref.value),
        tape.check_value(tape.read(getattr, dtype, tape.constant("kind"))),
        tape.check_identity(is_large),
    )


class Follower(Start):
    """Stands in for the functions that have one code and one module. Its first argument is the function."""

    def __init__(self, family: Family, function: FunctionType) -> None:
        super().__init__(family, package_of(function), operator.call)
        self._kept = function.__code__, function.__globals__  # the family knows it by their ids
        self._names = function.__name__, *function.__code__.co_varnames[: function.__code__.co_argcount]

    def _call(self, evaluator: Evaluator, args: tuple[Outside, ...]) -> tuple[Outside, tuple[Outside, ...]]:
        return args[0], args[1:]


class Entry(_Member):
    """A point in the middle of a function. Its arguments are the frame's variables and stack."""

    def __init__(self, family: Family, package: str, clone: Clone, point: int) -> None:
        super().__init__(family, package)
        self._of, self._point = clone, point
        self._names = [clone.listing.variables[slot] for slot in clone.states[point].slots]
        self._serial_calls = 0  # in which a GPU could not take all the steps of this loop at once
        self._why_serial: Stop | None = None  # of a loop whose steps are launches

    def _miss(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._options().backend != "numpy":
            return self._several_steps(args) or self._loop(args) or self._region(args, kwargs)
        with tracing(args, kwargs, self._options(), self._history) as trace:
            evaluator = Evaluator(trace)
            listing = self._of.listing
            inside = [k for k in self._of.states if listing.catchers(k)[-1:] == listing.catchers(self._point)[-1:]]
            trace.trail.spots = dict.fromkeys(filter(None, (spot_at(listing, k) for k in inside if k >= self._point)))
            return self._keep(self._recorded(self._plain_tape(evaluator, inside), trace, Reason(Why.BACKEND)))

    @cached_property
    def _time_loop(self) -> TimeLoop:
        return TimeLoop(self._of, self._point, self._journal)

    def _several_steps(self, args: tuple[Any, ...]) -> Tape | None:
        if self._point not in self._of.native or float_errors_matter():
            return None
        tape = self._time_loop.tape(args, self._options(), self._history, self._otherwise([self._point]))
        return tape and self._keep_gain(tape)

    def _keep_gain(self, tape: Tape) -> Tape:
        self._note_gain(has_kernels=True)
        return self._keep(self._lull.ended_by(tape))

    @cached_property
    def _native(self) -> NativeLoop:
        from .loops.entering import NativeLoop  # most programs have no loop to compile

        return NativeLoop(self._of, self._point, self._journal, is_own=self._package == self._family.home)

    def _loop(self, args: tuple[Any, ...]) -> Tape | None:
        """For the loop whose head this is. None if CPython is to run it, with its body as regions."""
        if self._point not in self._of.native or float_errors_matter():
            return None
        if self._serial_calls <= PATIENCE and (tape := self._all_at_once(args)):
            return tape
        outcome = self._native.tape(args, self._options(), self._history, self._otherwise([self._point]))
        if type(outcome) is Tape and outcome.result is None:  # too few steps
            self._of.note_idle([self._point], self._lull)
            return self._keep(outcome)
        if type(outcome) is Tape:
            return self._keep_gain(outcome)
        stop = self._why_serial  # what keeps the processor from compiling a GPU's loop is of no interest
        record = self._journal.note(False, None, [stop]) if stop else self._native.note(outcome)  # type: ignore[arg-type]
        if not outcome.is_final:  # type: ignore[union-attr]
            points = [self._point] if self._serial_calls else self._of.body(self._point)  # a GPU's body needs regions
            return self._journal.counted(Recorder(args).tape(None, self._otherwise(points)), record)
        self._of.native.discard(self._point)
        self._forget()
        return None

    def _all_at_once(self, args: tuple[Any, ...]) -> Tape | None:
        with tracing(args, {}, self._options(), self._history) as trace:
            if not trace.is_for_gpu or self._point not in loops_of(self._of.listing):
                return None
            one_step = self._otherwise([self._point])  # its body is then regions
            try:
                result, wanted, graphs = whole_loop(Evaluator(trace), self._of, self._point)
            except Serial as why:
                # A first step is often unlike the others, and a few odd calls should not cost a loop its kernels.
                self._serial_calls += 1 if self._point in self._of.entered else PATIENCE // 2 + 1
                if self._options().backend == "cuda" or not all(storage.is_hosts for storage in trace.outside):
                    head = spot_of_loop(self._of.listing, self._point)
                    self._why_serial = Stop(head, Reason(Why.LAUNCHES, str(why)))
                return Recorder(args).tape(None, one_step) if self._serial_calls <= PATIENCE else None
            launch(trace, wanted, graphs)
            return self._keep_gain(self._recorded(trace.tape.tape(result, one_step), trace))

    def _frame(self, evaluator: Evaluator) -> Frame:
        return frame_at(evaluator, self._of.listing, self._of.globals, self._point)

    def _clone(self, evaluator: Evaluator, frame: Frame) -> Clone:
        return self._of

    def _otherwise(self, points: list[int]) -> Callable[..., Any]:
        return partial(_listed, JUMP, self._of.resumption(self._of.stretch(self._point, *points)))

    def _passed_to(self, site: Site) -> Callable[..., Any]:
        return partial(_listed, JUMP, site)

    def _plain_tape(self, evaluator: Evaluator, points: list[int]) -> Tape:
        tape = evaluator.tape
        tape.trials, tape.effects = [], []
        place = self._of.resumption(self._of.stretch(self._point, *points))
        return tape.tape(jump(Lowering(evaluator), self._of, self._frame(evaluator), place), self._otherwise(points))

    def _note_gain(self, has_kernels: bool) -> None:
        super()._note_gain(has_kernels)
        self._of.entered.add(self._point)

    def _throw(self, error: BaseException, *values: Any) -> list[Any]:
        return self._of.throw(self._of.stretch(self._point), error, *values)


def _listed(*items: Any) -> list[Any]:
    return list(items)
