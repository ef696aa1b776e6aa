"""Small whole and half powers as multiplications and a square root, within the 4 ULP that `pow` is allowed."""

from __future__ import annotations

from collections.abc import Callable
from math import ceil, inf
from typing import TypeVar

from ..ir.graph import BOOL, Constant, Map, Node
from ..ir.regions import broadcast

LARGEST_EXPONENT = 32
MOST_ROUNDINGS = 4

T = TypeVar("T")


def reduce_power(base: Node, exponent: Constant, has_fma: bool) -> Node | None:
    """`base ** exponent` with no call to `pow`, if that can be done."""
    dtype, power = base.dtype, exponent.value.item()
    if power == 2:
        return _apply("square", base)
    if dtype.kind == "c" or not abs(power) <= LARGEST_EXPONENT or power % 0.5:
        return None
    if power == 0:
        return broadcast(Constant(1, dtype), base.shape)
    if dtype.kind != "f" or power == 1:
        return _by_squaring(base, int(power), _multiply) if power > 0 else None
    if power in (0.5, -1):
        return _apply("sqrt" if power > 0 else "reciprocal", base)
    whole, has_half = int(abs(power)), bool(power % 1)
    roundings = MOST_ROUNDINGS - 2 * has_half - (power < 0)  # that the whole power may have
    if dtype.itemsize == 2 or (whole - 1 > roundings and not has_fma):
        return None
    if has_half:  # `pow` takes -inf and -0.0 as if they were positive, where `sqrt` does not
        base = _where(Map("equal", BOOL, base, Constant(-inf, dtype)), Constant(inf, dtype), _apply("add", base, 0))
    if power > 0:
        return _positive_power(base, whole, has_half, roundings)
    if not whole:
        return _apply("reciprocal", _apply("sqrt", base))
    # The positive power would leave the range of normal numbers before its reciprocal does, so scale it towards 1.
    shift = 2 * ceil(3.5 * dtype.itemsize / -power)
    is_large = Map("greater", BOOL, base if has_half else _apply("absolute", base), Constant(1, dtype))
    scale, numerator = (
        _where(is_large, Constant(2.0**-n, dtype), Constant(2.0**n, dtype)) for n in (shift, -shift * power)
    )
    return _apply("divide", numerator, _positive_power(_multiply(base, scale), whole, has_half, roundings))


def _positive_power(base: Node, whole: int, has_half: bool, roundings: int) -> Node:
    result = _whole_power(base, whole, roundings)
    return _multiply(result, _apply("sqrt", base)) if has_half else result


def _whole_power(base: Node, power: int, roundings: int) -> Node:
    """A square doubles the errors before it. So only the first steps keep what they lose, and the last are plain."""
    if power - 1 <= roundings:
        return _by_squaring(base, power, _multiply)
    if power % 2 and roundings > 1:
        return _multiply(_whole_power(base, power - 1, roundings - 1), base)
    if not power % 2 and roundings > 2:
        half = _whole_power(base, power // 2, (roundings - 1) // 2)
        return _multiply(half, half)
    start: tuple[Node, Node | None] = (base, None)
    high, low = _by_squaring(start, power, _multiply_pairs)
    assert low is not None
    is_sound = Map("less", BOOL, _apply("absolute", low), _apply("absolute", high))  # not after an overflow, or at 0
    return _where(is_sound, _apply("add", high, low), high)


def _by_squaring(base: T, power: int, multiply: Callable[[T, T], T]) -> T:
    result = base
    for bit in f"{power:b}"[1:]:
        result = multiply(result, result)
        if bit == "1":
            result = multiply(result, base)
    return result


def _multiply_pairs(left: tuple[Node, Node | None], right: tuple[Node, Node | None]) -> tuple[Node, Node | None]:
    """Each pair is a rounded value and what rounding took from it."""
    high = _multiply(left[0], right[0])
    low = _apply("fma", left[0], right[0], _apply("negative", high))
    for (value, _), (_, error) in ((left, right), (right, left)):
        if error is not None:
            low = _apply("fma", value, error, low)
    return high, low


def _multiply(left: Node, right: Node) -> Node:
    return _apply("multiply", left, right)


def _where(condition: Node, chosen: Node, other: Node) -> Node:
    return Map("where", chosen.dtype, condition, chosen, other)


def _apply(op: str, first: Node, *others: Node | float) -> Node:
    return Map(op, first.dtype, first, *(x if isinstance(x, Node) else Constant(x, first.dtype) for x in others))
