"""CuPy arrays in a region. They are traced as NumPy's are, under guards of their own."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from ...backends.cuda.device import DeviceArray, is_device_array
from ...backends.cuda.memory import may_overlap
from ...kernels.ir.options import Backend
from ..tape.steps import layout_fits


def device_layout(array: DeviceArray) -> tuple[Any, ...]:
    return array.dtype, array.shape, array.strides, array.data.ptr % array.itemsize


def has_device_layout(array: DeviceArray, wanted: tuple[Any, ...]) -> bool:
    return layout_fits(device_layout(array), wanted)


def is_apart(array: Any, *others: Any) -> bool:
    return not any(may_overlap(array, other) for other in others)


def check_sides(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], backend: Backend) -> None:
    """Only the cuda backend copies arguments between the host and the device."""
    values = (*args, *kwargs.values())
    on_device = next((k for k, value in enumerate(values) if any(map(is_device_array, items_of(value)))), None)
    if on_device is None or backend == "cuda":
        return
    names = [*positional_names(function, len(args)), *kwargs]
    if backend == "c":
        raise TypeError(f"{names[on_device]} is a CuPy array, which backend='c' cannot read. Use 'auto', or .get() it")
    for name, value in zip(names, values, strict=True):
        if any(isinstance(item, np.ndarray) and item.ndim for item in items_of(value)):
            problem = f"{name} is a NumPy array, but {names[on_device]} is on the GPU"
            raise TypeError(f"{problem}. Pass cupy.asarray({name}), or set backend='cuda' to have it copied")


def items_of(value: Any) -> Iterator[Any]:
    """A container of arrays has them among its first items, and a long one is not to be walked at each trace."""
    if type(value) in (tuple, list, dict):
        return (item for item, _ in zip(value.values() if type(value) is dict else value, range(64), strict=False))
    return iter([value])


def positional_names(function: Callable[..., Any], count: int) -> list[str]:
    names = [f"args[{position}]" for position in range(count)]
    with suppress(ValueError):  # it has no signature
        for position, parameter in zip(range(count), inspect.signature(function).parameters.values(), strict=False):
            if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD:
                names[position] = parameter.name
    return names
