"""Where to cut a long trace, so that the chunks of a loop are the same graph and share one plan."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable

from .places import position

CHUNK = 600  # operations; a chunk ends at the first anchor after this many
SURVEY = 600  # operations that are watched to choose an anchor
LONGEST = 4000  # operations; code with no loop in it is cut here


class Chunker:
    """Anchors on a place that the outermost loop passes, and where the fewest arrays are alive."""

    def __init__(self) -> None:
        self.anchor: Hashable = None
        self._visits: Counter[Hashable] = Counter()
        self._alive: dict[Hashable, int] = {}

    def is_due(self, operations: int, count_alive: Callable[[], int]) -> bool:
        """Asked before each operation once a chunk holds `CHUNK` of them."""
        here = position()
        if operations >= LONGEST:
            self.anchor = None
            return True
        if self.anchor is not None:
            return here == self.anchor
        self._visits[here] += 1
        if self._visits[here] == 2:
            self._alive[here] = count_alive()
        if operations >= CHUNK + SURVEY and self._alive:
            rarest = min(self._visits[place] for place in self._alive)
            outermost = [place for place in self._alive if self._visits[place] <= rarest + 1]
            self.anchor = min(outermost, key=self._alive.__getitem__)
            self._visits.clear()
            self._alive.clear()
        return False
