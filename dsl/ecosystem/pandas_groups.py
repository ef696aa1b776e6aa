"""The symbols for what `rolling`, `expanding`, `ewm` and `groupby` give. Their statistics are fused."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from functools import cache, partial
from operator import getitem
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy, SeriesGroupBy

from ..array import Exit, NotCompiled, Traced
from ..array.symbols import Lower, as_length, real
from ..python.objects import Evaluation, read
from ..tape.recorder import Ref
from .groups import Groups
from .labelled import Grouped, Labelled
from .wrappers import MethodCall, Named, Unsuited, whole_number

SAMPLED = 256  # keys for each group

_STATISTICS = ("count", "max", "mean", "min", "prod", "std", "sum", "var")
_ON_INTEGERS = ("max", "min", "prod", "sum")  # these give integers


class PandasWindow(Grouped):
    """`statistics` has a method for each that is fused."""

    def __init__(self, machine: Evaluation, twin: Any, call: MethodCall, statistics: Any) -> None:
        super().__init__(machine, None, twin, call)
        self._statistics = statistics

    def _fuse(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if type(function) is not Named or args[0] is not self or not hasattr(self._statistics, function.name):
            raise NotCompiled
        assert self._call is not None
        call, owner = MethodCall(function, args, kwargs), self._call.args[0]
        twin = call.on_twin(self._call.on_twin(owner._twin()))
        return owner._like(twin, call.instead(getattr(self._statistics, function.name), owner._numbers()))


class GroupBy(Grouped):
    """pandas numbers the groups, at each call. So the keys must be real, while the values may be fused results."""

    def __init__(self, machine: Evaluation, ref: Ref, call: MethodCall | None = None) -> None:
        """With a `call`, `ref` only has the groups, and the values are those of the call's owner."""
        super().__init__(machine, ref, call=call)
        self._groups, self._is_shared = ref, False
        self._used: list[Ref] = []  # its grouper, once that has been used; the selections from it share this list

    @classmethod
    def _of(cls, call: MethodCall) -> GroupBy:
        owner, *args = call.args
        options, machine = dict(call.kwargs), owner._machine
        keys = args.pop() if len(args) == 1 else options.pop("by", None)
        if args or not options.keys() <= {"sort", "dropna", "observed", "group_keys"}:
            raise NotCompiled
        owner._mind_writes()
        by, settings = _real_keys(machine, keys), tuple(real(options).items())
        if owner._ref is not None:
            owner._mind_assignments()
            return cls._read(machine, _grouped(settings), owner._ref, by)
        if owner.__class__ is not pd.Series or type(by.value) not in (pd.Series, np.ndarray):
            raise NotCompiled
        index = owner._parts().axes[0]
        if not owner._holds(_is_on, by, index):
            raise Unsuited
        return cls(machine, cls._read(machine, _grouped(settings), machine.tape.read(_blank, index), by)._groups, call)

    @classmethod
    def _read(cls, machine: Evaluation, function: Callable[..., Any], *operands: Ref) -> GroupBy:
        """Equal reads are one, so that the keys are numbered once."""
        try:
            ref = machine.tape.read(function, *operands)
        except Exception:  # no guard would say that it fails
            raise Exit("a grouping that fails") from None
        if type(ref.value) not in (SeriesGroupBy, DataFrameGroupBy):
            raise NotCompiled
        machine.tape.check_type(ref)
        made = cls(machine, ref)
        made._is_shared = True
        return made

    def _lower(self, lower: Lower) -> Ref:
        for grouper in self._used[:1]:  # pandas keeps the groups that it first found, whatever becomes of the keys
            self._machine.tape.read(getattr, grouper, self._machine.tape.constant("ids"))
        if self._call is not None:
            return self._build(lower)
        return self._machine.tape.effect(copy, self._groups) if self._is_shared else self._groups

    def _attribute(self, name: str) -> Any:
        if hasattr(self.__class__, name):
            raise NotCompiled
        return self._select(getattr, name)

    def _select(self, function: Callable[..., Any], key: Any) -> GroupBy:
        if self._call is not None:
            raise NotCompiled
        selection = self._read(self._machine, function, self._groups, _real_keys(self._machine, key))
        selection._used = self._used
        return selection

    def _fuse(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if function is getitem and args[0] is self:
            return self._select(getitem, args[1])
        if type(function) is not Named or args[0] is not self:
            raise NotCompiled
        name, call = function.name, MethodCall(function, args, kwargs)
        if name in ("agg", "aggregate", "transform") and len(args) > 1:
            name, args = args[1], args[1:]
        is_known = type(name) is str and name in _STATISTICS
        if not is_known or len(args) > 1 or not kwargs.keys() <= ({"ddof"} if name in ("std", "var") else set()):
            raise NotCompiled
        return self._statistic(call, name, {name: whole_number(value) for name, value in kwargs.items()})

    def _statistic(self, call: MethodCall, name: str, options: dict[str, Any]) -> Any:
        source = self._source()
        x, twin = source._numbers(), call.on_twin(source._twin().groupby(np.zeros(1, int)))
        dtype, keeps_integers = twin.to_numpy().dtype, x.dtype.kind != "f" and name in _ON_INTEGERS
        if (keeps_integers and dtype != np.int64) or (x.dtype == np.float32 and name == "mean"):
            raise NotCompiled  # the dtype that pandas gives depends on the values
        is_transform = call.function == Named("transform")
        grouper = read(self._machine, getattr, self._groups, "_grouper").ref
        self._used.append(grouper)
        numbered = read(self._machine, _numbered, grouper, not is_transform).ref
        ids, count, index, is_complete, first = (read(self._machine, getitem, numbered, k) for k in range(5))
        size = as_length(count._opened())
        if size < 1 or (dtype.kind != "f" and not real(is_complete)):
            raise Unsuited
        places = np.clip(ids._opened() - first._opened() + 1, 0, size)  # rows with no key go in a group of their own
        groups = Groups(x.astype(np.int64 if keeps_integers else np.float64), places, size + 1)
        table = getattr(groups, name)(**options).astype(dtype)
        if not is_transform:
            return source._like(twin, table[1:].copy("K"), index.ref)
        if dtype.kind == "f":
            table[0] = np.nan
        return source._like(twin, table[places])

    def _source(self) -> Any:
        """The symbol for the values."""
        machine, groups = self._machine, self._groups
        if not machine.tape.check_identity(machine.tape.read(_is_plain, groups)):
            raise Unsuited
        source = self._call.args[0] if self._call else read(machine, getattr, groups, "_obj_with_exclusions")._opened()
        if not issubclass(type(source), Labelled):
            raise Unsuited
        source._mind_writes()
        return source


def _real_keys(machine: Evaluation, keys: Any) -> Ref:
    """Labels, or a Series or an array of the caller's."""
    if type(keys) is str:
        return machine.tape.constant(keys)
    if type(keys) is list and all(type(key) is str for key in keys):
        return machine.tape.read(_listed, *map(machine.tape.constant, keys))
    if type(keys) is Traced and keys.ndim == 1 and keys._window is keys._storage.layout and keys._storage.ref:
        return keys._storage.ref
    if issubclass(type(keys), Labelled) and keys.__class__ is pd.Series and keys._ref:
        return keys._ref  # type: ignore[no-any-return]
    raise NotCompiled


def _listed(*labels: str) -> list[str]:
    return list(labels)


@cache
def _grouped(settings: tuple[tuple[str, Any], ...]) -> Callable[[Any, Any], Any]:
    return partial(Named("groupby"), **dict(settings))


def _blank(index: Any) -> Any:
    return pd.Series(np.broadcast_to(0.0, len(index)), index, copy=False)


def _is_on(keys: Any, index: Any) -> bool:
    return type(keys) is np.ndarray or bool(keys.index.equals(index))


def _is_plain(grouped: Any) -> bool:
    """Whether the groups are of whole rows, become the index, and are held as pandas 3 holds them."""
    return (
        bool(grouped.as_index)
        and type(grouped._grouper).__name__ == "BaseGrouper"
        and hasattr(type(grouped._grouper), "ids")
    )


class _Numbering(NamedTuple):
    ids: Any  # each row's group, or -1
    size: int
    labels: Any = None
    is_complete: bool = True  # every row has a group, and every label a row
    first: int = 0  # what is to be taken from each of the `ids`


def _numbered(grouper: Any, needs_labels: bool) -> _Numbering:
    """Integers that lie close together are nearly numbers already, which is several times quicker than hashing."""
    keys = grouper.groupings[0].grouping_vector
    is_fresh = len(grouper.groupings) == 1 and "result_index_and_ids" not in getattr(grouper, "_cache", ())
    if is_fresh and type(keys) is np.ndarray and keys.dtype == np.int64:
        low, high = int(keys.min()), int(keys.max())
        if high - low < len(keys) and (grouper._sort or not needs_labels):
            keys, size = np.ascontiguousarray(keys), high - low + 1
            if not needs_labels:
                return _Numbering(keys, size, first=low)
            is_seen = _seen(keys, low, size)
            labels = pd.Index(np.flatnonzero(is_seen) + low, name=grouper.names[0])
            if len(labels) == size:
                return _Numbering(keys, size, labels, first=low)
            return _Numbering((np.cumsum(is_seen) - 1).take(keys - low if low else keys), len(labels), labels)
    is_complete = all(grouping._observed for grouping in grouper.groupings) and not grouper.has_dropped_na
    return _Numbering(np.ascontiguousarray(grouper.ids), len(grouper.result_index), grouper.result_index, is_complete)


def _seen(keys: Any, low: int, size: int) -> Any:
    """Which of the `size` integers from `low` up are among the keys. A sample often finds them all."""
    is_seen = np.zeros(size, bool)
    for step in sorted({max(len(keys) // (SAMPLED * size), 1) | 1, 1}, reverse=True):
        is_seen[keys[::step] - low if low else keys[::step]] = True
        if is_seen.all():
            break
    return is_seen
