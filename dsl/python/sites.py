"""Sites: the places at which regions start. A site keeps its tapes, and learns from the calls that miss them."""

from __future__ import annotations

import signal
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from operator import getitem
from traceback import walk_stack, walk_tb
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from ...backends.cuda.device import is_device_array
from ...kernels.ir.lengths import assuming
from ...kernels.ir.options import Options
from .. import config
from ..array.devices import items_of
from ..array.measures import Variety
from ..array.trace import SourceLine, Trace, active
from ..tape.dispatcher import Dispatcher
from ..tape.recorder import Recorder
from ..tape.steps import StepKind, Tape
from .evaluator import Evaluator
from .journal import Journal, Reason, Stop, Why
from .launching import runner_of

MOST_TAPES = 128  # at one site
PATIENCE = 8  # misses, after which the values that have differed between them are no longer guarded

_PACKAGE = __name__.partition(".")[0]
_FLOAT_WARNINGS = [
    f"{what} encountered in add" for what in ("divide by zero", "overflow", "underflow", "invalid value")
]
_errstate: Any = np._core.umath._extobj_contextvar  # type: ignore[attr-defined]
# On free-threaded Python, `catch_warnings` leaves `warnings.filters` alone, and keeps its filters in the context.
_warning_filters: Callable[[], Any] = (
    vars(warnings)["_get_filters"]
    if getattr(sys.flags, "context_aware_warnings", False)
    else partial(getitem, vars(warnings), "filters")
)
_sites: WeakValueDictionary[int, Site] = WeakValueDictionary()


class Fallback(NamedTuple):
    """A step left to NumPy or to another library."""

    function: str
    filename: str
    line: int

    @classmethod
    def at(cls, stop: Stop) -> Fallback:
        """A spec has no lines, so the line that calls it stands in."""
        place = SourceLine(stop.spot.code.co_filename, stop.spot.line) if stop.spot else callers_place()
        return cls(stop.reason.callee if stop.reason.is_librarys else stop.reason.what, *place)

    def __str__(self) -> str:
        return f"{self.function} at {self.filename}:{self.line}"

    def refusal(self) -> config.FallbackError:
        return config.FallbackError(f"{self} is not compiled, and strict=True forbids handing it to NumPy")


class History:
    """What has differed between the calls that missed a site's tapes."""

    def __init__(self) -> None:
        self.misses = 0
        self.mishaps = 0  # the misses whose region ended early through an error or an overlap
        self.volatile: set[int] = set()
        self.variety = Variety()
        self._first: dict[int, Any] = {}  # by origin
        self._changed: set[int] = set()

    def learn(self, trace: Trace) -> bool:
        """Whether a value that `trace` has guarded must not be guarded any more."""
        self._changed.update(
            o for o, value in trace.pins.items() if not _is_equal(self._first.setdefault(o, value), value)
        )
        restless = self._changed if self.misses > PATIENCE else self._changed & trace.data
        found = (restless - self.volatile) & trace.pins.keys()
        self.volatile |= found
        return bool(found)


def _is_equal(one: Any, other: Any) -> bool:
    return type(one) is type(other) and bool(one == other or one != one)


class Site(Dispatcher):
    _original: Callable[..., Any]  # at the start of a function: what takes the same arguments, and is not compiled
    _is_called = True  # by the user, so its runs count the calls
    _names: Sequence[str] = ()  # of its arguments, if it has no signature

    def __init__(self, journal: Journal | None = None) -> None:
        super().__init__()
        self._history, self._journal = History(), journal or Journal()
        _sites[id(self)] = self

    def _evaluate_all(self, evaluator: Evaluator) -> Any:
        """Walks the whole of a call, and gives what stands for its result."""
        raise NotImplementedError

    def _left_to_python(self) -> Why | None:
        """Why a call made now would have nothing compiled, whatever its arguments."""
        if self._options().backend == "numpy":
            return Why.BACKEND
        return Why.FLOAT_ERRORS if float_errors_matter() else None

    def _options(self) -> Options:
        return config.current()

    def _afresh(self) -> Site:
        """One that means the same, and has had no call."""
        raise NotImplementedError

    def _recorded(self, tape: Tape, trace: Trace, left: Reason | None = None, stops: Sequence[Stop] = ()) -> Tape:
        """The tape, after the journal has been told what it does. `left` is why CPython does it all, if it does."""
        return self._journal.counted(tape, self._journal.record(trace, self._is_called, left, stops, self._names))

    def _keep(self, tape: Tape) -> Tape:
        self._add(tape, MOST_TAPES)
        return tape

    def _forget(self) -> None:
        self._clear()
        self._history = History()


def forget_tapes() -> None:
    """Makes every function evaluate its regions again, and lets go of their plans."""
    for reference in _sites.valuerefs():  # a copy made in one step, since another thread may be adding a site
        if (site := reference()) is not None:
            site._forget()
            site._journal.clear()


@contextmanager
def tracing(args: tuple[Any, ...], kwargs: dict[str, Any], options: Options, history: History) -> Iterator[Trace]:
    """A trace for one call's arguments. Its tape guards the options, `np.errstate` and the warning filters."""
    tape = Recorder((*args, *kwargs.values()), tuple(kwargs))
    scoped = tape.read(config.scoped.get)
    if scoped.value is None:
        tape.check_identity(scoped)
        scoped = tape.read(getitem, tape.constant(config.default), tape.constant(0))
    tape.check_value(scoped)
    tape.check_value(tape.read(_error_actions, tape.read(_errstate.get)))
    filters = tape.read(_warning_filters)
    tape.check(StepKind.EQUAL, list(filters.value), filters)

    trace = Trace(tape, options, runner_of, history.volatile, history.variety)
    items = (item for ref in tape.arguments for item in items_of(ref.value))
    trace.on_device = trace.is_beside_device = any(map(is_device_array, items))
    token = active.set(trace)
    try:
        with np.errstate(all="ignore"), assuming(trace.measures.assume):
            yield trace
    finally:
        active.reset(token)
        tape.release()


@lru_cache(maxsize=32)
def _error_actions(errstate: object) -> frozenset[object]:
    return frozenset(np.geterr().values())


def float_errors_matter() -> bool:
    """Whether `np.errstate` or a warning filter asks for an error or a callback, which kernels cannot give."""
    actions = _error_actions(_errstate.get())
    if "warn" not in actions or not actions <= {"ignore", "warn"}:
        return not actions <= {"ignore", "warn"}
    for action, message, category, module, line in _warning_filters():
        if issubclass(RuntimeWarning, category):
            is_about_floats = (
                not message or "encountered" in message.pattern or any(map(message.match, _FLOAT_WARNINGS))
            )
            if action == "error" and is_about_floats:
                return True
            if not (message or module or line):
                return False
    return False


def callers_place() -> SourceLine:
    """The line that called into numfuse."""
    frames = (frame for frame, _ in walk_stack(sys._getframe(1)))
    frame = next(each for each in frames if each.f_globals.get("__name__", "").partition(".")[0] != _PACKAGE)
    return SourceLine(frame.f_code.co_filename, frame.f_lineno)


def is_from_signal(error: BaseException) -> bool:
    """An error that a signal handler raises during an evaluation is the user's, and must not be taken for an exit."""
    handlers = map(signal.getsignal, signal.valid_signals())
    functions = [getattr(each, "func", each) for each in handlers if callable(each)]
    codes = {getattr(each, "__code__", None) or getattr(type(each).__call__, "__code__", None) for each in functions}
    return any(frame.f_code in codes for frame, _ in walk_tb(error.__traceback__))
