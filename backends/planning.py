"""Makes a plan: code for each nest, shared by size class, and the numbers that this set of shapes gives it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from ..kernels.choice import best_schedule
from ..kernels.costs import WAKE_CYCLES
from ..kernels.drawing import draw
from ..kernels.graph import Graph
from ..kernels.lowering import lower
from ..kernels.nest import Nest, flops
from ..kernels.options import Options
from ..kernels.outline import outline_of
from ..kernels.pipeline import nests_of, optimise
from ..kernels.placement import Step, share_workspace
from ..kernels.regions import dense_strides
from ..kernels.statements import Function, Word
from ..kernels.target import Target
from ..kernels.tiling import task_count, task_tiles, with_scratch
from .machine import host
from .plan import Allocation, Code, Kernel, Plan
from .printer import print_function

MOST_BAKED_VARIANTS = 2


class Homes(NamedTuple):
    """Where the planner's buffers end up: a number among the plan's buffers, and a byte offset."""

    numbers: Mapping[int, int]
    offsets: Mapping[int, int]


def make_plan(graph: Graph, options: Options, target: Target | None = None) -> Plan:
    target = target or Target(
        host().vector_bytes, host().registers, has_fma=host().name in ("avx2", "avx512", "aarch64")
    )
    optimised, notes = optimise(graph, options, target)
    fused, steps, results, buffers = nests_of(optimised, options, target)
    temporaries = {k: size for k, size in enumerate(buffers.sizes, buffers.first) if k not in results}
    offsets, workspace_bytes = share_workspace([step.nest for step in steps], temporaries)
    numbers = dict.fromkeys(temporaries, graph.slots + len(results))
    homes = Homes(numbers | {buffer: number for number, buffer in enumerate(results, graph.slots)}, offsets)
    kernels = tuple(make_kernel(step, homes, target) for step in steps)
    allocations = tuple(
        Allocation(node.dtype, node.shape, tuple(s * node.dtype.itemsize for s in dense_strides(node.shape, order)))
        for node, order in optimised.results
    )
    work = sum(flops(step.nest) for step in steps)
    return Plan(graph, optimised, kernels, allocations, workspace_bytes, work, tuple(notes), fused)


def make_kernel(step: Step, homes: Homes, target: Target) -> Kernel:
    nest, scratch_bytes = with_scratch(step.nest)
    outline = outline_of(nest)
    choice = best_schedule(outline, target)
    function, code, drawing = _generate(outline, target, _may_bake(outline, choice.shape.short))
    tiles = task_tiles(nest, choice.schedule.roles, function.steps, choice.work, function.transposed)
    kept = {}
    for term, loop, positions, size in function.kept:
        kept[term], scratch_bytes = scratch_bytes, scratch_bytes + -(-size * (tiles[loop] // positions + 1) // 64) * 64
    parameters = tuple(_value(word, nest, tiles, homes, kept) for word in function.words)
    tasks = task_count(nest, tiles)
    threaded = tasks > 1 and choice.work > 2 * WAKE_CYCLES
    return Kernel(
        code, parameters, tasks, threaded, scratch_bytes, drawing.format(*nest.extents), step.reason, step.nodes
    )


@lru_cache(maxsize=4096)
def _generate(outline: Nest, target: Target, bake: bool) -> tuple[Function, Code, str]:
    shape = best_schedule(outline, target).shape
    function = lower(outline, shape, bake)
    unrolled = outline.unrolled | shape.short if bake else outline.unrolled
    return function._replace(body=()), print_function(function, target), draw(outline, shape.roles, unrolled)


def _may_bake(outline: Nest, short: frozenset[int]) -> bool:
    """Short lengths are baked in until the same kernel has been seen with several. The result's bits are the same."""
    if not short:
        return False
    lengths = tuple(outline.extents[loop] for loop in sorted(short))
    baked = _baked_lengths(tuple(term[:5] for term in outline.terms))
    if len(baked) < MOST_BAKED_VARIANTS:
        baked.add(lengths)
    return lengths in baked


@lru_cache(maxsize=4096)
def _baked_lengths(_terms: object) -> set[tuple[int, ...]]:
    return set()


def _value(word: Word, nest: Nest, tiles: Sequence[int], homes: Homes, kept: Mapping[int, int]) -> int:
    term = nest.terms[word.term]
    match word.kind:
        case "extent":
            return nest.extents[word.loop]
        case "tile":
            return tiles[word.loop]
        case "tiles":
            return -(-nest.extents[word.loop] // tiles[word.loop])
        case "kept":
            return kept[word.term]
        case "constant" | "bits":
            bits = (word.bits or term.bits)[8 * word.access :][:8]
            return int.from_bytes(bits.ljust(8, b"\0"), "little", signed=True)
    place = term.accesses[word.access]
    match word.kind:
        case "buffer":
            return homes.numbers.get(place.buffer, place.buffer)
        case "offset":
            return place.offset + homes.offsets.get(place.buffer, 0) // term.dtype.itemsize
        case "stride":
            return place.strides[word.loop]
        case "tile stride":
            return place.tile_strides[word.loop]
