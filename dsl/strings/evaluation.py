"""`nf.evaluate`: an expression in a string. Its syntax tree is checked against an allow-list, and becomes a spec."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from functools import lru_cache
from inspect import CO_OPTIMIZED
from types import FrameType
from typing import Any, Literal

import numpy as np

from ..array import routing
from ..array.symbols import real
from ..python.calls import evaluates
from ..python.objects import Evaluation, opened
from ..python.protocols import mapping
from ..spec.kernel_spec import KernelSpec
from ..tape.steps import MISSING


def evaluate(
    text: str,
    /,
    local_dict: Mapping[str, Any] | None = None,
    global_dict: Mapping[str, Any] | None = None,
    out: Any = None,
    order: Literal["K", "A", "C", "F"] = "K",
    casting: Literal["no", "equiv", "safe", "same_kind", "unsafe"] = "same_kind",
    **names: Any,
) -> Any:
    """The value of an array expression, in numexpr's call form, with NumPy's types.

    Variables are looked up in `names`, then `local_dict`, then `global_dict`. The last two default to the caller's.
    """
    if not isinstance(text, str):
        raise TypeError(f"the expression must be a string, not {type(text).__name__}")
    if casting != "same_kind":
        np.can_cast(bool, bool, casting)  # refuses an unknown rule, with or without `out`
    variables, spec = _compiled(text)
    frame = sys._getframe(1)
    scope = frame.f_locals if local_dict is None else local_dict
    values = []
    for name in variables:
        source = names if name in names else scope
        values.append(source[name] if name in source else _global(name, global_dict, frame))
    source = scope = {}
    if local_dict is None:
        _release_locals(frame)
    return _result(spec, values, out, order, casting)


@evaluates(evaluate)
def _evaluate_in_region(
    machine: Evaluation,
    text: Any,
    /,
    local_dict: Any = None,
    global_dict: Any = None,
    out: Any = None,
    order: Any = "K",
    casting: Any = "same_kind",
    **names: Any,
) -> Any:
    """The same inside a jit function, whose variables the evaluator holds."""
    text, order, casting = real((text, order, casting))
    np.can_cast(bool, bool, casting)
    variables, spec = _compiled(text)

    def find(name: str, given: Any, among_globals: bool) -> Any:
        is_given = opened(given) is not None
        return mapping(given).get(name, MISSING) if is_given else machine.variable(name, among_globals)

    values = []
    for name in variables:
        value = names[name] if name in names else find(name, local_dict, False)
        values.append(find(name, global_dict, True) if value is MISSING else value)
        if values[-1] is MISSING:
            raise KeyError(name)
    return _result(lambda *args, **kwargs: machine.call(spec, args, kwargs), values, opened(out), order, casting)


def _result(spec: Callable[..., Any], values: list[Any], out: Any, order: str, casting: Any) -> Any:
    if out is None:
        result = spec(*values)
        has_order = order != "K" and isinstance(result, np.ndarray)  # a scalar or a labelled array stays as it is
        return routing.route(np.asanyarray, (result,), {"order": order}) if has_order else result
    if casting == "same_kind":
        return spec(*values, out=out)
    np.copyto(out, spec(*values), casting)
    return out


@lru_cache(maxsize=256)
def _compiled(text: str) -> tuple[tuple[str, ...], KernelSpec]:
    from .parsing import parse

    return parse(text)


def _global(name: str, given: Mapping[str, Any] | None, frame: FrameType) -> Any:
    try:
        return (frame.f_globals if given is None else given)[name]
    except KeyError:
        raise KeyError(f"the expression uses {name}, which is not defined") from None


def _release_locals(frame: FrameType) -> None:
    """Before Python 3.13, a function's frame keeps the copy of its locals, and so keeps deleted arrays alive."""
    if sys.version_info < (3, 13) and frame.f_code.co_flags & CO_OPTIMIZED:
        copy = frame.f_locals
        if sys.getrefcount(copy) == 3:  # the frame, this name and the argument: not the caller's `locals()`
            copy.clear()
