"""Each kind of work through each way in, on small and large inputs, beside that same way in without numfuse."""

from functools import partial

import dask.array as da
import numexpr
import numpy as np
import pandas as pd
import scipy.signal
import sympy
from harness.cases import LOOSE, Case, Method
from harness.engines import driven, plain, project
from scipy import special

import numfuse as nf

SIZES = {"small": 700, "medium": 70_000, "large": 3_500_000}
GRID = np.linspace(0, 1, 300) ** 2


def smoothed(x, y):
    out, level = np.empty(len(x)), 0.0
    for t, value in enumerate(x):
        level += 0.1 * (value - level)
        out[t] = level
    return out * y


def small_systems(x, y):
    return np.linalg.solve(x.reshape(-1, 2, 2) + 2 * np.eye(2), y[::2].reshape(-1, 2, 1))


def noisy(x, y):
    return x + y * np.random.default_rng(5).uniform(-1, 1, len(x))


# A function of two columns, and the ways in that can say it.
FUNCTIONS = {
    "gamma": (lambda x, y: special.gammaln(x + 1) + special.ndtr(x * y), "jit spec pandas dask"),
    "power": (lambda x, y: x**7 - 3 * y**5 + x**y, "jit spec pandas dask"),
    "select": (lambda x, y: (x * y)[x > 0.6], "jit spec pandas dask"),
    "masked_mean": (lambda x, y: np.sqrt(x[y > 0.3]).mean(), "jit spec pandas dask"),
    "bincount": (lambda x, y: np.bincount((x * 40).astype(int), y * y, 40), "jit spec pandas dask"),
    "histogram": (lambda x, y: np.histogram(x * y, 30, (0, 1))[0], "jit spec pandas dask"),
    "digitize": (lambda x, y: np.digitize(x * y, GRID) * 2, "jit spec pandas dask"),
    "interp": (lambda x, y: np.interp(x, GRID, GRID[::-1]) * y, "jit spec pandas"),
    "median": (lambda x, y: np.median(np.abs(x - y)), "jit spec pandas"),
    "smallest": (lambda x, y: np.sort(x + y)[:5], "jit spec pandas"),
    "convolve": (lambda x, y: np.convolve(x * y, GRID[-9:], "same"), "jit spec pandas"),
    "lfilter": (lambda x, y: scipy.signal.lfilter([0.2], [1, -0.8], x * y), "jit pandas"),
    "corrcoef": (lambda x, y: np.corrcoef(x, x + y), "jit spec pandas dask"),
    "solve": (small_systems, "jit spec"),
    "loop": (smoothed, "jit pandas"),
    "draw": (noisy, "jit pandas"),
}
TEXTS = {
    "power": "x**7 - 3 * y**5 + x**y",
    "complex": "complex(x, y)**2.5",
    "total": "sum(where(x > 0.6, exp(x * y), 0))",
}
X, Y = sympy.symbols("x y")
FORMULAS = {
    "gamma": sympy.loggamma(X + 1) + sympy.erf(X * Y),
    "power": X**7 - 3 * Y**5 + X**Y,
    "gradient": [sympy.diff(sympy.exp(-X * Y) * sympy.sin(X) / (1 + Y**2), symbol) for symbol in (X, Y)],
}


def as_spec(function, arguments):
    return nf.kernel(function(*nf.args("x", "y"))), arguments


def computed(function, *arguments):
    return function(*arguments).compute()


def evaluated(evaluate, text, arguments):
    return lambda x, y: evaluate(text, {"x": x, "y": y}), arguments


def lambdified(lambdify, formula, arguments, **options):
    return lambdify([X, Y], formula, **options), arguments


# The engine without numfuse, the one with it, and what a column becomes.
WAYS = {
    "jit": (plain, project, np.asarray),
    "spec": (plain, as_spec, np.asarray),
    "pandas": (plain, project, pd.Series),
    "dask": (driven(computed, plain), driven(computed, project), lambda x: da.from_array(x, 500_000).persist()),
    "evaluate": (partial(evaluated, numexpr.evaluate), partial(evaluated, nf.evaluate), np.asarray),
    "lambdify": (partial(lambdified, sympy.lambdify, cse=True), partial(lambdified, nf.lambdify), np.asarray),
}
METHOD = Method("same", LOOSE, seconds=0.05, pause=0.02)


def timed(name, program, way, size):
    theirs, ours, wrap = WAYS[way]

    def columns(rng):
        return [wrap(rng.random(SIZES[size])) for _ in "xy"]

    return Case(f"{name} {way} {size}", program, columns, {"plain": theirs, "numfuse": ours}, METHOD, (way, size))


PROGRAMS = [
    *((name, function, way) for name, (function, ways) in FUNCTIONS.items() for way in ways.split()),
    *((name, text, "evaluate") for name, text in TEXTS.items()),
    *((name, formula, "lambdify") for name, formula in FORMULAS.items()),
]
CASES = [timed(*program, size) for program in PROGRAMS for size in SIZES]
