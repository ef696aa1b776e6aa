"""A spec's record as a NumPy function. On traced arrays it is compiled; on real ones it is the numpy backend.

Every check is made here, on shapes and dtypes, so the warm path pays for none of them.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np

from ...kernels.ir.graph import DType
from ..array import Traced, primitives, routing
from ..array.scalars import PYTHON_NUMBERS
from ..array.symbols import Symbol
from ..array.symbols import leaves as leaves_of
from ..array.trace import active
from ..config import current
from .expr import as_python_reads
from .interpreter import interpret
from .program import Argument, Literal, Pack, SpecProgram, ValueRef, ValueTree, leaves, needed_by, unpack, with_leaves
from .stepwise import attribute_of, in_regions, step_of

USER_ERRORS = (ValueError, TypeError, IndexError, OverflowError)
_MOST_NAMED = 8  # arguments in one error message


def bind(program: SpecProgram, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
    """One value for each of the program's arguments, in order."""
    names = [argument.name for argument in program.arguments]
    kwargs = {as_python_reads(name): value for name, value in kwargs.items()}
    if len(args) > len(names):
        raise TypeError(f"too many args: the spec takes {len(names)} ({', '.join(names)}), but got {len(args)}")
    faults = {
        "missing args": set(names[len(args) :]) - kwargs.keys(),
        "unexpected args": kwargs.keys() - set(names),
        "args given twice": kwargs.keys() & set(names[: len(args)]),
    }
    if any(faults.values()):
        raise TypeError("; ".join(f"{fault}: {', '.join(sorted(found))}" for fault, found in faults.items() if found))
    return [*args, *(kwargs[name] for name in names[len(args) :])]


def accept(program: SpecProgram, values: list[Any]) -> list[Any]:
    """`values` as arrays and numbers, checked against the declared dtypes and shapes."""
    values = list(map(_accepted, program.arguments, values))
    _check_shapes(program.arguments, values)
    return values


def replay(program: SpecProgram, values: list[Any], out: Any) -> Any:
    """On real arrays, and unless the backend is NumPy, what lies between the steps that cannot be is compiled."""
    values, trace = accept(program, values), active.get()
    trees, numbers = tuple(leaves(program.outputs)), count(len(values))
    number = None

    def perform(function: Any, /, *operands: Any, **options: Any) -> Any:
        nonlocal number
        number, function = next(numbers), attribute_of if function is getattr else function
        return function(*operands, **options) if trace is None else trace.attempt(function, operands, options)

    try:
        if trace is None and current().backend != "numpy":
            found = in_regions(program)(*values)
        else:
            found = interpret(program._replace(outputs=Pack(tuple, trees)), values, perform)
    except USER_ERRORS as error:
        if (number := step_of(error, program) if number is None else number) is not None:
            _name_arguments(error, _sources(program, number), values)
        raise
    results = list(map(_result, trees, found))
    return shaped_like(program.outputs, results if out is None else _written(program.outputs, results, out))


def shaped_like(outputs: ValueTree, results: Sequence[Any]) -> Any:
    """`results` in the tuple or dict of `outputs`."""
    numbers = count()
    return unpack(with_leaves(outputs, lambda _: ValueRef(next(numbers))), results)


def _accepted(argument: Argument, value: Any) -> Any:
    name, dtype = argument.name, argument.dtype
    if value is None:
        raise TypeError(f"arg {name} is None, not an array or a number")
    if value.__class__ in PYTHON_NUMBERS:
        if dtype is None:
            return value
        if np.result_type(dtype, value.__class__()) == dtype:  # being weak, it takes the declared dtype
            return _as_array(value, dtype)[()]
    if not (hasattr(value.__class__, "__array_ufunc__") or isinstance(value, np.generic)):
        value = _as_array(value)
    if dtype is not None and not np.can_cast(actual := _dtype_of(value), dtype, "equiv"):
        raise TypeError(f"arg {name} must have dtype {dtype}, not {actual}")
    return value


def _dtype_of(value: Any) -> DType:
    dtype = getattr(value, "dtype", None)
    return dtype if isinstance(dtype, np.dtype) else _as_array(value).dtype


def _as_array(value: Any, dtype: Any = None) -> Any:
    if any(isinstance(leaf, Symbol) for leaf in leaves_of(value)):
        return routing.route(np.asarray, (value, dtype), {})
    return np.asarray(value, dtype)


def _check_shapes(arguments: Sequence[Argument], values: Sequence[Any]) -> None:
    named: dict[str, tuple[int, str]] = {}
    for argument, value in zip(arguments, values, strict=True):
        if argument.shape is None:
            continue
        shape = np.shape(value)
        problem = f"arg {argument.name} must have shape {argument.shape}, not {shape}"
        if len(shape) != len(argument.shape):
            raise ValueError(problem)
        for wanted, length in zip(argument.shape, shape, strict=True):
            if isinstance(wanted, str):
                first, owner = named.setdefault(wanted, (length, argument.name))
                if length != first:
                    raise ValueError(f"{problem}: {wanted} is {first} in arg {owner}")
            elif wanted not in (None, length):
                raise ValueError(problem)


def _sources(program: SpecProgram, number: int) -> list[Argument]:
    needed = needed_by(program, [number])
    return [argument for argument in program.arguments if argument.index in needed]


def _name_arguments(error: Exception, arguments: list[Argument], values: list[Any]) -> None:
    if not arguments:
        return
    described = [f"{argument.name}: {_described(values[argument.index])}" for argument in arguments[:_MOST_NAMED]]
    context = f"from args {', '.join(described)}{', ...' * (len(arguments) > _MOST_NAMED)}"
    if error.args == (str(error),):
        error.args = (f"{str(error).rstrip()} ({context})",)
    else:
        error.add_note(context)


def _described(value: Any) -> str:
    return f"{getattr(value, 'dtype', _kind(value))} {np.shape(value)}"


def _kind(value: Any) -> str:
    return str(value.__class__.__name__)


def _result(tree: ValueTree, value: Any) -> Any:
    if value.__class__ in PYTHON_NUMBERS:
        return _as_array(value)[()]
    if isinstance(tree, Literal) and isinstance(value, np.ndarray):
        return routing.route(np.copy, (value,), {})  # the spec keeps its own
    return value


def _written(outputs: ValueTree, results: list[Any], out: Any) -> list[Any]:
    """Writes results to the arrays in `out`, which take their place. Nothing is written unless all can be."""
    targets = _targets(outputs, out)
    wanted = [
        (name, target, result) for (name, target), result in zip(targets, results, strict=True) if target is not None
    ]
    for name, target, result in wanted:
        _check_target(name, target, result)
    if len(wanted) > 1:  # one result may be a view of the array that another is written to
        wanted = [(name, target, result.copy()) for name, target, result in wanted]
    for _, target, result in wanted:
        target[...] = result
    return [result if target is None else target for (_, target), result in zip(targets, results, strict=True)]


def _targets(outputs: ValueTree, out: Any) -> list[tuple[str, Any]]:
    """For each output, what to call its array in an error, and the array or None."""
    if not isinstance(outputs, Pack):
        return [("out", out[0] if isinstance(out, tuple) and len(out) == 1 else out)]
    if outputs.kind is dict:
        if not isinstance(out, dict) or any(key not in outputs.keys for key in out):
            raise TypeError(f"out must be a dict with keys from {list(outputs.keys)}")
        return [(f"out[{key!r}]", out.get(key)) for key in outputs.keys]
    if not isinstance(out, tuple) or len(out) != len(outputs.items):
        raise TypeError(f"out must be a tuple of {len(outputs.items)}, with an array or None for each output")
    return [(f"out[{position}]", target) for position, target in enumerate(out)]


def _check_target(name: str, target: Any, result: Any) -> None:
    if not isinstance(target, np.ndarray):
        raise TypeError(f"{name} must be an array, not {_kind(target)}")
    if not (primitives.is_writeable(target) if isinstance(target, Traced) else target.flags.writeable):
        raise ValueError(f"{name} is read-only")
    shape = np.shape(result)
    pairs = zip(reversed(shape), reversed(target.shape), strict=False)
    if len(shape) > target.ndim or any(length not in (1, room) for length, room in pairs):
        raise ValueError(f"{name} has shape {target.shape}, which cannot hold a result of shape {shape}")
    if not np.can_cast(dtype := _dtype_of(result), target.dtype, "same_kind"):
        raise TypeError(f"cannot cast the result from {dtype} to {name}'s {target.dtype} with casting rule 'same_kind'")
