"""A loop on a GPU's arrays. If its steps are independent, they are all done at once, by kernels on arrays."""

from __future__ import annotations

from operator import getitem
from typing import Any

from ...kernels.ir.graph import walk
from ...kernels.ir.repeats import Repeat
from ...kernels.transforms.independent import side_by_side
from ..array.symbols import Exit
from ..python import device_loops
from ..python.bytecode.flow import can_hand_over, loops_of, states_of
from ..python.bytecode.listing import UNBOUND
from ..python.device_loops import Serial
from ..python.evaluator import Evaluator
from ..python.frames import Frame
from ..python.objects import Outside, read
from ..python.sites import is_from_signal
from ..tape.steps import MISSING
from .counting import counted, span
from .errors import Misuse, Refusal, Stopped
from .exact import Exact
from .rolling import Whole, roll
from .sites import evaluated_whole
from .walker import Knowledge

_RANGE_ITERATOR = type(iter(range(0)))


def _all_at_once(evaluator: Evaluator, frame: Frame) -> None:
    head, listing = frame.point, frame.listing
    source = frame.stack[-1] if listing.instructions[head].action == "advance" else None
    if type(source) is not Outside or type(source.ref.value) is not _RANGE_ITERATOR:
        raise Serial("it is no `for` loop over a range")
    if listing.instructions[head].handler:
        raise Serial("it is inside a `try` or a `with`")
    evaluator.tape.check_type(source.ref)
    rest = evaluator.tape.read(_rest_of, source.ref)

    def evaluate(walker: Whole) -> Any:
        walker.frames.append(frame)
        frame.variables[:] = [UNBOUND if x is MISSING else x for x in map(frame.value_of, range(len(frame.variables)))]
        frame.stack[-1] = steps = counted(span(*(read(evaluator, getitem, rest, k) for k in range(3))))
        if (cause := roll(walker, frame, steps)) is not False:
            raise Serial("it may end early" if cause is True else f"it has {cause.what}")
        walker.run(frame, head, loops_of(listing)[head])
        while not can_hand_over(listing, states_of(listing), frame.point):
            walker.step(frame, listing.instructions[frame.point])
        return walker

    try:
        walker, outputs = evaluated_whole(evaluator, Knowledge({}, None), evaluate, Exact)
    except (Stopped, Refusal) as error:
        raise Serial(f"it has {error.cause.what}") from None
    except (Misuse, Exception) as error:
        if isinstance(error, Serial) or (isinstance(error, Exception) and is_from_signal(error)):
            raise
        raise Serial(f"it has {error.what}" if isinstance(error, Exit) else "a step of it may fail") from None
    if outputs:
        raise Serial("it writes text")
    walker.rewrite(side_by_side)
    trace, counter = walker.trace, next(iter(walker.counters))
    nodes = filter(None, [*(storage.node for storage in trace.storages), *(check.found for check in trace.checks)])
    if any(isinstance(node, Repeat) and node.counter is counter for node in walk(nodes)):
        raise Serial("a step needs the one before it, or is large enough to repay its own launches")
    for slot in states_of(listing)[frame.point].bound:  # the walk has dropped those that nothing reads
        frame.variables[slot] = None if frame.variables[slot] is UNBOUND else frame.variables[slot]


def _rest_of(iterator: Any) -> tuple[int, int, int]:
    _, (whole,), taken = iterator.__reduce__()
    rest = whole[taken:]
    return rest.start, rest.stop, rest.step


device_loops.evaluators.append(_all_at_once)
