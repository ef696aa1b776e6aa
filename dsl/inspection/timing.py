"""Where the time of a call goes: to each kernel, and to each line that Python runs."""

from __future__ import annotations

import linecache
import sys
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from time import perf_counter
from types import FrameType
from typing import Any, NamedTuple

from ...backends.cpu import loader, toolchain
from ...backends.cpu.laps import Laps
from ...backends.cpu.machine import cores
from ...backends.plan import Plan
from ...backends.runner import Runner, launcher_of
from ...kernels.ir.options import Options
from ..array.trace import SourceLine
from ..array.trail import Work
from ..python.journal import Record
from ..python.sites import Site
from ..python.spots import is_library
from ..tape.steps import Step, Tape
from .explain import Explanation
from .sources import code_of
from .wording import amount, counted, numbered

MOST_ROWS = 8
LEAST_SHARE = 0.005  # of a row that is shown
LONGEST_QUOTE = 72


class Time(NamedTuple):
    """With kernels, it is theirs. With none, it is Python's on one line; with no line either, numfuse's own."""

    seconds: float
    kernels: tuple[int, ...]  # numbered as in the comparison's explanation; several, if they cannot be timed apart
    lines: tuple[SourceLine, ...]


class _Kernels(NamedTuple):
    record: Record
    work: int  # its position in the record's trail
    positions: range | None  # in its plan; None is all


class Stopwatch:
    """It counts each moment towards whatever is running, but for those that it takes itself."""

    def __init__(self, site: Site) -> None:
        """The site must be a new one, since its tapes get slower."""
        site._journal.instrument = self._fitted
        self._home = getattr(code_of(site), "co_filename", None)
        self._seconds: Counter[Hashable] = Counter()
        self._running: list[Hashable] = [None]
        self._since = 0.0

    def measure(self, call: Callable[[], Any]) -> Counter[Hashable]:
        earlier, self._seconds, self._running = sys.gettrace(), Counter(), [None]
        sys.settrace(self._on_call)
        try:
            self._since = perf_counter()
            call()
            self._stop()
        finally:
            sys.settrace(earlier)
        return self._seconds

    def _stop(self) -> None:
        lap = perf_counter() - self._since
        self._seconds[self._running[-1]] += lap  # type: ignore[assignment]

    def _on_call(self, frame: FrameType, event: str, _: Any) -> Any:
        """The time in a library counts towards the line that has called it."""
        self._stop()
        if is_users := not is_library(frame.f_code) or frame.f_code.co_filename == self._home:
            self._running.append(self._running[-1])
        self._since = perf_counter()
        return self._on_line if is_users else None

    def _on_line(self, frame: FrameType, event: str, _: Any) -> Any:
        self._stop()
        if event == "return":
            self._running.pop()
        elif event == "line":
            self._running[-1] = SourceLine(frame.f_code.co_filename, frame.f_lineno)
        self._since = perf_counter()
        return self._on_line

    def _fitted(self, tape: Tape, record: Record) -> Tape:
        works = record.trail.works
        timed = {id(work.runner): self._timed(work, record, position) for position, work in enumerate(works)}

        def fitted(steps: Iterable[Step]) -> tuple[Step, ...]:
            return tuple(step._replace(payload=timed.get(id(step.payload), step.payload)) for step in steps)

        return tape._replace(guards=fitted(tape.guards), trials=fitted(tape.trials), effects=fitted(tape.effects))

    def _timed(self, work: Work, record: Record, position: int) -> Callable[..., Any]:
        runner: Any = work.runner
        plan, laps, whole = getattr(runner, "plan", None), Laps(), _Kernels(record, position, None)
        if plan and len(plan.kernels) > 1 and record.options.backend != "cuda":
            runner = _with_laps(plan, record.options, laps) or runner

        def run(*inputs: Any) -> Any:
            tracer = sys.gettrace()
            sys.settrace(None)
            try:
                self._stop()
                start = perf_counter()
                results = runner(*inputs)
                if laps.error:
                    raise laps.error
                if runner is not work.runner and plan and plan.checks:  # the last result says if the others hold
                    results = results[: -plan.checks] if results[-1] else work.runner(*inputs)  # type: ignore[misc]
                seconds = perf_counter() - start
                for positions, lap in laps.seconds.items() or [(None, seconds)]:
                    self._seconds[whole._replace(positions=positions)] += lap  # type: ignore[assignment]
            finally:
                sys.settrace(tracer)
            self._since = perf_counter()
            return results

        return run


def _with_laps(plan: Plan, options: Options, laps: Laps) -> Runner | None:
    if (compiler := toolchain.compiler()) is None:
        return None
    run, functions = loader.load([kernel.code for kernel in plan.kernels], compiler, options.cache_dir)
    return launcher_of(plan, laps.in_place_of(run), functions, min(cores(), options.threads or cores()), ())


def times_of(measured: Counter[Hashable], explanation: Explanation, seconds: float) -> tuple[Time, ...]:
    """The longest first. Measuring slows a call down, so they are scaled to add up to `seconds`."""
    totals: Counter[tuple[tuple[int, ...], Any]] = Counter()
    for key, lap in measured.items():
        totals[(_numbers(key, explanation), None) if type(key) is _Kernels else ((), key)] += lap
    scale, spots = seconds / totals.total(), explanation._marks.spots_of_kernels
    times = []
    for (kernels, line), lap in totals.most_common():
        lines = {SourceLine(spot.code.co_filename, spot.line) for number in kernels for spot in spots.get(number, ())}
        times.append(Time(lap * scale, kernels, tuple(sorted(lines)) if kernels else (line,) * bool(line)))
    return tuple(times)


def _numbers(key: _Kernels, explanation: Explanation) -> tuple[int, ...]:
    """The record's parts are those of its latest tape, which need not be the one that was timed."""
    parts = [part for part in explanation._parts if part.record is key.record]
    numbers = [number for part in parts[key.work : key.work + 1] or parts for number in part.numbers]
    return tuple(numbers[key.positions.start : key.positions.stop] or numbers if key.positions else numbers)


def table_of(times: tuple[Time, ...], explanation: Explanation) -> list[str]:
    total, marks = sum(time.seconds for time in times), explanation._marks.by_line()
    in_libraries = {place for place, mark in marks.items() if mark.is_library and not mark.is_python}
    times = _by_lines(times) if len(times) > MOST_ROWS else times
    shown = [time for time in times[:MOST_ROWS] if time.seconds >= LEAST_SHARE * total]
    rows = [(time.seconds, *_described(time, in_libraries)) for time in shown]
    if (rest := sum(time.seconds for time in times[len(shown) :])) >= LEAST_SHARE * total:
        rows.append((rest, counted(len(times) - len(shown), "other"), ""))
    width = max((len(what) for _, what, _ in rows), default=0)
    return [f"{lap / total:5.0%}{amount(lap, 's'):>10}  {what:{width}}  {where}".rstrip() for lap, what, where in rows]


def _by_lines(times: tuple[Time, ...]) -> tuple[Time, ...]:
    """The kernels of the same lines, as in the steps of an unrolled loop, share a row."""
    groups: dict[Hashable, list[Time]] = {}
    for time in times:
        groups.setdefault((time.lines, bool(time.kernels)), []).append(time)
    rows = (
        Time(sum(each.seconds for each in group), sum((each.kernels for each in group), ()), group[0].lines)
        for group in groups.values()
    )
    return tuple(sorted(rows, reverse=True))


def _described(time: Time, in_libraries: set[SourceLine]) -> tuple[str, str]:
    if not (time.kernels or time.lines):
        return "numfuse", "checking arguments, building results, passing between Python and kernels"
    where = numbered("line", {line for _, line in time.lines})
    quote = linecache.getline(*time.lines[0]).strip() if len(time.lines) == 1 else ""
    quote = quote if len(quote) <= LONGEST_QUOTE else f"{quote[: LONGEST_QUOTE - 1]}…"
    what = numbered("kernel", time.kernels).removeprefix("in ")
    return what or ("library" if time.lines[0] in in_libraries else "Python"), where + f": {quote}" * bool(quote)
