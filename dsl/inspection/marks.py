"""Goes through a journal's records, and marks each of the user's lines with what has become of it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import filterfalse, islice
from types import CodeType

from ...backends.planning import host_target
from ...kernels.loops.pipeline import optimised
from ...kernels.loops.routine import Block, Loop, Routine, statements
from ..array.trace import SourceLine
from ..array.trail import Spot
from ..python.bytecode.reader import listing_of
from ..python.journal import Record, Stop, Why
from ..python.spots import is_library
from . import advice
from .advice import Note
from .call_plans import CallPlans, CompiledPart
from .provenance import calls_a_library, spots_of_kernels, working_spots
from .sources import code_of
from .wording import joined

_ROLES = {"serial": "serial", "lanes": "lanes", "threads": "threads", "both": "threads and lanes"}
_AT_HEADS = (Why.REFUSED, Why.PUT_OFF, Why.FEW_STEPS, Why.LAUNCHES)
_OF_CALLS = (Why.BACKEND, Why.UNREADABLE, Why.WRONG_CALL, Why.NOT_TRANSFORMED)
FIRST_STEPS = 2  # of a loop: they are often unlike the others, and Python's taking them is no news


class LineMark:
    """All that is known of one line."""

    def __init__(self) -> None:
        self.kernels: set[int] = set()
        self.roles: dict[str, None] = {}  # of the loops that start on it
        self.notes: dict[Note, None] = {}
        self.is_compiled = False
        self.is_python = False  # for a reason that is among the notes
        self.is_plain = False  # Python runs some of it, and that loses nothing
        self.is_small = False  # NumPy does its work, which is too little to compile
        self.is_library = False
        self.is_unknown = False
        self.has_failed = False  # a check on values has
        self.varies = False  # one instruction of it has been both compiled and left to Python

    @classmethod
    def merged(cls, marks: Iterable[LineMark]) -> LineMark:
        """For a line that holds more than one function, as with a lambda."""
        merged = cls()
        for mark in marks:
            vars(merged).update({name: value | vars(merged)[name] for name, value in vars(mark).items()})
        return merged

    @property
    def matters(self) -> bool:
        return bool(self.kernels or self.notes or self.is_library)


class Marks:
    def __init__(self, found: CallPlans) -> None:
        self.lines: defaultdict[tuple[int, int], LineMark] = defaultdict(
            LineMark
        )  # by the id of a code, and a line number
        self.codes: dict[int, CodeType] = {}
        self.general = LineMark()  # for what has no line
        self.spots_of_kernels: dict[int, set[Spot]] = {}
        self.has_parallel_loop = False
        self._root, records = code_of(found._function), found._records
        stops = [stop for record in records for stop in record.stops]
        self._callers = {id(stop.callee): stop.spot for stop in reversed(stops) if type(stop.callee) is CodeType}
        self._compiled = {spot for record in records if not record.left for spot in _done_by(record)}
        self._passed = {spot for record in records for spot in _done_by(record)}
        self._is_parted = sum(bool(working_spots(record)) for record in records) > 1
        self._is_one_call = found._journals[0].is_dry
        self._looped: set[tuple[int, int]] = set()  # the lines of compiled loops
        for part in found._parts:
            if not part.record.left:
                self._add_part(part)
        for record in records:
            self._add_record(record)
        for stop in _loop_stops(records):
            self._add_loop(stop)

    def own(self, spot: Spot | None) -> Spot | None:
        """The user's call, for a spot in a library that has been followed."""
        seen = set()
        while spot and self._is_foreign(spot.code) and spot not in seen:
            seen.add(spot)
            spot = self._callers.get(id(spot.code))
        return None if spot in seen else spot

    def at(self, spot: Spot | None) -> LineMark:
        if (spot := self.own(spot)) is None:
            return self.general
        self.codes.setdefault(id(spot.code), spot.code)
        return self.lines[id(spot.code), spot.line]

    def by_line(self) -> dict[SourceLine, LineMark]:
        found = defaultdict[SourceLine, list[LineMark]](list)
        for (code, line), mark in self.lines.items():
            found[SourceLine(self.codes[code].co_filename, line)].append(mark)
        return {place: LineMark.merged(marks) for place, marks in found.items()}

    def _is_foreign(self, code: CodeType) -> bool:
        return is_library(code) and not (self._root and code.co_filename == self._root.co_filename)

    def _add_part(self, part: CompiledPart) -> None:
        record, work = part.record, part.work.what
        if part.failure:
            for place in _or_nowhere(sorted(working_spots(record), key=_order)):
                self._leave(place, advice.NOT_COMPILED if part.failure == "error" else advice.NO_COMPILER)
            return
        if type(work) is Routine:
            self._add_routine(work, record)
        by_kernel = (
            [set(filterfalse(_raises, record.trail.spots))]
            if type(work) is Routine
            else spots_of_kernels(record, part.plans)
        )
        for number, kernel, spots in zip(part.numbers, part.kernels, by_kernel, strict=True):
            self.spots_of_kernels.setdefault(number, set()).update(filter(None, map(self.own, spots)))
            for spot in spots:
                self.at(spot).kernels.add(number)
                self.at(spot).is_library |= calls_a_library(kernel.nodes)

    def _add_routine(self, routine: Routine, record: Record) -> None:
        self._looped.update((id(spot.code), spot.line) for spot in record.trail.spots)
        for loop in _loops_in(optimised(routine, host_target()).body):
            self.has_parallel_loop |= loop.role != "serial"
            if type(head := loop.origin) is Spot and not self._is_foreign(head.code):
                self.at(head).roles[_ROLES[loop.role]] = None
                if loop.role == "serial":
                    roles = {each.role for each in _loops_in(loop.body) if each.line is None}
                    inner = [name for name in ("threads", "lanes") if roles & {name, "both"}]
                    self.at(head).notes[advice.note_for_serial(loop.reason, joined(inner))] = None

    def _add_record(self, record: Record) -> None:
        left, spots = record.left, record.trail.spots
        first = next(iter(spots), None) or next((stop.spot for stop in record.stops), None)
        if first and self._is_foreign(first.code):
            return  # the call that led there is marked
        if left and left.why in _OF_CALLS and (record.is_call or not spots):
            self._leave(None, advice.note_for_region(left))
        elif left:
            note = advice.note_for_region(left)
            is_small = left.why is Why.TOO_SMALL
            working: Sequence[Spot | None] = sorted(working_spots(record), key=_order)
            for place in working or ([] if is_small else [first]):
                self._leave(place, note, is_small)
        for spot in spots:
            self.at(spot).is_plain |= bool(left)
            self.at(spot).is_compiled |= not left
            if not left and _action(spot) == "advance" and not record.is_loop and spot in self._compiled:
                self.at(spot).roles["unrolled"] = None
        for stop in record.stops:
            if stop.reason.why not in _AT_HEADS:
                self._add_stop(stop, record)
        runs, failures = map(int, record.tally)
        for mark in map(self.at, _or_nowhere(record.trail.checks)) if failures else ():
            mark.notes[advice.note_for_checks(failures, runs)] = None
            mark.has_failed = mark.varies = True

    def _add_stop(self, stop: Stop, record: Record) -> None:
        mark, why = self.at(stop.spot), stop.reason.why
        if why is Why.BLOCK:
            mark.notes |= {advice.BLOCK: None} if record.trail.works else {}
            return
        if why is Why.FOLLOWED and stop.reason.is_librarys:
            mark.is_library, mark.notes[advice.FOLLOWED_LIBRARY] = True, None
        note = None if _raises(stop.spot) else advice.note_for_stop(stop)
        if why is Why.ERROR and stop.spot in self._passed and record.tally[0] == 1:
            return  # it happened once, as when logging fills its cache
        if note is None:
            mark.is_plain |= not (why is Why.FOLLOWED and stop.spot and not record.left)
        elif record.is_loop:
            mark.is_python, mark.notes[advice.note_for_leaving(stop.reason)] = True, None
        elif why in (Why.UNKNOWN, Why.LOST):
            mark.is_unknown, mark.notes[note] = True, None
        elif stop.spot is None or (id(stop.spot.code), stop.spot.line) not in self._looped or why is Why.ERROR:
            self._leave(stop.spot, note, is_library=advice.is_library_call(stop.reason))
            mark.varies &= stop.spot not in record.trail.spots  # a transform walks it again, with the answer

    def _leave(self, spot: Spot | None, note: Note, is_small: bool = False, is_library: bool = False) -> None:
        mark = self.at(spot)
        if is_small and spot and (id(spot.code), spot.line) in self._looped:
            return  # it is the rest of a step that has left C
        mark.notes[note if self._is_parted or note.advice != advice.MOVE else Note(note.reason)] = None
        mark.is_small |= is_small
        mark.is_library |= is_library
        mark.is_python |= not (is_small or is_library)
        is_failure = note in (advice.NO_COMPILER, advice.NOT_COMPILED)
        mark.varies |= spot in self._compiled and not (self._is_one_call or is_failure)

    def _add_loop(self, stop: Stop) -> None:
        if stop.spot is None or self._is_foreign(stop.spot.code):
            return
        mark = self.at(stop.spot)
        mark.notes[advice.note_for_loop(stop)] = None
        is_harmless = stop.reason.why is Why.FEW_STEPS or advice.is_about_large_arrays(stop)
        mark.is_python |= not is_harmless
        mark.varies |= bool(mark.roles)
        mark.roles["Python loop"] = None


def _loops_in(block: Block) -> Iterator[Loop]:
    return (each for each in statements(block) if type(each) is Loop)


def _done_by(record: Record) -> Iterator[Spot]:
    """A dry run has begun the step at which it stops."""
    stops = {stop.spot for stop in record.stops}
    return (spot for spot in record.trail.spots if spot not in stops)


def _loop_stops(records: Iterable[Record]) -> Iterable[Stop]:
    """One for each loop that has been left to Python: the last word on it."""
    found: dict[Spot | None, Stop] = {}
    compiled = {(id(spot.code), spot.line) for record in records if record.is_loop for spot in record.trail.spots}
    for record in records:
        for stop in (each for each in record.stops if each.reason.why in _AT_HEADS and each.spot):
            assert stop.spot is not None
            is_passing = stop.reason.why in (Why.PUT_OFF, Why.FEW_STEPS)
            is_first_step = stop.reason.why is Why.PUT_OFF and record.tally[0] <= FIRST_STEPS
            if not (is_passing and stop.spot in found) and not (
                is_first_step and (id(stop.spot.code), stop.spot.line) in compiled
            ):
                found[stop.spot] = stop
    return found.values()


def _or_nowhere(spots: Iterable[Spot | None]) -> list[Spot | None]:
    """With no line to blame, a note is about the whole function."""
    return list(spots) or [None]


def _order(spot: Spot) -> tuple[int, int]:
    return spot.line, spot.point


def _action(spot: Spot) -> str:
    return listing_of(spot.code).instructions[spot.point].action


def _raises(spot: Spot | None) -> bool:
    """Whether it is part of a `raise` or a failing `assert`, which nobody needs to be told is Python's."""
    if spot is None:
        return False
    onward = islice(listing_of(spot.code).instructions, spot.point, None)
    end = next(each for each in onward if each.target is not None or not each.falls_through)
    return end.action == "throw" and (end.positions.lineno or spot.line) <= spot.line
