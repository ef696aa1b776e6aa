"""NumPy's random numbers. A draw is a step of the tape, so each call gets fresh ones without a new trace."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from . import arrays, fallbacks, lowering, routing, scalars
from .trace import begin_operation

_GENERATORS = ("Generator", "RandomState")
_SEEDERS = ("default_rng", "seed", "RandomState")
_NOT_DRAWS = ("bit_generator", "bytes", "get_state", "set_state", "shuffle", "spawn")


def _is_named(value: Any, names: tuple[str, ...]) -> bool:
    """By name, since `numpy.random` is slow to import."""
    return str(getattr(value, "__module__", "")).startswith("numpy.random") and getattr(value, "__name__", "") in names


def is_draw(owner: Any, name: str) -> bool:
    return _is_named(type(owner), _GENERATORS) and name[0] != "_" and name not in _NOT_DRAWS and hasattr(owner, name)


def is_seeder(function: Any) -> bool:
    return _is_named(function, _SEEDERS)


def method(generator: Any, name: str) -> Callable[..., Any]:
    """`generator.name`, for the proxy of a generator."""
    return partial(_call, partial(_call_method, name), (generator,), name)


def seeder(function: Callable[..., Any]) -> Callable[..., Any]:
    return partial(_call, function, (), function.__name__)


def _call_method(name: str, generator: Any, /, *args: Any, **kwargs: Any) -> Any:
    return getattr(generator, name)(*args, **kwargs)


def _call(function: Callable[..., Any], owner: tuple[Any, ...], name: str, /, *args: Any, **kwargs: Any) -> Any:
    trace, label = begin_operation(), f"numpy.random.{name}"
    if trace is not None and trace.tape.recording and "out" not in kwargs:
        given, named = routing.plain(args), {key: routing.plain(value) for key, value in kwargs.items()}
        population = given[0] if given and name in ("choice", "permutation") else None
        if all(_keeps_shape(leaf, population) for leaf in routing.leaves((given, named | {"dtype": None}))):
            if name not in _SEEDERS:
                given, named = _with_fixed_counts(given), {key: _with_fixed_counts(x) for key, x in named.items()}
            trace.fall_back(label)
            trace.flush(())  # or a chunk would hold every draw of its steps at once
            trace.has_acted = True
            return fallbacks.call_on_tape(trace, function, (*owner, *given), named, writes=False)
    return fallbacks.call_foreign(function, (*owner, *args), kwargs, label)


def _keeps_shape(argument: Any, population: Any) -> bool:
    """Whether the result's shape and type stay the same, once plain integers are fixed. An array may be a `size`."""
    if type(argument) is arrays.Traced:
        return argument.dtype.kind == "f" or (argument is population and argument.ndim > 0)
    return argument is None or scalars.is_number(argument) or scalars.is_scalar_class(argument)


def _with_fixed_counts(value: Any) -> Any:
    if type(value) in (tuple, list):
        return type(value)(map(_with_fixed_counts, value))
    return lowering.real(value) if isinstance(value, int | np.integer) else value
