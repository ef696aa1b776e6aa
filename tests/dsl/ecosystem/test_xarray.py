"""Each function must give on xarray objects what it gives without numfuse. Most graphs run on the interpreter."""

import dask
import numpy as np
import pandas as pd
import pytest
import scipy.special  # noqa: F401 (`nf.erf` would import it between two calls, which changes the warning filters)
import xarray as xr
from oracle import agree, assert_alike, interpreted, seeded

import numfuse as nf


def dataset(seed):
    rng = np.random.default_rng(seed)
    heat = rng.normal(size=(4, 3, 5))
    heat[0, 1], heat[2, :, 3] = np.nan, np.nan
    coordinates = {
        "time": pd.date_range("2020-01-01", periods=4) + pd.Timedelta(days=seed),
        "lat": ("lat", np.arange(3.0) + seed, {"unit": "degree"}),
        "height": seed + 2.0,
        "label": ("lat", [f"{letter}{seed}" for letter in "abc"]),
    }
    variables = {
        "heat": (("time", "lat", "lon"), heat, {"unit": "K", "range": np.array([0, 1])}),
        "wind": (("lon", "time"), rng.normal(size=(5, 4)).astype("f4"), {"unit": "m/s"}),
        "cells": ("lat", rng.integers(0, 3, 3)),
    }
    return xr.Dataset(variables, coordinates)


def agree_twice(function, strict=False, make=dataset):
    """The second call has other values and other coordinates, so it shows what a replay does."""

    def arguments(seed):
        ds = make(seed)
        return ds.heat, ds.wind, ds, 0.5 + seed

    with interpreted():
        assert agree(function, seeded(arguments, 0, 1), ulps=16, strict=strict)


FUSED = [
    lambda a, b, ds, k: (np.maximum(b, k), np.hypot(k, b), np.subtract(ds.cells, k), np.add(b.sum(), k)),
    lambda a, b, ds, k: k * a + np.sin(b) * a - 1,
    lambda a, b, ds, k: (b * k, k - b, b * a, np.float64(2) * b, k**b, -b, b > k, k < b, np.maximum(b, a), nf.erf(b)),
    lambda a, b, ds, k: (np.arange(5) * a, a - np.arange(5), a.values + 1, np.where(b > 0, b, k), len(a) * b),
    lambda a, b, ds, k: (ds.heat * np.cos(ds.lat) + ds["cells"] // 2, a * a["lat"], ds.cells // ds.cells, ds["wind"]),
    lambda a, b, ds, k: (a.sum("time"), a.mean(["lat", "lon"]), a.max("lon"), a.min(dim="lat"), a.prod("lon")),
    lambda a, b, ds, k: (a.std("time", ddof=1), b.var("lon"), a.mean(), a.count("lat"), (a > 0).any("time")),
    lambda a, b, ds, k: (a.sum("lon", skipna=False), a.sum("lon", min_count=1), a.mean("lat", keep_attrs=False)),
    lambda a, b, ds, k: ((a - a.mean("time")) / a.std("time"), ds.cells.mean(), b.sum("time", keepdims=True)),
    lambda a, b, ds, k: (a.where(b > 0), b.where(b > 0, 0.5), a.fillna(b), a.clip(0, 1), xr.where(a > 0, a, b)),
    lambda a, b, ds, k: (a.cumsum("time"), b.astype("f8"), a.isnull(), (a * 2).transpose("lon", ...), b.T + 1),
    lambda a, b, ds, k: (np.mean(a, axis=0), np.sum(b), b.round(1), a.dot(b), a.mean(a.dims[0]) / a.shape[0]),
]


@pytest.mark.parametrize("function", FUSED)
def test_matching_labels_are_fused_and_replayed(function, misses):
    agree_twice(function, strict=True)
    assert len(misses) == 1


def change_in_place(a, b, ds, k):
    before, view = a + 1, b.T
    b *= 2
    ds.heat.attrs["unit"] = "C"
    ds["sum"] = ds.cells * 2
    before[0] = 0
    before.values[1] = 1
    return before * 2, view + 0, ds.heat + 1, ds["sum"] + 1


def write_values(a, b, ds, k):
    result, total = b * 2, b.sum()
    result.values[0] = 7
    total.values[...] = 3
    a.values[1] = 0
    return result + 1, total, a * 2


LEFT_TO_XARRAY = [
    lambda a, b, ds, k: (a[1:] * b + a, a + b.isel(time=slice(None, None, -1)), a[0] - a[1], a[0] * a),
    lambda a, b, ds, k: (
        (a * 2).sel(time=a.time[1]) + 1,
        (a * b).rolling(time=2).count(),
        (ds * 2).heat,
        b.diff("lon", 2),
    ),
    lambda a, b, ds, k: (a.where(b > 0, drop=True), a.where(lambda x: x > 0), b.argmax("lon"), a.median("time")),
    lambda a, b, ds, k: (a.stack(z=["time", "lat"]) * 2, a.time.dt.day * a, a[:0].sum("time"), float(a.mean())),
    lambda a, b, ds, k: (a.weighted(ds.cells + 1).mean("lat"), a.variable.sum().values * b, a.unit == "K"),
    change_in_place,
    write_values,
]


@pytest.mark.parametrize("function", LEFT_TO_XARRAY)
def test_the_rest_means_what_xarray_says(function):
    agree_twice(function)


def test_data_in_dask_stays_lazy():
    agree_twice(
        lambda a, b, ds, k: (k * a + abs(b), (a * b).sum("time"), a.std("lat")), make=lambda s: dataset(s).chunk(2)
    )


def test_data_in_dask_is_fused():
    def function(a, b, ds, k):
        return np.sin(k * a).where(a > 0).fillna(1).clip(0, 1).sum("time") / a.shape[0]

    agree_twice(function, strict=True, make=lambda seed: dataset(seed).chunk(2))


def test_a_replay_sees_every_change_of_labels():
    def function(a, b):
        return (a * b).sum("lon")

    compiled, ds = nf.jit(function), dataset(0)
    a, b = ds.heat, ds.wind
    others = [
        b,
        b.assign_coords(time=b.time.values[::-1]),
        b.assign_coords(height=7.0),
        b.assign_attrs(unit="K"),
        b.rename("heat"),
        b.rename(time="step"),
        b.drop_vars("time"),
        b.drop_indexes("time"),
        b,
    ]
    with interpreted():
        for other in others:
            assert_alike(compiled(a, other), function(a, other))
            assert_alike(compiled(other, a), function(other, a))
        with xr.set_options(keep_attrs=False):
            assert_alike(compiled(a, a), function(a, a))
        assert_alike(compiled(a, a), function(a, a))
        compiled(a, a).lat.attrs["unit"] = "radian"
        assert_alike(ds, dataset(0))


def test_errors_are_xarrays():
    a = dataset(0).heat
    with pytest.raises(ValueError, match="depth"):
        nf.jit(lambda a: (a * 2).sum("depth"))(a)
    with pytest.raises(ValueError, match="lon"):
        nf.jit(lambda a, b: a + b)(a, a[..., 1:])


def test_a_spec_is_one_kernel():
    x, y = nf.args("x", "y")
    spec, ds = nf.kernel((x * np.exp(y)).sum("time")), dataset(0)
    with nf.config(strict=True):
        assert_alike(spec(ds.heat, ds.cells), (ds.heat * np.exp(ds.cells)).sum("time"), ulps=16)
    assert len(nf.explain(spec, ds.heat, ds.heat).kernels) == 1


def test_statistics_of_missing_values_do_not_warn(recwarn):
    statistics = nf.jit(lambda array: array.mean("x") + array.std("x") + array.max("x"))
    with nf.config(strict=True):
        for _ in range(2):
            assert statistics(xr.DataArray(np.full((3, 2), np.nan), dims=("x", "y"))).isnull().all()
    assert not recwarn.list


def test_explain_goes_on_past_xarrays_steps_but_computes_no_lazy_data():
    def function(a):
        steps = np.sin(a * 2).diff("x", 2)
        return (steps * 2 + 1).where(steps > 0, drop=True)

    a = xr.DataArray(np.arange(30_000.0), dims="x")
    found = nf.explain(function, a)
    assert [fallback.function for fallback in found.fallbacks] == ["DataArray.diff", "DataArray.where"]
    assert len(found.kernels) == 2
    computed = []
    with dask.config.set(scheduler=lambda *graph, **options: computed.append(graph)):
        assert nf.explain(function, a.chunk(10_000)).fallbacks[0].function == "DataArray.diff"
    assert not computed
