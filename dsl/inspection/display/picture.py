"""Fused groups as SVG. Every colour is the page's text colour or is translucent, so any theme will do."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from html import escape
from itertools import pairwise
from typing import NamedTuple
from unicodedata import east_asian_width

from .groups import Box, Cluster, Stored
from .layers import BoxSize, Drop, End, Layout, Link, Point, lay_out

HUES = ("#2f7bd9", "#c96a12", "#1d9160", "#9358d6", "#d1466f", "#0f8ba1")

LETTER = 7.25  # the width of one at 12px, in the usual monospaced fonts
LONGEST_TITLE = 40
BOX_HEIGHT = 24
PADDING = 22


class _Exit(NamedTuple):
    """Where the value of a box leaves its group."""

    box: Hashable


class _Panel(NamedTuple):
    """A group, drawn."""

    svg: str
    size: BoxSize
    doors: dict[Hashable, float]  # for each `Stored` and `_Exit`: how far it is to the right of the middle


def hue(number: int) -> str:
    return HUES[number % len(HUES)]


def picture(groups: Sequence[Cluster], before: int = 0) -> str:
    """So many kernels come `before` the first group's."""
    groups = [each._replace(kernels=range(before + each.kernels.start, before + each.kernels.stop)) for each in groups]
    entries = [_entries(group) for group in groups]
    stored = dict.fromkeys(value for values in entries for value in values)
    panels = [
        _panel(group, entries[number], [_Exit(value.box) for value in stored if value.group == number], hue(number))
        for number, group in enumerate(groups)
    ]
    links = [
        Link(End(value.group, panels[value.group].doors[_Exit(value.box)]), End(number, panels[number].doors[value]))
        for number, values in enumerate(entries)
        for value in values
    ]
    layout = lay_out(dict(enumerate(panel.size for panel in panels)), links, gap=BoxSize(30, 34))
    through_memory = "".join(_wire(route) + _dot(route[0].x, route[0].top) for route in layout.routes)
    width, height = layout.size.width + 2 * PADDING, layout.size.height - 40
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" aria-label="The graph, with each fused group outlined" '
        f'width="{width:.0f}" height="{height:.0f}" viewBox="{-PADDING} 16 {width:.0f} {height:.0f}" '
        f'style="min-width:{0.7 * width:.0f}px" font-size="12" fill="currentColor">'
        + "".join(_moved(panel.svg, layout.corners[number]) for number, panel in enumerate(panels))
        + f'<g stroke="currentColor" stroke-width="2.5" opacity=".6">{through_memory}</g></svg>'
    )


def _entries(group: Cluster) -> list[Stored]:
    return list(dict.fromkeys(key for box in group.boxes.values() for key in box.operands if isinstance(key, Stored)))


def _panel(group: Cluster, entries: list[Stored], exits: list[_Exit], colour: str) -> _Panel:
    sizes: dict[Hashable, BoxSize] = dict.fromkeys(entries, BoxSize(0, 0))
    sizes |= {key: BoxSize(_width(box), BOX_HEIGHT) for key, box in group.boxes.items()}
    sizes |= dict.fromkeys(exits, BoxSize(0, 0))
    links = [
        Link(End(operand), End(key, _shift(position, len(box.operands), sizes[key].width)))
        for key, box in group.boxes.items()
        for position, operand in enumerate(box.operands)
    ]
    arrows = len(links)
    links += [Link(End(door.box), End(door)) for door in exits]
    layout = lay_out(sizes, links, gap=BoxSize(14, 20), first=entries, last=exits)
    size = BoxSize(layout.size.width + 2 * PADDING, layout.size.height)
    outline = (
        f'<rect class="nf-group" width="{size.width:.0f}" height="{size.height:.0f}" rx="12" '
        f'fill="{colour}" fill-opacity=".07" stroke="{colour}" stroke-width="1.5"/>'
    )
    svg = outline + _badge(group.kernels, colour) + _moved(_contents(group, layout, arrows, colour), Point(PADDING, 0))
    return _Panel(svg, size, {door: layout.corners[door].x - layout.size.width / 2 for door in (*entries, *exits)})


def _shift(position: int, count: int, width: float) -> float:
    """Operands arrive from left to right."""
    return (position - (count - 1) / 2) * min(22, width / (count + 1))


def _contents(group: Cluster, layout: Layout, arrows: int, colour: str) -> str:
    wires = "".join(map(_wire, layout.routes)) + "".join(_arrowhead(route[-1]) for route in layout.routes[:arrows])
    boxes = "".join(_moved(_box(box, colour), layout.corners[key]) for key, box in group.boxes.items())
    return f'<g stroke="currentColor" stroke-width="1.2" opacity=".55">{wires}</g>{boxes}'


def _box(box: Box, colour: str) -> str:
    look = {
        "memory": 'rx="12" fill-opacity=".08" stroke="currentColor" stroke-opacity=".45"',
        "operation": f'rx="5" fill="{colour}" fill-opacity=".2"',
        "summary": f'rx="5" fill="none" stroke="{colour}" stroke-dasharray="4 3"',
    }[box.kind]
    detail = box.detail and f'<tspan opacity=".7" font-weight="400"> {escape(box.detail)}</tspan>'
    return (
        f'<title>{escape(box.tooltip)}</title><rect width="{_width(box):.0f}" height="{BOX_HEIGHT}" {look}/>'
        f'<text x="{_width(box) / 2:.0f}" y="16" text-anchor="middle" '
        f'font-weight="{700 if box.kind == "memory" else 400}">{escape(_clipped(box.title))}{detail}</text>'
    )


def _clipped(title: str) -> str:
    return title if len(title) <= LONGEST_TITLE else f"{title[: LONGEST_TITLE - 1]}…"


def _width(box: Box) -> float:
    text = f"{_clipped(box.title)} {box.detail}".strip()
    return 20 + LETTER * sum(2 if east_asian_width(letter) in "WF" else 1 for letter in text)


def _badge(kernels: range, colour: str) -> str:
    text = "–".join(dict.fromkeys([str(kernels[0] + 1), str(kernels[-1] + 1)]))
    width = 13 + LETTER * len(text)
    return (
        f'<rect x="-8" y="-8" width="{width:.0f}" height="20" rx="10" fill="{colour}"/>'
        f'<text x="{width / 2 - 8:.0f}" y="6" text-anchor="middle" font-weight="700" fill="#fff">{text}</text>'
    )


def _wire(route: Sequence[Drop]) -> str:
    path = f"M{route[0].x:.0f} {route[0].top:.0f}"
    for upper, lower in pairwise(route):
        bend = (upper.bottom + lower.top) / 2
        path += (
            f"V{upper.bottom:.0f}C{upper.x:.0f} {bend:.0f} {lower.x:.0f} {bend - 4:.0f} {lower.x:.0f} {lower.top:.0f}"
        )
    return f'<path fill="none" d="{path}"/>'


def _arrowhead(end: Drop) -> str:
    return f'<path stroke="none" d="M{end.x:.0f} {end.top + 1:.0f}l-3.5-6h7z"/>'


def _dot(x: float, y: float) -> str:
    return f'<circle cx="{x:.0f}" cy="{y:.0f}" r="3"/>'


def _moved(svg: str, corner: Point) -> str:
    return f'<g transform="translate({corner.x:.0f} {corner.y:.0f})">{svg}</g>'
