"""The same function with and without `nf.jit`, on Dask, pandas and xarray.

python benchmarks/labelled.py [dask] [pandas] [xarray] [--only NAME,NAME]
"""

import argparse
import warnings
from statistics import geometric_mean

import dask
import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
from compare import agrees, median_seconds, with_numpy
from workloads import SIZES, WORKLOADS

import numfuse as nf

BLOCKS = 12  # along the first axis, so that a block has about a million elements


def in_blocks(array):
    rows = -(-len(array) // BLOCKS) if len(array) >= 1000 else -1
    return da.from_array(array, (rows, *array.shape[1:])).persist()


def persisted(function, inputs):
    """Builds the graph and computes every block, on the default scheduler."""
    result = function(*inputs)
    return dask.persist(*(result if isinstance(result, tuple) else (result,)))


def dask_cases(only):
    for work in WORKLOADS.values():
        if work.family in ("elementwise", "reduction") and (not only or work.name in only):
            inputs = [in_blocks(array) for array in work.make(np.random.default_rng(0), SIZES["large"])]
            yield work.name, with_numpy(work.function), inputs


def arithmetic(a, b, c):
    return 2 * a + b * c


def distance(df):
    return np.sqrt((df.a - df.b) ** 2 + (df.b - df.c) ** 2).clip(upper=2)


def z_score(s):
    return (s - s.mean()) / s.std()


def pandas_cases(only):
    for rows in (10, 1_000_000):
        df = pd.DataFrame(np.random.default_rng(0).random((3, rows)).T, columns=list("abc"))
        for function, inputs in ((arithmetic, [df.a, df.b, df.c]), (distance, [df]), (z_score, [df.a])):
            if not only or function.__name__ in only:
                yield f"{function.__name__}, {rows:,} rows", function, inputs


def wind_chill(ds):
    return 13.12 + 0.6215 * ds.heat + (0.3965 * ds.heat - 11.37) * np.hypot(ds.u, ds.v) ** 0.16


def anomaly(heat):
    return (heat - heat.mean("time")) / heat.std("time")


def area_mean(heat):
    weight = np.cos(np.deg2rad(heat.lat))
    return (heat * weight).mean(["lat", "lon"]) / weight.mean()


def xarray_cases(only):
    for shape in ((4, 3, 5), (120, 90, 180)):
        dims, rng = ("time", "lat", "lon"), np.random.default_rng(0)
        coordinates = {name: np.linspace(-80, 80, length) for name, length in zip(dims, shape, strict=True)}
        ds = xr.Dataset({name: (dims, rng.random(shape)) for name in ("heat", "u", "v")}, coordinates)
        for function, inputs in ((wind_chill, [ds]), (anomaly, [ds.heat]), (area_mean, [ds.heat])):
            if not only or function.__name__ in only:
                yield f"{function.__name__}, {ds.heat.size:,} cells", function, inputs


def called(function, inputs):
    return function(*inputs)


LIBRARIES = {"dask": (dask_cases, persisted), "pandas": (pandas_cases, called), "xarray": (xarray_cases, called)}


def table(library, only):
    cases, run = LIBRARIES[library]
    print(f"| {library} | plain, ms | numfuse, ms | speed-up |\n|---|--:|--:|--:|")
    gains = []
    for name, function, inputs in cases(only):
        compiled = nf.jit(function)
        assert agrees(run(compiled, inputs), run(function, inputs), check_dtype=True), name
        theirs, ours = (median_seconds(lambda f=f, x=inputs: run(f, x)) for f in (function, compiled))
        gains.append(theirs / ours)
        print(f"| {name} | {theirs * 1e3:.3g} | {ours * 1e3:.3g} | {gains[-1]:.1f}× |", flush=True)
    print(f"| geometric mean | | | {geometric_mean(gains):.1f}× |\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", nargs="*", default=list(LIBRARIES))
    parser.add_argument("--only", type=lambda names: names.split(","))
    options = parser.parse_args()
    warnings.simplefilter("ignore", da.PerformanceWarning)  # two workloads cross their blocks
    for library in options.libraries:
        table(library, options.only)
