"""The spots of a function's instructions, and whether the function is the user's."""

from __future__ import annotations

import os
from functools import lru_cache
from types import CodeType
from typing import NamedTuple

from ..array.trail import Spot
from .bytecode.flow import loops_of
from .bytecode.listing import Listing
from .bytecode.reader import listing_of

_PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
_NUMFUSE = tuple(os.path.join(_PACKAGE, folder, "") for folder in ("dsl", "kernels", "backends"))
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


class Spots(NamedTuple):
    by_point: tuple[Spot, ...]  # none for numfuse's own functions
    is_library: bool


def spots_of(code: CodeType) -> Spots:
    return _spots_of(code, id(code))  # equal code objects may differ in their file names


@lru_cache(maxsize=2048)
def _spots_of(code: CodeType, _identity: int) -> Spots:
    listing = listing_of(code)
    points = () if is_numfuses(code) else range(len(listing.instructions))
    return Spots(tuple(Spot(code, point, listing.line(point)) for point in points), is_library(code))


def spot_at(listing: Listing, point: int) -> Spot | None:
    spots = spots_of(listing.code).by_point
    return spots[point] if spots else None


def spot_of_loop(listing: Listing, head: int) -> Spot | None:
    """One on its first line. The head of a `while` may be in its body, since the test is repeated at the end."""
    points = range(head, loops_of(listing).get(head, head) + 1)
    return spot_at(listing, head if listing.instructions[head].action == "advance" else min(points, key=listing.line))


def is_numfuses(code: CodeType) -> bool:
    return code.co_filename.startswith(_NUMFUSE)


def is_library(code: CodeType) -> bool:
    """Whether it is installed, so that the user would not think of changing it."""
    name = code.co_filename
    is_installed = "site-packages" in name or "dist-packages" in name
    return is_installed or name.startswith((*_NUMFUSE, _STANDARD_LIBRARY, "<frozen "))
