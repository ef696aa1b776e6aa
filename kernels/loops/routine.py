"""A routine: one loop of the user's, with all that it calls, as statements that change variables and memory.

Values are graph nodes, with the three more kinds of leaf that are here. Control flows by loops and forward jumps.
A variable is assigned in one place, unless paths meet at it. A routine ends only by a `Bail` to a `Checkpoint`, which
hands CPython the values that it needs to go on from there. So whatever might fail is checked before it has an effect.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from typing import Literal, NamedTuple, Self, TypeAlias

from ..ir.graph import INDEX, Constant, DType, LengthValue, Map, Node, Update, View, length_value, walk
from ..ir.lengths import Assumption, Atom, Integer, atoms_of, terms_of


class Variable(Node):
    """Holds one number. Each is a new one. It is the `source` of an atom that stands for it in lengths."""

    __slots__ = ()

    def __new__(cls, dtype: DType) -> Self:
        variable = object.__new__(cls)
        variable.dtype, variable.shape, variable.operands = dtype, (), ()
        return variable


class Memory(Variable):
    """Holds the address of a block of elements."""

    __slots__ = ()


class Read(Node):
    """Elements of a block, as they are when the statement runs. Offset and strides count elements."""

    __slots__ = ("memory", "offset", "strides")
    memory: Memory
    offset: Integer
    strides: tuple[Integer, ...]

    def __new__(
        cls, memory: Memory, offset: Integer, shape: tuple[Integer, ...] = (), strides: tuple[Integer, ...] = ()
    ) -> Self:
        return cls._make(memory.dtype, shape, (), memory, offset, strides)


class ForeignCall(Node):
    """A call of the C function whose address is the first operand. It has an effect, so it is made once, in order."""

    __slots__ = ()

    def __new__(cls, dtype: DType, *operands: Node) -> Self:
        return cls._make(dtype, (), operands)


class Label:
    """A place that jumps lead to."""


class SetVariable(NamedTuple):
    target: Variable
    value: Node


class Compute(NamedTuple):
    """Where a number is first worked out. Only before `scalarise`."""

    value: Node


class Define(NamedTuple):
    """A new array, which fills its block. Only before `scalarise`."""

    target: Read
    value: Node


class Allocate(NamedTuple):
    """Gives `target` a block that no other variable points to."""

    target: Memory
    size: Integer


class Store(NamedTuple):
    """After `scalarise`, of one element."""

    target: Read
    value: Node


class Jump(NamedTuple):
    label: Label
    condition: Node | None = None
    outcome: bool = True  # of the condition, on which it jumps


class Reduction(NamedTuple):
    """A variable that the steps of a loop only add their terms to, or the like. `members` are its partial values."""

    variable: Variable
    op: str  # a row of the op table; or "greater" or "less", for Python's max and min; or "set"
    members: frozenset[Variable]
    constant: Node | None = None  # what "set" assigns


class Loop(NamedTuple):
    """With a `counter`, which starts at 0, it takes `trips` steps. Without, it runs until a jump leaves it."""

    body: Block
    counter: Atom | None = None
    trips: Integer = 0
    line: int | None = None  # of the user's, or 0 for a graph's loop; one over a statement's elements has none
    in_order: bool = False  # it must not be shared out, whatever its body
    role: Literal["serial", "lanes", "threads", "both"] = "serial"
    reductions: tuple[Reduction, ...] = ()
    reason: str = ""  # what keeps it serial
    origin: object = None  # what the front end knows it by


class Checkpoint(NamedTuple):
    """A state that CPython can go on from. At a bail, `body` runs, and `values` are handed over.

    One that opens a loop's body is also where a long run stops for a signal.
    """

    number: int
    values: tuple[Node, ...] = ()
    body: Block = ()


class Bail(NamedTuple):
    checkpoint: int
    condition: Node | None = None


class Append(NamedTuple):
    """Notes one item for a list, as values in the form that has this number."""

    form: int
    values: tuple[Node, ...]


Statement: TypeAlias = (
    SetVariable | Compute | Define | Allocate | Store | Label | Jump | Loop | Checkpoint | Bail | Append
)
Block: TypeAlias = tuple[Statement, ...]


class Routine(NamedTuple):
    parameters: tuple[Variable, ...]
    assumptions: tuple[Assumption, ...]  # about the parameters; the routine does not apply where one is false
    body: Block
    axes: Mapping[Memory, tuple[Integer, ...]]  # the strides of blocks whose axes no view has mixed
    overlapping: frozenset[Memory] = frozenset()  # the parameters that may share memory with each other
    is_linear: bool = False  # at any one time, a block that is written is used through one variable alone


def expanded(n: Integer) -> Node:
    """A length as rows of the op table on variables."""
    total: Node | None = None
    for monomial, k in terms_of(n).items():
        term: Node | None = None if k == 1 and monomial else Constant(k, INDEX)
        for atom in monomial:
            factor = Map(atom.op, INDEX, *map(expanded, atom.operands)) if atom.op else variable_of(atom)
            term = factor if term is None else Map("multiply", INDEX, term, factor)
        total = term if total is None or term is None else Map("add", INDEX, total, term)
    assert total is not None
    return total


def plain(node: Node) -> Node:
    """A length that is one variable is that variable."""
    atoms = atoms_of(node.length) if type(node) is LengthValue else ()
    return next((variable_of(atom) for atom in atoms if atom.length is node.length and not atom.op), node)  # type: ignore[attr-defined]


def variable_of(atom: Atom) -> Variable:
    assert isinstance(atom.source, Variable)
    return atom.source


def variables_in(n: Integer) -> set[Variable]:
    found: set[Variable] = set()
    for atom in atoms_of(n):
        found |= set().union(*map(variables_in, atom.operands)) if atom.op else {variable_of(atom)}
    return found


def statements(block: Block, checkpoints: bool = False) -> Iterator[Statement]:
    """All of them in written order, a loop before its body. The bodies of checkpoints are left out unless asked for."""
    for statement in block:
        yield statement
        if type(statement) is Loop or (checkpoints and type(statement) is Checkpoint):
            yield from statements(statement.body, checkpoints)


def values_of(statement: Statement) -> tuple[Node, ...]:
    """The nodes that the statement itself works out. The target of a store counts, for its address."""
    match statement:
        case SetVariable(_, value) | Compute(value):
            return (value,)
        case Define(target, value) | Store(target, value):
            return target, value
        case Allocate(_, size) | Loop(trips=size):
            return (length_value(size),)
        case Jump(_, Node() as condition) | Bail(_, Node() as condition):
            return (condition,)
        case Checkpoint(_, values) | Append(_, values):
            return values
    return ()


def reads_of(nodes: Iterable[Node]) -> set[Variable]:
    found: set[Variable] = set()
    for node in walk(nodes):
        if isinstance(node, Variable):
            found.add(node)
        elif type(node) is LengthValue:
            found |= variables_in(node.length)
        elif type(node) is Read:
            found |= {node.memory}.union(*map(variables_in, (node.offset, *node.strides)))
        elif isinstance(node, View | Update):
            shape, starts, steps = node.region
            found = found.union(*map(variables_in, chain(shape, starts, *steps)))
        found.update(*map(variables_in, node.shape))
    return found


def target_of(statement: Statement) -> Variable | None:
    """The variable that the statement assigns."""
    if type(statement) is Loop:
        return variable_of(statement.counter) if statement.counter else None
    return statement.target if isinstance(statement, SetVariable | Allocate) else None


def assigned_in(block: Block) -> set[Variable]:
    return set(filter(None, map(target_of, statements(block))))


def with_loops(block: Block, change: Callable[[Loop], Loop]) -> Block:
    """Changes the block's outermost loops."""
    return tuple(change(statement) if type(statement) is Loop else statement for statement in block)


class Aliases:
    """Which blocks each memory variable may point to. A block is known by the variable that first holds it."""

    def __init__(self, routine: Routine) -> None:
        self.overlapping = routine.overlapping
        self.sources: dict[Variable, set[Memory]] = {}
        for statement in statements(routine.body):
            if type(statement) is SetVariable and type(statement.target) is Memory:
                sources = self.sources.setdefault(statement.target, set())
                sources.update([statement.value] if type(statement.value) is Memory else [])

    def blocks(self, memory: Memory) -> set[Memory]:
        reached = walk([memory], lambda each: self.sources.get(each, ()))
        return {each for each in reached if each not in self.sources}

    def may_overlap(self, one: Memory, other: Memory) -> bool:
        left, right = self.blocks(one), self.blocks(other)
        return bool(left & right or (left & self.overlapping and right & self.overlapping))
