"""The same function with and without `nf.jit`, on Dask, pandas and xarray."""

import functools

import dask
import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
from harness.cases import Case
from harness.engines import driven, plain, project
from harness.namespaces import SIZES, with_numpy

from .arrays import WORKLOADS

BLOCKS = 12  # along the first axis, so that a block has about a million elements


def in_blocks(array):
    rows = -(-len(array) // BLOCKS) if len(array) >= 1000 else -1
    return da.from_array(array, (rows, *array.shape[1:])).persist()


def persisted(function, *inputs):
    """Builds the graph and computes every block, on the default scheduler."""
    result = function(*inputs)
    return dask.persist(*(result if isinstance(result, tuple) else (result,)))


def blocks(work, rng):
    return [in_blocks(array) for array in work.make(rng, SIZES["large"])]


def arithmetic(a, b, c):
    return 2 * a + b * c


def distance(df):
    return np.sqrt((df.a - df.b) ** 2 + (df.b - df.c) ** 2).clip(upper=2)


def z_score(s):
    return (s - s.mean()) / s.std()


def frame(take, rows, rng):
    return take(pd.DataFrame(rng.random((3, rows)).T, columns=list("abc")))


def wind_chill(ds):
    return 13.12 + 0.6215 * ds.heat + (0.3965 * ds.heat - 11.37) * np.hypot(ds.u, ds.v) ** 0.16


def anomaly(heat):
    return (heat - heat.mean("time")) / heat.std("time")


def area_mean(heat):
    weight = np.cos(np.deg2rad(heat.lat))
    return (heat * weight).mean(["lat", "lon"]) / weight.mean()


def dataset(take, shape, rng):
    dims = "time", "lat", "lon"
    coordinates = {name: np.linspace(-80, 80, length) for name, length in zip(dims, shape, strict=True)}
    return take(xr.Dataset({name: (dims, rng.random(shape)) for name in ("heat", "u", "v")}, coordinates))


EAGER = {"plain": plain, "numfuse": project}
LAZY = {name: driven(persisted, engine) for name, engine in EAGER.items()}
ON_FRAMES = {arithmetic: lambda df: (df.a, df.b, df.c), distance: lambda df: (df,), z_score: lambda df: (df.a,)}
ON_DATASETS = {wind_chill: lambda ds: (ds,), anomaly: lambda ds: (ds.heat,), area_mean: lambda ds: (ds.heat,)}

CASES = [
    *(
        Case(work.name, with_numpy(work.function), functools.partial(blocks, work), LAZY, groups=("dask",))
        for work in WORKLOADS.values()
        if work.family in ("elementwise", "reduction")
    ),
    *(
        Case(f"{f.__name__} on {rows:,} rows", f, functools.partial(frame, take, rows), EAGER, groups=("pandas",))
        for rows in (10, 1_000_000)
        for f, take in ON_FRAMES.items()
    ),
    *(
        Case(f"{f.__name__} on {shape}", f, functools.partial(dataset, take, shape), EAGER, groups=("xarray",))
        for shape in ((4, 3, 5), (120, 90, 180))
        for f, take in ON_DATASETS.items()
    ),
]
