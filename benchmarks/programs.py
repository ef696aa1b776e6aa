#!/usr/bin/env python3
"""Times whole programs with and without `@nf.jit`, and checks that they agree.

    python programs.py [NAME ...]

A first call is timed twice, each time in a new process: with an empty cache, and with the disk cache that this left.
Peak memory is that of one warm call. The exit status is 1 if a program's results, or the arguments that it wrote to,
differ from NumPy's.
"""

import compileall
import copy
import functools
import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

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


def first_call(name, cache):
    """The seconds that it takes in this process, which has only imported numfuse and run the plain program."""
    os.environ["NUMFUSE_CACHE_DIR"] = cache
    import numfuse

    plain, decorated = prepare(name, numfuse.jit)
    expected = outcome(plain)
    time.sleep(0.15)  # lets BLAS's threads stop spinning
    start = time.perf_counter()
    got = outcome(decorated)
    seconds = time.perf_counter() - start
    if not agrees(got, expected, check_dtype=True):
        sys.exit(f"the first call of {name} differs from NumPy")
    return seconds


def in_new_process(function, *args):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def warm_calls(name, jit):
    plain, decorated = prepare(name, jit)
    if not all(agrees(outcome(decorated), outcome(plain), check_dtype=True) for _ in range(2)):
        sys.exit(f"{name} differs from NumPy")
    reference = median_seconds(plain, budget=0.1)
    time.sleep(0.15)
    return reference, median_seconds(decorated, budget=0.1), peak_bytes(decorated), peak_bytes(plain)


def main():
    import numfuse

    for folder in ("backends", "dsl", "kernels"):  # as pip does when it installs, or each import would parse its source
        compileall.compile_dir(os.path.join(numfuse.__path__[0], folder), quiet=1)
    titles = f"{'milliseconds':20}{'NumPy':>10}{'first call':>12}{'from disk':>12}{'warm':>10}{'speed-up':>10}"
    print(f"{titles}{'peak MB':>10}{'NumPy MB':>10}")
    ratios, firsts = [], []
    for name in sys.argv[1:] or PROGRAMS:
        with tempfile.TemporaryDirectory() as cache, numfuse.config(cache_dir=cache):
            cold, from_disk = (in_new_process(first_call, name, cache) for _ in range(2))
            reference, warm, peak, numpys_peak = warm_calls(name, numfuse.jit)
        ratios.append(reference / warm)
        firsts.append((cold, from_disk))
        times = f"{reference * 1e3:10.2f}{cold * 1e3:12.0f}{from_disk * 1e3:12.0f}{warm * 1e3:10.2f}{ratios[-1]:9.2f}x"
        print(f"{name:20}{times}{peak / 1e6:10.2f}{numpys_peak / 1e6:10.2f}", flush=True)
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}x, worst {min(ratios):.2f}x")
    for title, seconds in zip(("an empty cache", "the disk cache"), zip(*firsts, strict=True), strict=True):
        print(f"first calls with {title}: median {statistics.median(seconds):.3f} s, worst {max(seconds):.3f} s")


if __name__ == "__main__":
    main()
