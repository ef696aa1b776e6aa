"""Whether the loop at a head is to run natively, and the routines that it has had."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf
from operator import length_hint
from typing import Any

import numpy as np

from ....backends.cpu import routines
from ....kernels.ir.options import Options
from ...tape.steps import Tape
from ..bytecode.flow import loops_of
from ..clone import Clone
from ..frames import Frame, frame_at
from ..journal import Journal, Reason, Record, Stop, Why
from ..positions import Positions
from ..sites import Fallback, History, tracing
from ..spots import spot_of_loop
from .builtins import CONSUMERS
from .compiling import Compilation, evaluate, loop_evaluator
from .sequences import PLAIN_ITERATORS
from .writing import Refusal

MOST_ROUTINES = 24  # for one loop
MOST_REFUSALS = 16  # of a loop that has had a routine
FEW_STEPS, LONG_LOOP = 8, 1000

_SEQUENCES = (range, list, tuple, np.ndarray, Positions)


class NativeLoop:
    def __init__(self, clone: Clone, head: int, journal: Journal, is_own: bool) -> None:
        """A loop of a library's, which is not the user's `own`, must be known to be long."""
        self.clone, self.head, self.journal, self.is_own = clone, head, journal, is_own
        self.callers: list[Any] = []
        self.helpers: dict[tuple[int, int], Clone] = {}
        self.refusals = 0
        ends = loops_of(clone.listing)
        self.is_generator = head not in ends
        is_for = clone.listing.instructions[head].action == "advance"
        self.may_be_short = self.is_generator or (is_for and not any(head < inner <= ends[head] for inner in ends))

    @contextmanager
    def evaluated(self, args: tuple[Any, ...], options: Options, history: History) -> Iterator[Compilation]:
        """Raises `Refusal` if CPython had better run the loop."""
        if not routines.is_available() or options.backend == "cuda":
            raise Refusal("loops are compiled only for the processor, with a C compiler", is_final=True)
        if any(caller.credit < 0 for caller in self.callers):
            raise Refusal("too many of its steps need CPython", is_final=True)
        if len(self.callers) >= MOST_ROUTINES:
            raise Refusal("what it is given keeps changing", is_final=True)
        if self.is_generator and not any(args[-3] is each for each in CONSUMERS):
            raise Refusal("its generator is not given to a builtin that uses it up", is_final=True)
        if not self.is_own and not LONG_LOOP <= _steps_left(args[-1] if args else None) < inf:
            raise Refusal("it is a library's, and is not known to be long", is_final=True)
        with tracing(args, {}, options, history) as trace, loop_evaluator(trace) as walker:
            try:
                evaluate(walker, frame_at(walker, self.clone.listing, self.clone.globals, self.head))
            except Refusal as refusal:
                is_about_an_exit = walker.last_exit and refusal.reason.endswith(walker.last_exit)
                refusal.spot = walker.last_spot if is_about_an_exit else walker.trace.trail.at
                raise
            yield Compilation(walker, self.clone_of)

    def tape(
        self, args: tuple[Any, ...], options: Options, history: History, one_step: Callable[..., Any]
    ) -> Tape | Refusal:
        if self.is_short(args[-1] if args else None):
            if _is_over_a_table(args[-1]):
                return Refusal("it has only a few steps", is_final=True)
            with tracing(args, {}, options, history) as trace:
                trace.tape.check_identity(trace.tape.read(self.is_short, trace.tape.arguments[-1]))
                return self.journal.counted(trace.tape.tape(None, one_step), self.note_few_steps())
        history.misses += 1
        try:
            while True:
                with self.evaluated(args, options, history) as compilation:
                    walker = compilation.walker
                    for stop in walker.stops if options.strict else ():
                        if stop.reason.why is Why.FALLBACK:
                            raise Fallback.at(stop).refusal()
                    if not history.learn(walker.trace):
                        raising = self.clone.stretch(self.head)._replace(points=frozenset(), raises=True)
                        tape, caller = compilation.launch(one_step, self.clone.resumption(raising))
                        self.callers.append(caller)
                        return self.journal.counted(tape, self.record(compilation))
        except Refusal as refusal:
            # A first step is often unlike the others. And a few odd calls should not cost a loop its routines.
            self.refusals += 1
            refusal.is_final |= self.refusals > (MOST_REFUSALS if self.callers else 0 if self.is_generator else 1)
            refusal.__context__ = None
            return refusal.with_traceback(None)

    def record(self, compilation: Compilation) -> Record:
        names = [self.clone.listing.variables[slot] for slot in self.clone.states[self.head].slots]
        stops = list(dict.fromkeys(compilation.walker.stops))
        return self.journal.record(compilation.walker.trace, False, None, stops, names)

    def note(self, refusal: Refusal) -> Record:
        reason = Reason(Why.REFUSED if refusal.is_final else Why.PUT_OFF, refusal.reason, refusal.spot)
        return self.journal.note(False, None, [Stop(spot_of_loop(self.clone.listing, self.head), reason)])

    def note_few_steps(self) -> Record:
        return self.journal.note(
            False, None, [Stop(spot_of_loop(self.clone.listing, self.head), Reason(Why.FEW_STEPS))]
        )

    def is_short(self, iterator: Any) -> bool:
        return self.may_be_short and _steps_left(iterator) <= FEW_STEPS

    def clone_of(self, frame: Frame) -> Clone:
        """For a frame that a routine may be left in."""
        listing, namespace = frame.listing, frame.globals.ref.value
        if listing.code is self.clone.listing.code and namespace is self.clone.globals:
            return self.clone
        key = id(listing.code), id(namespace)
        if key not in self.helpers:
            self.helpers[key] = Clone(listing, namespace, self.clone.new_entry)
        return self.helpers[key]


def _is_over_a_table(iterator: Any) -> bool:
    """Such as the offsets of a cell's neighbours, which will be no longer another time."""
    items: Any = iterator.__reduce__()[1][0] if type(iterator) in PLAIN_ITERATORS else None
    return type(items) in (tuple, list) and len(items) > 1 and type(items[0]) is tuple


def _steps_left(iterator: Any) -> float:
    """Infinite if that cannot be told without running code of the user's."""
    if type(iterator) in (enumerate, zip):
        return min(map(_steps_left, iterator.__reduce__()[1]), default=0)
    is_plain = type(iterator) in PLAIN_ITERATORS and type(iterator.__reduce__()[1][0]) in _SEQUENCES
    return length_hint(iterator) if is_plain else inf
