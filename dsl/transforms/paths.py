"""Takes both arms of a branch on a computed value, and joins the paths again where they meet."""

from __future__ import annotations

from collections.abc import Iterable
from math import inf
from typing import Any, NamedTuple

import numpy as np

from ...kernels.ir.graph import Node
from ...kernels.ir.lengths import is_surely
from ...kernels.transforms.algebra import apply, chosen
from ..array.arrays import Traced
from ..array.primitives import node_of
from ..array.symbols import Exit
from ..python.bytecode.flow import loops_of
from ..python.bytecode.listing import Instruction, Listing
from ..python.frames import Frame
from ..python.objects import opened
from .counting import ENDLESS, CountedItems
from .errors import Key, Retry, Stopped
from .numbers import is_computed, truth_of
from .questions import AskingWalker
from .states import Mismatch, State, capture, differences, holds_iterator, install, restore
from .walker import Fact


class Path(NamedTuple):
    point: int
    condition: tuple[Fact, ...]
    state: State | None  # None while it is the only path, and so is still in place


class PathWalker(AskingWalker):
    def walk(self, frame: Frame, limit: int | None = None) -> Any:
        self.frames.append(frame)
        condition = self.condition
        try:
            paths = self.run(frame)
            if not paths or len({path.point for path in paths}) > 1:
                cause = self.cause("a generator that yields on some paths" if paths else "an error that is raised")
                keys = _keys(literal for path in paths for literal in path.condition) or _keys(self.condition)
                raise Retry(cause, keys) if keys else Stopped(cause, is_users=True)
            self.resume(frame, paths)
            self.condition = condition
            return frame.stack.pop()
        finally:
            self.frames.pop()

    def run(self, frame: Frame, head: int = -1, end: float = inf) -> list[Path]:
        """Until each path has returned, or has left the points from `head` to `end`, or has come back to `head`.

        The path that is furthest behind goes first, so paths wait for each other where they meet.
        """
        waiting: list[Path] = []
        left: list[Path] = []
        condition, is_first = self.condition, True
        while True:
            point, instruction = frame.point, frame.listing.instructions[frame.point]
            has_left = self.ends(frame) or not head <= point <= end or (point == head and not is_first)
            found: list[Path] | None = None
            if has_left and not (waiting or left):
                return [Path(point, self.condition, None)]
            if has_left:
                found, left = [], [*left, self.parked(frame)]
            elif any(path.point <= point for path in waiting):
                found = [self.parked(frame)]
            elif point in loops_of(frame.listing) and point != head:
                found = self.loop(frame)
            else:
                found = self.step(frame, instruction)
            is_first = False
            if found is not None and not (len(found) == 1 and found[0].state is None):
                if not (waiting := waiting + found):
                    return left
                first = min(path.point for path in waiting)
                self.resume(frame, [path for path in waiting if path.point == first])
                waiting = [path for path in waiting if path.point != first]
                self.condition = self.condition if waiting or left else condition

    def ends(self, frame: Frame) -> bool:
        action = frame.listing.instructions[frame.point].action
        return action == "give" or (action == "suspend" and frame not in self.collected)

    def loop(self, frame: Frame) -> list[Path]:
        """The paths that leave the loop whose head this is."""
        raise NotImplementedError

    def step(self, frame: Frame, instruction: Instruction) -> list[Path] | None:
        """The paths that an instruction parts the one at hand into; None if that simply goes on."""
        action, how = instruction[:2]
        jumps = False
        if action == "suspend":
            self.collected[frame].append(frame.stack[-1])
            frame.stack[-1] = None
        elif action == "branch" and not how[0] and is_computed(value := opened(frame.stack[-1])) and _is_unknown(value):
            return self.branch(frame, instruction, truth_of(value))
        elif (
            action == "advance" and type(source := frame.stack[-1]) is CountedItems and type(source.position) is not int
        ):
            if type(source.position) is Traced:
                return self.last_step(frame, instruction, source)
            frame.stack.append(source.item(source.position))
        else:
            jumps = self.perform(frame, instruction)
        frame.point = instruction.target if jumps else frame.point + 1  # type: ignore[assignment]
        return None

    def branch(self, frame: Frame, instruction: Instruction, truth: Node) -> list[Path] | None:
        (_, jumps_on, keeps), key, point = instruction.argument, self.key("branch"), frame.point
        arms: dict[bool, Any] = {not jumps_on: point + 1, jumps_on: instruction.target}
        nodes = {True: truth, False: apply("logical_not", truth)}
        if failing := [outcome for outcome, target in arms.items() if _only_raises(frame.listing, target)]:
            self.check(nodes[failing[0]])
            outcomes = [not failing[0]]
        elif key in self.plain or holds_iterator(frame):
            outcomes = [self.value_of(truth, self.plain.get(key) or self.cause("a branch beside an iterator"))]
        else:
            outcomes = [True, False]
        value, paths = frame.stack.pop(), []
        for outcome in outcomes:
            frame.point, is_kept = arms[outcome], keeps and outcome == jumps_on
            frame.stack += [value] * is_kept
            if len(outcomes) == 1:
                return None
            paths.append(self.parked(frame, Fact(nodes[outcome], frozenset([key]))))
            frame.take(is_kept)
        return paths

    def last_step(self, frame: Frame, instruction: Instruction, source: CountedItems) -> list[Path]:
        """After a loop that may have ended early: either no item is left, or the next step is the one that leaves."""
        has_item, keys = node_of(source.position < source.length), frozenset([self.key("loop")])
        frame.stack.append(source.item(np.minimum(source.position, source.length - 1)))
        frame.point += 1
        inside = self.parked(frame, Fact(has_item, keys))
        if is_surely(source.length, ENDLESS):
            return [inside]
        frame.take(2)
        frame.point = instruction.target  # type: ignore[assignment]
        return [inside, self.parked(frame, Fact(apply("logical_not", has_item), keys))]

    def captured(self, frame: Frame) -> State:
        return capture(self.trace, [frame, self.collected.get(frame), *self.stores.values()])

    def parked(self, frame: Frame, *more: Fact) -> Path:
        """Paths that return all do so at one point."""
        instructions = frame.listing.instructions
        if instructions[frame.point].action == "give":
            frame.point = next(k for k, each in enumerate(instructions) if each.action == "give")
            frame.stack[:-1] = []
        return Path(frame.point, (*self.condition, *more), self.captured(frame))

    def resume(self, frame: Frame, paths: list[Path]) -> None:
        """Puts paths that are at one point in place, as one."""
        *others, path = sorted(paths, key=lambda each: len(each.condition))
        frame.point = path.point
        if path.state and not others:
            restore(self.trace, path.state)
        while others:
            condition = self.join(others.pop(), path)
            path = Path(path.point, condition, self.captured(frame) if others else None)
        self.condition = path.condition

    def join(self, one: Path, other: Path) -> tuple[Fact, ...]:
        assert one.state and other.state
        shared = next(k for k, (a, b) in enumerate(zip(one.condition, other.condition, strict=False)) if a != b)
        ours, theirs = (self.holds(path.condition[shared:]) for path in (one, other))
        keys = _keys((*one.condition[shared:], *other.condition[shared:]))
        assert ours and theirs
        try:
            found = differences(self.trace, one.state, other.state, self.keeps_types)
        except (Mismatch, Exit) as error:
            what = error.what if isinstance(error, Exit) else f"a branch after which {error}"
            raise Retry(self.cause(what), keys) from None
        nodes = {path: chosen(ours, *each.nodes) for path, each in found.items()}
        made = install(self.trace, one.state, other.state, found, nodes)
        self.note_aliases(
            {x._storage: found[path].sources for path, x in made.items() if any(found[path].sources)}, keys
        )
        are_opposite = apply("logical_not", ours) is theirs or apply("logical_not", theirs) is ours
        return (*one.condition[:shared], *[Fact(apply("logical_or", ours, theirs), keys)] * (not are_opposite))


def _keys(literals: Iterable[Fact]) -> frozenset[Key]:
    return frozenset(key for literal in literals for key in literal.keys)


def _is_unknown(number: Any) -> bool:
    return (number if type(number) is Traced else number.scalar)._known() is None


def _only_raises(listing: Listing, point: int) -> bool:
    """Whether the code from this point leads straight to a `raise` that the function does not handle."""
    while (instruction := listing.instructions[point]).falls_through and instruction.target is None:
        point += 1
    return instruction.action == "throw" and instruction.handler is None
