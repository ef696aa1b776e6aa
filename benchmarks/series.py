"""Times chains of time-series steps: plain pandas, the same function under `nf.jit`, and three other libraries.

    python benchmarks/series.py [--rows 1000000] [--only bollinger,macd]

Polars gets a lazy query on a frame of its own. bottleneck and numbagg get bare arrays, with NumPy between the steps.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable
from contextlib import suppress
from statistics import geometric_mean
from types import SimpleNamespace
from typing import Any

import bottleneck
import numbagg
import numpy as np
import pandas as pd
import polars as pl

import numfuse as nf

# A chain takes the steps of one library, `t`, and a frame. A library that lacks a step sits the chain out.


def bollinger(t: Any, df: Any) -> Any:
    return (df.price - t.mean(df.price, 20)) / (2 * t.std(df.price, 20))


def volatility(t: Any, df: Any) -> Any:
    return t.std(t.log(df.price / t.shift(df.price)), 21) * 252**0.5


def crossover(t: Any, df: Any) -> Any:
    lead = t.mean(df.price, 50) / t.mean(df.price, 200) - 1
    return t.cumsum(t.shift(lead) * (df.price / t.shift(df.price) - 1))


def sharpe(t: Any, df: Any) -> Any:
    returns = df.price / t.shift(df.price) - 1
    return t.mean(returns, 252) / t.std(returns, 252) * 252**0.5


def stochastic(t: Any, df: Any) -> Any:
    low, high = t.min(df.price, 14), t.max(df.price, 14)
    return t.mean(100 * (df.price - low) / (high - low), 3)


def macd(t: Any, df: Any) -> Any:
    line = t.ewm(df.price, 12) - t.ewm(df.price, 26)
    return line - t.ewm(line, 9)


def rsi(t: Any, df: Any) -> Any:
    change = df.price - t.shift(df.price)
    return 100 - 100 / (1 + t.ewm(abs(change) + change, 27) / t.ewm(abs(change) - change, 27))


def risk_scaled(t: Any, df: Any) -> Any:
    returns = df.price / t.shift(df.price) - 1
    return returns / t.shift(t.ewm_std(returns, 60))


def drawdown(t: Any, df: Any) -> Any:
    wealth = t.cumprod(1 + 0.5 * (df.price / t.shift(df.price) - 1))
    return wealth / t.cummax(wealth) - 1


def sector_scores(t: Any, df: Any) -> Any:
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


def milliseconds(call: Callable[[], Any]) -> float:
    """The best of a tenth of a second's calls, and of three at least, after one to warm up."""
    call()
    times: list[float] = []
    while len(times) < 3 or sum(times) < 0.1:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times) * 1e3


def race(chain: Callable[[Any, Any], Any], columns: dict[str, Any]) -> dict[str, float]:
    df, lazy, arrays = pd.DataFrame(columns), pl.LazyFrame(columns), SimpleNamespace(**columns)
    compiled, query = nf.jit(chain, strict=True), lazy.select(chain(POLARS, pl.col))
    np.testing.assert_allclose(compiled(PANDAS, df), chain(PANDAS, df), rtol=1e-4, atol=1e-6)
    calls = {
        "numfuse": lambda: compiled(PANDAS, df),
        "pandas": lambda: chain(PANDAS, df),
        "Polars": query.collect,
        "bottleneck": lambda: chain(BOTTLENECK, arrays),
        "numbagg": lambda: chain(NUMBAGG, arrays),
    }
    times = dict.fromkeys(calls, np.nan)
    for name, call in calls.items():
        with suppress(AttributeError), np.errstate(all="ignore"):
            times[name] = milliseconds(call)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--only", default="", help="names of chains, with commas between")
    options, rng = parser.parse_args(), np.random.default_rng(0)
    columns = {
        "price": 100 * np.exp(np.cumsum(rng.normal(0, 1e-3, options.rows))),
        "volume": rng.lognormal(8, 1, options.rows),
        "sector": rng.integers(50, size=options.rows),
    }
    print("| chain, ms | numfuse | pandas | Polars | bottleneck | numbagg | over pandas | over the best |")
    print("|---" + "|--:" * 7 + "|")
    gains = []
    for chain in CHAINS:
        if not options.only or chain.__name__ in options.only.split(","):
            ours, *others = times = list(race(chain, columns).values())
            gains.append((others[0] / ours, np.nanmin(others) / ours))
            cells = [f"{each:.3g}".replace("nan", "") for each in times] + [f"{gain:.1f}×" for gain in gains[-1]]
            print(f"| {chain.__name__} | {' | '.join(cells)} |", flush=True)
    print("| geometric mean | | | | | |", *(f"{geometric_mean(each):.1f}× |" for each in zip(*gains, strict=True)))


if __name__ == "__main__":
    main()
