"""Each function must give on pandas objects what it gives without numfuse. Most graphs run on the interpreter."""

import itertools
import math
import operator

import numpy as np
import pandas as pd
import pytest
import scipy.special  # noqa: F401 (`nf.erf` would import it between two calls, which changes the warning filters)
from oracle import ERRORS, agree, assert_alike, interpreted, seeded

import numfuse as nf
from numfuse.backends.interpreter import interpret
from numfuse.dsl.python import launching

REFUSALS = (*ERRORS, NotImplementedError, KeyError, AttributeError)


@pytest.fixture
def launches(monkeypatch):
    """A list that gains a graph each time that one is run."""
    found = []
    monkeypatch.setattr(launching, "compiled", lambda graph, *_: lambda *x: found.append(graph) or interpret(graph, *x))
    return found


def series(seed, dtype="f8", name="a", n=6):
    rng = np.random.default_rng(seed)
    values = rng.integers(-3, 4, n).astype(dtype)
    if values.dtype.kind == "f":
        values = values * values.dtype.type(0.7)
        values[rng.integers(n)] = np.nan
    return pd.Series(values, pd.Index(np.arange(n) * 10 + seed // 10, name="id"), name=name)


def frame(seed):
    return pd.DataFrame({"a": series(seed), "b": series(seed + 1), "c": series(seed + 2)})


def agree_twice(function, make, strict=False):
    """The second call has other values and other labels, so it shows what a replay does."""
    with interpreted():
        return agree(function, seeded(make, 0, 13), ulps=16, strict=strict, errors=REFUSALS)


def accumulate(s, t, df):
    total = s * 2
    alias = total
    total += t
    total *= df.c
    return alias


FUSED = [
    lambda s, t, df: 2 * s + np.sin(t) * s - 1,
    lambda s, t, df: (s * s, np.maximum(s, t), np.float32(2) * s, np.arange(6) - s, s.values + t, t.to_numpy() * 2),
    lambda s, t, df: ((s > 0) & ~(t < 1), s // t, s % t, s**2, 2**s, abs(-s), nf.erf(s)),
    lambda s, t, df: np.where(s > t, s, 0),
    lambda s, t, df: (s.where(t > 0), s.mask(t > 0, t), s.fillna(0), s.fillna(t), s.isna(), t.notna(), s.abs()),
    lambda s, t, df: (s.clip(-1, 1), s.clip(lower=0), s.clip(upper=0.5), np.clip(s, 0, 1), df.clip(0)),
    lambda s, t, df: ((s - s.mean()) / s.std(), s.sum(), s.prod(), s.min(), s.max(), t.var(), len(s) * t / s.shape[0]),
    lambda s, t, df: (
        len(s * 2) * s,
        (s + t).size * t,
        (s * 2).name == s.name,
        df.shape[1] * df,
        (s > 0).dtype == bool,
    ),
    lambda s, t, df: (df.a * df["b"] + df.a, df.c - s, df["a"]),
    lambda s, t, df: (np.exp(df) * df - 1, df > 0, df * np.arange(3), df.where(df > 0, 0)),
    lambda s, t, df: ((df - df.mean()) / df.std(), df.sum(axis=1) + s, df.max(), df.min(axis=1)),
    accumulate,
    lambda s, t, df: (np.sum(s), np.mean(s * t), np.std(s), np.var(s, ddof=1), s.std(ddof=0), np.max(s), np.amin(t)),
    lambda s, t, df: (np.sum(df, axis=0), np.std(df, axis=1), df.var(ddof=0), df.count(), s.count(), (df > 0).any()),
    lambda s, t, df: ((s > 0).sum(), (s > t).mean(), (s > 9).any(), np.all(s < 9), (df > 0).sum(axis=1)),
    lambda s, t, df: (s.fillna(0).astype(int), (t.fillna(1) * 9).astype("i2"), s.fillna(2).astype(int).mean()),
    lambda s, t, df: (s[t < 1], (s * t)[s.notna()], np.exp(s[t < 1]) * df.a[t < 1] + 1, s[np.arange(6) > 2]),
    lambda s, t, df: (s[t < 2].mean(), np.sum(s[t < 2] ** 2), df.b[df.a < 2].count(), s[t < 2].std(), s[s < 2].max()),
]


def three(seed):
    s = series(seed)
    s.attrs = {"unit": "m", "scale": [1, 2]}
    return s, series(seed + 1, name="b"), frame(seed + 2)


@pytest.mark.parametrize("function", FUSED)
def test_matching_labels_are_fused_and_replayed(function, misses):
    assert agree_twice(function, three, strict=True)
    assert len(misses) == 1


@pytest.mark.parametrize("use_bottleneck", [True, False])
def test_statistics_are_the_numbers_that_pandas_gives(use_bottleneck):
    def fused(s, x):
        spread = s.max() - s.min()
        return (
            spread,
            (s - s.min()) / spread,
            x * (2 / s.std()),
            s.fillna(-s.var()),
            np.sqrt(s.std() ** 2),
            s.mean() / spread,
        )

    others = [
        lambda s, x: (s.std() > 1, s.max() // 2, s.min() ** 0.5, round(s.var(), 2), f"{s.max():.3f}", np.real(s.min())),
        lambda s, x: (s.astype("f4") * s.max(), np.histogram(x, 3, (s.min(), s.max())), np.clip(x, s.min(), s.max())),
        lambda s, x: 1 / (s * 0).std(),
        lambda s, x: (s * 1e200).max() ** 2,
        lambda s, x: ((s / 0).max(), (s * np.nan).min(), (s * 1e200).var()),
        lambda s, x: (s * np.nan).mean(),
        lambda s, x: s.max().dtype,
    ]
    with pd.option_context("compute.use_bottleneck", use_bottleneck):
        for function in (fused, *others):
            agree_twice(function, lambda seed: (series(seed), np.linspace(0, 1, 4, dtype="f4")), function is fused)


def test_explain_goes_on_past_a_python_float():
    def function(s):
        return np.sin(s) * math.sqrt(s.var()) + s.clip(s.min() + 0.1)

    found = []
    for use_bottleneck in (True, False):
        with pd.option_context("compute.use_bottleneck", use_bottleneck):
            found.append(nf.explain(function, series(0, n=100_000)).flops)
    assert found[0] == pytest.approx(found[1], abs=5)  # a Python float is checked for infinity


def select_then_change(s, t, df):
    total, keep = s * 2, t > 0
    picked = total[keep]
    total += 1
    keep &= s > 0
    return picked, picked.sum(), total[keep]


@pytest.mark.parametrize(
    "function",
    [
        select_then_change,
        lambda s, t, df: (s[t > 9], s[t > 9].mean(), s[t > 9].min(), s[t > 9].sum(), s[t > 9].std(), s[s == s]),
        lambda s, t, df: (s[s != s].max(), s[s != s].var(), s[s != s].prod(), s[t.fillna(0) > -9]),
        lambda s, t, df: (s[t > 0] + s[t < 1], s[t > 0] + s, s[t > 0] > 0, len(s[t > 0]), [*s[t > 0].index], df[t > 0]),
        lambda s, t, df: (s[(t > 0)[::-1]], s[s.index[:2]], s.astype("f4")[t > 0] * 0.1, s[t > 0].cumsum()),
        lambda s, t, df: s[np.arange(5) > 2],
        lambda s, t, df: s[t > 0] * np.arange(6),
        lambda s, t, df: s.astype(int),
        lambda s, t, df: (
            np.sum(df),
            np.max(df),
            s.std(ddof=9),
            s.var(ddof=5),
            np.std(s * np.nan),
            s.sum(skipna=False),
        ),
        lambda s, t, df: np.diff(s, 0) is s,
    ],
)
def test_selections_and_statistics_at_their_edges(function):
    agree_twice(function, three)


def change_in_place(s, t, df):
    before, column, again = s + 1, df.a, df.a
    s += t
    column += 1
    df["d"] = before * 2
    df.loc[df.index[0], "b"] = 9.0
    t.name = "renamed"
    return before, s * t, t + 1, column, again, df.b + df.d


def change_attrs(s, t, df):
    attrs, first = s.attrs, s + 1
    attrs["unit"] = "km"
    second = s + 1
    second.iloc[0] = 5
    return first, second, second * 2


LEFT_TO_PANDAS = [
    lambda s, t, df: (s[1:] + t[:-1]) * 2 + s,
    lambda s, t, df: (s + t[::-1], np.maximum(s, t[::-1]), s + t.rename_axis("other"), df + s, df - df[["c", "a"]]),
    lambda s, t, df: s > t[::-1],
    lambda s, t, df: (np.sum(s * t), (s * t).rank() + 1, (s - t).rolling(2).median() * s, (s * t)[s > 0], s @ t),
    lambda s, t, df: (s.astype("Float64") * t, s.astype("category").isna(), s.astype(object) + 1),
    lambda s, t, df: (s.clip(1, -1), s.clip(np.nan, 0), s.clip(t), s.where(s > 0, "x"), s.where(s > 0, 1j)),
    lambda s, t, df: (s[:0] * 2, s[:0].sum(), (s * np.nan).max(), s[:1].std(), s + [1, 2, 3, 4, 5, 6]),  # noqa: RUF005
    lambda s, t, df: (
        df.assign(k=1) * 2,
        pd.DataFrame({"x": s * 2, "y": t}),
        s.set_flags(allows_duplicate_labels=False) + 1,
    ),
    lambda s, t, df: (s.where(s > 0, True), s.fillna(False), s.mask(other=t > 0, cond=s > 0), s.fillna(2**70)),
    lambda s, t, df: s + np.ones(5),
    lambda s, t, df: df.missing,
    lambda s, t, df: df["missing"],
    lambda s, t, df: s if s > 0 else t,
    change_in_place,
    change_attrs,
]


@pytest.mark.parametrize("function", LEFT_TO_PANDAS)
def test_the_rest_means_what_pandas_says(function):
    agree_twice(function, three)


OPERATORS = "add sub mul truediv floordiv mod pow and_ xor lt eq lshift"


@pytest.mark.parametrize("name", OPERATORS.split())
def test_operators_have_pandas_dtypes_and_errors(name):
    apply = getattr(operator, name)
    for left, right in itertools.product(["?", "u1", "i8", "f4"], ["?", "i8", "f8"]):
        agree_twice(lambda s, t: apply(s, t), lambda seed, a=left, b=right: (series(seed, a), series(seed + 1, b)))
    for dtype, scalar in itertools.product(["?", "i1", "f4"], [True, 0, 2, 300, 0.7, np.float64(0.7), np.int64(2)]):
        for function in (lambda s, k: apply(s, k), lambda s, k: apply(k, s)):
            agree_twice(function, lambda seed, dtype=dtype, k=scalar: (series(seed, dtype), k))


@pytest.mark.parametrize("function", [operator.neg, operator.pos, operator.invert, abs, np.negative, np.sqrt, np.sign])
def test_unary_operators(function):
    for dtype in ("?", "u1", "i8", "f2", "c16"):
        agree_twice(lambda s: function(s), lambda seed, dtype=dtype: (series(seed, dtype),))


def test_a_divisor_that_becomes_zero_changes_the_dtype():
    for s, divisors in [(series(0, "i8"), [2, 3, 0, 2]), (series(0, "f4"), np.array([0.0, 2.0, 0.0]))]:
        divide = nf.jit(lambda s, k: (s // k, s % k))
        for k in divisors:
            assert_alike(divide(s, k), (s // k, s % k))


@pytest.mark.parametrize("use_numexpr", [True, False])
def test_large_narrow_series_have_pandas_dtypes(use_numexpr):
    def function(f, i):
        return f * 0.1, f * 2, i * 2, i / 2, f + i, f > 0.7, i * i, f * np.float32(2)

    with pd.option_context("compute.use_numexpr", use_numexpr):
        f, i = series(0, "f4", n=1_000_001), series(1, "i4", n=1_000_001)
        with interpreted(), nf.config(strict=True):
            for got, want in zip(nf.jit(function)(f, i), function(f, i), strict=True):
                assert got.equals(want)


def test_a_replay_sees_every_change_of_labels():
    def function(s, t):
        return s * t + 1

    compiled, s, t = nf.jit(function), series(0), series(1)
    marked = s.copy()
    marked.attrs = {"unit": 1}
    others = [t, t[::-1], t.rename("b"), t.rename_axis("k"), t.astype("f4"), t.astype("Float64"), t.to_frame(), t]
    for args in [*((s, other) for other in others), (marked, marked), (s.rename(1), t.rename(1))]:
        assert_alike(compiled(*args), function(*args))
    first = compiled(marked, marked)
    first.attrs["unit"] = 2
    assert compiled(marked, marked).attrs == {"unit": 1}


def test_a_write_to_shared_memory_is_seen():
    def function(x, s, df):
        before = s + 0, df + 0
        x *= 2
        return *before, s + 0, df + 0

    def make(seed):
        x = np.arange(4.0) + seed
        return x, pd.Series(x, copy=False), pd.DataFrame({"a": x, "b": x + 1}, copy=False)

    agree_twice(function, make)


def test_an_assignment_to_attrs_is_seen():
    def function(s, df, scale, attrs):
        before = s * 2, df.a * 2
        scale[0] = attrs["unit"] = 5
        return *before, s * 2, df.a * 2

    def make(seed):
        s, _, df = three(seed)
        return (s, df, s.attrs["scale"], df.attrs) if seed else (s, df, [1, 2], {})

    assert agree_twice(function, make)


def test_a_column_that_was_missing_is_found():
    compiled, df = nf.jit(lambda df: df.a * (2 if hasattr(df, "d") else 3)), frame(0)
    assert_alike(compiled(df), df.a * 3)
    assert_alike(compiled(df.assign(d=1)), df.a * 2)


def test_a_call_that_needs_aligning_leaves_later_ones_fused(launches):
    compiled, s, t = nf.jit(lambda s, t: s * t), series(0), series(1)
    for other in (t[::-1], t.astype("Float64")):
        assert_alike(compiled(s, other), s * other)
    assert not launches
    assert_alike(compiled(s, t), s * t)
    assert len(launches) == 1


def test_a_step_left_to_pandas_costs_only_itself(launches, misses):
    def function(s, t):
        smooth = (np.sin(s) * t + s * 2).rolling(2).median()
        return np.cos(smooth) * t + s * 2

    compiled = nf.jit(function)
    for seed in (0, 13):
        misses.clear(), launches.clear()
        assert_alike(compiled(series(seed), series(seed + 1)), function(series(seed), series(seed + 1)), ulps=4)
        assert len(launches) == 2
    assert not misses


def test_the_function_runs_once_in_each_call():
    calls = []

    @nf.jit
    def function(s, t):
        calls.append(1)
        return s * 2 + t

    for t in (series(1), series(1)[::-1], series(1), series(1)[::-1]):
        function(series(0), t)
    assert len(calls) == 4


def test_specs_and_strings_are_one_kernel():
    x, y, a = nf.args("x", "y", "a")
    spec, (s, t, _) = nf.elementwise(a * (x - y).clip(0) + np.sin(y)), three(0)
    with nf.config(strict=True):
        assert_alike(spec(s, t, 2.0), 2.0 * (s - t).clip(0) + np.sin(t), ulps=4)
        assert_alike(nf.evaluate("2 * s + t"), 2 * s + t)
    assert len(nf.explain(spec, s, t, 2.0).kernels) == 1
    assert_alike(spec(s, t[1:], 2.0), 2.0 * (s - t[1:]).clip(0) + np.sin(t[1:]), ulps=4)


@pytest.mark.filterwarnings("error")
def test_statistics_of_missing_values_do_not_warn():
    statistics = nf.jit(lambda series: (series.mean(), series.std(), series.max()))
    with nf.config(strict=True):
        for _ in range(2):
            assert np.isnan(statistics(pd.Series(np.full(3, np.nan)))).all()


def test_explain_goes_on_past_pandas_steps_and_has_no_effect(tmp_path):
    def function(s, t, path):
        smooth = (s * 2 + t).rolling(2).median()
        total = (smooth * t).rank() + t[::-1]
        s += 1
        t[10] = 0
        total.to_csv(path)
        return np.sin(total) + 1

    s, t = series(0, n=30_000), series(1, n=30_000)
    found = nf.explain(function, s, t, str(tmp_path / "total.csv"))
    names = [fallback.function for fallback in found.fallbacks]
    assert names == [
        "Rolling.median",
        "Series.rank",
        "getitem",
        "add",
        "iadd",
        "setitem",
        "Series.to_csv",
    ]
    assert len(found.kernels) == 3
    assert_alike((s, t), (series(0, n=30_000), series(1, n=30_000)))
    assert not list(tmp_path.iterdir())
