"""Searches in a sorted table: `searchsorted`, `digitize`, `interp` and `isin`.

Every key takes the same steps, with no branch, so that keys can share a vector. What NumPy finds in a table that is not
sorted depends on the order of its own probes, so such a call is left to it.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ...kernels.ir.graph import INDEX, Gather
from ...kernels.ir.lengths import steps_in
from ..array import NotCompiled, Traced, implements
from ..array.primitives import as_traced, fails_if, node_of, wrap
from ..array.trace import current_trace
from .common import flat, is_weak, setting

MOST_COUNTED = 16  # entries; up to here a key is compared with each
TREE_LEVELS = 7  # the last of them still fits in a few registers
MOST_COMPARED = 512  # bytes of a set; a larger one is sorted and searched
MOST_INTEGERS = 4096  # in a set; for more, NumPy's table of flags is quicker
FEWEST_SORTED = 10  # members, by NumPy

# The table is checked at each call, which must not cost more than NumPy's whole search.
CHECKED_ANYWAY = 2048
CHECKED_FOR_EACH_KEY = 32


def _picked(table: Any, index: Any) -> Any:
    """`table[index]`, for an index that is known to be in range."""
    return wrap(Gather(node_of(table), node_of(as_traced(index, INDEX))))


def _steady(length: int) -> int:
    """A length that decides how to search. It must not vary in a compiled loop, all of whose steps are alike."""
    if not current_trace().measures.owns(length):
        raise NotCompiled
    return length


def _as_table(table: Any, keys: Traced) -> Any:
    table = as_traced(table)
    if table.ndim != 1 or "c" in (table.dtype.kind, keys.dtype.kind):
        raise NotCompiled
    if not 0 < _steady(table.size) <= CHECKED_ANYWAY + CHECKED_FOR_EACH_KEY * keys.size:
        raise NotCompiled
    return table


def _levels_of(count: int) -> int:
    """The halvings that tell `count` places apart."""
    levels = 0
    while count > 1 << levels:
        levels += 1
    return levels


def _places(table: Any, keys: Any, is_right: bool, may_have_nan: bool = False) -> Any:
    """How many entries of a sorted table come before each key. NaN comes last."""
    n = table.size

    def stops_at(entry: Any, key: Any) -> Any:
        is_past = entry > key if is_right else entry >= key
        return is_past | (np.isnan(entry) & ~(np.isnan(key) & is_right)) if may_have_nan else is_past

    if n <= MOST_COUNTED:
        return np.clip(np.sum(~stops_at(table, keys[..., None]), -1), 0, n)  # the clip spares an index its check

    # The first probes can only meet every `stride`th entry. Those are copied out, one level of the tree after another.
    levels = _levels_of(n + 1) if n < 1 << TREE_LEVELS else TREE_LEVELS
    stride = steps_in(n + 1, 1 << levels)
    nodes = np.concatenate([np.arange(1, 2 << level, 2) << (levels - 1 - level) for level in range(levels)])
    tree = _picked(table, np.minimum(as_traced(nodes) * stride, n) - 1)
    place = as_traced(~stops_at(tree[0], keys), INDEX)
    for level in range(1, levels):
        entry, place = _picked(tree[(1 << level) - 1 : (2 << level) - 1], place), place + place
        place = np.where(stops_at(entry, keys), place, place + 1)
    place = place * stride
    for level in reversed(range(_levels_of(stride))):
        entry = _picked(table, np.minimum(place + ((1 << level) - 1), n - 1))
        place = np.where(stops_at(entry, keys), place, place + (1 << level))
    return np.clip(place, 0, n)


def _search(table: Any, keys: Traced, is_right: bool) -> Any:
    dtype = np.promote_types(table.dtype, keys.dtype)
    table = as_traced(table, dtype)
    if current_trace().on_device:  # CuPy promises nothing for a table that is not sorted, so nothing waits for a check
        return _places(table, as_traced(keys, dtype), is_right, may_have_nan=dtype.kind == "f")
    fails_if(np.any(~(table[:-1] <= table[1:])) | np.isnan(table[0]))
    return _places(table, as_traced(keys, dtype), is_right)


def _in_c_order(result: Any, scalar: bool = True) -> Traced:
    return wrap(node_of(as_traced(result)), tuple(range(result.ndim)), scalar=scalar)


@implements(np.searchsorted)
def searchsorted(a: Any, v: Any, side: Any = "left", sorter: Any = None) -> Traced:
    keys = as_traced(v)
    table = _as_table(a, keys)
    if side not in ("left", "right"):
        raise NotCompiled
    if sorter is not None:
        sorter = as_traced(sorter)
        if sorter.shape != table.shape or sorter.dtype.kind not in "iu" or not np.can_cast(sorter.dtype, INDEX):
            raise NotCompiled
        fails_if(np.any(sorter < 0))
        table = table[sorter]
    return _in_c_order(_search(table, keys, side == "right"))


@implements(np.ndarray.searchsorted)
def _searchsorted_method(self: Any, v: Any, /, side: Any = "left", sorter: Any = None) -> Traced:
    return searchsorted(self, v, side, sorter)


@implements(np.digitize)
def digitize(x: Any, bins: Any, right: Any = False) -> Traced:
    keys = as_traced(x)
    bins = _as_table(bins, keys)
    falls = bins[-1].astype(np.float64) < bins[0].astype(np.float64)
    places = _search(np.where(falls, bins[::-1], bins), keys, not setting(right))
    return _in_c_order(np.where(falls, bins.size - places, places))


def _as_double(value: Any) -> Any:
    """An argument that NumPy converts to float64, if that is safe."""
    if not np.can_cast(as_traced(value).dtype, np.float64):
        raise NotCompiled
    return as_traced(value, np.float64)


def _one_period(x: Any, xp: Any, fp: Any, period: Any) -> tuple[Any, Any, Any]:
    """The points moved into one period, and the table of that period with one more entry at each end."""
    if not is_weak(period) and as_traced(period).ndim:
        raise NotCompiled
    fails_if(period == 0)
    period = _as_double(abs(period))
    order = np.argsort(xp := xp % period)
    xp, fp = xp[order], fp[order]
    return x % period, np.concatenate((xp[-1:] - period, xp, xp[:1] + period)), np.concatenate((fp[-1:], fp, fp[:1]))


@implements(np.interp)
def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None) -> Traced:
    x, fp = _as_double(x), _as_double(fp)
    xp = _as_table(_as_double(xp), x)
    if xp.shape != fp.shape:
        raise NotCompiled
    if period is not None:
        (x, xp, fp), left, right = _one_period(x, xp, fp, period), None, None
    left, right = (fp[end] if given is None else _as_double(given) for given, end in ((left, 0), (right, -1)))
    if left.ndim or right.ndim:
        raise NotCompiled
    inside = fp[0] if xp.size == 1 else _on_segments(x, xp, fp)
    return _in_c_order(np.where(x < xp[0], left, np.where(x > xp[-1], right, inside)))


def _on_segments(x: Any, xp: Any, fp: Any) -> Any:
    """The broken line, at those points that lie within its ends or are NaN."""
    runs, rises = xp[1:] - xp[:-1], fp[1:] - fp[:-1]
    # Only an infinity makes a NaN that NumPy gets round, by starting again from the segment's other end.
    fails_if(np.any(~((runs >= 0) & (runs < np.inf)) | np.isinf(fp[1:]) | np.isinf(fp[:-1])))
    start = _places(xp[1:], x, is_right=True)
    slope, x0, y0 = _picked(rises / runs, np.minimum(start, xp.size - 2)), _picked(xp, start), _picked(fp, start)
    y = slope * (x - x0) + y0
    # A knot gives its own value. Wherever the line gives that too, it is kept, so that the knot has a derivative.
    return np.where((x == x0) & (np.isnan(y) | (np.signbit(y) != np.signbit(y0))), y0, y)


@implements(np.isin)
def isin(
    element: Any, test_elements: Any, assume_unique: Any = False, invert: Any = False, *, kind: Any = None
) -> Traced:
    keys, members = as_traced(element), flat(test_elements)
    dtype = np.promote_types(keys.dtype, members.dtype)
    is_rounded = {keys.dtype.kind, members.dtype.kind} == {"i", "u"} and dtype.kind == "f"
    # In these two cases NumPy's answer may depend on which of its methods it picks.
    if kind not in (None, "sort") or ((setting(assume_unique) or is_rounded) and members.size >= FEWEST_SORTED):
        raise NotCompiled
    if _steady(members.size) * dtype.itemsize <= MOST_COMPARED:
        found = np.any(keys[..., None] == members, -1)
    elif dtype.kind in "biu" and members.size > MOST_INTEGERS:
        raise NotCompiled
    else:
        table, keys = np.sort(_as_table(members, keys).astype(dtype)), as_traced(keys, dtype)
        fails_if(np.isnan(table[-1]))
        found = _picked(table, _places(table[:-1], keys, is_right=False)) == keys
    return _in_c_order(~found if setting(invert) else found, scalar=False)
