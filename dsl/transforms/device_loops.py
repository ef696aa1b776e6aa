"""A loop on a GPU's arrays. If its steps are independent, they are all done at once, by kernels on arrays."""

from __future__ import annotations

from functools import partial
from operator import getitem
from typing import Any

from ...kernels.ir.graph import walk
from ...kernels.ir.repeats import Repeat
from ...kernels.transforms.independent import side_by_side
from ..array.arrays import Traced
from ..array.symbols import Exit, as_length
from ..python.bytecode.flow import can_hand_over, loops_of, states_of
from ..python.bytecode.listing import UNBOUND
from ..python.device_loops import Serial
from ..python.evaluator import Evaluator
from ..python.frames import Frame
from ..python.lowering import Lowering
from ..python.objects import Outside, opened, read
from ..python.positions import Rows
from ..python.sites import is_from_signal
from ..tape.recorder import Ref
from ..tape.steps import MISSING
from .counting import COUNTING, CountedItems, counted, span
from .errors import Misuse, Retry, Stopped
from .exact import Exact
from .rolling import Whole, roll
from .sites import evaluated_whole
from .states import reachable
from .walker import Knowledge

_RANGE_ITERATOR, _ROW_ITERATOR = type(iter(range(0))), type(iter(Rows(None)))
_UNCOUNTED = "it is no `for` loop over a range or an array"


def all_at_once(evaluator: Evaluator, frame: Frame) -> None:
    head, listing = frame.point, frame.listing
    source = frame.stack[-1] if listing.instructions[head].action == "advance" else None
    if type(source) is not Outside:
        raise Serial(_UNCOUNTED)
    if listing.instructions[head].handler:
        raise Serial("it is inside a `try` or a `with`")

    def evaluate(walker: Whole) -> Any:
        walker.frames.append(frame)
        frame.variables[:] = [UNBOUND if x is MISSING else x for x in map(frame.value_of, range(len(frame.variables)))]
        frame.stack[-1] = steps = _steps_left(evaluator, source.ref)
        evaluator.tape.effect(_use_up, source.ref, Lowering(evaluator)(steps.length))
        if (cause := roll(walker, frame, steps)) is not False:
            raise Serial("it may end early" if cause is True else f"it has {cause.what}")
        walker.run(frame, head, loops_of(listing)[head])
        while not can_hand_over(listing, states_of(listing), frame.point):
            walker.step(frame, listing.instructions[frame.point])
        return walker

    try:
        walker, outputs = evaluated_whole(evaluator, Knowledge({}, None), evaluate, Exact)
    except (Stopped, Retry) as error:
        raise Serial(f"it has {error.cause.what}") from None
    except (Misuse, Exception) as error:
        if isinstance(error, Serial) or (isinstance(error, Exception) and is_from_signal(error)):
            raise
        raise Serial(f"it has {error.what}" if isinstance(error, Exit) else "a step of it may fail") from None
    if outputs:
        raise Serial("it writes text")
    left = {each._storage for each in reachable([frame]) if type(each) is Traced}.difference(walker.trace.outside)
    if any(not left.isdisjoint(alias.versions) for alias in walker.aliases):  # the variable would get a copy
        raise Serial("it leaves a variable with an array that has another name")
    walker.rewrite(partial(side_by_side, counters=frozenset(walker.counters)))  # dead values of a step are there too
    trace, counter = walker.trace, next(iter(walker.counters))
    nodes = filter(None, [*(storage.node for storage in trace.storages), *(check.found for check in trace.checks)])
    if any(isinstance(node, Repeat) and node.counter is counter for node in walk(nodes)):
        raise Serial("a step needs the one before it, or is large enough to repay its own launches")
    for slot in states_of(listing)[frame.point].bound:  # the walk has dropped those that nothing reads
        frame.variables[slot] = None if frame.variables[slot] is UNBOUND else frame.variables[slot]


def _steps_left(evaluator: Evaluator, iterator: Ref) -> CountedItems:
    """Of a real iterator. What `pickle` is told of it says where it is."""
    tape, kind = evaluator.tape, type(iterator.value)
    if kind not in (_RANGE_ITERATOR, _ROW_ITERATOR, enumerate, zip):
        raise Serial(_UNCOUNTED)
    tape.check_type(iterator)
    state = tape.read(_state_of, iterator)
    parts = [read(evaluator, getitem, state, k) for k in range(tape.check_value(tape.read(len, state)))]
    found: Any = None
    if kind is _RANGE_ITERATOR:
        found = counted(span(*parts))
    elif kind is enumerate:
        found = COUNTING[id(enumerate)](_steps_left(evaluator, parts[0].ref), parts[1])
    elif kind is zip and tape.check_identity(tape.read(_has_own_iterators, iterator)):
        found = COUNTING[id(zip)](*(_steps_left(evaluator, each.ref) for each in parts[1:]), strict=parts[0])
    elif kind is _ROW_ITERATOR and type(array := opened(parts[0])) is Traced:
        found = counted(array[as_length(opened(parts[1])) :])
    if type(found) is not CountedItems:
        raise Serial(_UNCOUNTED)
    return found


def _state_of(iterator: Any) -> tuple[Any, ...]:
    _, arguments, *state = iterator.__reduce__()
    if type(iterator) is _RANGE_ITERATOR:
        rest = arguments[0][state[0] :]
        return rest.start, rest.stop, rest.step
    if type(iterator) is _ROW_ITERATOR:
        return arguments[0].array if type(arguments[0]) is Rows else arguments[0], *state
    return (bool(state), *arguments) if type(iterator) is zip else arguments


def _sources(iterator: Any) -> list[Any]:
    """The iterators over ranges and arrays that it takes from."""
    if type(iterator) not in (enumerate, zip):
        return [iterator]
    return [source for part in iterator.__reduce__()[1] if type(part) is not int for source in _sources(part)]


def _has_own_iterators(zipped: Any) -> bool:
    return len(set(map(id, sources := _sources(zipped)))) == len(sources)


def _use_up(iterator: Any, steps: int) -> None:
    """Leaves it as the loop would have, since a variable may hold it too."""
    for source in _sources(iterator):
        source.__setstate__((source.__reduce__()[2] or 0) + steps)
    next(iterator, None)
