"""Lengths, offsets and strides that are not known until run time.

A `Length` is a polynomial in *atoms*: symbols, and the quotients, remainders and extremes of other lengths. It has an
example value, and stands wherever an `int` does. A comparison that cannot be proved is answered by the example, and
reported to `assume`, so that whoever planned with it can check it at run time. Any other use as a number assumes the
example itself. So code that knows nothing of lengths is right, and only less general than it might be.
"""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache, wraps
from itertools import count
from math import prod
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, TypeAlias, TypeVar

import numpy as np

if TYPE_CHECKING:
    _Number = int  # so that a length may be passed wherever an int is declared
else:
    _Number = object

Function = TypeVar("Function", bound=Callable[..., Any])

Integer: TypeAlias = "int | Length"
Monomial: TypeAlias = tuple["Atom", ...]  # oldest first

PROOF_DEPTH = 8  # atoms that a proof may replace by their bounds

FUNCTIONS: dict[str, Callable[[int, int], int]] = {
    "minimum": min,
    "maximum": max,
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
}

_ages = count()


class Assumption(NamedTuple):
    """`difference` stands in this relation to 0."""

    difference: Length
    relation: Literal["equal", "not_equal", "greater_equal"]

    def holds(self, values: Mapping[Atom, int]) -> bool:
        n = evaluated(self.difference, values)
        return n >= 0 if self.relation == "greater_equal" else (n == 0) == (self.relation == "equal")


assume: ContextVar[Callable[[Assumption], None]] = ContextVar("numfuse.assume")


@contextmanager
def assuming(report: Callable[[Assumption], None]) -> Iterator[None]:
    token = assume.set(report)
    try:
        yield
    finally:
        assume.reset(token)


def memoized(maxsize: int) -> Callable[[Function], Function]:
    """`lru_cache` for a function of lengths. A hit reports the assumptions that the first call made."""

    def decorate(function: Callable[..., Any]) -> Any:
        @lru_cache(maxsize)
        def outcome(*args: Any) -> tuple[Any, list[Assumption]]:
            made: list[Assumption] = []
            token = assume.set(made.append)
            try:
                result = function(*args)
            except BaseException:
                assume.reset(token)
                _report(made)
                raise
            assume.reset(token)
            return result, made

        @wraps(function)
        def remembered(*args: Any) -> Any:
            result, made = outcome(*args)
            if made:
                _report(made)
            return result

        remembered.cache_clear = outcome.cache_clear  # type: ignore[attr-defined]
        return remembered

    return decorate


def _report(assumptions: list[Assumption]) -> None:
    for assumption in assumptions:
        assume.get()(assumption)


class Atom:
    """A symbol, whose `source` only its maker understands; or a row of `FUNCTIONS` on two lengths.

    Each of `lows` and `highs` is an inclusive bound, in older atoms.
    """

    __slots__ = ("__weakref__", "age", "example", "highs", "lows", "made", "op", "operands", "source")

    def __init__(self, example: int, lows: Iterable[Integer], highs: Iterable[Integer], source: Any) -> None:
        self.example, self.lows, self.highs, self.source = example, tuple(lows), tuple(highs), source
        self.op: str | None = None
        self.operands: tuple[Integer, ...] = ()
        self.age = next(_ages)
        self.made: dict[Hashable, Any] = {}  # the lengths and atoms in which this one is the newest

    @property
    def length(self) -> Length:
        return Length({(self,): 1})

    def narrow(self, lows: Iterable[Integer] = (), highs: Iterable[Integer] = ()) -> None:
        """Adds bounds. What could not be proved without them is forgotten."""
        self.lows, self.highs = (*self.lows, *lows), (*self.highs, *highs)
        for made in self.made.values():
            getattr(made, "memo", {}).clear()

    def __repr__(self) -> str:
        return f"{self.op}{self.operands}" if self.op else f"n{self.age}"


def _operator(
    on_numbers: Callable[[Any, Any], Any], on_lengths: Callable[[Any, Any], Any], reflected: bool = False
) -> Any:
    """A method of `Length`. With an operand that is no integer, the example is assumed."""

    def method(self: Length, other: Any) -> Any:
        operands = (other, self) if reflected else (self, other)
        if type(other) is int or type(other) is Length:
            return on_lengths(*operands)
        if issubclass(type(other), int | np.integer):
            return method(self, int(other))
        if issubclass(type(other), float | complex | np.generic | np.ndarray):
            return on_numbers(*[x.__index__() if x is self else x for x in operands])
        return NotImplemented

    return method


def _remembered(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """For arithmetic that assumes nothing. Planning does the same few sums many times over."""

    def remembered(a: Integer, b: Integer) -> Any:
        owner = a if type(a) is Length else b
        if type(owner) is not Length:
            return function(a, b)
        if (result := owner.memo.get(key := (function, a, b))) is None:
            result = owner.memo[key] = function(a, b)
        return result

    return remembered


@_remembered
def _sum(a: Integer, b: Integer) -> Integer:
    terms = dict(terms_of(a))
    for monomial, k in terms_of(b).items():
        terms[monomial] = terms.get(monomial, 0) + k
    return polynomial(terms)


@_remembered
def _product(a: Integer, b: Integer) -> Integer:
    terms: dict[Monomial, int] = {}
    for left, j in terms_of(a).items():
        for right, k in terms_of(b).items():
            monomial = tuple(sorted(left + right, key=_age))
            terms[monomial] = terms.get(monomial, 0) + j * k
    return polynomial(terms)


@_remembered
def _difference(a: Integer, b: Integer) -> Integer:
    return _sum(a, _product(b, -1))  # type: ignore[no-any-return]


class Length(_Number):
    """Lengths are interned, so those that are equal in form are one object, and hashing one assumes nothing."""

    __slots__ = ("example", "memo", "terms")
    __array_priority__ = 1.0  # NumPy's scalars leave their operators to ours
    terms: Mapping[Monomial, int]
    example: int
    memo: dict[Hashable, Any]

    def __new__(cls, terms: Mapping[Monomial, int]) -> Self:
        made = max((monomial[-1] for monomial in terms if monomial), key=_age).made
        if (length := made.get(key := frozenset(terms.items()))) is None:
            length = object.__new__(cls)
            length.terms, length.memo = terms, {}
            length.example = sum(k * prod(atom.example for atom in monomial) for monomial, k in terms.items())
            length = made.setdefault(key, length)
        return length  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        return " + ".join("*".join(map(repr, (k, *monomial))) for monomial, k in self.terms.items())

    __hash__ = object.__hash__
    __add__ = __radd__ = _operator(operator.add, _sum)
    __mul__ = __rmul__ = _operator(operator.mul, _product)
    __sub__, __rsub__ = (_operator(operator.sub, _difference, side) for side in (False, True))
    __divmod__, __rdivmod__ = (_operator(divmod, lambda a, b: _divided(a, b), side) for side in (False, True))
    __floordiv__, __rfloordiv__ = (
        _operator(operator.floordiv, lambda a, b: _divided(a, b)[0], side) for side in (False, True)
    )
    __mod__, __rmod__ = (_operator(operator.mod, lambda a, b: _divided(a, b)[1], side) for side in (False, True))
    __truediv__, __rtruediv__ = (
        _operator(operator.truediv, lambda a, b: int(a) / int(b), side) for side in (False, True)
    )
    __eq__ = _operator(operator.eq, lambda a, b: _is_zero(_difference(a, b)))
    __ne__ = _operator(operator.ne, lambda a, b: not _is_zero(_difference(a, b)))
    __ge__ = _operator(operator.ge, lambda a, b: _is_natural(_difference(a, b)))
    __le__ = _operator(operator.le, lambda a, b: _is_natural(_difference(b, a)))
    __lt__ = _operator(operator.lt, lambda a, b: not _is_natural(_difference(a, b)))
    __gt__ = _operator(operator.gt, lambda a, b: not _is_natural(_difference(b, a)))

    def __neg__(self) -> Any:
        return self * -1

    def __abs__(self) -> Any:
        return greatest(self, -self)

    def __bool__(self) -> bool:
        return not _is_zero(self)

    def __index__(self) -> int:
        _is_zero(self - self.example)
        return self.example

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self.__index__(), dtype)


def symbol(source: Hashable, example: int, lows: Iterable[Integer] = (), highs: Iterable[Integer] = ()) -> Length:
    """A new unknown. It is equal to no other, whatever its source."""
    return Length({(Atom(example, lows, highs, source),): 1})


def polynomial(terms: Mapping[Monomial, int]) -> Integer:
    kept = {monomial: k for monomial, k in terms.items() if k}
    return Length(kept) if any(kept) else kept.get((), 0)


def terms_of(n: Integer) -> Mapping[Monomial, int]:
    return n.terms if type(n) is Length else {(): operator.index(n)}


def atoms_of(n: Integer) -> set[Atom]:
    """Those of the polynomial itself, and not those inside them."""
    return {atom for monomial in terms_of(n) for atom in monomial}


def example(n: Integer) -> int:
    """For a decision that is about speed alone. It assumes nothing."""
    return n.example if type(n) is Length else n


def evaluated(n: Integer, values: Mapping[Atom, Integer]) -> Integer:
    """`n` with these values for some of its symbols."""
    if type(n) is not Length:
        return n

    def value(atom: Atom) -> Integer:
        if atom in values or atom.op is None:
            return values[atom] if atom in values else Length({(atom,): 1})
        return _ON_LENGTHS[atom.op](*(evaluated(operand, values) for operand in atom.operands))

    return sum(k * prod(map(value, monomial)) for monomial, k in n.terms.items())


def atoms_within(lengths: Iterable[Integer]) -> list[Atom]:
    """Those at any depth, oldest first, so that each comes after those inside it."""
    found: set[Atom] = set()
    pending = list(lengths)
    while pending:
        for atom in atoms_of(pending.pop()) - found:
            found.add(atom)
            pending += atom.operands
    return sorted(found, key=_age)


def symbols_of(lengths: Iterable[Integer]) -> list[Atom]:
    """Those at any depth, oldest first."""
    return [atom for atom in atoms_within(lengths) if atom.op is None]


def substituted(value: Any, replace: Callable[[Length], Any]) -> Any:
    """`value` with each length replaced, in tuples and named tuples to any depth."""
    if not isinstance(value, tuple):
        return replace(value) if type(value) is Length else value
    return tuple.__new__(type(value), [substituted(item, replace) for item in value])


def is_surely(one: Hashable, other: Hashable) -> bool:
    """Whether two lengths, or tuples of them, are equal in form. It assumes nothing: False means they may differ."""
    return one is other or (hash(one) == hash(other) and one == other)


def has_surely(lengths: Iterable[Integer], n: int) -> bool:
    """`n in lengths`, with no assumption."""
    return any(type(length) is not Length and length == n for length in lengths)


def is_symbolic(value: Any) -> bool:
    """Whether this is a `Length`, or a nest of tuples that holds one."""
    return type(value) is Length or (isinstance(value, tuple) and any(map(is_symbolic, value)))


def split(n: Integer, atom: Atom) -> tuple[Integer, Integer]:
    """`slope` and `rest`, such that `n` is `slope * atom + rest`."""
    slope, rest = Counter[Monomial](), Counter[Monomial]()
    for monomial, k in terms_of(n).items():
        if atom in monomial:
            at = monomial.index(atom)
            slope[monomial[:at] + monomial[at + 1 :]] += k
        else:
            rest[monomial] += k
    return polynomial(slope), polynomial(rest)


def proves(n: Integer, depth: int = PROOF_DEPTH) -> bool:
    """Whether `n >= 0` follows from the bounds of its atoms. The newest is replaced by a bound, until none is left."""
    if type(n) is not Length:
        return n >= 0
    if (is_proved := n.memo.get(depth)) is None:
        is_proved = n.memo[depth] = n.example >= 0 and _follows(n, depth)
    return is_proved


def _follows(n: Length, depth: int) -> bool:
    atom = max(atoms_of(n), key=_age)
    slope, rest = split(n, atom)
    rises = depth > 0 and proves(slope, depth - 1)
    if not rises and not (depth > 0 and proves(-slope, depth - 1)):
        return False
    if any(proves(slope * bound + rest, depth - 1) for bound in (atom.lows if rises else atom.highs)):
        return True
    is_one_of_them = atom.op == ("minimum" if rises else "maximum")
    return is_one_of_them and all(proves(slope * each + rest, depth - 1) for each in atom.operands)


def least(a: Integer, b: Integer) -> Integer:
    """`min`, with no assumption."""
    if type(a) is type(b) is int:
        return min(a, b)
    return a if proves(b - a) else b if proves(a - b) else compound("minimum", a, b, (), (a, b)).length


def greatest(a: Integer, b: Integer) -> Integer:
    """`max`, with no assumption."""
    if type(a) is type(b) is int:
        return max(a, b)
    return a if proves(a - b) else b if proves(b - a) else maximum(a, b)


def maximum(a: Integer, b: Integer) -> Integer:
    """`greatest`, with no attempt to prove which it is."""
    return max(a, b) if type(a) is type(b) is int else compound("maximum", a, b, (a, b), ()).length


def rounded_up(n: Integer, step: Integer) -> Integer:
    return steps_in(n, step) * step


def steps_in(n: Integer, step: Integer) -> Integer:
    """`n / step`, rounded up."""
    return (n + step - 1) // step


_ON_LENGTHS = FUNCTIONS | {"minimum": least, "maximum": greatest}


def compound(op: str, a: Integer, b: Integer, lows: Iterable[Integer], highs: Iterable[Integer]) -> Atom:
    """The one atom for this row of `FUNCTIONS` on these lengths."""
    key = op, (frozenset if op in ("minimum", "maximum") else tuple)((a, b))
    made = max(atoms_of(a) | atoms_of(b), key=_age).made
    if (atom := made.get(key)) is None:
        atom = Atom(FUNCTIONS[op](example(a), example(b)), lows, highs, None)
        atom.op, atom.operands = op, (a, b)
        atom = made.setdefault(key, atom)
    return atom  # type: ignore[no-any-return]


def _divided(a: Integer, b: Integer) -> tuple[Integer, Integer]:
    if not b > 0:
        quotient, remainder = _divided(-a, -b) if b else divmod(example(a), 0)
        return quotient, -remainder
    return _divided_by_positive(a, b)  # type: ignore[no-any-return]


@_remembered
def _divided_by_positive(a: Integer, b: Integer) -> tuple[Integer, Integer]:
    """The terms that are multiples of a divisor of one term are divided exactly."""
    exact = Counter[Monomial]()
    if is_surely(a, b):
        return 1, 0
    if len(terms_of(b)) == 1:
        ((factors, size),) = terms_of(b).items()
        for monomial, k in terms_of(a).items():
            if k % size == 0 and not Counter(factors) - Counter(monomial):
                exact[tuple((Counter(monomial) - Counter(factors)).elements())] = k // size
    whole = polynomial(exact)
    rest = a - whole * b
    if type(rest) is type(b) is int:
        return whole + rest // b, rest % b
    if proves(rest) and proves(b - 1 - rest):
        return whole, rest
    lows = [low // b for low in _constant_low(rest)] if type(b) is int else [0] * proves(rest)
    quotient = compound("floor_divide", rest, b, lows, [rest] * proves(rest)).length
    return whole + quotient, compound("remainder", rest, b, (0,), (b - 1,)).length


def _constant_low(n: Integer) -> list[int]:
    """A number that `n` is never below, if its atoms' own such numbers give one."""
    low = 0
    for monomial, k in terms_of(n).items():
        lows = [max((x for bound in atom.lows for x in _constant_low(bound)), default=-1) for atom in monomial]
        if monomial and (k < 0 or min(lows) < 0):
            return [0] * proves(n)
        low += k * prod(lows)
    return [low]


def _is_natural(n: Integer) -> bool:
    if type(n) is not Length:
        return n >= 0
    held = n if n.example >= 0 else -1 - n
    if not proves(held):
        assume.get()(Assumption(held, "greater_equal"))
    return held is n


def _is_zero(n: Integer) -> bool:
    if type(n) is not Length:
        return n == 0
    if not n.example or not proves(n - 1 if n.example > 0 else -1 - n):
        assume.get()(Assumption(n, "not_equal" if n.example else "equal"))
    return not n.example


def _age(atom: Atom) -> int:
    return atom.age
