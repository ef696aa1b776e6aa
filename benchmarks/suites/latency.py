"""The costs other than running kernels: a warm call through each way in, a new length, and planning large programs."""

import functools

import numpy as np
import pandas as pd
import sympy
from harness.cases import TIGHT, Case, Method
from harness.engines import driven, plain
from harness.namespaces import numpy_engine, project_engine

import numfuse as nf

from .arrays import WORKLOADS
from .everyday import one_by_one


def formula(x, y, z):
    return 2 * x + y * z


def ways_in():
    spec, symbols = nf.elementwise(formula(*nf.args("x", "y", "z"))), sympy.symbols("x y z")
    return {
        "jit": nf.jit(formula),
        "spec": spec,
        "spec by name": lambda x, y, z: spec(x=x, y=y, z=z),
        "run(map(...))": lambda x, y, z: nf.run(nf.map(spec, x=x, y=y, z=z)),
        "evaluate": lambda x, y, z: nf.evaluate("2 * x + y * z"),
        "lambdify": nf.lambdify(symbols, formula(*symbols)),
    }


def warm_call(name, call, n, wrap=np.asarray):
    engines = {"numpy": plain, "numfuse": lambda _, arguments: (call, arguments)}
    return Case(f"{name} on {n:,}", formula, lambda rng: [*map(wrap, rng.random((3, n)))], engines, groups=("warm",))


def jax_jit(work, arguments):
    import jax

    jax.config.update("jax_enable_x64", True)
    compiled = jax.jit(functools.partial(work.function, jax.numpy))
    return lambda *arrays: jax.block_until_ready(compiled(*arrays)), arguments


def new_lengths(work):
    """A run of ten calls, on lengths that are drawn anew for each run."""

    def make(rng):
        first, *rest = work.make(rng, 200_000)
        cuts = rng.integers(len(first) // 10, size=10)
        calls = [[first[k:], *(x[k:] if first.ndim == 1 else x for x in rest)] for k in cuts]
        return calls[-1], lambda: calls[:-1]

    ports = {"numpy": numpy_engine, "numfuse": project_engine, "jax": jax_jit}
    engines = {name: driven(one_by_one, port) for name, port in ports.items()}
    return Case(f"{work.name} at ten new lengths", work, make, engines, Method("new", TIGHT), ("lengths",))


def tangle(operations, *values):
    """An expression that repeats nothing, in which each value is used again a while later."""
    rng, values = np.random.default_rng(operations), list(values)
    for _ in range(operations):
        ufunc = (np.add, np.subtract, np.multiply, np.maximum)[rng.integers(4)]
        values = [*values[-8:], ufunc(values[-1], values[-rng.integers(2, min(len(values), 9) + 1)])]
    return values[-1]


def as_spec(function, arguments):
    symbols = nf.args("x", "y", "z")
    return nf.elementwise(function(*symbols), args=symbols), arguments


def large_program(operations):
    program, engines = functools.partial(tangle, operations), {"numpy": plain, "numfuse": as_spec}
    return Case(f"tangle of {operations:,}", program, lambda _: [*np.ones((3, 10_000))], engines, groups=("planning",))


CASES = [
    *(warm_call(name, call, n) for n in (10, 1_000_000) for name, call in ways_in().items()),
    *(warm_call("jit with pandas", nf.jit(formula), n, pd.Series) for n in (10, 1_000_000)),
    *(new_lengths(WORKLOADS[name]) for name in ("arithmetic", "black_scholes", "softmax", "layer_norm", "dense_gelu")),
    *map(large_program, (300, 3_000, 30_000)),
]
