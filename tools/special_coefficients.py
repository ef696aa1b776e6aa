"""Derives the polynomials of the gamma and normal families, and writes csrc/ops/special_coefficients.h.

Run `python tools/special_coefficients.py`. It takes a few minutes.
"""

from functools import cache, partial
from pathlib import Path

import mpmath as mp
from coefficients import PI, header, minimax, odd_series, pieces, rounded, split

HALF = mp.mpf(1) / 2
FAR = 4  # the asymptotic forms of gamma.h start here


def fitted(function, low, high, count, bits, weight=None):
    """With no weight, the error is relative."""
    function = cache(function)
    return minimax(function, weight or (lambda x: 1 / function(x)), mp.mpf(low), mp.mpf(high), count, bits, refits=1)


def near_one(function, count, bits):
    """P with function(t) = P(u) for -1/4 <= t <= 3, where u = (t - 3/4) / (t + 11/4) keeps the poles far away."""
    return fitted(lambda u: function((3 + 11 * u) / (4 - 4 * u)), -0.4, mp.mpf(9) / 23, count, bits)


def asymptotic(rest, power, count, bits):
    """P with rest(x) = P(1 / x^2) / x^power for x >= FAR."""

    def series(z):
        return rest(1 / mp.sqrt(z)) / mp.sqrt(z) ** power

    return fitted(series, 0, FAR**-2, count, bits, lambda z: mp.sqrt(z) ** power)


def stirling_rest(x):
    return mp.loggamma(x) - (x - HALF) * mp.log(x) + x - mp.log(2 * PI) / 2


def mills_excess(t):
    a = 4 * (HALF + t) / (HALF - t)
    return (mp.ncdf(-a) * mp.exp(a * a / 2) * (mp.sqrt(2 * PI) * a + 2) - 1) / (HALF + t)


@cache
def erfinv_ratio(w):
    """erfinv(x) / x, where w = -log(1 - x^2). Newton's method works on log(erfc), since x rounds to 1 in the tail."""
    if not w:
        return mp.sqrt(PI) / 2
    x = mp.sqrt(-mp.expm1(-w))
    z, step = mp.sqrt(w), 1
    while abs(step) > 1e-15 * z:
        tail = mp.erfc(z)
        step = (mp.log(tail * (1 + x)) + w) * tail * mp.exp(z * z) * mp.sqrt(PI) / 2
        z += step
    return z / x


def tables(bits):
    """Name, meaning and values of each table, for floats of this precision."""

    def size(single, double):
        return single if bits == 24 else double

    def in_double(make, *arguments):
        return make(*arguments) if bits == 53 else []

    root, negative_root = mp.findroot(mp.digamma, 1.46) - 1, mp.findroot(mp.digamma, -0.504)

    yield "stirling_constant", "(log(2 pi) - 1) / 2 in two parts", split((mp.log(2 * PI) - 1) / 2, bits, bits)
    yield (
        "stirling",
        "log gamma(x) = (x - 1/2) log(x) - x + log(2 pi) / 2 + P(1 / x^2) / x for x >= 4",
        asymptotic(stirling_rest, 1, size(3, 9), bits),
    )
    yield (
        "gammaln",
        "log gamma(1 + t) = t (t - 1) P((t - 3/4) / (t + 11/4)) for -1/4 <= t <= 3",
        near_one(lambda t: mp.loggamma(1 + t) / (t * (t - 1)), size(10, 23), bits),
    )
    yield (
        "gamma",
        "1 / gamma(1 + t) = 1 + t (t - 1) P(t - 1/2) for 0 <= t <= 1",
        in_double(fitted, lambda s: (mp.rgamma(1.5 + s) - 1) / (s * s - 0.25), -HALF, HALF, 14, bits),
    )
    yield (
        "sin_pi",
        "sin(pi r) / pi = r + r^3 P(r^2) for |r| <= 1/2",
        in_double(odd_series, lambda r: mp.sinpi(r) / PI, HALF, 8, bits),
    )
    yield (
        "far_digamma",
        "digamma(x) = log(x) - 1 / (2 x) + P(1 / x^2) / x^2 for x >= 4",
        in_double(asymptotic, lambda x: mp.digamma(x) - mp.log(x) + HALF / x, 2, 9, bits),
    )
    yield "digamma_root", "The t with digamma(1 + t) = 0, in two parts", in_double(split, root, bits, bits)
    yield (
        "digamma",
        "digamma(1 + t) = (t - root) P((t - 3/4) / (t + 11/4)) for -1/4 <= t <= 3",
        in_double(near_one, lambda t: mp.digamma(1 + t) / (t - root), 25, bits),
    )
    yield "negative_root", "The root of digamma near -1/2, likewise", in_double(split, negative_root, bits, bits)
    yield (
        "negative_digamma",
        "digamma(that root + d) = d P(d) for |d| <= 1/8",
        in_double(fitted, lambda d: mp.digamma(negative_root + d) / d, -0.125, 0.125, 19, bits),
    )
    yield (
        "bernoulli",
        "B(2 k) / (2 k)! from k = 1",
        in_double(list, (rounded(mp.bernoulli(2 * k) / mp.factorial(2 * k), bits) for k in range(1, 11))),
    )
    yield (
        "mills",
        "ndtr(-a) exp(a^2 / 2) (sqrt(2 pi) a + 2) = 1 + v P(v - 1/2) for a >= 0, where v = a / (a + 4)",
        fitted(mills_excess, -HALF, HALF, size(12, 26), bits, partial(mp.fadd, HALF)),
    )
    yield (
        "erfinv_pieces",
        "erfinv(x) / x as a function of w = -log(1 - x^2), in 2 pieces for each octave of w + 4",
        pieces(erfinv_ratio, 4, 2, size(7, 16), bits, refits=1),
    )


if __name__ == "__main__":
    (Path(__file__).parents[1] / "csrc/ops/special_coefficients.h").write_text(header(tables, __file__))
