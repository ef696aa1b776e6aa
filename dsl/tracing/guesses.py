"""Guesses: a branch on computed values, such as an assertion, is expected to go the same way in later calls.

The steps up to a guess run as guards. They have changed nothing, so a call that fails there can start afresh.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

from . import places
from .tape import Ref

if TYPE_CHECKING:
    from .trace import Trace

MOST_GUESSES = 16  # in one call


class Guesses:
    """What Python was given at each place, or None where that has differed between calls."""

    def __init__(self, earlier: Guesses | None = None) -> None:
        self._values: dict[Hashable, int | None] = dict(earlier._values) if earlier else {}
        self._made = 0
        self.was_wrong = False

    def _place(self) -> Hashable:
        return self._made, places.position()

    def are_allowed(self, trace: Trace) -> bool:
        if not trace.tape.recording or trace.engine.on_device or self._made >= MOST_GUESSES:
            return False
        if trace.has_acted or trace.will_act():
            return False
        return self._values.get(self._place(), 0) is not None and not places.is_in_loop()

    def make(self, trace: Trace, ref: Ref, need: str) -> None:
        """Python needs a truth value or an integer that an effect computed. If that cannot be guessed, it forces."""
        is_guessed = self.are_allowed(trace)
        if is_guessed and self._values.setdefault(self._place(), int(ref.value)) != ref.value:
            self._values[self._place()], self.was_wrong, is_guessed = None, True, False
        trace.fall_back(need, forces=not is_guessed)
        if is_guessed:
            trace.tape.expect(ref)
            self._made += 1
