"""Lengths, offsets and strides that are not known until run time.

A `Length` is a polynomial in *atoms*: symbols, and the quotients, remainders and extremes of other lengths. It has an
example value, and stands wherever an `int` does. A comparison that cannot be proved is answered by the example, and
reported to `assume`, so that whoever planned with it can check it at run time. Any other use as a number assumes the
example itself. So code that knows nothing of lengths is right, and only less general than it might be.
"""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextvars import ContextVar
from itertools import count
from math import prod
from numbers import Integral
from typing import Any, Literal, NamedTuple, TypeAlias
from weakref import WeakValueDictionary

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


assume: ContextVar[Callable[[Assumption], None]] = ContextVar("numfuse.assume")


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


class Length:
    __slots__ = ("_hash", "example", "terms")
    __array_ufunc__ = None  # NumPy's scalars leave their operators to ours

    def __init__(self, terms: Mapping[Monomial, int]) -> None:
        self.terms = terms
        self.example: int = sum(k * prod(atom.example for atom in monomial) for monomial, k in terms.items())
        self._hash = hash(frozenset(terms.items()))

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
        if not _is_integer(other):
            return NotImplemented
        terms: Counter[Monomial] = Counter()
        for left, a in self.terms.items():
            for right, b in terms_of(other).items():
                terms[tuple(sorted(left + right, key=_age))] += a * b
        return polynomial(terms)

    __radd__, __rmul__ = __add__, __mul__

    def __divmod__(self, other: Any) -> Any:
        return _divided(self, other) if _is_integer(other) else NotImplemented

    def __rdivmod__(self, other: Any) -> Any:
        return _divided(other, self) if _is_integer(other) else NotImplemented

    def __floordiv__(self, other: Any) -> Any:
        return divmod(self, other)[0]

    def __rfloordiv__(self, other: Any) -> Any:
        return divmod(other, self)[0]

    def __mod__(self, other: Any) -> Any:
        return divmod(self, other)[1]

    def __rmod__(self, other: Any) -> Any:
        return divmod(other, self)[1]

    def __eq__(self, other: object) -> Any:
        return _is_zero(self - other) if _is_integer(other) else NotImplemented

    def __ge__(self, other: Any) -> Any:
        return _is_natural(self - other) if _is_integer(other) else NotImplemented

    def __gt__(self, other: Any) -> Any:
        return _is_natural(self - other - 1) if _is_integer(other) else NotImplemented

    def __le__(self, other: Any) -> Any:
        return _is_natural(other - self) if _is_integer(other) else NotImplemented

    def __lt__(self, other: Any) -> Any:
        return _is_natural(other - self - 1) if _is_integer(other) else NotImplemented

    def __bool__(self) -> bool:
        return not _is_zero(self)

    def __index__(self) -> int:
        _is_zero(self - self.example)
        return self.example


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
    return n.example if type(n) is Length else n  # type: ignore[return-value]


def is_surely(one: Integer, other: Integer) -> bool:
    """Whether the two are equal in form. It assumes nothing, so False means only that they may differ."""
    difference = one - other
    return type(difference) is not Length and difference == 0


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
    return a if proves(b - a) else b if proves(a - b) else _compound("minimum", a, b, (), (a, b))


def greatest(a: Integer, b: Integer) -> Integer:
    """`max`, with no assumption."""
    return a if proves(a - b) else b if proves(b - a) else _compound("maximum", a, b, (a, b), ())


def _compound(op: str, a: Integer, b: Integer, lows: Iterable[Integer], highs: Iterable[Integer]) -> Length:
    forms = [frozenset(terms_of(each).items()) for each in (a, b)]
    key = op, (frozenset if op in ("minimum", "maximum") else tuple)(forms)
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
    quotient = _compound("floor_divide", rest, b, *(((0,), (rest,)) if proves(rest) else ((), ())))
    return whole + quotient, _compound("remainder", rest, b, (0,), (b - 1,))


def _sum(a: Any, b: Any, sign: int) -> Any:
    if not (_is_integer(a) and _is_integer(b)):
        return NotImplemented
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
    return type(value) is Length or (isinstance(value, Integral) and type(value) is value.__class__)


def _age(atom: Atom) -> int:
    return atom.age
