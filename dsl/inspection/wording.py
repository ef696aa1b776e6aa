"""Numbers and lists, for people."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import groupby
from math import floor, log10

MOST_RUNS = 3

_PREFIXES = dict(enumerate(("n", "µ", "m", "", "k", "M", "G", "T", "P", "E"), -3))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def amount(value: float, unit: str) -> str:
    """Three digits and an SI prefix, such as `12.5 MB`."""
    rounded = float(f"{value:.3g}")
    power = floor(log10(rounded) / 3) if rounded else 0
    return f"{rounded / 1000**power:.3g} {_PREFIXES[power]}{unit}" if power in _PREFIXES else f"{rounded:g} {unit}"


def joined(items: Sequence[str]) -> str:
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def numbered(noun: str, numbers: Collection[int]) -> str:
    """Such as `kernels 1–3, 7`. Many that are scattered are only counted."""
    runs = [[n for _, n in run] for _, run in groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])]
    if len(runs) > MOST_RUNS:
        return f"in {counted(len(numbers), noun)}"
    spans = ", ".join(str(run[0]) if len(run) == 1 else f"{run[0]}–{run[-1]}" for run in runs)
    return spans and f"{noun}{'s' * (len(numbers) > 1)} {spans}"
