"""The one way in which a value is written into a traced array."""

from __future__ import annotations

from ...kernels.ir import regions
from ...kernels.ir.graph import Map, Node, Shape, cast, fits
from ...kernels.ir.lengths import example, has_surely, is_surely
from . import primitives
from .arrays import Traced
from .windows import is_same


def assign(target: Traced, value: Traced, mask: Traced | None = None) -> None:
    """`target[...] = value`, at the places where `mask` holds if there is one. It casts without asking."""
    storage, window = target._storage, target._window
    if value._storage is storage and is_same(value._window, window):
        return
    if not is_surely(value.shape, window.shape):
        value = fitted(value, window.shape)
    if primitives.drops_imaginary(value.dtype, dtype := primitives.native(target.dtype)):
        value = primitives.as_traced(value, dtype)
    if has_surely(window.shape, 0):
        return
    storage.check_writable(window)
    node: Node = cast(primitives.node_of(value), dtype)
    if mask is not None:
        node = Map("where", dtype, primitives.node_of(mask), node, storage.read(window))
    storage.write(window, node)


def fitted(value: Traced, shape: Shape) -> Traced:
    """Assignment drops leading axes of length 1, and otherwise broadcasts."""
    extra = max(value.ndim - len(shape), 0)
    wanted = (1,) * extra + shape
    if not all(map(fits, reversed(value.shape), reversed(wanted))):
        source, target = spelled(value.shape), spelled(shape)
        raise ValueError(f"could not broadcast input array from shape {source} into shape {target}")
    if not extra:
        return value
    kept = regions.arrangement(value.shape[extra:], [None] * extra + list(range(len(shape))))
    return primitives.wrap(regions.view(primitives.node_of(value), kept))


def spelled(shape: Shape) -> str:
    """As NumPy's errors have it."""
    return str(tuple(map(example, shape))).replace(" ", "")
