"""A loop as a node of the graph: a step that is applied again and again to the values that it carries.

The node holds its step as a closed graph. Transforms work on the open form, `Steps`, and close that again.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

from .graph import BOOL, DType, Graph, Input, Node, Result, Shape, View, walk
from .lengths import Atom, Length, atoms_of, evaluated, example, substituted, symbol, symbols_of
from .regions import dense_strides
from .rewriting import rewrite, with_lengths


class Placeholder(Node):
    """A value that is yet to be given, such as what a loop carries into a step. Each is a new one."""

    __slots__ = ("key",)

    def __new__(cls, dtype: DType, shape: Shape) -> Self:
        return cls._make(dtype, shape, (), object())


class Outcome(Node):
    """One of the arrays that a `Repeat`, or another node that is no array itself, gives."""

    __slots__ = ("number",)
    number: int

    def __new__(cls, source: Node, number: int, like: Node) -> Self:
        return cls._make(like.dtype, like.shape, (source,), number)


class Repeat(Node):
    """Its operands are the count of steps, the values to be carried, and the other inputs of `step`. See `Steps`.

    `step` gives the next value of each carry, and then may say whether the loop goes on. Its `symbols` stand for
    `values`, so that nothing that replaces lengths has to look inside it.
    """

    __slots__ = ("step", "carried", "counter", "bound", "is_reversed", "symbols", "values")  # noqa: RUF023
    step: Graph
    carried: int
    counter: Atom
    bound: int
    is_reversed: bool
    symbols: tuple[Atom, ...]
    values: tuple[int, ...]


class Carry(NamedTuple):
    current: Node  # a placeholder
    start: Node
    next: Node


class Steps(NamedTuple):
    """`counter` goes from 0 to `trips - 1`, or the other way. `trips` is never more than `bound`.

    A step in which `goes_on` is false changes nothing, and is the last.
    """

    counter: Atom
    bound: int
    trips: Node
    carries: tuple[Carry, ...]
    given: Mapping[Node, Node]  # placeholders for what is the same in every step
    goes_on: Node | None = None
    is_reversed: bool = False

    @property
    def roots(self) -> list[Node]:
        return [carry.next for carry in self.carries] + [self.goes_on] * (self.goes_on is not None)  # type: ignore[list-item]

    def with_roots(self, roots: Sequence[Node]) -> Steps:
        carries = tuple(carry._replace(next=node) for carry, node in zip(self.carries, roots, strict=False))
        return self._replace(carries=carries, goes_on=self.goes_on and roots[-1])


def placeholder_like(node: Node) -> Node:
    return Placeholder(node.dtype, node.shape)


def new_counter(bound: int, source: Any = None) -> Atom:
    return atoms_of(symbol(source, max(example(bound) - 1, 0) // 2, [0], [bound - 1])).pop()


def lengths_of(node: Node) -> list[Length]:
    found: list[Length] = []
    substituted((node.shape, *(getattr(node, name) for name in node.__slots__)), found.append)
    return found


def with_symbols(roots: Sequence[Node], values: Mapping[Atom, int]) -> list[Node]:
    graph = Graph(0, tuple(Result(root, ()) for root in roots))
    return with_lengths(graph, lambda length: evaluated(length, values)).roots


def replaced(roots: Sequence[Node], by: Mapping[Node, Node]) -> list[Node]:
    """`roots`, with each node that `by` has replaced, in what replaces another too."""
    new: dict[Node, Node] = {}
    for node in walk(roots, lambda node: (by[node],) if node in by else node.operands) if by else ():
        new[node] = new[by[node]] if node in by else node.with_operands(tuple(new[x] for x in node.operands))
    return [new.get(root, root) for root in roots]


def dependents(roots: Iterable[Node], sources: Collection[Node], counter: Atom | None = None) -> set[Node]:
    """The nodes under `roots` that depend on `sources` or on `counter`, and `sources` themselves."""
    found = set(sources)
    for node in walk(roots, lambda node: () if node in sources else node.operands):
        if not found.isdisjoint(node.operands) or (counter and counter in symbols_of(lengths_of(node))):
            found.add(node)
    return found


def captured(roots: Sequence[Node], inside: Collection[Node]) -> list[Node]:
    """The values that the nodes `inside` take from outside. Constants and broadcasts are not worth passing."""

    def is_kept(node: Node) -> bool:
        if isinstance(node, View) and example(node.size) > example(node.operands[0].size):
            return True
        return node in inside or not (node.operands or isinstance(node, Input | Placeholder))

    return [node for node in walk(roots, lambda node: node.operands if is_kept(node) else ()) if not is_kept(node)]


def dense_input(slot: int, like: Node) -> Input:
    return Input(slot, like.dtype, like.shape, dense_strides(like.shape, range(len(like.shape))))


def function_of(parameters: Sequence[Node], roots: Sequence[Node]) -> Graph:
    """The graph that takes `parameters` as dense arrays, and gives `roots` so."""
    inputs = {node: dense_input(slot, node) for slot, node in enumerate(parameters)}
    results = rewrite(list(roots), lambda node: node, inputs)
    return Graph(len(parameters), tuple(Result(node, tuple(range(len(node.shape)))) for node in results))


def applied(function: Graph, arguments: Sequence[Node]) -> list[Node]:
    inputs: dict[Node, Node] = {node: arguments[node.slot] for node in walk(function.roots) if isinstance(node, Input)}
    return rewrite(function.roots, lambda node: node, inputs)


def closed(steps: Steps) -> list[Node]:
    """The last value of each carry. Whatever is the same in every step is computed before the loop."""
    moving = [carry for carry in steps.carries if carry.next is not carry.current]
    given = {**steps.given, **{carry.current: carry.start for carry in steps.carries if carry not in moving}}
    roots = rewrite(steps._replace(carries=tuple(moving)).roots, lambda node: node, given)
    currents = [carry.current for carry in moving]
    others = captured(roots, dependents(roots, set(currents), steps.counter))
    step = function_of([*currents, *others], roots)
    found = symbols_of(length for node in walk(step.roots) for length in lengths_of(node))
    symbols = tuple(atom for atom in found if atom is not steps.counter)
    fields = len(moving), steps.counter, steps.bound, steps.is_reversed, symbols, tuple(x.length for x in symbols)
    loop = Repeat._make(BOOL, (), (steps.trips, *(carry.start for carry in moving), *others), step, *fields)
    return [Outcome(loop, moving.index(each), each.start) if each in moving else each.start for each in steps.carries]


def opened(loop: Repeat, counter: Atom | None = None) -> Steps:
    counter = counter or new_counter(loop.bound)
    values = {loop.counter: counter.length, **dict(zip(loop.symbols, loop.values, strict=True))}
    count, *operands = loop.operands
    inputs = list(map(placeholder_like, operands))
    roots = applied(with_lengths(loop.step, lambda length: evaluated(length, values)), inputs)
    carries = tuple(map(Carry, inputs, operands, roots[: loop.carried]))
    given = dict(zip(inputs[loop.carried :], operands[loop.carried :], strict=True))
    goes_on = roots[-1] if len(roots) > loop.carried else None
    return Steps(counter, loop.bound, count, carries, given, goes_on, loop.is_reversed)


def outcomes_of(loop: Repeat) -> list[Node]:
    return [Outcome(loop, k, start) for k, start in enumerate(loop.operands[1 : loop.carried + 1])]


def feeding(steps: Steps, roots: Iterable[Node], operands: Callable[[Node], Iterable[Node]]) -> list[Carry]:
    """The carries that `roots` depend on, in this step or through earlier ones."""
    nexts = {carry.current: (carry.next,) for carry in steps.carries}
    reached = set(walk(roots, lambda node: nexts.get(node) or operands(node)))
    return [carry for carry in steps.carries if carry.current in reached]


def pruned(roots: Sequence[Node]) -> list[Node]:
    """Without the carries that nothing needs."""
    while True:
        used: dict[Repeat, set[int]] = {}
        for node in walk(roots):
            if isinstance(node, Outcome) and isinstance(loop := node.operands[0], Repeat):
                used.setdefault(loop, set()).add(node.number)
        smaller = {old: new for loop, numbers in used.items() for old, new in _narrowed(loop, numbers).items()}
        if not smaller:
            return list(roots)
        roots = replaced(roots, smaller)


def _narrowed(loop: Repeat, numbers: set[int]) -> dict[Node, Node]:
    """What takes the place of each outcome that is kept; nothing if the loop has nothing to lose."""
    steps = opened(loop)
    kept = steps.carries
    while True:  # an inner loop that loses a carry may leave one of this loop's unused
        wanted = [steps.carries[k].current for k in numbers] + steps.roots[loop.carried :]
        slim = steps._replace(carries=tuple(feeding(steps._replace(carries=kept), wanted, lambda x: x.operands)))
        slim = slim.with_roots(pruned(slim.roots))
        if slim.carries == kept:
            break
        steps, kept = steps._replace(goes_on=slim.goes_on), slim.carries
    if kept == steps.carries:
        return {}
    old = dict(zip((carry.current for carry in steps.carries), outcomes_of(loop), strict=True))
    return {old[carry.current]: node for carry, node in zip(kept, closed(slim), strict=True)}
