"""Makes a plan: code for each nest, shared by size class, and the numbers that this set of shapes gives it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from ..kernels.fuse.placement import Launch, share_workspace
from ..kernels.ir.graph import Graph, Result, Shape
from ..kernels.ir.lengths import Length, example, is_surely, is_symbolic, rounded_up, steps_in
from ..kernels.ir.library import is_library_call
from ..kernels.ir.nest import WRITES, Nest, flops
from ..kernels.ir.options import Options
from ..kernels.ir.regions import dense_strides
from ..kernels.ir.statements import Kept, KernelFunction, Parameter
from ..kernels.ir.target import GPU, Target, scratch_room
from ..kernels.lower.loop_text import draw
from ..kernels.lower.loops import lower
from ..kernels.pipeline import nests_of, optimise
from ..kernels.schedule.choice import best_schedule
from ..kernels.schedule.costs import WAKE_CYCLES
from ..kernels.schedule.gpu.eviction import is_for_library
from ..kernels.schedule.outline import outline_of
from ..kernels.schedule.tiling import task_count, task_tiles, with_scratch
from ..kernels.schedule.waves import band_tiles, waves_of
from .codegen.printer import Printer
from .cpu.machine import host
from .cpu.numpy_calls import call_flops, numpy_kernel
from .cpu.waves import wave_of
from .cuda.dialect import CudaPrinter
from .cuda.grids import Licence, grid_of, is_elementwise, licence_of
from .cuda.library import cupy_kernel
from .numpy_internals import blas_name
from .plan import Allocation, Code, Kernel, Plan

MOST_BAKED_VARIANTS = 2


class Homes(NamedTuple):
    """Where the planner's buffers end up: a number among the plan's buffers, and a byte offset."""

    numbers: Mapping[int, int]
    offsets: Mapping[int, int]


def make_plan(graph: Graph, options: Options, target: Target | None = None) -> Plan:
    target = target or (GPU if options.backend == "cuda" else host_target())
    optimised, notes = optimise(graph, options, target)
    fused, steps, results, buffers = nests_of(optimised, options, target)
    zeroed = set() if target.is_gpu else {step.cleared for step in steps}.intersection(results)
    steps = [step for step in steps if step.cleared not in zeroed]  # the allocator does that, and touches no page
    temporaries = {k: size for k, size in enumerate(buffers.sizes, buffers.first) if k not in results}
    offsets, workspace_bytes = share_workspace([step.nest for step in steps], temporaries)
    numbers = dict.fromkeys(temporaries, graph.slots + len(results))
    homes = Homes(numbers | {buffer: number for number, buffer in enumerate(results, graph.slots)}, offsets)
    nests = [step.nest for step in steps]
    runs = [] if target.is_gpu else waves_of(nests)
    kernels = tuple(make_kernel(step, homes, target, any(k in run for run in runs)) for k, step in enumerate(steps))
    waves = tuple(wave_of(run, nests, kernels, offsets, workspace_bytes) for run in runs)
    allocations = tuple(map(_allocation, optimised.results, (buffer in zeroed for buffer in results)))
    work = sum(call_flops(step.nest) if is_library_call(step.nest) else example(flops(step.nest)) for step in steps)
    return Plan(graph, optimised, kernels, allocations, workspace_bytes, work, tuple(notes), fused, waves)


def _allocation(result: Result, is_zeroed: bool) -> Allocation:
    node, order = result
    strides = tuple(stride * node.dtype.itemsize for stride in dense_strides(node.shape, order))
    return Allocation(node.dtype, node.shape, strides, is_zeroed)


def host_target() -> Target:
    name, vector_bytes, registers, *_ = host()
    has_fma = name in ("avx2", "avx512", "aarch64")
    # Apple's BLAS has a matrix unit to itself. Where we use no FMA, any BLAS knows the processor better than we do.
    has_faster_blas = blas_name() == "accelerate" if name == "aarch64" else not has_fma and blas_name() is not None
    return Target(vector_bytes, registers, has_fma, has_faster_blas=has_faster_blas)


def make_kernel(step: Launch, homes: Homes, target: Target, is_in_wave: bool = False) -> Kernel:
    if is_library_call(step.nest) or (target.is_gpu and is_for_library(step.nest)):
        return (cupy_kernel if target.is_gpu else numpy_kernel)(step, homes.numbers, homes.offsets)
    nest, tile_bytes = with_scratch(step.nest, target)
    outline = outline_of(nest)
    choice = best_schedule(outline, target)
    baked = _baked(nest, outline, choice.unrolling.short, target)
    licence = licence_of(nest) if target.is_gpu else None
    for frugal in (False, True):
        function, code, drawing = _generate(outline, target, baked, frugal, licence, is_in_wave)
        roles = choice.schedule.roles
        tiles = band_tiles(nest, roles) if is_in_wave else task_tiles(nest, roles, function, choice.work, target)
        *kept, scratch_bytes = accumulate((_kept_bytes(each, tiles) for each in function.kept), initial=tile_bytes)
        if not target.is_gpu or scratch_bytes <= scratch_room(function.lanes):
            break
    parameters = tuple(_value(parameter, nest, tiles, homes, kept) for parameter in function.parameters)
    tasks = task_count(nest, tiles)
    threaded = not is_surely(tasks, 1) and choice.work > 2 * WAKE_CYCLES
    grid = grid_of(outline, function, parameters, tasks, scratch_bytes) if target.is_gpu else None
    schedule = drawing.format(*map(example, nest.extents))
    places = (term.accesses[0] for term in nest.terms if term.kind in WRITES)
    stores_to = frozenset(homes.numbers.get(place.buffer, place.buffer) for place in places)
    return Kernel(code, parameters, tasks, threaded, scratch_bytes, schedule, step.reason, step.nodes, grid, stores_to)


def _kept_bytes(kept: Kept, tiles: Sequence[int]) -> int:
    steps = 1 if kept.loop is None else tiles[kept.loop] // kept.step + 1
    return rounded_up(kept.bytes_per_step * steps, 64)


@lru_cache(maxsize=4096)
def _generate(
    outline: Nest, target: Target, baked: Shape | None, frugal: bool, licence: Licence | None, is_in_wave: bool
) -> tuple[KernelFunction, Code, str]:
    unrolling = best_schedule(outline, target).unrolling._replace(is_frugal=frugal)
    unrolling = unrolling._replace(is_large=False) if is_in_wave else unrolling  # what it stores must stay in cache
    outline, bake = outline._replace(extents=baked or outline.extents), baked is not None
    function = lower(outline, unrolling, bake)
    unrolled = outline.unrolled | unrolling.short if bake else outline.unrolled
    printer = Printer(function, target)
    if licence is not None:
        printer = CudaPrinter(function, is_elementwise(outline, function), licence)
    return function._replace(body=()), printer.code(), draw(outline, unrolling.roles, unrolled)


def _baked(nest: Nest, outline: Nest, short: frozenset[int], target: Target) -> Shape | None:
    """The outline's extents with the true short lengths, if these are to be baked in. The bits are the same.

    They are baked until the same kernel has been seen with several.
    """
    lengths = tuple(nest.extents[loop] for loop in sorted(short))
    if not short or is_symbolic(lengths):
        return None
    baked = _baked_lengths(tuple((*term[:5], term.number) for term in outline.terms), target)
    if len(baked) < MOST_BAKED_VARIANTS:
        baked.add(lengths)
    extents = tuple(nest.extents[loop] if loop in short else n for loop, n in enumerate(outline.extents))
    return extents if lengths in baked else None


@lru_cache(maxsize=4096)
def _baked_lengths(_terms: object, _target: Target) -> set[tuple[int, ...]]:
    return set()


def _value(parameter: Parameter, nest: Nest, tiles: Sequence[int], homes: Homes, kept: Sequence[int]) -> int:
    match parameter.kind:
        case "scalar":
            return 0  # until a launch puts a number there
        case "extent":
            return nest.extents[parameter.loop]
        case "tile":
            return tiles[parameter.loop]
        case "tiles":
            return steps_in(nest.extents[parameter.loop], tiles[parameter.loop])
        case "kept":
            return kept[parameter.term]
        case "constant" | "bits":
            bits = parameter.bits or nest.terms[parameter.term].bits
            if isinstance(bits, Length):
                return bits
            return int.from_bytes(bits[8 * parameter.access :][:8].ljust(8, b"\0"), "little", signed=True)
    term = nest.terms[parameter.term]
    place = term.accesses[parameter.access]
    match parameter.kind:
        case "buffer":
            return homes.numbers.get(place.buffer, place.buffer)
        case "offset":
            return place.offset + homes.offsets.get(place.buffer, 0) // term.dtype.itemsize
        case "stride":
            return place.strides[parameter.loop]
        case "tile stride":
            return place.tile_strides[parameter.loop]
