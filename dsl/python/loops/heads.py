"""The walker at a loop's head. The body is evaluated until the forms of the variables that it changes have settled."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from math import prod
from typing import Any

from ....kernels.ir.graph import INDEX
from ....kernels.ir.lengths import Integer, Length, atoms_of, example, greatest, symbol
from ....kernels.loops.bounds import interval
from ....kernels.loops.routine import Jump, Label, Loop, Variable
from ...array.symbols import Exit
from ..bytecode.flow import live_at, loops_of
from ..bytecode.listing import UNBOUND
from ..frames import Frame
from ..objects import opened
from ..spots import spot_of_loop
from .forms import Form, Room, is_same_form
from .paths import EndedPath, all_at_once
from .sequences import Enumerated, Remaining
from .states import State, contents_of, is_identical, put_back, restore
from .walker import BodyWalker, Edges, InlinedCall
from .writing import LoopTrace, Refusal, Restart

MOST_ATTEMPTS = 12  # at one loop's body
FEW_STEPS, FEW_ITEMS, MOST_COPIES = 4, 16, 64  # of a loop, or a comprehension, that is written out; and of any body


class Head:
    """What earlier attempts have learnt of a loop."""

    def __init__(self) -> None:
        self.forms: dict[tuple[int, Hashable], Form | None] = {}  # of what changes; None if nothing reads it
        self.has_effects = False


class LoopWalker(BodyWalker):
    def __init__(self, trace: LoopTrace) -> None:
        super().__init__(trace)
        self.heads: defaultdict[Hashable, Head] = defaultdict(Head)

    def compile(self, frame: Frame, steps: Remaining | None) -> None:
        """The loop at whose head `frame` is. Each path that leaves it ends at a checkpoint."""
        self.head = frame.point
        self.calls.append(InlinedCall(frame, True, None))
        self.frames.append(frame)
        if steps is not None:
            frame.stack[-1], steps.depth = steps, 0
        if type(steps) is Enumerated and frame.listing.instructions[frame.point - 2].action != "call":
            raise Refusal("its `enumerate` may be in use elsewhere")  # an exit makes a new one
        if steps is not None and frame.point not in loops_of(frame.listing):
            return self.consume(frame, steps)
        self.loop(frame, edges := Edges(list))
        for point, paths in edges.items():
            for path in paths:
                self.meet(frame, ~point if point < 0 else point, [path])
                self.leave()

    def consume(self, frame: Frame, steps: Remaining) -> None:
        """The two calls that make a generator, and use it up. It is the one loop that no region could take instead."""
        if opened(frame.stack[-3]) in (any, all) and frame.listing.instructions[frame.point - 2].action != "call":
            raise Refusal("its iterator may be in use elsewhere")
        self.depth = steps.depth = 1  # as if in a loop, since there is no head to leave by
        self.trace.takes_large_arrays = True
        for point in (frame.point + 1, frame.point + 2):
            self.straight(frame, edges := Edges(list), [], alone=True)
            if point not in edges:
                raise Refusal(f"every step meets {self.last_exit}")
            self.meet(frame, point, edges[point])
        if self.last_exit:
            raise Refusal(f"a step may meet {self.last_exit}")  # CPython would have to start again
        self.iterator = steps.after(greatest(steps.length, 0))
        self.leave()

    def loop(self, frame: Frame, edges: Edges) -> None:
        head, instructions = frame.point, frame.listing.instructions
        steps = frame.stack[-1] if instructions[head].action == "advance" else None
        if steps is not None and (not isinstance(steps, Remaining) or steps.depth != self.depth):
            return self.give_up(frame, Exit("an iterator that is used in more than one place"))
        last, length = loops_of(frame.listing)[head], 0 if steps is None else steps.length
        most = FEW_ITEMS if any(each.action == "append" for each in instructions[head:last]) else FEW_STEPS
        is_short = type(length) is int and length <= most and length * self.copies <= MOST_COPIES
        has_loops = any(head < other <= last for other in loops_of(frame.listing))
        if steps is not None and self.depth and (steps.is_static or (is_short and (most > FEW_STEPS or not has_loops))):
            return self.write_out(frame, edges, steps)
        if steps is not None and steps.is_static:
            raise Refusal("its items are objects")
        learnt = self.heads[tuple((id(each.listing.code), each.point) for each in self.frames)]
        trace, entry, out = self.trace, self.paths.end(), self.trace.out
        for _ in range(MOST_ATTEMPTS):
            if self.attempt(frame, edges, head, entry, learnt):
                return None
            if not self.depth:
                raise Restart
            trace.out = out
        raise Refusal("the types of its variables do not settle")

    def write_out(self, frame: Frame, edges: Edges, steps: Remaining) -> None:
        head, copies = frame.point, self.copies
        self.copies *= max(steps.length, 1)
        for position in range(steps.length):
            self.take_step(frame, edges, steps, position)
            if ~head not in edges:
                break
            self.meet(frame, head, edges.pop(~head))
        else:
            frame.stack.pop()
            edges[frame.listing.instructions[head].target].append(self.paths.end())  # type: ignore[index]
        self.copies = copies

    def take_step(self, frame: Frame, edges: Edges, steps: Remaining | None, position: Integer) -> None:
        head = frame.point
        if steps is not None:
            frame.stack[-1] = steps.after(position)
            if self.trace.checkpoint is None:
                self.checkpoint()
            try:
                frame.stack[-1:] = steps.after(position + 1), steps.at(position)
            except Exception as error:
                return self.give_up(frame, error)
            frame.point += 1
            self.iterator = frame.stack[-2] if len(self.frames) == 1 and head == self.head else self.iterator
            self.go_on(frame, edges)
        else:
            self.straight(frame, edges, [])
        self.run(frame, edges, head + 1, loops_of(frame.listing)[head])

    def attempt(self, frame: Frame, edges: Edges, head: int, entry: EndedPath, learnt: Head) -> bool:
        """Evaluates the body once. False if that has widened a form, and must be done again."""
        trace, listing, out = self.trace, frame.listing, self.trace.out
        restore(entry.state)
        frame.point, trace.facts, instruction = head, entry.facts, listing.instructions[head]
        steps: Remaining | None = frame.stack[-1] if instruction.action == "advance" else None
        holders = [holder for holder, _ in entry.state.values()]
        self.expect_changes(frame, holders, learnt)
        rooms, first_moves = self.make_rooms(holders, learnt)
        at_head = {id(holder): (holder, contents_of(holder)) for holder in holders}

        trace.out, inner = [], Edges(list)
        trace.checkpoint = kept = (
            None if learnt.has_effects or all(c.is_direct for c in self.calls) else entry.checkpoint
        )
        if kept:  # where to stop for a signal
            self.paths.repeat(kept)
        nest = [] if steps is None else [(trips, _counter(trips)) for trips in steps.nesting()]
        self.depth += 1
        self.paths.repeat_checkpoint()
        if steps is None:
            self.checkpoint()
        position: Integer = 0
        openings: list[list[Any]] = []  # of the outer loops of the nest
        for level, (trips, counter) in enumerate(nest):
            position = position * trips + counter
            if steps is not None and (rest := nest[level + 1 :]):
                frame.stack[-1] = steps.after(position * prod(trips for trips, _ in rest))
                self.checkpoint()
                openings.append(trace.out)
                trace.out, trace.checkpoint = [], kept
                self.paths.repeat_checkpoint()
        self.take_step(frame, inner, steps, position)
        self.depth -= 1
        back, is_settled = inner.pop(~head, []), True
        for path in back:
            if kept and path.checkpoint is not kept:
                learnt.has_effects, is_settled = True, False
            is_settled &= self.has_settled(frame, head, path, at_head, learnt, steps is not None)
        if not is_settled:
            return False

        again = Label()
        for path in back:
            values = {id(room): (room, path.state[id(holders[k])][1][place]) for (k, place), room in rooms.items()}
            path.ending.extend(
                [*all_at_once([move for room, value in values.values() for move in room.moves(value)]), Jump(again)]
            )
        body, trace.out = (*trace.out, again), out
        restore(entry.state)
        frame.point, trace.checkpoint, trace.facts = head, entry.checkpoint, entry.facts
        if not back and not self.depth:
            reason = f"every step meets {self.last_exit}" if self.last_exit else "it takes one step at most"
            raise Refusal(reason, is_final=self.last_exit.startswith("a large"))
        if not back and not inner:
            if trace.checkpoint is None:
                self.checkpoint()
            trace.bail()
            return True
        points = range(head, loops_of(listing)[head] + 1)
        expects_errors = any(len(listing.catchers(point)) > len(listing.catchers(head)) for point in points)
        loop = Loop(body, line=listing.line(head), reason="it handles errors" * expects_errors)
        loop = loop._replace(origin=spot_of_loop(listing, head))
        if learnt.has_effects:
            loop = loop._replace(reason="it has effects, inside a builtin")
        for trips, counter in reversed(nest):
            loop = loop._replace(counter=next(iter(atoms_of(counter))), trips=trips)
            loop = (
                Loop((*openings.pop(), loop), line=loop.line, reason=loop.reason, origin=loop.origin)
                if openings
                else loop
            )
        out += [*first_moves, loop]
        for point, paths in inner.items():
            edges[point] += paths
        if steps is not None:
            restore(at_head)
            trace.checkpoint = kept
            self.finish_loop(frame, edges, steps.after(greatest(steps.length, 0)))
        return True

    def finish_loop(self, frame: Frame, edges: Edges, steps: Remaining) -> None:
        if self.depth:
            frame.stack.pop()
            edges[frame.listing.instructions[frame.point].target].append(self.paths.end())  # type: ignore[index]
        else:  # CPython finds the iterator used up, and so leaves it as it would have
            frame.stack[-1], iterator, self.iterator = steps, self.iterator, None
            self.leave()
            self.iterator = iterator

    def expect_changes(self, frame: Frame, holders: list[Any], learnt: Head) -> None:
        """A variable that the body assigns is taken to change. That saves an attempt, and guards on its first value."""
        listing, number = frame.listing, next(k for k, each in enumerate(holders) if each is frame.variables)
        body = listing.instructions[frame.point : loops_of(listing)[frame.point] + 1]
        saves = {each.argument for each in body if each.action == "save"}
        for slot in {each.argument for each in body if each.action in ("store", "delete")} - saves:
            learnt.forms.setdefault((number, slot), {} if slot in live_at(listing, frame.point) else None)

    def make_rooms(self, holders: list[Any], learnt: Head) -> tuple[dict[Any, Room], list[Any]]:
        rooms, moves = dict[Any, Room](), list[Any]()
        for (number, place), form in list(learnt.forms.items()):
            contents = contents_of(holders[number]) if number < len(holders) else {}
            if place not in contents:
                continue
            if form is not None:
                form = learnt.forms[number, place] = self.forms.joined(
                    form, self.forms.of(contents[place], at_head=True)
                )
                rooms[number, place] = room = Room(self.forms, form, contents[place])
                moves += room.moves(contents[place])
            put_back(holders[number], contents | {place: UNBOUND if form is None else room.value})
        return rooms, moves

    def has_settled(self, frame: Frame, head: int, path: EndedPath, at_head: State, learnt: Head, is_for: bool) -> bool:
        is_settled, live = True, live_at(frame.listing, head)
        for number, (key, (holder, contents)) in enumerate(at_head.items()):
            now = path.state.setdefault(key, (holder, contents))[1]
            if list(now) != list(contents):
                raise Refusal("a list or a dict that it has made changes its length")
            for place, value in now.items():
                form = learnt.forms.get((number, place), ...)
                is_iterator = is_for and holder is frame.stack and place == len(now) - 1
                if form is None or is_iterator or (form is ... and is_identical(value, contents[place])):
                    continue
                is_dead = holder is frame.variables and place not in live
                joined = (
                    None
                    if is_dead
                    else self.forms.joined({} if form is ... else form, self.forms.of(value, at_head=True))
                )
                is_settled &= form is not ... and is_same_form(form, joined)
                learnt.forms[number, place] = joined
        return is_settled


def _counter(trips: Integer) -> Length:
    return symbol(Variable(INDEX), max(example(trips), 0) // 2, [0], dict.fromkeys([trips - 1, interval(trips)[1] - 1]))
