"""Lays an acyclic graph out in rows, from top to bottom. It knows only boxes and the links between them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from itertools import accumulate, pairwise
from statistics import fmean
from typing import NamedTuple, TypeAlias

SWEEPS = 7
CENTRING = 0.85  # draws each box towards the middle, or a long chain would drift sideways


class BoxSize(NamedTuple):
    width: float
    height: float


class Point(NamedTuple):
    x: float
    y: float


class End(NamedTuple):
    """A place on a box's upper or lower edge, `shift` to the right of its middle."""

    box: Hashable
    shift: float = 0


class Link(NamedTuple):
    source: End
    target: End


class Drop(NamedTuple):
    """The vertical stretch of a link within one row."""

    x: float
    top: float
    bottom: float


class Layout(NamedTuple):
    size: BoxSize
    corners: dict[Hashable, Point]  # upper left
    routes: list[list[Drop]]  # for each link


class _Passage(NamedTuple):
    """Room in a row for all the links that pass through it from one source."""

    source: End
    row: int


_Pulls: TypeAlias = dict[Hashable, list[End]]  # a box would like its middle to be at these places


def lay_out(
    sizes: Mapping[Hashable, BoxSize],
    links: Sequence[Link],
    gap: BoxSize,
    first: Collection[Hashable] = (),
    last: Collection[Hashable] = (),
) -> Layout:
    """Sources come before their targets in `sizes`. The first and the last row hold only `first` and `last`."""
    row_of = _rows(sizes, links, first, last)
    depth = max(row for box, row in row_of.items() if box not in last) + 2
    row_of |= dict.fromkeys(last, depth - 1)
    chains = [
        [source, *(End(_Passage(source, row)) for row in range(row_of[source.box] + 1, row_of[target.box])), target]
        for source, target in links
    ]
    passages = [end.box for chain in chains for end in chain if isinstance(end.box, _Passage)]
    row_of |= {passage: passage.row for passage in passages}
    sizes = {**sizes, **dict.fromkeys(passages, BoxSize(0, 0))}
    rows: list[list[Hashable]] = [[] for _ in range(depth)]
    for box, row in row_of.items():
        rows[row].append(box)

    middles = _middles(rows, sizes, chains, gap.width)
    heights = [max((sizes[box].height for box in row), default=0) for row in rows]
    tops = list(accumulate((height + gap.height for height in heights), initial=0.0))

    def drop(end: End) -> Drop:
        row = row_of[end.box]
        return Drop(middles[end.box] + end.shift, tops[row], tops[row] + heights[row])

    def route(chain: list[End]) -> list[Drop]:
        start, *between, stop = map(drop, chain)
        start = start._replace(top=start.top + sizes[chain[0].box].height)
        return [start, *between, stop._replace(bottom=stop.top)]

    corners = {box: Point(middles[box] - size.width / 2, tops[row_of[box]]) for box, size in sizes.items()}
    width = max(corners[box].x + size.width for box, size in sizes.items())
    return Layout(BoxSize(width, tops[-1] - gap.height), corners, list(map(route, chains)))


def _rows(
    boxes: Collection[Hashable], links: Sequence[Link], first: Collection[Hashable], last: Collection[Hashable]
) -> dict[Hashable, int]:
    """Each box as high as it can stand, and then lowered to just above its nearest target, for short links."""
    targets = defaultdict(list)
    for source, target in links:
        if target.box not in last:
            targets[source.box].append(target.box)
    rows = {box: int(box not in first) for box in boxes}
    for box in boxes:
        for below in targets[box]:
            rows[below] = max(rows[below], rows[box] + 1)
    for box in reversed(rows):
        if targets[box] and box not in first:
            rows[box] = min(rows[below] for below in targets[box]) - 1
    return rows


def _middles(
    rows: list[list[Hashable]], sizes: Mapping[Hashable, BoxSize], chains: list[list[End]], gap: float
) -> dict[Hashable, float]:
    """Sweeps up and down, moving each box towards what it is linked to in the row just placed."""
    upwards: _Pulls = defaultdict(list)
    downwards: _Pulls = defaultdict(list)
    for upper, lower in dict.fromkeys(pair for chain in chains for pair in pairwise(chain)):
        upwards[lower.box].append(End(upper.box, upper.shift - lower.shift))
        downwards[upper.box].append(End(lower.box, lower.shift - upper.shift))
    middles = dict.fromkeys(sizes, 0.0)
    for sweep in range(SWEEPS):
        order, pulls = (rows, upwards) if sweep % 2 else (rows[::-1], downwards)
        for row in order:
            wishes = {box: fmean(middles[end.box] + end.shift for end in pulls[box] or [End(box)]) for box in row}
            row.sort(key=wishes.__getitem__)
            spread = _spread([CENTRING * wishes[box] for box in row], [sizes[box].width + gap for box in row])
            middles.update(zip(row, spread, strict=True))
    left = min(middles[box] - size.width / 2 for box, size in sizes.items())
    return {box: middle - left for box, middle in middles.items()}


def _spread(wishes: list[float], widths: list[float]) -> list[float]:
    """The middles nearest to `wishes` at which no boxes overlap: boxes that push each other move as one block."""
    packed = list(accumulate(((a + b) / 2 for a, b in pairwise(widths)), initial=0.0))
    blocks: list[list[float]] = []
    for wish, place in zip(wishes, packed, strict=False):
        blocks.append([wish - place])
        while len(blocks) > 1 and fmean(blocks[-2]) > fmean(blocks[-1]):
            blocks[-2:] = [blocks[-2] + blocks[-1]]
    moves = [move for block in blocks for move in [fmean(block)] * len(block)]
    return [place + move for place, move in zip(packed, moves, strict=False)]
