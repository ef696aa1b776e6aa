"""Lets CPython run on past the entries that gain nothing, while a long loop comes to no kernel.

Such an entry cannot drop out for good, since its arrays or its loop may yet grow. But asking it costs a microsecond.
"""

from __future__ import annotations

from ..tape.steps import Step, StepKind, Tape

ALWAYS_ASKED = 16  # passes of each entry, at the start of a lull
PERIOD = 101  # a prime, so as not to keep in step with an inner loop


class Lull:
    """The time since a call began or a kernel ran."""

    def __init__(self) -> None:
        self.passes: dict[Turnstile, int] = {}

    def ended_by(self, tape: Tape) -> Tape:
        end = Step(StepKind.CALL, self.passes.clear, (), tape.registers)
        return tape._replace(registers=tape.registers + 1, effects=(*tape.effects, end))


class Turnstile:
    """Counts the passes of one idle entry, and is true for those at which the entry is to be asked."""

    __slots__ = ("passes",)

    def __init__(self, lull: Lull) -> None:
        self.passes = lull.passes

    def __bool__(self) -> bool:
        count = self.passes[self] = self.passes.get(self, 0) + 1
        return count <= ALWAYS_ASKED or not count % PERIOD
