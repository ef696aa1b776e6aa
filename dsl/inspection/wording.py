"""Numbers, for people."""

from __future__ import annotations

from math import floor, log10

_PREFIXES = dict(enumerate(("n", "µ", "m", "", "k", "M", "G", "T", "P", "E"), -3))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def amount(value: float, unit: str) -> str:
    """Three digits and an SI prefix, such as `12.5 MB`."""
    rounded = float(f"{value:.3g}")
    power = floor(log10(rounded) / 3) if rounded else 0
    return f"{rounded / 1000**power:.3g} {_PREFIXES[power]}{unit}" if power in _PREFIXES else f"{rounded:g} {unit}"
