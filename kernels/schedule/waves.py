"""Finds the runs of launches that can take a band of rows through all their steps while it is in cache.

Such a run is a *wave*. Its kernels are the usual ones, with a band for a task, so the bits are the same. csrc/waves.h
orders the tasks by the bytes that they touch. The choices here are about speed alone, so they go by the examples.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from ..ir.lengths import example
from ..ir.nest import Nest, TermKind, free_loops
from .roles import Role

BAND_BYTES = 1 << 16  # of the widest array, unless one row is longer
LARGE_BYTES = 1 << 20  # a smaller array stays in the cores' own caches anyway
WAVE_BYTES = 5 << 20  # of a wave's largest array: on less, whole sweeps through the shared cache are quicker
FEWEST_BANDS = 16
FEWEST_SWEEPS = 3  # launches over large arrays, in a wave
MOST_BYTES_IN_FLIGHT = 4 << 20  # of one band for each sweep
MOST_BYTES = 4 << 30  # of all the sweeps: Ctrl-C waits for the end of a wave

_ELEMENTWISE = (TermKind.CONSTANT, TermKind.INDEX, TermKind.LOAD, TermKind.APPLY, TermKind.STORE)


class Footprint(NamedTuple):
    """Row `i` of a nest, a step of its outermost loop, keeps to the bytes from `start` to `stop`, plus `i * pitch`."""

    buffer: int
    start: int
    stop: int
    pitch: int
    is_written: bool


def waves_of(nests: Sequence[Nest]) -> list[range]:
    """The positions of each wave's nests."""
    if not _is_worth_a_wave(nests):
        return []
    runs = (list(run) for may_join, run in groupby(range(len(nests)), lambda k: _may_join(nests[k])) if may_join)
    waves = (wave for run in runs for wave in _in_even_parts(nests, run))
    return [wave for wave in waves if _is_worth_a_wave([nests[k] for k in wave])]


def _is_worth_a_wave(nests: Sequence[Nest]) -> bool:
    sweeps = list(filter(is_sweep, nests))
    return len(sweeps) >= FEWEST_SWEEPS and max(map(_bytes, sweeps)) >= WAVE_BYTES


def _in_even_parts(nests: Sequence[Nest], run: list[int]) -> Iterator[range]:
    sweeps = [k for k in run if is_sweep(nests[k])]
    in_flight = sum(band_rows(nests[k]) * _pitch(nests[k]) for k in sweeps)
    total = sum(_bytes(nests[k]) for k in sweeps)
    parts = min(1 + max(in_flight // MOST_BYTES_IN_FLIGHT, total // MOST_BYTES), len(sweeps))
    starts = [sweeps[len(sweeps) * part // parts] for part in range(parts)]
    return map(range, starts, [*starts[1:], run[-1] + 1])


def _bytes(nest: Nest) -> int:
    return max(example(nest.size(range(len(nest.extents)))) * nest.terms[k].dtype.itemsize for k in nest.stores)


def is_sweep(nest: Nest) -> bool:
    return bool(nest.stores) and _bytes(nest) >= LARGE_BYTES


def _pitch(nest: Nest) -> int:
    """The most bytes between two rows of an array."""
    pitches = (abs(example(a.strides[0])) * term.dtype.itemsize for term in nest.terms for a in term.accesses)
    return max(pitches) if nest.extents else 0


def band_rows(nest: Nest) -> int:
    return max(BAND_BYTES // max(_pitch(nest), 1), 1)


def band_tiles(nest: Nest, roles: Sequence[Role]) -> list[int]:
    """How much of each loop a task takes."""
    return [band_rows(nest) if not loop and Role.BLOCK in roles[0] else n for loop, n in enumerate(nest.extents)]


def _may_join(nest: Nest) -> bool:
    """Whether it is elementwise, and has many bands that each keep to their own rows, or is too small to matter."""
    if any(term.kind not in _ELEMENTWISE for term in nest.terms) or any(nest.tiles):
        return False
    free = free_loops(nest.terms)
    if any(len(free[k]) < len(nest.extents) for k in nest.stores):
        return False
    room = 8 * max(_pitch(nest), BAND_BYTES)
    if any(example(each.stop - each.start) > room for each in footprints(nest)):
        return False
    return not is_sweep(nest) or (0 not in nest.unrolled and example(nest.extents[0]) >= FEWEST_BANDS * band_rows(nest))


def footprints(nest: Nest) -> list[Footprint]:
    """They cover all that an elementwise nest loads and stores, for any lengths that meet what is assumed here."""
    offsets: defaultdict[tuple[int, tuple[int, ...], int, bool], list[int]] = defaultdict(list)
    for term in nest.terms:
        if term.kind in (TermKind.LOAD, TermKind.STORE):
            buffer, offset, strides, _ = term.accesses[0]
            offsets[buffer, strides, term.dtype.itemsize, term.kind is TermKind.STORE].append(offset)
    found = []
    for (buffer, strides, size, is_written), starts in offsets.items():
        reaches = [stride * (extent - 1) for stride, extent in zip(strides[1:], nest.extents[1:], strict=True)]
        back, forth = sum(min(reach, 0) for reach in reaches), sum(max(reach, 0) for reach in reaches)
        pitch = strides[0] * size if strides else 0
        for near in _clusters(starts, max(abs(example(pitch)), BAND_BYTES) // size):
            found.append(
                Footprint(buffer, (min(near) + back) * size, (max(near) + forth + 1) * size, pitch, is_written)
            )
    return found


def _clusters(offsets: list[int], gap: int) -> list[list[int]]:
    """On a torus the first row reads the last, and must not be taken to read all those in between."""
    clusters: list[list[int]] = []
    for offset in sorted(offsets, key=example):
        if not clusters or example(offset - clusters[-1][-1]) > gap:
            clusters.append([])
        clusters[-1].append(offset)
    return clusters
