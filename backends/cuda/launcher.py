"""Runs a plan on the current device and stream."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import islice
from math import prod
from typing import Any

import numpy as np

from ...kernels.ir.graph import DType, Graph, Shape
from ...kernels.ir.lengths import Atom
from ..cpu import loader
from ..cpu.formula import formula
from ..cpu.toolchain import CSRC, headers
from ..hashing import digest
from ..plan import Code, CupyCall, Grid, Kernel, Plan, Strided
from . import device, library
from .device import DeviceArray, Memory, is_device_array
from .grids import MOST_WORDS
from .memory import Mirror, downloaded, to_device, to_host


@cache
def compiler_options() -> tuple[str, ...]:
    """CuPy's disk cache knows a kernel by its source and options, so these must change when a header does."""
    return "--std=c++17", "--fmad=false", f"-I{CSRC}", f"-DNUMFUSE_HEADERS=0x{digest(headers().encode())[:16]}"


@lru_cache(maxsize=4096)
def load(code: Code, elementwise_words: int | None) -> Callable[..., None]:
    loader.count_compile()
    if elementwise_words is None:
        return device.raw_kernel(code.source, code.name, compiler_options())
    return device.elementwise_kernel(code.source, code.name, elementwise_words, compiler_options())


class DeviceLauncher:
    """A `Runner` that also takes CuPy arrays. With `keeps_results`, it returns them; otherwise it waits, and copies.

    After the slots it takes a value for each of `symbols`.
    """

    def __init__(self, plan: Plan, keeps_results: bool, symbols: Sequence[Atom] = ()) -> None:
        self.plan, self.keeps_results = plan, keeps_results
        self._functions = [_function_of(kernel) for kernel in plan.kernels]
        self._written = plan.graph.written_slots
        self._in_memory = self._written.union(*map(_buffers_of, plan.kernels))
        self._mirrors: defaultdict[int, Mirror] = defaultdict(Mirror)
        layouts = (number for result in plan.results for number in result.shape + result.strides)
        launches = (number for kernel in plan.kernels for number in _numbers_of(kernel))
        self._formula = formula(symbols, [*layouts, plan.workspace_bytes, *launches])

    def __call__(self, *inputs: Any) -> tuple[Any, ...]:
        slots = self.plan.graph.slots
        if (outputs := self._formula(*inputs[slots:])) is None:
            raise MemoryError
        numbers = iter(outputs)
        arrays = [self._on_device(slot, value) for slot, value in enumerate(inputs[:slots])]
        results = [_allocated(result.dtype, *_layout(numbers, len(result.shape))) for result in self.plan.results]
        buffers = [None if array is None else array.data for array in (*arrays, *results)]
        buffers.append(device.allocate(next(numbers)))
        for kernel, function in zip(self.plan.kernels, self._functions, strict=True):
            if isinstance(kernel.launch, CupyCall):
                function(*(_array_in(buffers, array, numbers) for array in kernel.launch.arrays))
            else:
                _launch(function, kernel, numbers, buffers, inputs)
        for slot in self._written:
            if arrays[slot] is not inputs[slot]:
                inputs[slot][...] = to_host(arrays[slot])
        return tuple(results if self.keeps_results else map(downloaded, results))

    def _on_device(self, slot: int, value: Any) -> DeviceArray | None:
        """None for a number that kernels take among their parameters, and for a slot that they do not use."""
        if is_device_array(value):
            if value.size and value.data.device_id != device.current():
                raise ValueError(f"an array is on device {value.data.device_id}, not the current {device.current()}")
            return value
        if value is None or (slot not in self._in_memory and np.size(value) <= 1):
            return None
        is_table = self.keeps_results and slot not in self._written
        return (self._mirrors[slot] if is_table else to_device)(np.asarray(value))


def run_on_host(run: Callable[..., tuple[Any, ...]], graph: Graph, *inputs: Any) -> tuple[DeviceArray, ...]:
    """Serves CuPy arrays with a runner that knows only NumPy's, by copying them over the bus and back."""
    copies = [to_host(value) if is_device_array(value) else value for value in inputs]
    results = run(*copies)
    for slot in graph.written_slots:
        if copies[slot] is not inputs[slot]:
            inputs[slot][...] = to_device(copies[slot])
    return tuple(map(to_device, results))


def run_on_device(run: Callable[..., Sequence[DeviceArray]], graph: Graph, *inputs: Any) -> tuple[Any, ...]:
    """The other way round. Numbers stay as they are, since kernels take them among their parameters."""
    copies = [to_device(value) if isinstance(value, np.ndarray) else value for value in inputs]
    results = run(*copies)
    for slot in graph.written_slots:
        inputs[slot][...] = to_host(copies[slot])
    return tuple(map(downloaded, results))


def _function_of(kernel: Kernel) -> Callable[..., None]:
    if isinstance(kernel.launch, CupyCall):
        return library.function_of(kernel.launch)
    assert kernel.launch is not None
    return load(kernel.code, len(kernel.parameters) if kernel.launch.is_elementwise else None)


def _buffers_of(kernel: Kernel) -> list[int]:
    """Those that it cannot take as a number."""
    if isinstance(kernel.launch, CupyCall):
        return [array.buffer for array in kernel.launch.arrays]
    return [buffer for _, buffer in kernel.launch.addresses] if kernel.launch else []


def _numbers_of(kernel: Kernel) -> list[int]:
    """All that may depend on a call's lengths, in the order in which `_array_in` and `_launch` take it."""
    if isinstance(launch := kernel.launch, CupyCall):
        return [number for each in launch.arrays for number in (each.offset, *each.shape, *each.strides)]
    assert launch is not None
    return [kernel.tasks, launch.blocks, launch.teams, kernel.scratch_bytes, *kernel.parameters]


def _layout(numbers: Iterator[int], ndim: int) -> tuple[Shape, Shape]:
    return (*islice(numbers, ndim),), (*islice(numbers, ndim),)


def _allocated(dtype: DType, shape: Shape, strides: Shape) -> DeviceArray:
    return device.array_at(device.allocate(prod(shape) * dtype.itemsize), dtype, shape, strides)


def _array_in(buffers: Sequence[Memory], array: Strided, numbers: Iterator[int]) -> DeviceArray:
    start = buffers[array.buffer] + next(numbers)
    return device.array_at(start, array.dtype, *_layout(numbers, len(array.shape)))


def _launch(
    function: Callable[..., None], kernel: Kernel, numbers: Iterator[int], buffers: Sequence[Memory], inputs: Any
) -> None:
    grid = kernel.launch
    assert isinstance(grid, Grid)
    tasks, blocks, teams, scratch_bytes = islice(numbers, 4)
    words = np.fromiter(numbers, np.int64, len(kernel.parameters))
    if not tasks:  # CuPy would launch one block
        return
    for position, buffer in grid.addresses:
        words[position] = buffers[buffer].ptr
    for position, buffer, first in grid.scalars:
        if buffers[buffer] is None:
            number = np.asarray(inputs[buffer]).reshape(1).view(np.uint8)
            words[position] = 0
            words[first:].view(np.uint8)[: len(number)] = number
        else:
            words[position] = buffers[buffer].ptr
    if grid.is_elementwise:
        function(*words, size=tasks)
        return
    parameters = device.upload(words) if len(words) > MOST_WORDS else words.view(_record(len(words)))
    arguments = (parameters, np.int64(tasks), np.int32(scratch_bytes))
    function((blocks,), (grid.lanes, teams), arguments, shared_mem=teams * scratch_bytes)


@cache
def _record(count: int) -> np.dtype[Any]:
    return np.dtype([("words", np.int64, (count,))])
