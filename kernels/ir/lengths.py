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
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, TypeVar
from weakref import WeakValueDictionary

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
_compounds: WeakValueDictionary[tuple[Any, ...], Atom] = WeakValueDictionary()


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

    __slots__ = ("__weakref__", "age", "example", "highs", "lows", "op", "operands", "source")

    def __init__(self, example: int, lows: Iterable[Integer], highs: Iterable[Integer], source: Hashable) -> None:
        self.example, self.lows, self.highs, self.source = example, tuple(lows), tuple(highs), source
        self.op: str | None = None
        self.operands: tuple[Integer, ...] = ()
        self.age = next(_ages)

    def __repr__(self) -> str:
        return f"{self.op}{self.operands}" if self.op else f"n{self.age}"


class Length(_Number):
    __slots__ = ("_hash", "example", "terms")
    __array_priority__ = 1.0  # NumPy's scalars leave their operators to ours

    def __init__(self, terms: Mapping[Monomial, int]) -> None:
        self.terms = terms
        self.example: int = sum(k * prod(atom.example for atom in monomial) for monomial, k in terms.items())
        self._hash = hash(frozenset([(monomial, 2 * k) for monomial, k in terms.items()]))  # -1 hashes as -2 does

    def __hash__(self) -> int:
        """By form, so that looking a length up assumes nothing."""
        return self._hash

    def __repr__(self) -> str:
        return " + ".join("*".join(map(repr, (k, *monomial))) for monomial, k in self.terms.items())

    def __add__(self, other: Any) -> Any:
        return _sum(self, other, 1)

    def __sub__(self, other: Any) -> Any:
        return _sum(self, other, -1)

    def __rsub__(self, other: Any) -> Any:
        return _sum(other, self, -1)

    def __neg__(self) -> Any:
        return self * -1

    def __abs__(self) -> Any:
        return greatest(self, -self)

    def __mul__(self, other: Any) -> Any:
        if type(other) is int and other in (0, 1):
            return self if other else 0
        if not _is_integer(other):
            return _on_examples(operator.mul, self, other)
        terms: dict[Monomial, int] = {}
        for left, a in self.terms.items():
            for right, b in terms_of(other).items():
                monomial = tuple(sorted(left + right, key=_age)) if left and right else left + right
                terms[monomial] = terms.get(monomial, 0) + a * b
        return polynomial(terms)

    __radd__, __rmul__ = __add__, __mul__

    def __divmod__(self, other: Any) -> Any:
        return _divided(self, other) if _is_integer(other) else _on_examples(divmod, self, other)

    def __rdivmod__(self, other: Any) -> Any:
        return _divided(other, self) if _is_integer(other) else _on_examples(divmod, other, self)

    def __floordiv__(self, other: Any) -> Any:
        return _divided(self, other)[0] if _is_integer(other) else _on_examples(operator.floordiv, self, other)

    def __rfloordiv__(self, other: Any) -> Any:
        return _divided(other, self)[0] if _is_integer(other) else _on_examples(operator.floordiv, other, self)

    def __mod__(self, other: Any) -> Any:
        return _divided(self, other)[1] if _is_integer(other) else _on_examples(operator.mod, self, other)

    def __rmod__(self, other: Any) -> Any:
        return _divided(other, self)[1] if _is_integer(other) else _on_examples(operator.mod, other, self)

    def __truediv__(self, other: Any) -> Any:
        return _on_examples(operator.truediv, self, other)

    def __rtruediv__(self, other: Any) -> Any:
        return _on_examples(operator.truediv, other, self)

    def __eq__(self, other: object) -> Any:
        return _is_zero(self - other) if _is_integer(other) else _on_examples(operator.eq, self, other)

    def __ge__(self, other: Any) -> Any:
        return _is_natural(self - other) if _is_integer(other) else _on_examples(operator.ge, self, other)

    def __gt__(self, other: Any) -> Any:
        return _is_natural(self - other - 1) if _is_integer(other) else _on_examples(operator.gt, self, other)

    def __le__(self, other: Any) -> Any:
        return _is_natural(other - self) if _is_integer(other) else _on_examples(operator.le, self, other)

    def __lt__(self, other: Any) -> Any:
        return _is_natural(other - self - 1) if _is_integer(other) else _on_examples(operator.lt, self, other)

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
    return a if proves(b - a) else b if proves(a - b) else _compound("minimum", a, b, (), (a, b))


def greatest(a: Integer, b: Integer) -> Integer:
    """`max`, with no assumption."""
    if type(a) is type(b) is int:
        return max(a, b)
    return a if proves(a - b) else b if proves(b - a) else _compound("maximum", a, b, (a, b), ())


_ON_LENGTHS = FUNCTIONS | {"minimum": least, "maximum": greatest}


def _compound(op: str, a: Integer, b: Integer, lows: Iterable[Integer], highs: Iterable[Integer]) -> Length:
    key = op, (frozenset if op in ("minimum", "maximum") else tuple)((a, b))
    if (atom := _compounds.get(key)) is None:
        atom = _compounds[key] = Atom(FUNCTIONS[op](example(a), example(b)), lows, highs, None)
        atom.op, atom.operands = op, (a, b)
    return Length({(atom,): 1})


def _divided(a: Integer, b: Integer) -> tuple[Integer, Integer]:
    """The terms that are multiples of a divisor of one term are divided exactly."""
    if not b > 0:
        quotient, remainder = _divided(-a, -b) if b else divmod(example(a), 0)
        return quotient, -remainder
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
    quotient = _compound("floor_divide", rest, b, lows, [rest] * proves(rest))
    return whole + quotient, _compound("remainder", rest, b, (0,), (b - 1,))


def _constant_low(n: Integer) -> list[int]:
    """A number that `n` is never below, if its atoms' own such numbers give one."""
    low = 0
    for monomial, k in terms_of(n).items():
        lows = [max((x for bound in atom.lows for x in _constant_low(bound)), default=-1) for atom in monomial]
        if monomial and (k < 0 or min(lows) < 0):
            return [0] * proves(n)
        low += k * prod(lows)
    return [low]


def _on_examples(function: Callable[[Any, Any], Any], *operands: Any) -> Any:
    """An operation that gives no length. Traced values are left to do it themselves."""
    if not all(issubclass(type(x), Length | int | float | complex | np.generic | np.ndarray) for x in operands):
        return NotImplemented
    return function(*[x.__index__() if type(x) is Length else x for x in operands])


def _sum(a: Any, b: Any, sign: int) -> Any:
    if type(b) is int and not b:
        return a
    if not (_is_integer(a) and _is_integer(b)):
        return _on_examples(operator.add if sign > 0 else operator.sub, a, b)
    terms = dict(terms_of(a))
    for monomial, k in terms_of(b).items():
        terms[monomial] = terms.get(monomial, 0) + sign * k
    return polynomial(terms)


def _is_natural(n: Integer) -> bool:
    if type(n) is Length and not proves(n) and not proves(-1 - n):
        assume.get()(Assumption(n if n.example >= 0 else -1 - n, "greater_equal"))
    return example(n) >= 0


def _is_zero(n: Integer) -> bool:
    if type(n) is Length and not proves(n - 1) and not proves(-1 - n):
        assume.get()(Assumption(n, "not_equal" if n.example else "equal"))
    return example(n) == 0


def _is_integer(value: Any) -> bool:
    return issubclass(type(value), Length | int | np.integer)


def _age(atom: Atom) -> int:
    return atom.age
