"""Lays out what csrc/waves.h must know of a wave: where in memory each band of each launch lies."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from ...kernels.ir.lengths import example, is_surely
from ...kernels.ir.nest import Nest
from ...kernels.schedule.waves import Footprint, band_rows, footprints, is_sweep
from ..plan import Kernel, Wave

PLACES = 1 << 24  # from an array's first row to its last, as in csrc/runtime.h
BANDS_PER_SWEEP = 16  # in a slab, so that few are put off at its ends


def wave_of(
    launches: range, nests: Sequence[Nest], kernels: Sequence[Kernel], temporaries: Mapping[int, int], workspace: int
) -> Wave:
    """`temporaries` has the offset of each in a `workspace` of so many bytes. Other buffers share no memory."""
    members = [(footprints(nests[k]), (*nests[k].extents, 1)[0]) for k in launches]
    extents = _extents(members)
    written = {each.buffer for found, _ in members for each in found if each.is_written}
    origins, size = dict(temporaries), workspace
    for buffer in sorted(written - temporaries.keys()):  # as if they came after the workspace
        start, stop = min(start for start, _ in extents[buffer]), max(stop for _, stop in extents[buffer])
        origins[buffer], size = size - start, size + stop - start
    bounds = {buffer: _hull(each) for buffer, each in extents.items()}
    words: list[int] = []
    for k, (found, rows) in zip(launches, members, strict=True):
        shared = [each for each in found if each.buffer in origins]
        words += [rows if is_surely(kernels[k].tasks, 1) else band_rows(nests[k]), rows]
        words += [*_places(found, rows, bounds), len(shared)]
        for buffer, start, stop, pitch, is_written in shared:
            words += [origins[buffer] + start, origins[buffer] + stop, pitch, int(is_written)]
    bands = [example(kernels[k].tasks) for k in launches if is_sweep(nests[k])]
    return Wave(launches, (size, max(bands) // (BANDS_PER_SWEEP * len(bands)), *words))


def _extents(members: Iterable[tuple[list[Footprint], int]]) -> dict[int, dict[tuple[int, int], None]]:
    """For each buffer, the stretches of bytes that are touched."""
    extents: defaultdict[int, dict[tuple[int, int], None]] = defaultdict(dict)
    for found, rows in members:
        for buffer, start, stop, pitch, _ in found:
            reach = pitch * (rows - 1)
            extents[buffer][start + min(reach, 0), stop + max(reach, 0)] = None
    return extents


def _hull(stretches: Iterable[tuple[int, int]]) -> range:
    ends = [example(end) for stretch in stretches for end in stretch]
    return range(min(ends), max(ends))


def _places(found: list[Footprint], rows: int, bounds: Mapping[int, range]) -> list[int]:
    """How far through its largest array a launch starts and ends. An array that it writes counts for more."""
    main = max(found, key=lambda each: len(bounds[each.buffer]) * (1 + each.is_written))
    first, whole = example(main.start), bounds[main.buffer]
    return [(at - whole.start) * PLACES // len(whole) for at in (first, first + example(main.pitch * (rows - 1)))]
