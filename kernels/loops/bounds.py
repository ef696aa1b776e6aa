"""Bounds on lengths over all the steps of loops, and what they prove about two addresses."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import islice, product

from ..ir.lengths import FUNCTIONS, Atom, Integer, Length, atoms_of, is_surely, least, proves, split, terms_of

MOST_CANDIDATES = 12


def lower_bounds(n: Integer, varies: Callable[[Atom], bool]) -> Iterator[Integer]:
    """Lengths that `n` is never less than, and that hold no atom which varies."""
    return islice(_lower_bounds(n, varies), MOST_CANDIDATES)


def upper_bounds(n: Integer, varies: Callable[[Atom], bool]) -> Iterator[Integer]:
    return (-bound for bound in lower_bounds(-n, varies))


def _lower_bounds(n: Integer, varies: Callable[[Atom], bool]) -> Iterator[Integer]:
    atom = max(filter(varies, atoms_of(n)), key=lambda each: each.age, default=None)
    if atom is None:
        yield n
        return
    slope, rest = split(n, atom)
    rises = proves(slope)
    if not rises and not proves(-slope):
        return
    for bound in atom.lows if rises else atom.highs:
        yield from _lower_bounds(slope * bound + rest, varies)
    if atom.op == ("minimum" if rises else "maximum"):
        candidates = (lower_bounds(slope * operand + rest, varies) for operand in atom.operands)
        yield from (least(*pair) for pair in product(*candidates))


def interval(n: Integer) -> tuple[int, int]:
    """The least and the greatest value, going by the bounds of its symbols that are plain numbers."""
    low = high = 0
    for monomial, k in terms_of(n).items():
        corners = [k]
        for atom in monomial:
            corners = [a * b for a in (min(corners), max(corners)) for b in _interval_of(atom)]
        low, high = low + min(corners), high + max(corners)
    return low, high


def _interval_of(atom: Atom) -> tuple[int, int]:
    if atom.op is None:
        lows, highs = ([n for n in bounds if type(n) is int] for bounds in (atom.lows, atom.highs))
        return max(lows, default=-(2**63)), min(highs, default=2**63 - 1)
    (a, b), (c, d) = map(interval, atom.operands)
    if atom.op in ("minimum", "maximum"):
        return FUNCTIONS[atom.op](a, c), FUNCTIONS[atom.op](b, d)
    return (0, d - 1) if atom.op == "remainder" else (min(a // max(c, 1), 0), max(b // max(c, 1), 0))


def subscripts(offset: Integer, axes: Sequence[Integer]) -> list[Integer]:
    """An offset, parted by the strides that are atoms. The last part is what those leave: one axis, or several."""
    found = []
    for stride in axes:
        if type(stride) is Length and len(stride.terms) == len(atoms := atoms_of(stride)) == 1:
            subscript, offset = split(offset, *atoms)
            found.append(subscript)
    return [*found, offset]


def differ_between_steps(one: Integer, other: Integer, counter: Atom, varies: Callable[[Atom], bool]) -> bool:
    """Whether `one` in any step of a loop is unequal to `other` in every other step.

    `varies` tells the atoms that may change within the loop, its counter too.
    """
    (slope, rest), (other_slope, other_rest) = split(one, counter), split(other, counter)
    if not is_surely(slope, other_slope) or any(map(varies, atoms_of(slope))):
        return False
    if not any(map(varies, atoms_of(rest) | atoms_of(other_rest))):
        if is_surely(rest, other_rest) and (proves(slope - 1) or proves(-slope - 1)):
            return True
        if type(slope) is type(gap := rest - other_rest) is int and slope and gap % slope:
            return True
    # Otherwise each step must keep to a stretch that is no longer than the slope.
    room = slope if proves(slope) else -slope
    if _is_within(rest, other_rest, room, varies) and _is_within(other_rest, rest, room, varies):
        return True
    return are_apart(one, other, varies)


def _is_within(high: Integer, low: Integer, room: Integer, varies: Callable[[Atom], bool]) -> bool:
    pairs = product(upper_bounds(high, varies), lower_bounds(low, varies))
    return any(proves(room - 1 - (top - bottom)) for top, bottom in pairs)


def are_apart(one: Integer, other: Integer, varies: Callable[[Atom], bool]) -> bool:
    """Whether all the values of one length lie below all those of the other."""
    return _is_within(one, other, 0, varies) or _is_within(other, one, 0, varies)
