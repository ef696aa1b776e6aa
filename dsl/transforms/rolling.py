"""Makes a long loop one `Repeat` node. A step is evaluated on placeholders until it is clear what the loop carries."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import partial
from inspect import CO_GENERATOR
from itertools import count
from typing import Any

from ...kernels.ir.graph import BOOL, Constant, Node, length_value
from ...kernels.ir.lengths import Atom, example, is_surely
from ...kernels.ir.repeats import Carry, Placeholder, Steps, closed, new_counter, placeholder_like
from ...kernels.loops.bounds import upper_bounds
from ...kernels.transforms.algebra import apply
from ...kernels.transforms.checkpoints import MOST_STORED, stack, tally
from ..array.arrays import Traced
from ..array.primitives import node_of, wrap
from ..array.symbols import Exit, Symbol
from ..python.bytecode.flow import loops_of
from ..python.frames import Frame
from .counting import ENDLESS, CountedItems, Row, Stack
from .errors import Cause, Retry, Stopped
from .numbers import array_of, form_of, is_numeric
from .paths import Path, PathWalker
from .states import Difference, Mismatch, State, differences, holds_iterator, install, restore
from .states import Path as Where
from .trees import flattened

MOST_UNROLLED = 8  # steps of a loop that could be one node
MOST_PEELED = 4  # first steps that are unlike the rest
MOST_PASSES = 8
MOST_OPERATIONS = 50_000  # of a loop that has to be unrolled
REMEMBERED = 3  # the last items of a growing list, which a step may read
FEWEST_STEPS, MOST_STEPS = 1 << 16, 1 << 22  # that a `while` may be limited to, where its steps must be kept


class Whole(PathWalker):
    """The evaluator of a transformed function."""

    def loop(self, frame: Frame) -> list[Path]:
        head, key, operations = frame.point, self.key("loop"), len(self.trace.storages)
        end, is_for = loops_of(frame.listing)[head], frame.listing.instructions[head].action == "advance"
        left: list[Path] = []
        peeled = 0
        for taken in count():
            source = frame.stack[-1] if is_for else None
            is_long = self.is_long(source) if is_for else bool(left) or taken > 2 * MOST_UNROLLED
            is_last = False
            if is_long and key not in self.plain and not self.pauses(frame):
                outcome = roll(self, frame, source)
                if isinstance(outcome, Cause) and (peeled := peeled + 1) > MOST_PEELED:
                    self.plain[key] = outcome
                is_last = outcome is True
            paths = self.run(frame, head, end)
            again = [path for path in paths if path.point == head]
            if not left and not again:
                return paths
            left += [path if path.state else self.parked(frame) for path in paths if path.point != head]
            for path in again if is_last else ():
                self.condition = path.condition
                self.check(None, partial(_refuse_more, Cause("a loop", self.place)))
            if is_last or not again:
                return left
            self.resume(frame, again)
            if (key in self.plain or taken > 4 * MOST_UNROLLED) and (
                keys := [k for x in self.condition for k in x.keys if k[1] is key[1] and head <= k[2] <= end]
            ):
                raise Retry(
                    self.plain.get(key) or self.cause("a loop that may end early"), keys
                )  # an unrolled loop must know when it ends
            if len(self.trace.storages) - operations > MOST_OPERATIONS or taken > MOST_OPERATIONS:
                why = self.plain.get(key) or "its kind of iterator"
                raise Stopped(self.cause(f"a long loop, which cannot be compiled because of {why},"))
        raise AssertionError

    def pauses(self, frame: Frame) -> bool:
        """Whether it is a generator that is read an item at a time, and so leaves its loop in every step."""
        return bool(frame.listing.code.co_flags & CO_GENERATOR) and frame not in self.collected

    def is_long(self, source: Any) -> bool:
        if type(source) is not CountedItems or type(source.position) is not int:
            return False
        steps = source.length - source.position
        return not self.trace.measures.owns(steps) or steps > MOST_UNROLLED


def roll(walker: Whole, frame: Frame, source: CountedItems | None) -> bool | Cause:
    """Makes the rest of the loop at the frame's point one node. See `_Rolling.attempt`."""
    return _Rolling(walker, frame, source).attempt()


def _refuse_more(cause: Cause) -> None:
    raise RuntimeError(f"{cause} takes more steps than can be kept for its derivative; a `for` loop has no such limit")


class _Earlier(Symbol):
    """The items that the earlier steps of a loop have appended to a list."""

    __slots__ = ()


class _Rolling:
    def __init__(self, walker: Whole, frame: Frame, source: CountedItems | None) -> None:
        self.walker, self.trace, self.frame, self.source = walker, walker.trace, frame, source
        self.head, self.key = frame.point, walker.key("loop")
        self.before = walker.captured(frame)
        self.position = source.position if source else 0
        self.marks: list[tuple[Any, int]] = [
            (each, len(each)) for each in (self.trace.checks, walker.outputs, walker.aliases, walker.growing)
        ]
        self.condition = walker.condition
        self.grown: dict[int, list[Any]] = {}  # by id of the list: what one step appends to it

    def attempt(self) -> bool | Cause:
        """Puts the state after the loop in place. True if one more step must then show how the loop is left.

        If the loop cannot be one node from this step on, nothing has changed, and the cause is given.
        """
        walker = self.walker
        try:
            if holds_iterator(self.frame):
                raise Mismatch("an iterator is held by a variable")
            return self.roll()
        except (Mismatch, Exit) as error:
            self.frame.point = self.head
            cause = walker.cause(error.what if isinstance(error, Exit) else f"a loop in which {error}")
        except Retry as refusal:
            if refusal.keys != {self.key} or walker.is_spoilt:
                raise
            cause = refusal.cause
        self.take_back()
        restore(self.trace, self.before)
        return cause

    def take_back(self) -> None:
        for items, length in self.marks:
            del items[length:]
        self.frame.point, self.walker.condition = self.head, self.condition
        if self.source:
            self.source.position = self.position

    def roll(self) -> bool:
        walker, trace = self.walker, self.trace
        trips = self.source.length - self.position if self.source else ENDLESS
        bound = next(upper_bounds(trips, lambda atom: not trace.measures.owns(atom.length)), None)
        if bound is None:
            raise Mismatch("the count of steps has no bound")
        counter = new_counter(trips)
        walker.counters[counter] = self.key
        found: dict[Where, Difference] = {}
        start, after = self.before, self.before
        for _ in range(MOST_PASSES):
            self.take_back()
            currents = {path: placeholder_like(each.nodes[0]) for path, each in found.items()}
            made = self.enter(start, after, found, currents, lambda _: [_Earlier()])
            self.note_aliases(made, found, is_over=False)
            walker.growing += (self.before.holders[key][0] for key in self.grown)
            grown, versions = (
                dict(self.grown),
                {x._storage: x._storage.version for x in made.values() if type(x) is Traced},
            )
            goes_on = self.step(counter)
            is_rewritten = any(storage.version != version for storage, version in versions.items())
            start, after = self.without_growth(walker.captured(self.frame))
            earlier, found = found, differences(trace, start, after, walker.keeps_types, is_loop=True)
            if grown.keys() == self.grown.keys() and _forms(earlier) == _forms(found):
                break
        else:
            raise Mismatch("a variable keeps changing its type")
        walker.check_aliases(self.marks[2][1])
        if not self.source or is_surely(self.source.length, ENDLESS):
            if goes_on is None:
                raise Mismatch("nothing that is computed decides when to stop")
            trips = bound = self.most_steps(currents.values())
        carries = [Carry(currents[path], *each.nodes) for path, each in found.items()]
        steps = Steps(counter, bound, length_value(trips), tuple(carries), {}, goes_on)
        self.finish(steps, start, after, found, made, is_rewritten)
        return goes_on is not None

    def has_a_step(self) -> bool:
        return bool(self.source and self.source.length > self.position)

    def most_steps(self, carried: Iterable[Node]) -> int:
        """Of a loop with no bound of its own. One whose steps must be kept gets as many as two rounds of them hold."""
        if self.walker.outputs[self.marks[1][1] :]:
            return FEWEST_STEPS
        side = MOST_STORED // max(sum(example(node.nbytes) for node in carried), 1)
        return min(max(side**2, FEWEST_STEPS), MOST_STEPS) if self.walker.tags else ENDLESS

    def step(self, counter: Atom) -> Node | None:
        """Evaluates one step, and gives the condition on which another follows."""
        walker, frame = self.walker, self.frame
        if self.source:
            self.source.position = counter.length + self.position
        walker.condition = ()
        walker.rolling.append(self.key)
        try:
            paths = walker.run(frame, self.head, loops_of(frame.listing)[self.head])
            if not (again := [path for path in paths if path.point == self.head]):
                raise Mismatch("every step is the last")
            walker.resume(frame, again)
        finally:
            walker.rolling.pop()
        return walker.holds((*self.condition, *walker.condition)) if len(again) < len(paths) else None

    def without_growth(self, after: State) -> tuple[State, State]:
        """The states before and after a step, with only the last items of each list that has grown."""
        states = self.before._replace(holders=dict(self.before.holders)), after
        for key, (holder, old) in self.before.holders.items():
            if type(holder) is list and key in after.holders and len(holder) > len(old):
                tail = min(len(old), REMEMBERED)
                length = len(old) + (1 + tail) * (key in self.grown)
                if any(a is not b for a, b in zip(old.values(), holder, strict=False)) or len(holder) != length + 1:
                    raise Mismatch("a list is changed, or does not grow by one item in each step")
                self.grown[key] = holder[-1]
                for state, items in zip(states, (list(old.values()), holder), strict=True):
                    state.holders[key] = holder, dict(enumerate(items[len(items) - tail :]))
        return states

    def enter(
        self, start: State, after: State, found: Mapping[Where, Difference], nodes: Any, middle: Any
    ) -> dict[Where, Any]:
        made = install(self.trace, start, after, found, nodes, is_loop=True)
        for key in self.grown:
            holder, old = self.before.holders[key]
            holder[:0] = [*old.values(), *middle(key)]
        return made

    def note_aliases(self, made: Mapping[Where, Any], found: Mapping[Where, Difference], is_over: bool) -> None:
        copies = {x._storage: found[path].sources[is_over:] for path, x in made.items() if found[path].sources[1]}
        self.walker.note_aliases(copies, [self.key])

    def finish(
        self,
        steps: Steps,
        start: State,
        after: State,
        found: Mapping[Where, Difference],
        made: Mapping[Where, Any],
        is_rewritten: bool,
    ) -> None:
        walker, (checks, outputs) = self.walker, (items[length:] for items, length in self.marks[:2])
        if self.grown and (steps.goes_on or not self.trace.measures.owns(steps.counter.highs[0])):
            raise Mismatch("a list grows by a number of items that is not known ahead")
        appended = {key: flattened(walker, item) for key, item in self.grown.items()}
        leaves = [leaf for _, some in appended.values() for leaf in some]
        if not all(map(is_numeric, leaves)):
            raise Mismatch("a list grows by something other than arrays and numbers")
        held = {x._storage for x in leaves if type(x) is Traced and not x._scalar}
        passed = {x._storage for x in made.values() if type(x) is Traced} | {each.sources[1] for each in found.values()}
        if held & found.keys() or (is_rewritten and held & passed):
            raise Mismatch("an array is written after a list has taken it")
        kept = [*(node_of(array_of(leaf)) for leaf in leaves), *(node for each in outputs for node in each.nodes)]
        flags = [
            Carry(x := Placeholder(BOOL, ()), Constant(False, BOOL), apply("logical_or", x, c.found or True))
            for c in checks
        ]
        stacks = [stack(steps, node) for node in kept]
        last = iter(closed(steps._replace(carries=(*steps.carries, *flags, tally(), *stacks))))
        nodes = {path: next(last) for path in found}
        self.take_back()
        for check in checks:
            walker.check(next(last), check.warn)
        taken = wrap(next(last), scalar=True)
        rows = {}
        for key, (tree, some) in appended.items():
            items = Stack(walker, tree, [wrap(next(last)) for _ in some], [form_of(x).kind == "weak" for x in some])
            rows[key] = [Row(items, k) for k in range(steps.bound)]
        for output in outputs:
            repeated = output.repeated(taken, [next(last) for _ in output.nodes])
            walker.outputs.append(repeated.where(walker.holds()))
        if not steps.goes_on and any(any(each.others) for each in found.values()) and self.has_a_step():
            found = {path: each._replace(others=each.others[-1:]) for path, each in found.items()}
        finals = self.enter(start, after, found, nodes, rows.__getitem__)
        for key, added in rows.items():
            holder, old = self.before.holders[key]
            del holder[len(old) + len(added) :]
        is_fresh = not steps.goes_on and type(steps.bound) is int and _all_replaced(made, found)
        self.note_aliases(finals, found, is_over=is_fresh)
        if self.source:
            self.source.position = taken + self.position if steps.goes_on else 0
            self.source.length *= bool(steps.goes_on)


def _all_replaced(made: Mapping[Where, Any], found: Mapping[Where, Difference]) -> bool:
    """Whether no array that the loop starts with can be handed round until its end."""
    owners = {x._storage: path for path, x in made.items() if type(x) is Traced}
    left = set(found)
    for _ in found:
        left = {path for path in left if owners.get(found[path].sources[1]) in left}  # type: ignore[arg-type]
    return not left


def _forms(found: Mapping[Where, Difference]) -> dict[Where, Any]:
    return {path: each.form and (each.form[:3], each.others) for path, each in found.items()}
