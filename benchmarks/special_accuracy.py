"""Measures the largest error of each function of scipy.special that is compiled, beside SciPy's own, in ULP.

    python benchmarks/special_accuracy.py [FUNCTION ...]

float64 is tried on a seeded sample, against mpmath. float32 is tried against numfuse's float64: on every float of the
domain where it has code of its own and one operand, and otherwise on a sample.
"""

import argparse
import sys
from collections.abc import Callable
from typing import NamedTuple

import mpmath as mp
import numpy as np
import scipy.special
from accuracy import PROMISED, exhaustive, ulps

import numfuse as nf
from numfuse.kernels.ir.ops import IN_DOUBLE

SAMPLE = 5000  # from each range


class Case(NamedTuple):
    true: Callable
    ranges: list  # uniform; or, for a positive range of many powers of ten, uniform in the logarithm
    floor: float = 0  # near a root, the error is in ULP of this


def log_gamma(x):
    return mp.re(mp.loggamma(x))


def inverse(function, slope, guess):
    """One step of Newton's method doubles the digits of SciPy's answer."""

    def true(x):
        z = mp.mpf(guess(float(x)))
        return z - (function(z) - x) / slope(z)

    return true


GAMMAS = [(0, 1), (1, 4), (4, 12), (12, 171), (1e-30, 1), (-1, 0)]
CASES = {
    "gammaln": Case(log_gamma, [*GAMMAS, (100, 1e30), (-20, -1)]),
    "gamma": Case(mp.gamma, [*GAMMAS, (-20, -1), (-170, -20)]),
    "psi": Case(mp.digamma, [*GAMMAS[:-1], (100, 1e30)]),
    "psi, below 0": Case(mp.digamma, [(-1, 0), (-30, -1)], floor=1),
    "betaln": Case(
        lambda a, b: log_gamma(a) + log_gamma(b) - log_gamma(a + b), [(0, 4), (0, 12), (4, 80), (1e-3, 1e9)], floor=4
    ),
    "ndtr": Case(mp.ncdf, [(-1, 1), (-6, -1), (-38, -6), (1, 8)]),
    "log_ndtr": Case(
        lambda x: mp.log(mp.ncdf(x)) if x < 0 else mp.log1p(-mp.ncdf(-x)), [(-1, 0), (0, 1), (-90, -1), (1, 37)]
    ),
    "ndtri": Case(inverse(mp.ncdf, mp.npdf, scipy.special.ndtri), [(0, 0.25), (0.25, 1), (1e-300, 0.1), (1e-30, 0.1)]),
    "erfinv": Case(
        inverse(mp.erf, lambda z: 2 * mp.exp(-z * z) / mp.sqrt(mp.pi), scipy.special.erfinv),
        [(-1, 1), (0.999, 1), (1e-30, 1)],
    ),
    "logit": Case(lambda p: mp.log(p / (1 - p)), [(0, 1), (0.49, 0.51), (1e-30, 1)]),
    "log_expit": Case(lambda x: -mp.log1p(mp.exp(-x)), [(-3, 3), (-80, 80)]),
    "xlogy": Case(lambda x, y: x * mp.log(y), [(0, 4), (1e-10, 1e10)]),
    "xlog1py": Case(lambda x, y: x * mp.log1p(y), [(-1, 4), (1e-10, 1e10)]),
}


def ufunc_of(name):
    return getattr(scipy.special, name.partition(",")[0])


def sample(name, count, dtype):
    random = np.random.default_rng(0)

    def numbers(low, high):
        is_wide = low > 0 and high > 1e6 * low
        return np.exp(random.uniform(*np.log([low, high]), count)) if is_wide else random.uniform(low, high, count)

    ranges, arity = CASES[name].ranges, ufunc_of(name).nin
    return [np.concatenate([numbers(*each) for each in ranges]).astype(dtype) for _ in range(arity)]


def true_values(name, operands):
    with mp.workdps(40):
        points = zip(*(map(mp.mpf, operand.tolist()) for operand in operands), strict=True)
        return np.array([str(CASES[name].true(*point)) for point in points], np.longdouble)


def largest_error(name, got, true):
    floor = got.dtype.type(CASES[name].floor)
    return np.where(abs(true) < floor, abs(got - true) / np.spacing(floor), ulps(got, true)).max()


def measured(name):
    function = ufunc_of(name)
    compiled = nf.jit(lambda *operands: function(*operands))
    if function.nin == 1 and function.__name__ not in IN_DOUBLE:
        single = exhaustive(function, 0 if name == "gammaln" else -110, np.inf if name == "gammaln" else 110)
    else:
        operands = sample(name, 200 * SAMPLE, np.float32)
        single = largest_error(name, compiled(*operands), compiled(*(each.astype(float) for each in operands)))
    true = true_values(name, operands := sample(name, SAMPLE, np.float64))
    return single, *(largest_error(name, each(*operands), true) for each in (compiled, function))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("functions", nargs="*", metavar="FUNCTION", default=sorted(CASES))
    names = parser.parse_args().functions
    if unknown := set(names) - {*CASES}:
        parser.error(f"unknown functions: {', '.join(sorted(unknown))}")
    print("| Function | float32 | float64 | SciPy's float64 |\n|---|---|---|---|")
    is_kept = True
    for name in names:
        with np.errstate(all="ignore"), nf.config(strict=True):
            single, double, scipys = measured(name)
        print(f"| `{name}` | {single:.2f} | {double:.2f} | {scipys:.3g} |", flush=True)
        is_kept &= bool(single <= PROMISED and double <= max(PROMISED, scipys))
    if not is_kept:
        sys.exit(f"an error is over the promised {PROMISED} ULP, and over SciPy's")


if __name__ == "__main__":
    main()
