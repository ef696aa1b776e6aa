"""Looking at, and emptying, the caches of compiled code."""

from __future__ import annotations

from ...backends import runner
from ...backends.cpu import loader
from ..config import current
from ..python import forget_tapes


def cache_info() -> loader.CacheInfo:
    """`.compiles` and `.disk_hits` in this process, and `.bytes_on_disk` in the cache folder in force."""
    return loader.cache_info(current().cache_dir)


def clear_cache() -> None:
    """Empties the cache folder in force, and forgets the plans and kernels in memory."""
    forget_tapes()
    runner.clear(current().cache_dir)
