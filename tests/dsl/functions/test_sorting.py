"""Sorts, medians and quantiles against NumPy, through the interpreter. kernels/passes/test_sorts.py has kernels."""

import warnings

import numpy as np
import pytest
from numpy import inf, nan
from oracle import LAYOUTS, agree, assert_alike, interpreted, sample, table

import numfuse as nf

METHODS = (
    "linear", "lower", "higher", "nearest", "midpoint", "inverted_cdf", "averaged_inverted_cdf", "closest_observation",
    "interpolated_inverted_cdf", "hazen", "weibull", "median_unbiased", "normal_unbiased",
)  # fmt: skip
STRICT = np.__version__ >= "2.4"  # before that, quantiles of narrow floats are left to NumPy


def holed(*shape, dtype="f8"):
    """With ties, infinities, some NaN in most rows and nothing else in one."""
    x = np.random.default_rng(sum(shape)).integers(-20, 20, shape) / 7
    x[x > 2.5], x[x < -2.8], x[-1] = nan, -inf, nan
    x[1] = np.where(np.isnan(x[1]), inf, x[1])
    return x.astype(dtype)


def in_place(x, method, *args, **kwargs):
    getattr(x, method)(*args, **kwargs)
    return x


@table(
    {
        "sort": lambda x: (np.sort(x), np.sort(x, 0, kind="stable"), np.sort(x, None)),
        "argsort": lambda x: (np.argsort(x), x.argsort(0, stable=True), np.argsort(x, None, "mergesort")),
        "in place": lambda x: (in_place(x + x, "sort"), in_place(x.copy("K"), "sort", 0, kind="stable")),
        "ends": lambda x: (np.sort(x)[..., :2], np.argsort(x, 0, stable=True)[::-1][:1], np.sort(x)[..., -1]),
        "median": lambda x: (np.median(x), np.median(x, 0), np.median(x, (0, -1), keepdims=True)),
        "nanmedian": lambda x: (np.nanmedian(x), np.nanmedian(x, 0), np.nanmedian(x, -1, keepdims=True)),
        "quantile": lambda x: (np.quantile(x, 0.3), np.percentile(x, [10, 75], 0), np.quantile(x, np.float64(1), -1)),
        "several axes": lambda x: np.percentile(x, [0, 40, 100], (0, -1), keepdims=True),
        "nanquantile": lambda x: (np.nanquantile(x, [0.3, 0.6], -1), np.nanpercentile(x, 20, 0, keepdims=True)),
    }
)
def test_layouts_and_dtypes(function):
    with interpreted():
        for layout, dtype in zip(LAYOUTS, ("f8", "f4", "i2", "u1", "f2", ">f8"), strict=True):
            for shape in ((3, 4, 5), (6, 70)):
                assert agree(function, lambda shape=shape, kind=(dtype, layout): (sample(shape, *kind),), strict=STRICT)
        for shape, dtype in (((), "f8"), ((0, 3), "f8"), ((1, 1), "f4"), ((4, 3), "?"), ((4, 3), "c8"), ((5,), "i8")):
            agree(function, lambda kind=(shape, dtype): (sample(*kind),), strict=False)


@pytest.mark.parametrize("method", METHODS)
def test_each_method_gives_numpys_bits(method):
    def function(x, q, qs):
        plain = [np.quantile(x, each, 1, method=method) for each in (0.0, 0.25, 0.5, 1.0, q, qs)]
        return plain, np.nanquantile(x, qs, 1, method=method), np.nanpercentile(x, q, 1, method=method)

    with interpreted():
        for length, dtype in ((1, "f8"), (4, "f4"), (10, "f8"), (70, "f4")):
            assert agree(
                function,
                lambda n=length, dtype=dtype: (holed(6, n, dtype=dtype), 0.37, np.arange(21) / 20),
                strict=STRICT,
            )


@table(
    {
        "medians": lambda x: (np.median(x, 1), np.nanmedian(x, 1), np.nanmedian(x[0]), np.nanmedian(x[:, :7], 0)),
        "a sum that overflows": lambda x: (
            np.median(x * 6e307, 1),
            np.nanmedian(x * 6e307, 1),
            np.nanmedian(x[2] * 6e307),
        ),
        "a first row of NaN": lambda x: np.nanquantile(x[::-1].astype("f4"), [0.5], 1),
        "a lone NaN": lambda x: np.quantile(x[-1].astype("f4"), np.float64(0.5)),
        "ties in argsort": lambda x: np.argsort(x),
    }
)
def test_nan_and_infinities(function):
    with interpreted():
        for length in (8, 15, 601):
            assert agree(function, lambda n=length: (holed(5, n),), strict=STRICT)


@table(
    {
        "axis": lambda x: np.sort(x, 2),
        "kind": lambda x: np.argsort(x, kind="stable", stable=True),
        "kth": lambda x: np.partition(x, 3),
        "read-only": lambda x: np.broadcast_to(x, (2, 4, 3)).sort(),
        "q": lambda x: np.quantile(x, 1.5),
        "a computed q": lambda x: np.percentile(x, x.max() * 100),
        "method": lambda x: np.quantile(x, 0.5, method="best"),
    }
)
def test_errors(function):
    with interpreted():
        assert not agree(function, lambda: (sample((4, 3), "f8"),), strict=False)


@pytest.mark.parametrize("function", [np.nanmedian, lambda x, axis: np.nanpercentile(x, 5, axis)])
def test_a_row_of_nan_warns_in_each_call_that_has_one(function):
    compiled = nf.jit(lambda x: function(x, 1), strict=True)
    for x, expected in ((holed(4, 9), {"All-NaN slice encountered"}), (np.ones((4, 9)), set())) * 2:
        with interpreted(), warnings.catch_warnings(record=True, action="always") as caught:
            compiled(x)
        assert {str(each.message) for each in caught} == expected


@table(
    {
        "whole": lambda x: (np.partition(x, 3), np.argpartition(x, -2), in_place(x * 2, "partition", 1)),
        "several ranks": lambda x: np.partition(x, [1, 4]),
        "the middle": lambda x: np.partition(x, x.shape[1] // 2)[:, x.shape[1] // 2] * 2,
        "written": lambda x: in_place(np.partition(x, 2), "__setitem__", np.s_[:, 0], 1),
        "bytes": lambda x: np.partition((x * 99).astype("u1"), 2),
    }
)
def test_a_partition_has_numpys_arrangement(function):
    with interpreted():
        for length in (9, 2000):
            assert agree(function, lambda n=length: (sample((3, n), "f8", exact=False),), strict=False)


@pytest.mark.c_backend
def test_an_end_of_a_partition_comes_sorted():
    def function(x):
        return np.partition(x, 5)[:, :5], np.argpartition(x, -3)[:, -3:] + 0, np.partition(x, 4)[:, 4]

    x = sample((3, 2000), "f8", exact=False)
    with interpreted():
        ours = nf.jit(function, strict=True)(x)
    assert_alike(ours, (np.sort(x)[:, :5], np.argsort(x)[:, -3:], np.sort(x)[:, 4]))
    assert not nf.explain(nf.jit(function), x).fallbacks
    assert "numpy.partition" in str(*nf.explain(nf.jit(lambda x: np.partition(x * 2, 5) + 1), x).fallbacks)


@pytest.mark.parametrize(
    "views",
    [
        lambda s: (s[:, :3], s[:, 1], s[0, -2:], s[:, ::-1][:, :2].T),
        lambda s: (s[:, 1], s[:, :3]),
        lambda s: (s[:, :3], s),
        lambda s: (s, s[:, :3]),
    ],
)
def test_views_of_one_sort_share_memory_as_numpys_do(views):
    with interpreted():
        assert agree(lambda x: views(np.sort(x * 2)), lambda: (sample((3, 100), "f8", exact=False),), strict=False)
