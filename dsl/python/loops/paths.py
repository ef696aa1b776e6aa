"""Paths through a loop: how they part, how they meet, and the checkpoints along them."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import reduce
from typing import Any, NamedTuple

from ....kernels.ir.graph import Constant, Map, Node
from ....kernels.ir.lengths import Integer, is_surely
from ....kernels.loops.routine import Checkpoint, Jump, Label, Memory, SetVariable, Variable, reads_of
from ..bytecode.listing import UNBOUND
from ..frames import Frame
from .forms import Forms, Room
from .states import State, is_identical, put_back, restore, saved
from .writing import LoopTrace, Refusal, Resumable


class EndedPath(NamedTuple):
    """One that has come to its end, and waits for the others that lead to the same point."""

    state: State
    checkpoint: Resumable | None
    facts: tuple[Integer, ...]
    ending: list[Any]  # its last statements, which the meeting fills in


class SavedState(NamedTuple):
    """The state at a checkpoint."""

    state: State
    frames: tuple[tuple[Frame, int, tuple[Any, ...]], ...]  # each with its point, and its stack before that
    iterator: Any  # CPython's own must be moved on, even if a `break` has dropped it
    is_rare: bool


class Paths:
    def __init__(self, trace: LoopTrace, forms: Forms, roots: Callable[[], list[Any]]) -> None:
        self.trace, self.forms, self.roots = trace, forms, roots
        self.snapshots: list[SavedState] = []

    def save(self) -> State:
        return saved(self.roots())

    def end(self) -> EndedPath:
        trace = self.trace
        trace.out.append(ending := list[Any]())
        return EndedPath(self.save(), trace.checkpoint, trace.facts, ending)

    def checkpoint(self, frames: tuple[tuple[Frame, int, tuple[Any, ...]], ...], iterator: Any, is_rare: bool) -> None:
        self.trace.checkpoint = Resumable(len(self.snapshots), len(self.trace.storages))
        self.trace.out.append(Checkpoint(len(self.snapshots)))
        self.snapshots.append(SavedState(self.save(), frames, iterator, is_rare))

    def repeat_checkpoint(self) -> None:
        """Opens a loop's body with the latest checkpoint, so that a long run can stop there for a signal."""
        if self.trace.checkpoint is not None:
            self.trace.out.append(Checkpoint(len(self.snapshots)))
            self.snapshots.append(self.snapshots[self.trace.checkpoint.number])

    def repeat(self, checkpoint: Resumable) -> None:
        self.trace.out.append(Checkpoint(len(self.snapshots)))
        self.snapshots.append(self.snapshots[checkpoint.number])

    def meet(self, paths: list[EndedPath], is_dead: Callable[[Any, Hashable], bool]) -> None:
        """Goes on from where the paths have ended. What differs between them gets new variables."""
        trace, (first, *others), label = self.trace, paths, Label()
        restore(first.state)
        rooms: dict[tuple[int, ...], Room] = {}  # by the values, which several places may hold
        moves: list[list[SetVariable]] = [[] for _ in paths]
        for key, (holder, contents) in first.state.items() if others else ():
            if not all(key in path.state for path in others):
                continue
            everyone = [path.state[key][1] for path in paths]
            if any(list(each) != list(contents) for each in everyone):
                raise Refusal("a list or a dict has other items on one path than on another")
            merged = dict(contents)
            for place in contents:
                values = [each[place] for each in everyone]
                if all(is_identical(values[0], value) for value in values[1:]):
                    continue
                if is_dead(holder, place):
                    merged[place] = UNBOUND
                    continue
                if (ids := tuple(map(id, values))) not in rooms:
                    form = reduce(self.forms.joined, (self.forms.of(value, at_head=False) for value in values))
                    rooms[ids] = Room(self.forms, form, values[0])
                    for each, value in zip(moves, values, strict=True):
                        each += rooms[ids].moves(value)
                merged[place] = rooms[ids].value
            put_back(holder, merged)
        for path, each in zip(paths, moves, strict=True):
            path.ending.extend([*each, Jump(label)])
        trace.out.append(label)
        trace.checkpoint = first.checkpoint if all(path.checkpoint is first.checkpoint for path in others) else None
        trace.facts = tuple(n for n in first.facts if all(any(is_surely(n, m) for m in p.facts) for p in others))


def all_at_once(moves: list[SetVariable]) -> list[SetVariable]:
    """In an order in which no assignment spoils a value that a later one reads."""
    early: list[SetVariable] = []
    late: list[SetVariable] = []
    for place, (target, value) in enumerate(moves):
        if type(value) is Constant or reads_of([value]).isdisjoint(move.target for move in moves[:place]):
            late.append(SetVariable(target, value))
        else:
            copy = (Memory if type(target) is Memory else Variable)(target.dtype)
            early.append(SetVariable(copy, value))
            late.append(SetVariable(target, copy))
    return early + late


def fact_of(condition: Node, outcome: bool) -> tuple[Integer, ...]:
    """What is known not to be negative once a comparison of lengths has come out so."""
    if type(condition) is not Map or condition.op not in ("less", "less_equal", "greater", "greater_equal"):
        return ()
    sides: list[Any] = [
        getattr(x, "length", None) if type(x) is not Constant else x.value.item() for x in condition.operands
    ]
    if any(side is None or type(side) is float for side in sides):
        return ()
    gap = (sides[1] - sides[0]) * (1 if condition.op.startswith("less") else -1) - (not condition.op.endswith("equal"))
    return (gap if outcome else -1 - gap,)
