"""The costs other than running kernels: a warm call through each way in, a new length, and planning large programs."""

import statistics
import time
import tracemalloc

import numpy as np
import pandas as pd
import sympy
from compare import median_seconds, with_numpy
from workloads import WORKLOADS

import numfuse as nf


def seconds(call, *args):
    start = time.perf_counter()
    call(*args)
    return time.perf_counter() - start


def ways_in(n):
    a, b, c = np.random.default_rng(0).random((3, n))
    x, y, z = nf.args("x", "y", "z")
    spec, jit = nf.elementwise(2 * x + y * z), nf.jit(lambda x, y, z: 2 * x + y * z)
    s, t, u = sympy.symbols("s t u")
    lambdified, series = nf.lambdify([s, t, u], 2 * s + t * u), [pd.Series(v) for v in (a, b, c)]
    return {
        "np.add": lambda: np.add(a, b),
        "the expression in NumPy": lambda: 2 * a + b * c,
        "spec": lambda: spec(a, b, c),
        "spec, by name": lambda: spec(x=a, y=b, z=c),
        "nf.run(nf.map(...))": lambda: nf.run(nf.map(spec, x=a, y=b, z=c)),
        "jit": lambda: jit(a, b, c),
        "evaluate": lambda: nf.evaluate("2 * a + b * c", {"a": a, "b": b, "c": c}),
        "lambdify": lambda: lambdified(a, b, c),
        "jit on pandas": lambda: jit(*series),
        "the expression in pandas": lambda: 2 * series[0] + series[1] * series[2],
    }


def warm_calls():
    print(f"{'microseconds a warm call':28}{'10':>10}{'1,000,000':>12}")
    small, large = ways_in(10), ways_in(1_000_000)
    for name in small:
        print(f"{name:28}{median_seconds(small[name]) * 1e6:10.2f}{median_seconds(large[name]) * 1e6:12.1f}")


def new_lengths():
    import jax

    print(f"\n{'milliseconds a new length':28}{'numfuse':>10}{'repeated':>10}{'JAX':>12}")
    for name in ("arithmetic", "black_scholes", "softmax", "layer_norm", "dense_gelu"):
        work = WORKLOADS[name]
        first, *rest = work.make(np.random.default_rng(0), 200_000)
        is_flat = first.ndim == 1
        inputs = [[first[k:], *(x[k:] if is_flat else x for x in rest)] for k in range(21)]
        functions = nf.jit(with_numpy(work.function)), jax.jit(lambda *args, work=work: work.function(jax.numpy, *args))
        runs = functions[0], functions[0], functions[1]
        new, repeated, theirs = (statistics.median(seconds(run, *args) for args in inputs) * 1e3 for run in runs)
        print(f"{name:28}{new:10.3f}{repeated:10.3f}{theirs:12.1f}")


def tangle(operations):
    """An expression that repeats nothing, in which each value is used again a while later."""
    rng, values = np.random.default_rng(operations), list(nf.args("x", "y", "z"))
    for _ in range(operations):
        ufunc = (np.add, np.subtract, np.multiply, np.maximum)[rng.integers(4)]
        values.append(ufunc(values[-1], values[-rng.integers(2, min(len(values), 9) + 1)]))
    return nf.elementwise(values[-1], args=values[:3])


def large_programs():
    print(f"\n{'operations':>10}{'planning, s':>14}{'peak, MB':>12}{'first call, s':>16}{'kernels':>10}")
    for operations in (300, 3_000, 30_000):
        spec, inputs = tangle(operations), np.ones((3, 10_000))
        planning = seconds(nf.explain, spec, *inputs)
        first_call = seconds(spec, *inputs)
        tracemalloc.start()
        kernels = nf.explain(tangle(operations + 1), *inputs).kernels
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"{operations:10,}{planning:14.2f}{peak / 1e6:12.1f}{first_call:16.2f}{len(kernels):10}")


if __name__ == "__main__":
    warm_calls()
    new_lengths()
    large_programs()
