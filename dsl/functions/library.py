"""How a composite makes a library call: see kernels/ir/library.py."""

from __future__ import annotations

from ...backends.numpy_internals import dtypes_of, inner_loop
from ...kernels.ir.graph import LibraryCall, Node
from ...kernels.ir.library import library_call
from ..array import NotCompiled
from ..array.primitives import fails_if, wrap
from ..array.symbols import LibraryStep
from ..array.trace import current_trace


def called(name: str, *operands: Node, axis: int | None = None, length: int = 0) -> list[Node]:
    """The results of `library_call`. Where it fails, NumPy is left to raise. A compiled loop cannot make one."""
    if current_trace().loop or any(0 in x.shape for x in operands):
        raise NotCompiled
    leave_to_device_library()
    *results, has_failed = library_call(name, operands, axis, length)
    (call,) = has_failed.operands
    assert isinstance(call, LibraryCall)
    if inner_loop(name, dtypes_of(call)) is None:
        raise NotCompiled
    fails_if(wrap(has_failed))
    return results


def leave_to_device_library() -> None:
    """On a GPU, CuPy makes the user's own call sooner than a plan could, so only a transform has it as a node."""
    if (trace := current_trace()).is_for_gpu and not trace.is_whole:
        raise LibraryStep
