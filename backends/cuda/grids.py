"""What a GPU needs to know of a kernel beyond its code: its grid, and which parameters are addresses."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ...kernels.ir.lengths import greatest, least, steps_in
from ...kernels.ir.nest import NOWHERE, WRITES, Access, Nest, TermKind
from ...kernels.ir.statements import KernelFunction
from ...kernels.ir.target import BLOCK_SCRATCH, BLOCK_THREADS, WARP
from ...kernels.schedule.gpu.costs import MULTIPROCESSORS
from ..plan import Grid

MOST_WORDS = 480  # a launch takes 4 KB of parameters; any more go through memory


def is_elementwise(nest: Nest, function: KernelFunction) -> bool:
    """Whether each element is a task on a thread of its own, so that it can be an ElementwiseKernel."""
    is_map = not any(term.loops for term in nest.terms) and not function.kept
    return is_map and function.lanes == 1 and len(function.parameters) <= MOST_WORDS


class Licence(NamedTuple):
    """What a kernel's code may take for granted, beyond its outline."""

    is_narrow: bool  # positions, distances and task numbers fit 32 bits, with room for a last trip that overshoots
    reads_only: bool  # it writes to no buffer that it reads


def licence_of(nest: Nest) -> Licence:
    def reach(place: Access) -> int:
        steps = sum(abs(stride) * extent for stride, extent in zip(place.strides, nest.extents, strict=True))
        return steps + abs(place.offset) * (place.buffer == NOWHERE)

    reaches = [reach(place) for term in nest.terms for place in term.accesses]
    written = {term.accesses[0].buffer for term in nest.terms if term.kind in WRITES}
    read = {place.buffer for term in nest.terms if term.kind is not TermKind.STORE for place in term.accesses}
    return Licence(all(n < 1 << 30 for n in (nest.size(range(len(nest.extents))), *reaches)), written.isdisjoint(read))


def grid_of(nest: Nest, function: KernelFunction, parameters: Sequence[int], tasks: int, scratch_bytes: int) -> Grid:
    lanes = function.lanes
    # Few tasks go in small blocks, so that every multiprocessor gets some.
    spread = greatest(steps_in(tasks, 2 * MULTIPROCESSORS), max(WARP // lanes, 1))
    teams = least(least(BLOCK_THREADS // lanes, spread), BLOCK_SCRATCH // greatest(scratch_bytes, 1))
    words = list(enumerate(function.parameters))
    values = {parameter.term: k for k, parameter in words if parameter.kind == "scalar" and not parameter.access}
    buffers = [(k, parameter.term) for k, parameter in words if parameter.kind == "buffer"]
    addresses = tuple((k, parameters[k]) for k, term in buffers if term not in values)
    scalars = tuple((k, parameters[k], values[term]) for k, term in buffers if term in values)
    return Grid(steps_in(tasks, greatest(teams, 1)), teams, lanes, is_elementwise(nest, function), addresses, scalars)
