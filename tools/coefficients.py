"""Derives the polynomials, tables and split constants of the math functions, and writes csrc/ops/coefficients.h.

Run `python tools/coefficients.py`. It needs mpmath, which SymPy brings.
"""

import textwrap
from pathlib import Path

import mpmath as mp

mp.mp.prec = 200
LN2, PI = mp.log(2), +mp.pi
PRECISION = {"f32": 24, "f64": 53}
FINE_BITS = {24: 16, 53: 42}  # after the point, in a logarithm that has room for any exponent before it


def rounded(value, bits):
    with mp.workprec(bits):
        return +value


def minimax(function, weight, low, high, count, bits, refits=None):
    """The `count` coefficients with the least largest `weight * |polynomial - function|` on [low, high].

    They are rounded one by one from the lowest power up, and the rest are fitted again to make up for it. That is
    slow for a long polynomial, and only the first few `refits` matter.
    """
    points = 20 * count
    grid = [(low + high) / 2 - (high - low) / 2 * mp.cos(PI * (k + 0.5) / points) for k in range(points)]
    weights = [abs(weight(x)) for x in grid]
    targets = [function(x) for x in grid]
    coefficients = []
    for power in range(count):
        fit = remez(grid, targets, weights, range(power, count))
        if power == refits:
            return coefficients + [rounded(each, bits) for each in fit]
        coefficients.append(rounded(fit[0], bits))
        targets = [target - coefficients[-1] * x**power for x, target in zip(grid, targets, strict=True)]
    return coefficients


def remez(grid, targets, weights, powers):
    """Exchanges reference points, one at a time, until the weighted error is level on the grid."""
    size = len(powers) + 1
    reference = [(2 * k + 1) * len(grid) // (2 * size) for k in range(size)]
    # Dividing out the lowest power leaves an ordinary polynomial, whose error alternates.
    weights = [weight * abs(x) ** powers[0] for x, weight in zip(grid, weights, strict=True)]
    targets = [target / x ** powers[0] for x, target in zip(grid, targets, strict=True)]
    while True:
        rows = [[grid[i] ** p for p in range(size - 1)] + [(-1) ** k / weights[i]] for k, i in enumerate(reference)]
        *fit, level = mp.lu_solve(rows, [targets[i] for i in reference])
        errors = [(t - mp.polyval(fit[::-1], x)) * w for x, t, w in zip(grid, targets, weights, strict=True)]
        worst = max(range(len(grid)), key=lambda i: abs(errors[i]))
        if abs(errors[worst]) < 1.01 * abs(level):
            return fit
        reference = sorted([*reference, worst])
        at = reference.index(worst)
        alike = [i for i in reference[max(at - 1, 0) : at + 2] if i != worst and errors[i] * errors[worst] > 0]
        reference.remove(alike[0] if alike else reference[-1 if at == 0 else 0])


def split(value, *widths):
    """Parts of so many bits each, whose sum is close to `value`."""
    parts = []
    for bits in widths:
        parts.append(rounded(value - sum(parts), bits))
    return parts


def odd_series(function, reach, count, bits):
    """P with function(x) = x + x^3 P(x^2) for |x| <= reach."""

    def series(z):
        return (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z

    return minimax(series, lambda z: z / (1 + z * series(z)), 0, reach**2, count, bits)


def series(function, reach, count, bits):
    """P with function(r) = r + r^2 P(r) for |r| <= reach."""
    return minimax(lambda r: (function(r) - r) / r**2, abs, -reach, reach, count, bits)


def pieces(function, offset, per_octave, degree, bits, refits=None):
    """Sixteen polynomials for x >= 0, chosen by the leading bits of x + offset.

    The rows are each piece's centre, then its coefficients of (x - centre)^0, (x - centre)^1 and so on.
    """
    numbers = [k for k in range(-per_octave, 32) if piece_start(k, per_octave) >= offset][:16]
    columns = {}
    for number in numbers:
        low, high = (piece_start(k, per_octave) - offset for k in (number, number + 1))
        near_middle = [low + (high - low) * k / 256 for k in range(112, 144)] if low else [0]
        # The centre is a point where the function's value loses next to nothing in rounding.
        centre = min(near_middle, key=lambda x: abs(rounded(function(x), bits) - function(x)))
        slopes = minimax(
            lambda t, centre=centre: (function(centre + t) - function(centre)) / t,
            lambda t, centre=centre: t / function(centre + t),
            *(low - centre, high - centre, degree, bits, refits),
        )
        columns[(number - per_octave) % 16] = [centre, rounded(function(centre), bits), *slopes]
    return [columns[index][row] for row in range(degree + 2) for index in range(16)]


def piece_start(number, per_octave):
    """Piece 0 starts at 1. The exponent field of 1.0 is all ones, so its bits number it -per_octave modulo 16."""
    octave, step = divmod(number, per_octave)
    return mp.ldexp(1 + mp.mpf(step) / per_octave, octave)


def twentieths(bits):
    """For i from 15 to 30, at index i % 16: 20 / i, then minus its logarithm in two parts."""
    inverses = [rounded(mp.mpf(20) / i, bits) for i in sorted(range(15, 31), key=lambda i: i % 16)]
    leading = [mp.ldexp(mp.nint(mp.ldexp(-mp.log(inverse), FINE_BITS[bits])), -FINE_BITS[bits]) for inverse in inverses]
    rest = [rounded(-mp.log(inverse) - part, bits) for inverse, part in zip(inverses, leading, strict=True)]
    return inverses + leading + rest


def fifteenths(bits):
    """For k up to 15: k / 15, then its arctangent in two parts."""
    slopes = [rounded(mp.mpf(k) / 15, bits) for k in range(16)]
    high, low = zip(*(split(mp.atan(slope), bits, bits) for slope in slopes), strict=True)
    return [*slopes, *high, *low]


def tables(bits):
    """Name, meaning and values of each table, for floats of this precision."""

    def size(single, double):
        return single if bits == 24 else double

    step, octant = LN2 / 32 * 1.01, PI / 4 * 1.01
    powers = [split(2 ** (mp.mpf(k) / 16), bits, bits) for k in range(16)]

    yield "ln2", "log(2) in two parts, the first short enough to multiply exactly", split(LN2, size(12, 36), bits)
    yield "fine_ln2", "The same, with a longer first part", split(LN2, FINE_BITS[bits], bits)
    yield "log10_2", "log10(2), likewise", split(mp.log10(2), bits - 11, bits)
    yield "half_pi", "pi / 2 in three parts", split(PI / 2, bits, bits, bits)
    yield "sixteenths", "2^(k / 16)", [high for high, _ in powers]
    yield "sixteenths_error", "The relative error of those", [rounded(low / high, bits) for high, low in powers]
    yield (
        "twentieths",
        "Three rows, at index i % 16 for 15 <= i <= 30: 20 / i, and minus its log in two parts",
        twentieths(bits),
    )
    yield "exp", "exp(r) = 1 + r + r^2 P(r) for |r| <= log(2) / 32", series(mp.expm1, step, size(2, 5), bits)
    yield "fine_exp", "The same, to more than working precision", series(mp.expm1, step, size(3, 6), bits)
    yield (
        "tanh",
        "expm1(2 r) / 2 = r + r^2 P(r) for |r| <= log(2) / 4",
        series(lambda r: mp.expm1(2 * r) / 2, 8 * step, size(5, 10), bits),
    )
    yield (
        "log",
        "2 atanh(s) = 2 s + s^3 P(s^2) for |s| <= 1 / 5",
        [2 * c for c in odd_series(mp.atanh, mp.mpf(1) / 5, size(3, 7), bits)],
    )
    yield (
        "fine_log",
        "log(1 + r) = r - r^2 / 2 + r^3 P(r) for |r| <= 1 / 32",
        minimax(lambda r: (mp.log1p(r) - r + r * r / 2) / r**3, lambda r: r * r, -1 / 32, 1 / 32, size(4, 9), bits),
    )
    yield "sin", "sin(r) = r + r^3 P(r^2) for |r| <= pi / 4", odd_series(mp.sin, octant, size(3, 6), bits)
    yield (
        "cos",
        "cos(r) = 1 + r^2 P(r^2) for |r| <= pi / 4",
        minimax(lambda z: (mp.cos(mp.sqrt(z)) - 1) / z, lambda z: z, 0, octant**2, size(3, 6), bits),
    )
    yield (
        "fine_cos",
        "cos(r) = 1 - r^2 / 2 + r^4 P(r^2) for |r| <= pi / 4",
        minimax(lambda z: (mp.cos(mp.sqrt(z)) - 1 + z / 2) / z**2, lambda z: z * z, 0, octant**2, size(3, 6), bits),
    )
    yield "arcsin", "asin(s) = s + s^3 P(s^2) for |s| <= 1 / 2", odd_series(mp.asin, 0.5, size(5, 12), bits)
    yield "arctan", "atan(t) = t + t^3 P(t^2) for |t| <= 1 / 2", odd_series(mp.atan, 0.5, size(5, 12), bits)
    yield "fine_arctan", "The same, finely, for |t| <= 1 / 29", odd_series(mp.atan, mp.mpf(1) / 29, size(2, 5), bits)
    yield "fifteenths", "Three rows, for k <= 15: k / 15, and its arctangent in two parts", fifteenths(bits)
    yield "erf_pieces", "erf(x), in 8 pieces for each octave of x + 2", pieces(mp.erf, 2, 8, size(5, 13), bits)
    yield "tanh_pieces", "tanh(x), in 4 pieces for each octave of x + 5 / 8", size(pieces(mp.tanh, 0.625, 4, 5, 24), [])


def literal(value):
    mantissa, exponent = float(value).hex().split("p")
    return f"{mantissa.rstrip('0').rstrip('.')}p{exponent}"


def header(tables, tool):
    lines = [f"// Written by tools/{Path(tool).name}. Polynomials list their lowest power first.", "#pragma once"]
    for versions in zip(*(tables(bits) for bits in PRECISION.values()), strict=True):
        lines += ["", f"// {versions[0][1]}"]
        for element, (name, _, values) in zip(PRECISION, versions, strict=True):
            declaration = f"TABLE_OF({element}, {name}) = {{{', '.join(map(literal, values))}}};"
            if values:
                lines += textwrap.wrap(declaration, 120, subsequent_indent="    ", break_on_hyphens=False)
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    (Path(__file__).parents[1] / "csrc/ops/coefficients.h").write_text(header(tables, __file__))
