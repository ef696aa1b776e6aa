"""Statistics of groups must give what pandas gives, and be no less accurate."""

import numpy as np
import pandas as pd
import pytest
from oracle import agree, assert_alike, interpreted, seeded, strictly, table

import numfuse as nf

FUSES = pd.__version__ >= "3"  # an older pandas computes the statistics itself


def trades(seed, n=120):
    rng = np.random.default_rng(seed)
    names = np.array(["x", "y", "z", None])[rng.integers(4, size=n)]
    columns = {
        "price": np.where(rng.random(n) < 0.2, rng.choice([np.nan] * 9 + [np.inf], n), rng.integers(1, 9, n) / 10),
        "cost": rng.standard_normal(n),
        "narrow": rng.standard_normal(n).astype("f4"),
        "lots": rng.integers(-5, 9, n),
        "dense": rng.integers(4 + seed, size=n),
        "sparse": rng.integers(-9, 40, n) * 2,
        "far": rng.integers(3, size=n) * 10**12,
        "name": names,
        "kind": pd.Categorical(names, ["z", "unseen", "y", "x"]),
    }
    return pd.DataFrame(columns, np.arange(n)[::-1] + seed)


def summaries(grouped):
    moments = grouped.sum(), grouped.mean(), grouped.var(), grouped.transform("std"), grouped.transform("mean")
    return *moments, grouped.min(), grouped.agg("max"), grouped.prod()


GROUPS = {
    "integers": lambda df: summaries(df.groupby("dense").price) + summaries(df.groupby("sparse").price),
    "other integers": lambda df: summaries(df.groupby("far").price) + summaries(df.groupby("lots", sort=False).cost),
    "missing keys": lambda df: (
        summaries(df.groupby("name")["price"]) + summaries(df.groupby("name", dropna=False).cost)
    ),
    "categories": lambda df: summaries(df.groupby("kind").price) + summaries(df.groupby("kind", observed=False).cost),
    "two keys": lambda df: summaries(df.groupby(by=["dense", "name"], sort=False)["price"]),
    "frames": lambda df: summaries(df.groupby("sparse")[["price", "cost"]]),
    "dtypes": lambda df: (summaries(df.groupby("dense").lots), df.groupby("dense").narrow.std()),
    "counts": lambda df: (df.groupby("dense").price.count(), df.groupby("dense").price.transform("count")),
    "results": lambda df: (
        summaries((df.price * df.cost).groupby(df.name)) + summaries((df.cost > 0).astype(float).groupby(df.dense))
    ),
    "what follows": lambda df: df.groupby("dense").cost.sum() / df.groupby("dense").cost.std(ddof=0),
}


@table(GROUPS)
def test_groups(function):
    with interpreted():
        assert agree(function, seeded(lambda seed: (trades(seed),), 0, 0), strict=FUSES, rtol=1e-6)
        compiled = nf.jit(function)
        for seed in range(1, 6):
            with strictly(FUSES):
                assert_alike(compiled(trades(seed, 100 + seed)), function(trades(seed, 100 + seed)), rtol=1e-6)


GROUPS_LEFT_TO_PANDAS = {
    "options": lambda df: (df.groupby("dense", as_index=False).cost.sum(), df.groupby("dense").cost.sum(min_count=30)),
    "methods": lambda df: (df.groupby("name").cost.median(), df.groupby("name").cost.transform(lambda x: x - x.min())),
    "dtypes": lambda df: (
        df.groupby("name").lots.transform("sum"),
        df.groupby("dense").name.count(),
        df.groupby("name").count(),
    ),
    "keys": lambda df: (
        df.cost.groupby(df.lots > 0).mean(),
        df.cost.groupby(df.dense[::-1]).sum(),
        (df.cost * 2).groupby(df.dense[::-1]).sum(),
    ),
    "narrow": lambda df: (df.groupby("dense").narrow.mean(), df.lots.astype("i1").groupby(df.dense).sum()),
    "no column": lambda df: df.groupby("dense")["missing"].sum(),
    "no key": lambda df: df.groupby("missing").sum(),
    "no rows": lambda df: (df[:0].groupby("dense").cost.mean(), df.cost.groupby(df.price * np.nan).transform("sum")),
}


@table(GROUPS_LEFT_TO_PANDAS)
def test_other_groups_mean_what_pandas_says(function):
    with interpreted():
        agree(function, seeded(lambda seed: (trades(seed),), 0, 1), strict=False, rtol=1e-9, errors=(KeyError,))


def test_sums_of_groups_are_no_less_accurate_than_pandas():
    def function(s, keys):
        grouped = s.groupby(keys)
        return grouped.sum(), (s - grouped.transform("mean")) / grouped.transform("std")

    rng = np.random.default_rng(0)
    s, keys = pd.Series(rng.random(200_000) + 0.1), rng.integers(5, size=200_000)
    with strictly(FUSES):
        (total, scores), (their_total, their_scores) = nf.jit(function)(s, keys), function(s, keys)
    assert_alike(total, their_total, ulps=1)
    assert_alike(scores, their_scores, rtol=1e-13)


def test_a_write_to_the_keys_or_the_values_is_seen():
    def function(s, keys):
        before = s.groupby(keys).sum()
        keys[:3] = 7
        return before, s.groupby(keys).sum(), (s * 2).groupby(keys).transform("max")

    with interpreted():
        assert agree(function, lambda: (trades(0).cost, np.arange(120) % 5), strict=False, ulps=4)


def test_groups_that_have_been_used_keep_their_keys():
    def function(df, keys):
        grouped = df.groupby(keys)
        before = grouped.cost.sum()
        keys //= 2
        return before, grouped.cost.mean()

    with interpreted():
        assert agree(function, lambda: (trades(0), np.arange(120) % 5), strict=False, ulps=4)


@pytest.mark.parametrize("missing", [None, 9])
def test_sorted_keys_of_which_one_is_rare(missing):
    keys = np.repeat([7, 8, 9, 10], [9000, 1, 3000, 8000])
    keys = keys[keys != missing]
    s = pd.Series(np.random.default_rng(0).uniform(0.999, 1.001, len(keys)))
    with interpreted():
        assert agree(lambda s, keys: summaries(s.groupby(keys)), lambda: (s, keys), strict=FUSES, rtol=1e-9)


def test_a_flat_group_has_no_variance():
    with strictly(FUSES):
        variances = nf.jit(lambda s, keys: s.groupby(keys).var())(pd.Series(np.full(1000, 0.1)), np.arange(1000) % 7)
    assert not variances.any()
