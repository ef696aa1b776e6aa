"""How far one value is from another, array by array, however they are nested."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from .snapshots import SHARED, Array

_LABELS = ("index", "columns", "dims")  # of pandas and xarray


class Disagreement(NamedTuple):
    place: str  # such as result[1] or args[0].field
    what: str
    error: float = np.inf  # relative; infinite where rounding is no excuse

    def __str__(self) -> str:
        return f"{self.place}: {self.what}"


def parts_of(values: dict[str, Any]) -> dict[str, Any]:
    """Everything that the named values hold, by its place. A container stands there as its type."""
    parts: dict[str, Any] = {}
    pending: list[tuple[str, Any, tuple[Any, ...]]] = [(name, value, ()) for name, value in reversed(values.items())]
    while pending:
        place, value, ancestors = pending.pop()
        if any(value is ancestor for ancestor in ancestors):
            continue
        if hasattr(type(value), "__dask_graph__") and value.__dask_graph__() is not None:
            raise TypeError(f"nf.compare cannot time {place}, which is lazy: compare on one block, as a NumPy array")
        if hasattr(type(value), "__cuda_array_interface__"):
            raise TypeError(f"nf.compare cannot run {place} through NumPy, since it is on a GPU: pass its .get()")
        contents = _contents(value)
        parts[place] = value if contents is None else type(value)
        pending += [(place + step, item, (*ancestors, value)) for step, item in reversed(contents or [])]
    return parts


def _contents(value: Any) -> list[tuple[str, Any]] | None:
    """None for what is compared whole."""
    if type(value) is np.ndarray and value.dtype == object:
        return [(".shape", value.shape), *((f"{list(index)}", item) for index, item in np.ndenumerate(value))]
    if value is None or isinstance(value, (np.generic, *SHARED)) or type(value) is np.ndarray:
        return None
    if isinstance(value, Mapping):
        return [(f"[{key!r}]", item) for key, item in value.items()]
    if isinstance(value, tuple | list):
        return [(f"[{position}]", item) for position, item in enumerate(value)]
    if isinstance(value, np.ma.MaskedArray):  # what lies under the mask is unspecified
        return [(".data", np.asarray(value.filled())), (".mask", np.ma.getmaskarray(value))]
    if hasattr(value, "__array__"):
        labels = [(f".{name}", getattr(value, name)) for name in _LABELS if hasattr(type(value), name)]
        if hasattr(type(value), "coords"):  # as bare variables, since each coordinate has coordinates of its own
            labels.append((".coords", dict(value.coords.variables)))
        return [(".values", np.asarray(value)), *labels]
    has_own_equality = any("__eq__" in vars(kind) for kind in type(value).__mro__[:-1])
    return None if has_own_equality and not hasattr(value, "__dict__") else _state(value)


def _state(value: Any) -> list[tuple[str, Any]] | None:
    """What a copy of the object would be made from."""
    try:
        recipe = value.__reduce_ex__(4)
    except TypeError:  # a file, a generator
        return None
    if isinstance(recipe, str):  # the name of a global, such as a ufunc
        return None
    arguments, state = [*recipe, None][1:3]
    fields = state if isinstance(state, dict) else {"state": state}
    return [(".arguments", arguments), *((f".{name}", item) for name, item in fields.items())]


def differences(got: Mapping[str, Any], want: Mapping[str, Any]) -> Iterator[Disagreement]:
    """Between two results of `parts_of`."""
    for place in {**want, **got}:
        if place not in got or place not in want:
            yield Disagreement(place, "is missing" if place in want else "is extra")
        elif difference := _difference(got[place], want[place]):
            yield Disagreement(place, *difference)


def _difference(got: Any, want: Any) -> tuple[str, float] | None:
    if type(got) is not type(want):
        return f"is a {type(got).__name__}, not a {type(want).__name__}", np.inf
    if not isinstance(want, np.ndarray | np.generic | float | complex):
        return None if got is want or got == want else (f"is {got!r}, not {want!r}", np.inf)
    got, want = np.asarray(got), np.asarray(want)
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"is {got.dtype} of shape {got.shape}, not {want.dtype} of shape {want.shape}", np.inf
    is_unequal = (got != want) & ((got == got) | (want == want))  # NaN matches NaN
    if not is_unequal.any():
        return None
    errors = _errors(got[is_unequal], want[is_unequal], want)
    worst = tuple(np.argwhere(is_unequal)[errors.argmax()].tolist())
    where = f"{errors.size:,} of {want.size:,} values differ; at {list(worst)} it " if worst else ""
    return f"{where}is {got[worst]!s}, not {want[worst]!s}", float(errors.max())


def _errors(got: Array, want: Array, whole: Array) -> Array:
    """Relative to each value, or to a typical one where that is larger, since a small value may be a cancelled sum."""
    if whole.dtype.kind not in "fc":
        return np.full(want.shape, np.inf)
    with np.errstate(all="ignore"):
        wide = np.result_type(want, np.float64)
        sizes = np.abs(whole[np.isfinite(whole) & (whole != 0)])
        typical = np.quantile(sizes, 0.5, method="lower") if sizes.size else np.finfo(whole.dtype).tiny
        errors = np.abs(got.astype(wide) - want) / np.maximum(np.abs(want), typical)
    return np.where(np.isnan(errors), np.inf, errors)
