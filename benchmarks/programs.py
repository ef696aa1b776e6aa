#!/usr/bin/env python3
"""Times whole programs with and without `@nf.jit`, and checks that they agree.

    python programs.py [NAME ...]

The first call includes tracing and compiling, with an empty cache. Peak memory is that of one
warm call. The exit status is 1 if a program's results, or the arguments that it wrote to, differ from NumPy's.
"""

import copy
import functools
import os
import statistics
import sys
import tempfile
import time

import numpy as np
import programs_data
import programs_physics
from compare import agrees, median_seconds, peak_bytes

PROGRAMS = {
    name.removeprefix("make_"): make
    for module in (programs_physics, programs_data)
    for name, make in vars(module).items()
    if name.startswith("make_")
}


def call_once(function, *args):
    return function(*args)


def prepare(name, jit, scale=1.0):
    """The program as two calls, plain and decorated, each on its own copy of the arguments."""
    function, args, *caller = PROGRAMS[name](np.random.default_rng(0), scale)
    drive = caller[0] if caller else call_once
    return functools.partial(drive, function, *args), functools.partial(drive, jit(function), *copy.deepcopy(args))


def leaves(value):
    if hasattr(value, "__dict__"):
        value = vars(value)
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return tuple(leaf for item in value for leaf in leaves(item))
    return (value,)


def outcome(call):
    """What a call returns, and what it leaves in its arguments."""
    return leaves([call(), call.args[1:]])


def measure(name, jit):
    plain, decorated = prepare(name, jit)
    expected = outcome(plain)
    start = time.perf_counter()
    got = outcome(decorated)
    first = time.perf_counter() - start
    if not (agrees(got, expected, check_dtype=True) and agrees(outcome(decorated), outcome(plain), check_dtype=True)):
        sys.exit(f"{name} differs from NumPy")
    reference = median_seconds(plain, budget=0.1)
    time.sleep(0.15)  # lets BLAS's threads stop spinning
    return reference, first, median_seconds(decorated, budget=0.1), peak_bytes(decorated), peak_bytes(plain)


def main():
    with tempfile.TemporaryDirectory() as cache:
        os.environ["NUMFUSE_CACHE_DIR"] = cache
        import numfuse

        titles = f"{'milliseconds':20}{'NumPy':>10}{'first call':>12}{'warm':>10}{'speed-up':>10}"
        print(f"{titles}{'peak MB':>10}{'NumPy MB':>10}")
        ratios = []
        for name in sys.argv[1:] or PROGRAMS:
            reference, first, warm, peak, numpys_peak = measure(name, numfuse.jit)
            ratios.append(reference / warm)
            times = f"{reference * 1e3:10.2f}{first * 1e3:12.0f}{warm * 1e3:10.2f}{ratios[-1]:9.2f}x"
            print(f"{name:20}{times}{peak / 1e6:10.2f}{numpys_peak / 1e6:10.2f}", flush=True)
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}x, worst {min(ratios):.2f}x")


if __name__ == "__main__":
    main()
