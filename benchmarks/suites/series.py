"""Chains of time-series steps on a million rows: pandas, the same function under `nf.jit`, and three other libraries.

Polars gets a lazy query on a frame of its own. bottleneck and numbagg get bare arrays, with NumPy between the steps.
"""

import functools
from types import SimpleNamespace

import bottleneck
import numbagg
import numpy as np
import pandas as pd
import polars as pl
from harness.cases import Case, Method
from harness.engines import project

ROWS = 1_000_000

# A chain takes the steps of one library, `t`, and a frame. A library that lacks a step sits the chain out.


def bollinger(t, df):
    return (df.price - t.mean(df.price, 20)) / (2 * t.std(df.price, 20))


def volatility(t, df):
    return t.std(t.log(df.price / t.shift(df.price)), 21) * 252**0.5


def crossover(t, df):
    lead = t.mean(df.price, 50) / t.mean(df.price, 200) - 1
    return t.cumsum(t.shift(lead) * (df.price / t.shift(df.price) - 1))


def sharpe(t, df):
    returns = df.price / t.shift(df.price) - 1
    return t.mean(returns, 252) / t.std(returns, 252) * 252**0.5


def stochastic(t, df):
    low, high = t.min(df.price, 14), t.max(df.price, 14)
    return t.mean(100 * (df.price - low) / (high - low), 3)


def macd(t, df):
    line = t.ewm(df.price, 12) - t.ewm(df.price, 26)
    return line - t.ewm(line, 9)


def rsi(t, df):
    change = df.price - t.shift(df.price)
    return 100 - 100 / (1 + t.ewm(abs(change) + change, 27) / t.ewm(abs(change) - change, 27))


def risk_scaled(t, df):
    returns = df.price / t.shift(df.price) - 1
    return returns / t.shift(t.ewm_std(returns, 60))


def drawdown(t, df):
    wealth = t.cumprod(1 + 0.5 * (df.price / t.shift(df.price) - 1))
    return wealth / t.cummax(wealth) - 1


def sector_scores(t, df):
    value = t.log(df.price * df.volume)
    return (value - t.by(value, df.sector, "mean")) / t.by(value, df.sector, "std")


CHAINS = [bollinger, volatility, crossover, sharpe, stochastic, macd, rsi, risk_scaled, drawdown, sector_scores]

PANDAS = SimpleNamespace(
    log=np.log,
    shift=lambda x: x.shift(),
    cumsum=lambda x: x.cumsum(),
    cumprod=lambda x: x.cumprod(),
    cummax=lambda x: x.cummax(),
    mean=lambda x, n: x.rolling(n).mean(),
    std=lambda x, n: x.rolling(n).std(),
    min=lambda x, n: x.rolling(n).min(),
    max=lambda x, n: x.rolling(n).max(),
    ewm=lambda x, n: x.ewm(span=n).mean(),
    ewm_std=lambda x, n: x.ewm(span=n).std(),
    by=lambda x, keys, name: x.groupby(keys).transform(name),
)
POLARS = SimpleNamespace(
    log=pl.Expr.log,
    shift=pl.Expr.shift,
    cumsum=pl.Expr.cum_sum,
    cumprod=pl.Expr.cum_prod,
    cummax=pl.Expr.cum_max,
    mean=pl.Expr.rolling_mean,
    std=pl.Expr.rolling_std,
    min=pl.Expr.rolling_min,
    max=pl.Expr.rolling_max,
    ewm=lambda x, n: x.ewm_mean(span=n),
    ewm_std=lambda x, n: x.ewm_std(span=n),
    by=lambda x, keys, name: getattr(x, name)().over(keys),
)
_NUMPY = {
    "log": np.log,
    "shift": lambda x: np.concatenate([[np.nan], x[:-1]]),
    "cumsum": np.nancumsum,
    "cumprod": np.nancumprod,
    "cummax": np.fmax.accumulate,
}
BOTTLENECK = SimpleNamespace(
    **_NUMPY,
    mean=bottleneck.move_mean,
    std=lambda x, n: bottleneck.move_std(x, n, ddof=1),
    min=bottleneck.move_min,
    max=bottleneck.move_max,
)
NUMBAGG = SimpleNamespace(
    **_NUMPY,
    mean=lambda x, n: numbagg.move_mean(x, window=n),
    std=lambda x, n: numbagg.move_std(x, window=n),
    ewm=lambda x, n: numbagg.move_exp_nanmean(x, alpha=2 / (n + 1)),
    ewm_std=lambda x, n: numbagg.move_exp_nanstd(x, alpha=2 / (n + 1)),
    by=lambda x, keys, name: getattr(numbagg, f"group_nan{name}")(x, keys)[keys],
)


def prices(rng):
    price = 100 * np.exp(np.cumsum(rng.normal(0, 1e-3, ROWS)))
    return ({"price": price, "volume": rng.lognormal(8, 1, ROWS), "sector": rng.integers(50, size=ROWS)},)


def in_pandas(chain, columns):
    return chain, (PANDAS, pd.DataFrame(*columns))


def in_polars(chain, columns):
    return pl.LazyFrame(*columns).select(chain(POLARS, pl.col)).collect, ()


def on_arrays(steps, chain, columns):
    return chain, (steps, SimpleNamespace(**columns[0]))


ENGINES = {
    "pandas": in_pandas,
    "numfuse": lambda chain, columns: project(*in_pandas(chain, columns), strict=True),
    "polars": in_polars,
    "bottleneck": functools.partial(on_arrays, BOTTLENECK),
    "numbagg": functools.partial(on_arrays, NUMBAGG),
}
# pandas' own running variance is good to about six digits, and the other libraries treat the first rows in other ways.
METHOD = Method("same", {64: 1e-6}, checks_peers=False)
CASES = [Case(chain.__name__, chain, prices, ENGINES, METHOD) for chain in CHAINS]
