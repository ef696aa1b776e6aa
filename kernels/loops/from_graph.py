"""A graph of small arrays, with its `Repeat` nodes, as one routine."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from math import prod

from ..ir.graph import (
    BOOL,
    INDEX,
    Constant,
    Empty,
    Gather,
    Graph,
    Input,
    Iota,
    LengthValue,
    Map,
    Matmul,
    Node,
    Overwrite,
    Reduce,
    Reshape,
    Scan,
    Scatter,
    Section,
    Update,
    View,
    domain_of,
    length_value,
    walk,
)
from ..ir.lengths import Atom, Integer, evaluated, example, is_surely, symbol
from ..ir.regions import around, beneath, broadcast, dense_strides
from ..ir.repeats import Outcome, Repeat, lengths_of, new_counter, opened, outcomes_of, with_symbols
from ..ir.rewriting import with_lengths
from .routine import (
    Bail,
    Checkpoint,
    Define,
    Jump,
    Label,
    Loop,
    Memory,
    Read,
    Routine,
    SetVariable,
    Statement,
    Store,
    Variable,
)
from .scalarise import viewed

LARGE_ARRAY = 100_000  # elements; tuned kernels do better on more, and launching them no longer counts
LARGE_PRODUCT = 150_000  # multiplications
SMALL_FILL = 1000  # elements
_LEAVES = (Constant, LengthValue, Empty, Iota)
_KINDS = (*_LEAVES, Input, Map, View, Reshape, Gather, Overwrite, Reduce, Scan, Matmul, Repeat, Outcome)


def suits_a_routine(graph: Graph) -> bool:
    return not graph.writes and all(isinstance(node, _KINDS) and _is_small(node) for node in _all_nodes(graph))


def _all_nodes(graph: Graph) -> Iterator[Node]:
    for node in walk(graph.roots):
        yield node
        yield from _all_nodes(node.step) if isinstance(node, Repeat) else ()


def _is_small(node: Node) -> bool:
    if isinstance(node, Matmul) and min(map(example, node.shape[-2:])) > 1:
        return example(node.size * node.operands[0].shape[-1]) < LARGE_PRODUCT
    if isinstance(node, Reduce | Matmul):
        return all(example(operand.size) < LARGE_ARRAY for operand in node.operands)
    return isinstance(node, (*_LEAVES, Input, View, Outcome)) or example(prod(domain_of(node))) < LARGE_ARRAY


def routine_of(graph: Graph, symbols: Sequence[Atom]) -> Routine:
    """Its parameters are the address of each slot and each result, and then the symbols. It ends at checkpoint 0."""
    variables = [Variable(INDEX) for _ in symbols]
    renewed: dict[Atom, int] = {}
    for atom, variable in zip(symbols, variables, strict=True):
        renewed[atom] = symbol(variable, atom.example, [low for low in atom.lows if type(low) is int])
    graph = with_lengths(graph, lambda length: evaluated(length, renewed))
    inputs = [node for node in walk(graph.roots) if isinstance(node, Input)]
    slots = {node.slot: Memory(node.dtype) for node in inputs}
    results = [Read(Memory(x.dtype), 0, x.shape, dense_strides(x.shape, order)) for x, order in graph.results]
    writer = _Writer({node: home for node, home in zip(graph.roots, results, strict=True) if node.shape})
    values: dict[Node, Node] = {
        node: writer.settled(Read(slots[node.slot], node.offset, node.shape, node.strides)) for node in inputs
    }
    for home, value in zip(results, writer.block(graph.roots, values, set()), strict=True):
        writer.out += [Store(home, value)] * (value is not home)
    addresses = [slots.get(slot) or Memory(BOOL) for slot in range(graph.slots)]
    parameters = (*addresses, *(home.memory for home in results), *variables)
    return Routine(parameters, (), (*writer.out, Checkpoint(0), Bail(0)), {}, is_linear=True)


class _Writer:
    """An array's value is a `Read`, or a node that needs no memory. A number's is a variable or a constant."""

    def __init__(self, homes: Mapping[Node, Read]) -> None:
        self.homes = homes  # where a loop had best keep an array, so that it need not be copied afterwards
        self.out: list[Statement] = []

    def held(self, value: Node) -> Node:
        self.out.append(SetVariable(variable := Variable(value.dtype), value))
        return variable

    def settled(self, value: Node) -> Node:
        """A number is read now, since memory may change."""
        return value if value.shape or isinstance(value, Variable | Constant | LengthValue) else self.held(value)

    def copied(self, value: Node) -> Read:
        target = Read(Memory(value.dtype), 0, value.shape, dense_strides(value.shape, range(len(value.shape))))
        self.out.append(Define(target, value))
        return target

    def background(self, base: Node, node: Node) -> Read:
        """A copy of what is about to be written to. Of a constant, only what is not overwritten is needed."""
        is_padding = isinstance(node, Update) and isinstance(beneath(base), Constant) and not lengths_of(node)
        if not (is_padding and 2 * prod(domain_of(node)) > node.size > SMALL_FILL):
            return self.copied(base)
        target = self.copied(Empty(node.dtype, node.shape))
        self.out += (Store(viewed(target, rest), beneath(base)) for rest in around(node.region, node.shape))  # type: ignore[attr-defined, arg-type]
        return target

    def block(
        self, roots: Sequence[Node], values: dict[Node, Node], owned: set[Node], test: tuple[Node, Label] | None = None
    ) -> list[Node]:
        """The nodes in `owned` have blocks that may be overwritten. With `test`, none is until that has passed."""
        first = _in_order([test[0]], values) if test else []
        order = first + _in_order(roots, {*values, *first})
        last_use = {x: place for place, node in enumerate(order) for x in node.operands}
        last_use.update(dict.fromkeys(roots, len(order)))
        overwritten = {x: place for place, node in enumerate(order) for x in _taken_over(node)}
        loose = {  # the small views that are copied, so that their base can be written in place
            node
            for node in order
            if isinstance(node, View) and last_use.get(node, 0) > overwritten.get(node.operands[0], len(order))
            if 2 * example(node.size) <= example(node.operands[0].size)
        }
        for node in reversed(order):
            if isinstance(node, View) and node.shape and node not in loose:
                last_use[node.operands[0]] = max(last_use[node.operands[0]], last_use.get(node, 0))
        uses = Counter(x for node in order for x in node.operands)
        sums = (x for x in roots if isinstance(x, Map) and x.op == "add" and is_surely(x.shape, x.operands[0].shape))
        totals = {x for x in sums if x.operands[0] in owned and uses[x.operands[0]] == 1}  # they are added to in place
        kept, owned = owned, set() if test else set(owned)
        for place in range(len(order) + 1):
            if test and place == len(first):
                self.out.append(Jump(test[1], values[test[0]], outcome=False))
                owned |= kept
            for node in order[place : place + 1]:
                wanted = node.operands[:1] if node in totals else _taken_over(node)
                free = {x for x in wanted if x in owned and last_use[x] == place}
                self.node(node, values, free, is_copied=node in loose)
                owned.update([node] if node.shape and not isinstance(node, (*_LEAVES, View)) else [])
        return [values[root] for root in roots]

    def node(self, node: Node, values: dict[Node, Node], free: set[Node], is_copied: bool) -> None:
        if isinstance(node, Repeat):
            values.update(zip(outcomes_of(node), self.repeat(node, values, free), strict=True))
        elif isinstance(node, Overwrite) and node.shape:
            base, *others = (values[x] for x in node.operands)
            is_read = isinstance(node, Scatter) and node.operands[0] in map(beneath, node.operands[1:])
            values[node] = target = base if free and not is_read else self.background(base, node)
            if isinstance(node, Update):
                self.out.append(Store(viewed(target, node.region), others[0]))  # type: ignore[arg-type]
            else:
                self.scatter(node, target, others, ())  # type: ignore[arg-type]
        elif isinstance(node, View):
            value = viewed(values[node.operands[0]], node.region)
            values[node] = self.copied(value) if is_copied and node.shape else self.settled(value)
        elif isinstance(node, _LEAVES):
            values[node] = node if node.shape or not isinstance(node, Empty) else Constant(0, node.dtype)
        elif free:
            values[node] = total = values[node.operands[0]]
            self.out.append(Store(total, node.with_operands(tuple(values[x] for x in node.operands))))  # type: ignore[arg-type]
        elif not isinstance(node, Outcome):
            value = node.with_operands(tuple(values[x] for x in node.operands))
            values[node] = self.copied(value) if node.shape else self.held(value)

    def scatter(self, node: Scatter, target: Read, operands: Sequence[Node], at: tuple[Integer, ...]) -> None:
        if len(at) < len(node.domain):
            counter, outer = new_counter(node.domain[len(at)], Variable(INDEX)), self.out
            self.out = []
            self.scatter(node, target, operands, (*at, counter.length))
            self.out = [*outer, Loop(tuple(self.out), counter, node.domain[len(at)], in_order=True)]
            return
        point, skip = Section((), at, ((),) * len(at)), Label()
        value, *indices = (self.held(_element(x, node.domain, point)) for x in operands)
        for index, length in zip(indices, node.shape, strict=True):
            self.out.append(Jump(skip, Map("less", BOOL, index, Constant(0, INDEX))))
            self.out.append(Jump(skip, Map("greater_equal", BOOL, index, length_value(length))))
        element = viewed(target, Section((), tuple(symbol(index, 0, [0]) for index in indices), ((),) * len(indices)))
        value = value if node.op in ("copy", "pack") else Map(node.op, node.dtype, self.held(element), value)
        self.out += (Store(element, value), skip)  # type: ignore[arg-type]

    def repeat(self, loop: Repeat, values: Mapping[Node, Node], free: set[Node]) -> list[Node]:
        steps, outer, end = opened(loop), self.out, Label()
        counter, trips = new_counter(loop.bound, Variable(INDEX)), self.trips(values[steps.trips], loop.bound)
        position = trips - 1 - counter.length if loop.is_reversed else counter.length
        roots = with_symbols(steps.roots, {steps.counter: position})
        inner = {each: values[operand] for each, operand in steps.given.items()}
        carried = [Memory(x.dtype) if x.shape else Variable(x.dtype) for x, _, _ in steps.carries]
        for (current, _, _), variable in zip(steps.carries, carried, strict=True):
            strides = dense_strides(current.shape, range(len(current.shape)))
            inner[current] = Read(variable, 0, current.shape, strides) if type(variable) is Memory else variable
        last = [inner[carry.current] for carry in steps.carries]

        self.out = []
        test = (roots[-1], end) if steps.goes_on else None
        nexts = self.block(roots[: len(carried)], inner, {x for x, _, _ in steps.carries if x.shape}, test)
        taken: set[Node] = set()
        moves: list[tuple[Variable, Node]] = []
        for variable, root, value in zip(carried, roots, nexts, strict=False):
            if type(variable) is Memory:
                is_own = isinstance(value, Read) and not (
                    isinstance(root, View) or root in steps.given or value in taken
                )
                taken.add(value := value if is_own else self.copied(value))
                value = value.memory  # type: ignore[attr-defined]
            if value in carried and value is not variable:  # it is about to be assigned
                self.out.append(SetVariable(spare := type(variable)(variable.dtype), value))
                value = spare
            moves += [(variable, value)] * (value is not variable)
        body, self.out = (*self.out, *(SetVariable(*move) for move in moves)), outer

        sources = [beneath(operand) for operand in loop.operands]
        for k, (variable, (_, start, _), outcome) in enumerate(
            zip(carried, steps.carries, outcomes_of(loop), strict=True)
        ):
            value, home = values[start], self.homes.get(outcome)
            if home and variable not in dict(moves) and is_surely(home.strides, last[k].strides):  # type: ignore[attr-defined]
                self.out += [Store(home, value)] * (type(value) is not Empty)
                value = last[k] = home
            elif start.shape and not (start in free and sources.count(start) == 1):
                value = self.copied(value)
            self.out.append(SetVariable(variable, value.memory if isinstance(value, Read) else value))
        self.out += (Loop(body, counter, trips, line=0), *[end] * bool(test))
        return last

    def trips(self, count: Node, bound: int) -> int:
        if isinstance(count, Constant | LengthValue):
            return int(count.value) if isinstance(count, Constant) else count.length
        return symbol(self.held(Map("maximum", INDEX, count, Constant(0, INDEX))), example(bound), [0], [bound])


def _element(value: Node, shape: tuple[int, ...], point: Section) -> Node:
    if not value.shape:
        return value
    spread = broadcast(value, shape)
    return viewed(viewed(spread.operands[0], spread.region) if isinstance(spread, View) else spread, point)


def _taken_over(node: Node) -> Sequence[Node]:
    """The operands whose memory the node would like to have."""
    return (
        node.operands[1 : node.carried + 1]
        if isinstance(node, Repeat)
        else node.operands[: isinstance(node, Overwrite)]
    )


def _in_order(roots: Sequence[Node], known: Mapping[Node, Node] | set[Node]) -> list[Node]:
    """Operands first, and each write as late as can be, so that old values are read before they go."""
    order = [node for node in walk(roots, lambda node: () if node in known else node.operands) if node not in known]
    writes: dict[Node, int] = {}
    for node in order:
        writes[node] = max((writes.get(x, 0) for x in node.operands), default=0) + bool(_taken_over(node))
    return sorted(order, key=lambda node: (writes[node], not _taken_over(node)))
