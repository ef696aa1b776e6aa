"""Which of the user's instructions an evaluation has walked, and what came of each. `nf.explain` reads this."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import CodeType
from typing import Any, NamedTuple

from ...kernels.ir.graph import Node
from ..tape.recorder import Ref


class Spot:
    """One instruction. Each has one spot, so spots compare by identity."""

    __slots__ = ("code", "line", "point")

    def __init__(self, code: CodeType, point: int, line: int) -> None:
        self.code, self.point, self.line = code, point, line


class Work(NamedTuple):
    """Something that is compiled."""

    what: Any  # a graph, or a loop's routine
    runner: Callable[..., Any] | None  # the step of the tape that runs it; a dry run has none
    registers: tuple[int, ...]  # by slot; a tape's first registers are its arguments


class Trail:
    def __init__(self, at: Spot | None = None) -> None:
        self.at = at  # inside a library's function, it stays at the user's call
        self.spots: dict[Spot, None] = {}
        self.origins: dict[Node, Spot | None] = {}  # where each array's value was first made
        self.checks: set[Spot | None] = set()  # where a check on values may hand the region to NumPy
        self.works: list[Work] = []

    def note(self, node: Node | None) -> None:
        if node is not None:
            self.origins.setdefault(node, self.at)

    def add(self, what: Any, runner: Callable[..., Any] | None, slots: Sequence[Ref] = ()) -> None:
        self.works.append(Work(what, runner, tuple(ref.register for ref in slots)))
