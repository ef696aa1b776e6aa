"""A kernel as terms over loops: what it computes, with no word yet on threads or lanes.

Views are gone by now: they have become strides. A term depends on a set of loops, and is computed just
inside the innermost of them, so hoisting needs no pass. Loops are numbered from the outermost to the innermost.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from enum import Enum
from math import isqrt, prod
from typing import NamedTuple, TypeAlias

from .graph import DType, Map, Node, walk
from .lengths import Length, example
from .ops import OPS
from .sorts import SORTS

Loops: TypeAlias = frozenset[int]

SCRATCH = -1  # the buffer that is private to a task
NOWHERE = -2  # the buffer of an INDEX term, whose address is its value

FEWEST_REGROUPED = 8  # terms; a float sum or product of fewer keeps the written order
LONGEST_EXACT = 8  # a length up to this is a size class of its own
LONGEST_BAKED = 16

EXTREMES = ("maximum", "minimum", "fmax", "fmin")
SUM_OF_EXP = "sum of exp"  # a fold of `x` and `weight`: the sum of `weight * exp(x - max(x))`


class Access(NamedTuple):
    """The element at `offset + strides · position + tile_strides · tile number` of a buffer."""

    buffer: int
    offset: int
    strides: tuple[int, ...]
    tile_strides: tuple[int, ...]


class TermKind(Enum):
    CONSTANT = "constant"
    INDEX = "index"
    LOAD = "load"  # its argument, if any, is the STAGE or PRODUCT that fills the scratch it reads
    GATHER = "gather"  # a load, moved along by its argument; a second is the length of a small table
    APPLY = "apply"
    FOLD = "fold"  # argmax and argmin take a value and its position; an access is a flag by which tasks stop
    SCAN = "scan"  # one that is per tile takes the total so far as a second argument; one with a step is a recurrence
    CARRIED = "carried"  # one value of the recurrence that is its argument
    RANK = "rank"  # one element of the row that its argument, a fold, has sorted; its access says which
    STAGE = "stage"  # stores one tile of its argument in scratch
    PRODUCT = "product"  # multiplies into one tile of scratch; accesses: left, right, tile; loops: rows, columns, depth
    CALL = "call"  # a library's, which makes all the loads and stores of its nest itself; see library.py
    STORE = "store"
    SCATTER = "scatter"  # takes a value, an offset and perhaps a mask; along its loops, two may meet at one element


WRITES = (TermKind.STORE, TermKind.SCATTER)


class Term(NamedTuple):
    kind: TermKind
    dtype: DType
    args: tuple[int, ...] = ()  # positions of earlier terms
    op: str = ""
    loops: tuple[int, ...] = ()  # the loops that it runs through itself
    accesses: tuple[Access, ...] = ()
    bits: bytes | Length = b""  # of a constant; an int64 one may be a length
    per_tile: bool = False  # of a fold or scan: it takes only the task's own tile of its loop
    in_order: bool = False  # of a fold, scan or scatter: no schedule may regroup its terms
    step: tuple[Node, ...] = ()  # of a recurrence, whose arguments are the node's operands
    number: int = 0  # which carried value; how many ranks a sort keeps; the first rank; the registers of a small table
    is_atomic: bool = False  # of a scatter: any tasks and lanes may share its loops


class Nest(NamedTuple):
    terms: tuple[Term, ...]
    extents: tuple[int, ...]
    tiles: tuple[int, ...]  # for each loop, the length of a task's share where the terms rely on it, else 0
    unrolled: Loops  # short loops that the terms rely on being written out

    @property
    def stores(self) -> list[int]:
        return [position for position, term in enumerate(self.terms) if term.kind in WRITES]

    def size(self, loops: Iterable[int]) -> int:
        return prod(self.extents[loop] for loop in loops)


def access(buffer: int, offset: int, strides: Sequence[int]) -> Access:
    return Access(buffer, offset, tuple(strides), (0,) * len(strides))


def free_loops(terms: Sequence[Term]) -> list[Loops]:
    """For each term, the loops that its value varies with."""
    free: list[Loops] = []
    for term in terms:
        loops = frozenset(loop for place in term.accesses for loop, stride in enumerate(place.strides) if stride)
        for arg in term.args:
            loops |= free[arg]
        is_stepwise = term.kind in (TermKind.SCAN, TermKind.SCATTER)
        free.append(loops.union(term.loops) if is_stepwise else loops.difference(term.loops))
    return free


def needed(terms: Sequence[Term], roots: Iterable[int], known: Callable[[int], bool] = lambda _: False) -> list[int]:
    """The terms that `roots` need, in order, down to those that are `known` already."""
    found: set[int] = set()
    pending = list(roots)
    while pending:
        position = pending.pop()
        if position not in found and not known(position):
            found.add(position)
            pending += terms[position].args
    return sorted(found)


def only(nest: Nest, stores: Iterable[int]) -> Nest:
    """The nest with just these stores, and just the terms and loops that they need."""
    terms: list[Term] = []
    moved: dict[int, int] = {}
    for position in needed(nest.terms, stores):
        term = nest.terms[position]
        moved[position] = len(terms)
        terms.append(term._replace(args=tuple(moved[arg] for arg in term.args)))
    used = frozenset[int]().union(*free_loops(terms), *(term.loops for term in terms))
    return with_loops(nest._replace(terms=tuple(terms)), sorted(used))


def with_loops(nest: Nest, order: Sequence[int]) -> Nest:
    """The nest whose loop `k` is the old loop `order[k]`. Loops left out vanish; numbers past the end are new."""
    if list(order) == list(range(len(nest.extents))):
        return nest
    renumbered = {old: new for new, old in enumerate(order)}

    def pick(values: tuple[int, ...]) -> tuple[int, ...]:
        return tuple([values[old] if old < len(values) else 0 for old in order])

    def move(term: Term) -> Term:
        if not (term.loops or term.accesses):
            return term
        loops = tuple(renumbered[loop] for loop in term.loops if loop in renumbered)
        accesses = tuple(Access(a.buffer, a.offset, pick(a.strides), pick(a.tile_strides)) for a in term.accesses)
        return term._replace(loops=loops, accesses=accesses)

    unrolled = frozenset(renumbered[loop] for loop in nest.unrolled if loop in renumbered)
    return Nest(tuple(map(move, nest.terms)), pick(nest.extents), pick(nest.tiles), unrolled)


def size_class(n: int, slack: int = 1) -> int:
    """The round number that stands for `n` in decisions about speed.

    A `Length` is assumed to stay within a factor `slack` of its class. Only with 1 is the answer a function of `n`.
    """
    if n <= LONGEST_EXACT:
        return int(n)
    if example(n) <= LONGEST_BAKED:
        low, usual, high = (LONGEST_BAKED,) * 3 if example(n) == LONGEST_BAKED else (0, 12, LONGEST_BAKED - 1)
    else:
        usual = max(1 << ((2 * example(n) ** 2).bit_length() - 1) // 2, 32)  # the nearest power of two, on a log scale
        low, high = LONGEST_BAKED + 1 if usual == 32 else isqrt(usual * usual // 2) + 1, isqrt(2 * usual * usual)
    is_within = low // slack <= n <= high * slack  # for a length, the comparisons make it so
    assert is_within
    return usual


def slack_of(nest: Nest) -> int:
    """For `size_class`. A nest with no float fold has the same bits under a neighbouring class's schedule."""
    folds = (term for term in nest.terms if term.kind in (TermKind.FOLD, TermKind.SCAN, TermKind.SCATTER))
    return 1 if any(term.dtype.kind in "fc" for term in folds) else 2


def replaced(values: tuple[int, ...], position: int, value: int) -> tuple[int, ...]:
    return (*values[:position], value, *values[position + 1 :])


def is_arg(op: str) -> bool:
    return op in ("argmax", "argmin")


def value_fold(op: str) -> str:
    """For a fold that carries two values, the row that finds the first. Any other fold is its own."""
    return {"argmax": "maximum", "argmin": "minimum", SUM_OF_EXP: "maximum"}.get(op, op)


def op_cost(op: str, dtype: DType) -> int:
    """Roughly, the vector instructions for one application or one step of a fold."""
    cost = OPS[op].cost if op in OPS else {**SORTS, "argmax": 4, "argmin": 4, "last": 1, SUM_OF_EXP: 20}[op]
    return cost * (4 if dtype.kind == "c" else 1)


def term_cost(term: Term) -> int:
    """`op_cost`, for any term that has an op."""
    if term.step:
        return sum(op_cost(node.op, node.dtype) for node in walk(term.step) if isinstance(node, Map))
    return op_cost(term.op, term.dtype)


def keeps_order(term: Term, extent: int) -> bool:
    """Whether a fold or scan must take its terms one by one, as short float sums and products always do."""
    is_promised = term.dtype.kind in "fc" and term.op in ("add", "multiply") and extent < FEWEST_REGROUPED
    return term.in_order or is_promised or term.op == "last"


def decided_by(terms: Sequence[Term], fold: Term) -> bool | None:
    """For a fold of bools such as `any`: the value after which no later term can change the result."""
    if fold.kind is not TermKind.FOLD or terms[fold.args[0]].dtype.kind != "b":
        return None
    if is_arg(fold.op) and terms[fold.args[1]].kind is not TermKind.INDEX:  # a later term may have a lower position
        return None
    return {"logical_or": True, "maximum": True, "logical_and": False, "minimum": False}.get(value_fold(fold.op))


def colliding(term: Term) -> Loops:
    """The loops along which two tasks could not share a scatter, since both might write one element."""
    loops = term.loops if term.kind is TermKind.SCATTER and not term.is_atomic else ()
    return frozenset(loop for loop in loops if not term.accesses[0].tile_strides[loop])


def scatters_lanes(term: Term) -> bool:
    """Whether the headers can scatter a vector whose lanes go to unrelated places. They take the lanes in order."""
    is_plain = term.dtype.kind in "iuf" and term.dtype.name != "float16"
    return term.op in ("copy", "pack") or (is_plain and term.op in ("add", "maximum", "minimum"))


def with_written_order(nest: Nest) -> Nest:
    """The nest with each scan or product that rounds held to the written order, which gives it NumPy's bits."""

    def rounds(term: Term) -> bool:
        is_running = term.kind is TermKind.SCAN and not (term.op in EXTREMES or term.step)
        return term.dtype.kind in "fc" and (is_running or (term.kind, term.op) == (TermKind.FOLD, "multiply"))

    return nest._replace(terms=tuple(term._replace(in_order=True) if rounds(term) else term for term in nest.terms))


def dwarfs(size: int, source_size: int) -> bool:
    """Whether a value is too large to store, beside the arrays that it is made from, as pairwise distances are."""
    return size > 8 * source_size and size > 1 << 15


def widest_item(nest: Nest) -> int:
    """The bytes of a lane: the widest real number in the kernel. Float16 is computed in float32."""
    dtypes = {term.dtype for term in nest.terms} | {node.dtype for term in nest.terms for node in walk(term.step)}
    return max(max(d.itemsize // (2 if d.kind == "c" else 1), 4 if d.kind == "f" else 1) for d in dtypes)


def data_size(nest: Nest) -> int:
    """The elements of the largest array in memory that the nest touches."""
    places = [place for term in nest.terms for place in term.accesses if place.buffer >= 0]
    return max(nest.size(loop for loop, stride in enumerate(place.strides) if stride) for place in places)


def flops(nest: Nest) -> int:
    per_element = {TermKind.APPLY: 1, TermKind.FOLD: 1, TermKind.SCAN: 1, TermKind.PRODUCT: 2}
    pairs = zip(nest.terms, free_loops(nest.terms), strict=True)
    return sum(per_element.get(term.kind, 0) * nest.size(free.union(term.loops)) for term, free in pairs)
