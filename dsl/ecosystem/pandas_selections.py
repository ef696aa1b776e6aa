"""`series[mask]`. Work on it is done on the whole Series, so that a statistic of it needs no selection."""

from __future__ import annotations

from collections.abc import Callable
from operator import getitem
from typing import Any

import numpy as np

from ..array import NotCompiled, primitives, scalars
from ..array.masks import Mask
from ..array.symbols import Lower
from ..tape.recorder import Ref
from .labelled import Grouped
from .pandas_statistics import is_statistic
from .wrappers import Wrapper, is_elementwise


class Selected(Wrapper):
    """`whole` is a fused Series of float64 that nothing else refers to, and whose gaps pandas marks with NaN."""

    _harmless = Grouped._harmless

    def __init__(self, whole: Any, mask: Mask) -> None:
        if whole._element_dtype != np.float64:
            raise NotCompiled
        super().__init__(whole._machine, None, whole._model)
        self._whole, self._mask = whole, mask

    def _build(self, lower: Lower) -> Ref:
        tape, (assemble, (index,)) = self._machine.tape, self._whole._assembly()
        data = self._mask.packed(self._whole._parts().data, lower)
        return tape.effect(assemble, data, tape.effect(getitem, index, lower(self._mask.array)))

    def _replica(self, real: Callable[[Any], Any]) -> Any:
        return self._whole._replica(real)[real(self._mask.array)]

    def _fuse(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if is_statistic(function) and len(args) == 1:
            primitives.fails_if(~np.any(self._mask.array))  # a statistic of nothing has a type of its own
            gaps = np.where(self._mask.array, self._whole._parts().data, np.nan)
            return self._whole._like(self._model, gaps)._fuse_statistic(function, kwargs)
        if kwargs or not is_elementwise(function, len(args)):
            raise NotCompiled
        wholes = tuple(map(self._unselected, args))
        return Selected(self._whole._fuse(function, wholes, {}), self._mask)

    def _unselected(self, operand: Any) -> Any:
        if type(operand) is Selected and operand._mask.matches(self._mask):
            return operand._whole
        if not scalars.is_number(operand):
            raise NotCompiled
        return operand
