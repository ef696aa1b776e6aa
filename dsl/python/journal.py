"""What has become of a function's calls: a record for each stretch of it that was compiled, or was left to CPython.

Records are written when tapes are made, and a tape only counts its runs. They hold none of the user's values.
A dry run writes the same records, so `nf.explain` has one thing to read.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from enum import Enum, auto
from types import CodeType, FunctionType
from typing import Any, NamedTuple

import numpy as np

from ...backends.cuda.device import is_device_array
from ...kernels.ir.graph import Node
from ...kernels.ir.options import Options
from ..array import routing
from ..array.operands import Method, Operand
from ..array.symbols import Exit, NeedsValue, NotCompiled, Overlap, Symbol, leaves
from ..array.trace import SourceLine, Trace
from ..array.trail import Spot, Trail
from ..tape.dispatcher import Dispatcher, class_member
from ..tape.recorder import Ref
from ..tape.steps import MISSING, Tape, new_tally
from .containers import OutsideDict, OutsideList
from .frames import Frame
from .objects import Bound, Function, Instance, Outside
from .spots import is_library, is_numfuses

MOST_PATHS = 256  # records, after which those that differ only in their branches are merged
MOST_RECORDS = 2048  # only a function that keeps making new code comes to so many

_OPERANDS = {"contains": 2, "get_slice": 3, "set_item": 3, "set_slice": 4}  # of an action, if more than one


class Why(Enum):
    """Why CPython runs something."""

    # One step
    FALLBACK = auto()  # a function that is not compiled, or not for these arguments
    NEEDS_VALUE = auto()
    OVERLAP = auto()
    ERROR = auto()
    UNMODELLED = auto()
    FOLLOWED = auto()  # a call, whose callee has records of its own
    UNKNOWN = auto()  # a dry run cannot tell, without a value that it does not have
    LOST = auto()  # nor can it go on
    BLOCK = auto()  # none: a region ends at the start of a `try` or a `with`
    # A loop, at its head
    REFUSED = auto()
    PUT_OFF = auto()  # refused for one step, after which it is tried again
    FEW_STEPS = auto()
    LAUNCHES = auto()  # on a GPU, one step after another
    # A whole region
    TOO_SMALL = auto()
    TOO_MANY_SHAPES = auto()
    FLOAT_ERRORS = auto()
    # A whole call
    BACKEND = auto()
    UNREADABLE = auto()
    WRONG_CALL = auto()
    NOT_TRANSFORMED = auto()


class Reason(NamedTuple):
    why: Why
    what: str = ""  # as the exit or the refusal has it
    inside: Spot | None = None  # where it arose, which may be in a callee or at a later step
    callee: str = ""  # the Python function that the step calls
    is_librarys: bool = False  # that function is
    has_arrays: bool = False  # among the step's operands
    oddity: str = ""  # an operand that kernels do not take


class Stop(NamedTuple):
    """A step that CPython does."""

    spot: Spot | None  # a spec has no instructions
    reason: Reason
    callee: CodeType | Journal | None = None  # where the records of a call that is followed are


class Record:
    """All the tapes that take one path, and end in one way. What differs between them is as the latest has it."""

    def __init__(self, is_call: bool, left: Reason | None) -> None:
        self.is_call = is_call  # it starts where the user's calls arrive
        self.is_loop = False  # a compiled one
        self.left = left  # why CPython runs the whole of the trail, if it does
        self.stops: tuple[Stop, ...] = ()  # what ends a region, or what a compiled loop must leave C for
        self.tally = new_tally()
        self.trail = Trail()
        self.staged: Mapping[Node, Node] = {}
        self.names: tuple[str | int, ...] = ()  # of the tape's arguments; a call's positional ones have their numbers
        self.options = Options()


class Evaluations:
    """Those of the regions that start at one place."""

    def __init__(self) -> None:
        self.count = 0
        self.records: set[Record] = set()
        self.lazy_at: SourceLine | None = None  # of a lazy array, with which each call needs one
        self.changes: Counter[tuple[str, str | int]] = Counter()  # an aspect, and a name or an argument's position
        self._latest: dict[tuple[str, str | int], Hashable] = {}

    def add(self, trace: Trace, record: Record) -> None:
        self.count += 1
        self.records.add(record)
        if not trace.is_reusable:
            self.lazy_at = trace.place or SourceLine("", 0)
        if self.count > 2:  # most places are evaluated once or twice, and need not pay for this
            seen = dict(_aspects(trace, record.names))
            self.changes.update(key for key, value in seen.items() if self._latest.get(key, value) != value)
            self._latest = seen


class Journal:
    def __init__(self, is_dry: bool = False) -> None:
        """That of a dry run merges no records, so it has its work in running order."""
        self.is_dry = is_dry
        self.records: dict[Hashable, Record] = {}
        self.evaluations: dict[Spot | None, Evaluations] = {}  # None is where calls arrive
        self.instrument: Callable[[Tape, Record], Tape] | None = None  # `nf.compare` fits tapes with stopwatches

    def clear(self) -> None:
        self.records, self.evaluations = {}, {}

    def note(self, is_call: bool, left: Reason | None, stops: Sequence[Stop] = (), path: Hashable = None) -> Record:
        """The record of what has not been evaluated."""
        key = len(self.records) if self.is_dry else (is_call, left, path, *(stop[:2] for stop in stops))
        record = self.records.get(key) or Record(is_call, left)
        record.stops = tuple(stops)
        return self.records.setdefault(key, record) if len(self.records) < MOST_RECORDS else record

    def record(
        self, trace: Trace, is_call: bool, left: Reason | None, stops: Sequence[Stop] = (), names: Sequence[str] = ()
    ) -> Record:
        """The record of an evaluation. `names` are those of the first of the tape's arguments."""
        trail, tape = trace.trail, trace.tape
        start = next(iter(trail.spots), None)
        path = frozenset(trail.spots) if len(self.records) < MOST_PATHS else start
        record = self.note(is_call, left, stops, (path, trace.loop is None, trace.is_for_gpu))
        trail.spots = record.trail.spots | trail.spots
        record.trail, record.staged, record.is_loop = trail, dict(trace.staged), trace.loop is not None
        record.options = trace.options._replace(backend="cuda") if trace.on_device else trace.options
        positions = range(len(tape.arguments) - len(tape.keywords))
        record.names = (*names[: len(positions)], *positions[len(names) :], *tape.keywords)
        if len(self.records) < MOST_RECORDS:
            self.evaluations.setdefault(None if is_call else start, Evaluations()).add(trace, record)
        return record

    def counted(self, tape: Tape, record: Record) -> Tape:
        """The tape, with its runs added to the record's."""
        tape = tape._replace(tally=record.tally)
        return self.instrument(tape, record) if self.instrument else tape


def reason_for(error: BaseException, inside: Spot | None) -> Reason:
    if not isinstance(error, Exit):
        return Reason(Why.ERROR, type(error).__name__, inside)
    kinds = (NotCompiled, Why.FALLBACK), (NeedsValue, Why.NEEDS_VALUE), (Overlap, Why.OVERLAP)
    return Reason(next((why for kind, why in kinds if isinstance(error, kind)), Why.UNMODELLED), error.what, inside)


def stop_at(frame: Frame, spot: Spot | None, reason: Reason) -> Stop:
    """For the instruction that the frame is about to do."""
    action, how = frame.listing.instructions[frame.point][:2]
    if (position := frame.callee_position()) is not None:
        return stop_for(spot, reason, frame.stack[position], frame.stack[position + 1 :])
    return stop_for(spot, reason, None, frame.stack[-(how[1] if action == "operate" else _OPERANDS.get(action, 1)) :])


def stop_for(spot: Spot | None, reason: Reason, callee: Any, operands: Iterable[Any]) -> Stop:
    if journal := _journal_of(callee):
        return Stop(spot, Reason(Why.FOLLOWED), journal)
    return Stop(spot, _with_operands(reason, callee, operands))


def _with_operands(reason: Reason, callee: Any, operands: Iterable[Any]) -> Reason:
    """Adds what a step's symbols show. Looking at them adds no guard, and runs no code of the user's."""
    callee, found = _behind(callee), list(operands)
    while type(callee) in (Bound, Method):
        found.append(callee.owner)
        callee = _behind(callee.function) if type(callee) is Bound else None
    callee = callee.parts.get("__code__") if type(callee) is Function else callee
    code = callee.__code__ if type(callee) is FunctionType else callee
    values = [_behind(leaf) for leaf in leaves(found)]
    values += [item for value in values if type(value) in (list, tuple) for item in value[:4]]
    if type(code) is CodeType and not is_numfuses(code):
        is_named = type(callee) is FunctionType and is_library(code)
        name = routing.name_of(callee) if is_named else code.co_qualname.rpartition("<locals>.")[2]
        reason = reason._replace(callee=name, is_librarys=is_library(code))
    oddity = next(filter(None, map(_oddity, values)), "")
    return reason._replace(has_arrays=any(map(_is_array, values)), oddity=oddity)


def _journal_of(callee: Any) -> Journal | None:
    """That of a callee which is compiled by itself, such as a jit function."""
    callee = _behind(callee)
    while type(callee) is Bound:
        callee = _behind(callee.function)
    return vars(callee).get("_journal") if issubclass(type(callee), Dispatcher) else None


def _behind(value: Any) -> Any:
    if type(value) is Outside and value._found is not value:
        value = value._found
    is_callers = type(value) in (Outside, Instance, Function, OutsideList, OutsideDict) and value.ref is not None
    return value.ref.value if is_callers else value


def _is_array(value: Any) -> bool:
    kind = type(value)
    if issubclass(kind, Symbol):
        return issubclass(kind, Operand) and not issubclass(value.__class__, np.generic | int | float | complex)
    return class_member(kind, "__array__") is not MISSING and not issubclass(kind, np.generic)


def _oddity(value: Any) -> str:
    kind = type(value)
    if kind in (np.ndarray, np.memmap):
        return "" if routing.is_compiled(value.dtype) else f"an array of dtype {value.dtype}"
    return f"a {kind.__name__}" if issubclass(kind, np.ndarray) else ""


def _aspects(trace: Trace, names: Sequence[str | int]) -> Iterator[tuple[tuple[str, str | int], Hashable]]:
    """What the tape's guards have read, as far as it has a name, and might differ at the next evaluation."""
    for ref in trace.tape.filled:
        value, kind = ref.value, type(ref.value)
        if (name := _name_of(ref, names)) is None:
            continue
        yield ("type", name), id(kind)
        if kind is np.ndarray or is_device_array(value):
            yield ("dtype", name), value.dtype
            yield ("number of dimensions", name), value.ndim
            if not trace.measures.has_symbols:
                yield ("shape", name), value.shape
        elif kind in (list, tuple, dict):
            yield ("length", name), len(value)
        elif kind is FunctionType or issubclass(kind, type):
            yield ("definition", name), id(value.__code__ if kind is FunctionType else value)
        elif ref.origin in trace.pins and kind in (str, int, float, bool):
            yield ("value", name), value if kind is not str else hash(value)


def _name_of(ref: Ref, names: Sequence[str | int]) -> str | int | None:
    if not ref.recipe:
        return names[ref.register]
    keys = (operand.value for operand in ref.recipe[2:] if operand.is_constant and type(operand.value) is str)
    return next((key for key in keys if not key.startswith("__")), None)
