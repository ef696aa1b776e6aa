"""The region that is a whole loop on a GPU's arrays."""

from __future__ import annotations

from collections.abc import Callable

from ...kernels.ir.graph import Graph
from ..array.storage import Storage
from ..array.symbols import Exit
from ..tape.recorder import Ref
from .clone import Clone
from .evaluator import Evaluator
from .frames import Frame, frame_at
from .launching import graphs_of
from .lowering import Lowering
from .regions import jump

# It takes a frame from the head of a loop to its end. It is written on the transforms, so they put it here.
evaluators: list[Callable[[Evaluator, Frame], None]] = []


class Serial(Exception):
    """The loop's steps must be launched one after another. The message says why."""


def whole_loop(evaluator: Evaluator, clone: Clone, head: int) -> tuple[Ref, list[Storage], list[Graph]]:
    """The jump past the loop, and what `launch` takes. The tape's arguments are the frame at the loop's head."""
    trace, frame = evaluator.trace, frame_at(evaluator, clone.listing, clone.globals, head)
    evaluators[0](evaluator, frame)
    if trace.options.backend != "cuda" and all(storage.is_hosts for storage in trace.outside):
        raise Serial("it has no array on the device")
    lower = Lowering(evaluator)
    try:
        result = jump(lower, clone, frame, clone.entry(frame.point))
        lower.land_stores()
    except Exit as error:
        raise Serial(f"it leaves {error.what}") from None
    wanted = [storage for storage in trace.storages if storage.result is not None]
    return result, wanted, graphs_of(trace, wanted)
