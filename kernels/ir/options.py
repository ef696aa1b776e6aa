"""The one immutable value that steers planning and running."""

from __future__ import annotations

from typing import Literal, NamedTuple

Backend = Literal["auto", "c", "cuda", "numpy"]


class Options(NamedTuple):
    backend: Backend = "auto"
    threads: int | None = None  # None: as many as the process may use
    fuse: bool = True
    reorder_matmul: bool = True
    unroll_linalg: bool = True
    strict: bool = False
    cache_dir: str | None = None  # None: the user's cache folder
