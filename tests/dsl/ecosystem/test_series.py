"""Shifts, running totals and windows must give what pandas and xarray give, and be no less accurate."""

import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view
from oracle import agree, assert_alike, interpreted, seeded, strictly, table

import numfuse as nf

STATISTICS = ("sum", "mean", "var", "std", "min", "max")


def series(seed, n=150, dtype="f8"):
    """With gaps, ties, a flat stretch and infinite values."""
    rng = np.random.default_rng(seed)
    values = (rng.standard_normal(n) * 3).round(1).astype(dtype)
    values[n // 2 : n // 2 + n // 4] = values[0]
    if values.dtype.kind == "f" and n > 20:
        values[:2], values[10:19], values[rng.integers(n, size=2)] = np.nan, np.nan, (np.inf, -np.inf)
    result = pd.Series(values, pd.date_range("2020-01-01", periods=n) + pd.Timedelta(days=seed), name="a")
    result.attrs = {"unit": "m"}
    return result


def frame(seed, n=150, order="F"):
    values = np.stack([series(seed + k, n) for k in range(3)], 1).copy(order)
    return pd.DataFrame(values, series(seed, n).index, ["a", "b", "c"], copy=False)


def same(function, make, strict=True):
    return agree(function, seeded(lambda seed: (make(seed),), 0, 13), strict=strict, rtol=1e-7)


def statistics(window):
    """Where a window is flat, pandas' variance may be a rounding error, and its root is then too large to pass."""
    return (
        window.sum(),
        window.mean(),
        window.var(),
        window.std(ddof=0) ** 2,
        window.min(),
        window.max(),
        window.count(),
    )


def weighted(window):
    return window.mean(), window.var(), window.std(bias=True)


ALONG_ROWS = {
    "shift": lambda s: (s.shift(), s.shift(-3), s.shift(periods=0), s.shift(2, fill_value=0), s.shift(-1000)),
    "diff": lambda s: (s.diff(), s.diff(-2), s.diff(0), s.diff(1000)),
    "pct_change": lambda s: (
        s.astype(float).fillna(1.0).pct_change(),
        (s * 1.0).astype("f8").pct_change(periods=-2, fill_method=None),
    ),
    "cumulative": lambda s: (s.cumsum(), s.cumprod(), s.cummax(), s.cummin(), s.cumsum(skipna=False), (s > 0).cumsum()),
    "short": lambda s: statistics(s.rolling(4)) + statistics(s.rolling(1)),
    "short, skipping": lambda s: statistics(s.rolling(6, 0, center=True)) + statistics(s.rolling(5, min_periods=3)),
    "long": lambda s: statistics(s.rolling(35)) + statistics(s.rolling(1000)),
    "long, skipping": lambda s: (
        statistics(s.rolling(34, 0)) + statistics(s.rolling(window=41, min_periods=36, center=True))
    ),
    "longer than the data": lambda s: statistics(s.rolling(10**9, 2, center=True)) + statistics(s.rolling(200, 1)),
    "expanding": lambda s: statistics(s.expanding()) + statistics(s.expanding(min_periods=12)),
    "ewm": lambda s: weighted(s.ewm(span=5)) + weighted(s.ewm(halflife=2.5, min_periods=4, ignore_na=True)),
    "ewm, not adjusted": lambda s: (
        weighted(s.ewm(2, adjust=False)) + weighted(s.ewm(alpha=0.7, adjust=False, ignore_na=True))
    ),
    "ewm, odd decays": lambda s: weighted(s.ewm(span=3, adjust=False)) + weighted(s.ewm(alpha=1)),
}


@table(ALONG_ROWS)
def test_methods_along_the_rows(function):
    makers = [
        series,
        frame,
        lambda seed: frame(seed, 50, "C"),
        lambda seed: series(seed, 1),
        lambda seed: series(seed, 3),
    ]
    with interpreted():
        for make in [*makers, lambda seed: series(seed, 40, "i8"), lambda seed: series(seed, 40, "f4")]:
            assert same(function, make)
        for dtype in ("?", "i1", "u4", "f2", "c16"):
            same(function, lambda seed, dtype=dtype: series(seed, 5, dtype), strict=False)
        same(function, lambda seed: series(seed)[:0], strict=False)


def signals(s):
    returns = s.pct_change(fill_method=None)
    fast, slow = s.ewm(span=12, adjust=False).mean(), s.rolling(40, 5).mean()
    return (fast - slow) / (1 + s.rolling(10).var()), returns.ewm(com=9).std(), s / s.cummax() - s.rolling(35).max()


@pytest.mark.parametrize(
    "make", [lambda seed: series(seed, 40_003), lambda seed: frame(seed, 500), lambda seed: frame(seed, 300, "C")]
)
def test_kernels_agree(make):
    assert same(signals, make)


def test_lengths_windows_and_decays_may_change(misses):
    def function(s, window, span):
        return s.rolling(window).std() + s.shift(window) + s.ewm(span=span).mean()

    compiled = nf.jit(function)
    with strictly():
        for k in range(12):
            arguments = series(k, 400 + k), 35 + k, 4.5 + k
            assert_alike(compiled(*arguments), function(*arguments), rtol=1e-7)
    assert len(misses) <= 4
    for arguments in [(series(0, 420), 0, 3.5), (series(0, 420), 5, 3.5), (series(0, 420), 500, 3.5)]:
        assert_alike(compiled(*arguments), function(*arguments), rtol=1e-7)
    for arguments in [(series(0, 420), -1, 3.5), (series(0, 420), 40, 0.5)]:
        with pytest.raises(ValueError, match="must"):
            compiled(*arguments)


@pytest.mark.parametrize("window", [10, 50])
@pytest.mark.parametrize("min_periods", [None, 3])
def test_a_window_depends_on_its_own_values_alone(window, min_periods):
    def function(s):
        return [getattr(s.rolling(window, min_periods), name)() for name in ("sum", "mean", "var")]

    values = 1e6 + np.random.default_rng(0).standard_normal(1000)
    values[100], values[300], values[600:800] = 1e30, -1e150, 0.1
    total, mean, variance = (each.to_numpy()[window - 1 :] for each in nf.jit(function)(pd.Series(values)))
    exact = sliding_window_view(values.astype(np.longdouble), window)
    np.testing.assert_allclose(total, exact.sum(1), rtol=6e-16)
    np.testing.assert_allclose(mean, exact.mean(1), rtol=6e-16)
    np.testing.assert_allclose(variance, exact.var(1, ddof=1), rtol=1e-9, atol=1e-30)
    assert (mean[600:750] == 0.1).all() and not variance[600:750].any()


def test_a_flat_series_has_its_own_mean_and_no_variance():
    def function(s):
        windows = s.expanding(), s.ewm(span=7), s.ewm(span=50, adjust=False)
        return [window.mean() for window in windows], [window.var().iloc[1:] for window in windows]

    means, variances = nf.jit(function)(pd.Series(np.full(1000, 0.1)))
    assert all((mean == 0.1).all() for mean in means) and not any(variance.any() for variance in variances)


def kept(s):
    window, total = s.rolling(3), s * 2
    later = total.rolling(2)
    total += 1
    return window.mean(), window.median(), later.sum(), later.window, s.ewm(span=3).sum(), s.expanding().skew()


LEFT_TO_PANDAS = {
    "kept": kept,
    "windows": lambda s: (s.rolling("3D").mean(), s.rolling(3, closed="left").sum(), s.rolling(4, step=2).max()),
    "shifts": lambda s: (s.shift(1, freq="D"), s.shift([1, 2]), (s > 0).shift(), s.shift(fill_value="x"), s.diff(2.0)),
    "too few": lambda s: s.rolling(3, min_periods=4).mean(),
    "two decays": lambda s: s.ewm(span=3, com=2).mean(),
    "no integers": lambda s: s.astype(int),
}


@table(LEFT_TO_PANDAS)
def test_the_rest_means_what_pandas_says(function):
    with interpreted():
        same(function, series, strict=False)


def field(seed, dtype="f8"):
    values = np.where(np.isinf(found := frame(seed, 80).to_numpy()), 1.0, found).astype(dtype)
    coordinates = {"time": series(seed, 80).index, "x": [1, 2, 4 + seed], "day": ("time", np.arange(80) + seed), "z": 2}
    return xr.DataArray(values, coordinates, ("time", "x"), "heat", {"unit": "K"})


ALONG_A_DIMENSION = {
    "shift": lambda a: (a.shift(time=2), a.shift({"time": -1, "x": 1}), a.shift(x=5, fill_value=0), (a * 2).shift(x=0)),
    "diff": lambda a: (a.diff("time"), (a * 2).diff("x", label="lower") + 1, a.diff("time").diff("time").sum("x")),
    "short": lambda a: [getattr(a.rolling(time=4, center=True), name)() for name in STATISTICS],
    "long": lambda a: [getattr(a.rolling({"time": 36}, 3), name)() for name in STATISTICS],
    "across": lambda a: (a - a.rolling(x=2, min_periods=1).mean(), a.T.rolling(time=40, center=True).max()),
}


@table(ALONG_A_DIMENSION)
def test_xarray(function):
    with interpreted(), xr.set_options(use_numbagg=False):
        assert same(function, field)
        assert agree(function, lambda: (field(0, "f4"),), rtol=1e-5)
        agree(function, lambda: (field(0).fillna(0).astype("i2"),), rtol=1e-5, strict=False)
        assert same(function, lambda seed: field(seed).fillna(np.inf), strict=False)


@pytest.mark.parametrize("fill", [0.5, -1, 2**40])
def test_a_fill_that_integers_cannot_hold_warns_as_in_pandas(fill):
    def function(s):
        return s.shift(fill_value=fill) * 2

    s, compiled, seen = pd.Series(np.arange(5, dtype="u1")), nf.jit(function), []
    for each in (function, compiled, compiled):
        with warnings.catch_warnings(record=True, action="always") as caught:
            seen.append((each(s).tolist(), [str(warning.message) for warning in caught]))
    assert seen[0] == seen[1] == seen[2]


def test_changes_across_gaps_are_those_of_this_pandas():
    assert agree(lambda s: s.pct_change() * 2, lambda: [pd.Series([1.0, 2.0, np.nan, 3.0, 6.0])], strict=False)
