"""Runs a plan on the current device and stream."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from math import prod
from typing import Any

import numpy as np

from ...kernels.ir.graph import Graph
from ..cpu import loader
from ..cpu.toolchain import CSRC, headers
from ..hashing import digest
from ..plan import Allocation, Code, Grid, Kernel, LibraryProduct, Plan
from . import device
from .device import DeviceArray, Memory, is_device_array
from .grids import MOST_WORDS
from .memory import to_device, to_host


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
    """A `Runner` that also takes CuPy arrays. With `keeps_results`, it returns them; otherwise it waits, and copies."""

    def __init__(self, plan: Plan, keeps_results: bool) -> None:
        self.plan, self.keeps_results = plan, keeps_results
        self._functions = [_function_of(kernel) for kernel in plan.kernels]
        self._written = plan.graph.written_slots
        self._in_memory = self._written.union(*map(_buffers_of, plan.kernels))

    def __call__(self, *inputs: Any) -> tuple[Any, ...]:
        arrays = [self._on_device(slot, value) for slot, value in enumerate(inputs)]
        results = list(map(_allocated, self.plan.results))
        buffers = [None if array is None else array.data for array in (*arrays, *results)]
        if self.plan.workspace_bytes:
            buffers.append(device.allocate(self.plan.workspace_bytes))
        for kernel, function in zip(self.plan.kernels, self._functions, strict=True):
            if isinstance(kernel.launch, LibraryProduct):
                _multiply(kernel.launch, buffers)
            else:
                _launch(function, kernel, buffers, inputs)
        for slot in self._written:
            if arrays[slot] is not inputs[slot]:
                inputs[slot][...] = to_host(arrays[slot])
        return tuple(results if self.keeps_results else map(_downloaded, results, self.plan.results))

    def _on_device(self, slot: int, value: Any) -> DeviceArray | None:
        """None for a number that kernels take among their parameters, and for a slot that they do not use."""
        if is_device_array(value):
            if value.size and value.data.device_id != device.current():
                raise ValueError(f"an array is on device {value.data.device_id}, not the current {device.current()}")
            return value
        if value is None or (slot not in self._in_memory and np.size(value) <= 1):
            return None
        return to_device(np.asarray(value))


def run_on_host(run: Callable[..., tuple[Any, ...]], graph: Graph, *inputs: Any) -> tuple[DeviceArray, ...]:
    """Serves CuPy arrays with a runner that knows only NumPy's, by copying them over the bus and back."""
    copies = [to_host(value) if is_device_array(value) else value for value in inputs]
    results = run(*copies)
    for slot in graph.written_slots:
        if copies[slot] is not inputs[slot]:
            inputs[slot][...] = to_device(copies[slot])
    return tuple(map(to_device, results))


def _function_of(kernel: Kernel) -> Callable[..., None]:
    if not isinstance(kernel.launch, Grid):
        return device.matmul
    return load(kernel.code, len(kernel.parameters) if kernel.launch.is_elementwise else None)


def _buffers_of(kernel: Kernel) -> list[int]:
    """Those that it cannot take as a number."""
    if isinstance(kernel.launch, LibraryProduct):
        return [matrices.buffer for matrices in kernel.launch[1:]]
    return [buffer for _, buffer in kernel.launch.addresses] if kernel.launch else []


def _allocated(allocation: Allocation) -> DeviceArray:
    dtype, shape, strides, _ = allocation
    return device.array_at(device.allocate(prod(shape) * dtype.itemsize), dtype, shape, strides)


def _downloaded(result: DeviceArray, allocation: Allocation) -> np.ndarray[Any, Any]:
    """An array that owns its memory, as a result of NumPy's does."""
    array = np.ndarray(allocation.shape, allocation.dtype, strides=allocation.strides)
    array[...] = to_host(result)
    return array


def _multiply(call: LibraryProduct, buffers: Sequence[Memory]) -> None:
    stacks = (call.left, call.right, call.out)
    device.matmul(*(device.array_at(buffers[m.buffer] + m.offset, call.dtype, m.shape, m.strides) for m in stacks))


def _launch(function: Callable[..., None], kernel: Kernel, buffers: Sequence[Memory], inputs: Sequence[Any]) -> None:
    grid = kernel.launch
    assert isinstance(grid, Grid)
    words = np.array(kernel.parameters, np.int64)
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
        function(*words, size=kernel.tasks)
        return
    parameters = device.upload(words) if len(words) > MOST_WORDS else words.view(_record(len(words)))
    arguments = (parameters, np.int64(kernel.tasks), np.int32(kernel.scratch_bytes))
    function((grid.blocks,), (grid.lanes, grid.teams), arguments, shared_mem=grid.teams * kernel.scratch_bytes)


@cache
def _record(count: int) -> np.dtype[Any]:
    return np.dtype([("words", np.int64, (count,))])
