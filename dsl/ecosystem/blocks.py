"""Steps on Dask arrays, gathered into specs that run on each block."""

from __future__ import annotations

import pickle
from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import accumulate, pairwise
from typing import Any, TypeAlias

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph

from ...kernels.ir.graph import Axes, walk
from ..array import NotCompiled
from ..config import config
from ..spec.expr import Expr, arg
from ..spec.kernel_spec import KernelSpec, kernel

LONGEST_RUN = 200  # steps, one after another, in one kernel
MOST_REPEATS = 3  # kernels that compute the same step, before it gets blocks of its own

# For each axis of an array, the axis of its user that it runs along; or None, if each block of the user takes it whole.
Places: TypeAlias = tuple[int | None, ...]
Use: TypeAlias = tuple["Lazy", Places]


class Lazy:
    """`function` of the blocks of `uses`, or with no function a real Dask array. `array` is set once it is one."""

    def __init__(self, twin: Any, function: Any = None, uses: Sequence[Use] = ()) -> None:
        self.twin, self.function, self.uses = twin, function, uses
        self.array = None if function else twin
        self.run: int = 1 + max((lazy.run for lazy, _ in uses if lazy.array is None), default=0)
        self.repeats = 0
        if self.run >= LONGEST_RUN:
            computed(self)


def mapped(function: Callable[..., Any], operands: Sequence[Any]) -> Lazy:
    """An elementwise function of arrays, which broadcast, and constants."""
    arrays = [operand for operand in operands if type(operand) is Lazy]
    constants = [Lazy if type(operand) is Lazy else operand for operand in operands]

    def call(*values: Any) -> Any:
        remaining = iter(values)
        return function(*(next(remaining) if constant is Lazy else constant for constant in constants))

    twin = call(*(array.twin for array in arrays))
    with np.errstate(all="ignore"):
        if type(twin) is not da.Array or twin.dtype != call(*(np.ones(1, x.twin.dtype) for x in arrays)).dtype:
            raise NotCompiled
    return Lazy(twin, call, [(array, _broadcast(array.twin.shape, twin.shape)) for array in arrays])


def _broadcast(shape: tuple[int, ...], wider: tuple[int, ...]) -> Places:
    return tuple(axis if length == wider[axis] else None for axis, length in enumerate(shape, len(wider) - len(shape)))


def rearranged(function: Callable[[Any], Any], operand: Lazy) -> Lazy:
    """A view that only reorders axes, or adds ones of length 1."""
    twin, marks = function(operand.twin), tuple(range(2, operand.twin.ndim + 2))
    moved = function(np.broadcast_to(0, marks)).shape
    return Lazy(twin, function, [(operand, tuple(map(moved.index, marks)))])


def computed(lazy: Lazy) -> Any:
    """The Dask array of `lazy`. Later kernels read it, and do not repeat its steps."""
    if lazy.array is None:
        expression, leaves = _expression(lazy, may_cut=False)
        lazy.array = lazy.twin = _on_blocks(expression, leaves, lazy.twin, lazy.twin.chunks, lazy.twin.dtype)
        lazy.uses = ()
    return lazy.array


def partials(operand: Lazy, axes: Axes, function: Callable[[Expr], Expr], dtype: Any, rows: int = 0) -> Any:
    """`function` leaves of each block a length of 1 on `axes`. With `rows`, it stacks so many such results."""
    expression, leaves = _expression(operand, may_cut=True)
    chunks = [(1,) * len(lengths) if axis in axes else lengths for axis, lengths in enumerate(operand.twin.chunks)]
    return _on_blocks(function(expression), leaves, operand.twin, [(rows,), *chunks] if rows else chunks, dtype)


def _expression(root: Lazy, may_cut: bool) -> tuple[Expr, dict[Use, Expr]]:
    """One block of `root`, and the argument that stands for each use of a real array, placed on the root's axes."""
    whole = tuple(axis if count > 1 else None for axis, count in enumerate(root.twin.numblocks))

    def operands(use: Use) -> list[Use]:
        lazy, places = use
        return [(operand, tuple(None if k is None else places[k] for k in inner)) for operand, inner in lazy.uses]

    def fused_operands(use: Use) -> list[Use]:
        lazy, places = use
        is_reduction = any(operand.twin.size > lazy.twin.size for operand, _ in lazy.uses)
        is_shared = not {*whole} <= {*places, None}  # by several blocks of the root, each of which would repeat it
        if (is_reduction and is_shared) or (may_cut and lazy.repeats >= MOST_REPEATS):
            computed(lazy)
        return operands(use)

    expressions: dict[Use, Expr] = {}
    leaves: dict[Use, Expr] = {}
    for use in walk([(root, whole)], fused_operands):
        lazy = use[0]
        if lazy.array is None:
            lazy.repeats += 1
            expressions[use] = lazy.function(*map(expressions.get, operands(use)))
        else:
            expressions[use] = leaves[use] = arg(f"x{len(leaves)}")
    return expressions[root, whole], leaves


def _on_blocks(expression: Expr, leaves: dict[Use, Expr], frame: Any, chunks: Sequence[Any], dtype: Any) -> Any:
    """A task for each block of `frame`. It slices the blocks that it reads, which spares Dask a rechunk."""
    spec = pickle.dumps(kernel(expression, list(leaves.values())))
    readers = [_Reader(lazy.array, places, frame.chunks) for lazy, places in leaves]
    name = "numfuse-" + tokenize(spec, config.fuse, frame.chunks, [(r.array.name, r.places) for r in readers])
    run, stacking, tasks = partial(_run, spec, config.fuse), (0,) * (len(chunks) - frame.ndim), {}
    for block in np.ndindex(frame.numblocks):
        keys, windows = zip(*(reader.locate(block) for reader in readers), strict=True)
        tasks[name, *stacking, *block] = (partial(run, windows), *keys)
    graph = HighLevelGraph.from_collections(name, tasks, [reader.array for reader in readers])
    return da.Array(graph, name, tuple(chunks), meta=np.empty((0,) * len(chunks), dtype))


class _Reader:
    """Finds the part of `array` that a block of the frame needs."""

    def __init__(self, array: Any, places: Places, frame_chunks: Sequence[Sequence[int]]) -> None:
        wanted = [(size,) if k is None else frame_chunks[k] for size, k in zip(array.shape, places, strict=True)]
        is_finer = (
            {*accumulate(ours)} <= {*accumulate(theirs)} for ours, theirs in zip(array.chunks, wanted, strict=True)
        )
        self.array = array if all(is_finer) else array.rechunk(tuple(wanted))
        self.places = places
        self._parts = list(map(_parts, self.array.chunks, wanted))

    def locate(self, block: tuple[int, ...]) -> tuple[tuple[Any, ...], tuple[slice, ...]]:
        """The key of a block of the array, and a window on it."""
        found = [parts[0 if k is None else block[k]] for parts, k in zip(self._parts, self.places, strict=True)]
        return (self.array.name, *(number for number, _ in found)), tuple(window for _, window in found)


def _parts(lengths: Sequence[int], finer: Sequence[int]) -> list[tuple[int, slice]]:
    """For each of the `finer` chunks of an axis, the chunk that holds it, and where."""
    starts, parts = [0, *accumulate(lengths)], []
    for start, stop in pairwise([0, *accumulate(finer)]):
        number = bisect_right(starts, start) - 1
        parts.append((number, slice(start - starts[number], stop - starts[number])))
    return parts


# On the workers


@lru_cache(maxsize=256)
def _spec(pickled: bytes) -> KernelSpec:
    """Each task brings its own copy of the spec, and all are to share one warm path."""
    spec: KernelSpec = pickle.loads(pickled)
    return spec


def _run(pickled: bytes, fuse: bool, windows: Sequence[tuple[slice, ...]], *blocks: Any) -> Any:
    parts = [block[window] if window else block for block, window in zip(blocks, windows, strict=True)]
    with config(threads=1, fuse=fuse):  # Dask's scheduler fills the cores
        return _spec(pickled)(*parts)
