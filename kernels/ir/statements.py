"""The statement tree: a kernel with every decision made, which a printer only has to spell.

Every value is a vector of the kernel's lanes. Integers that steer loops and addresses are plain C text, made
only of the kernel's own names.
"""

from __future__ import annotations

from typing import Literal, NamedTuple, TypeAlias

from .graph import DType


class Apply(NamedTuple):
    """A row of the op table, on named values."""

    op: str
    dtypes: tuple[DType, ...]
    dtype: DType
    args: tuple[str, ...]


class Primitive(NamedTuple):
    """A function of the headers that touches memory or moves values between lanes."""

    name: str
    dtype: DType
    args: tuple[str, ...]


Value: TypeAlias = str | Apply | Primitive


class Let(NamedTuple):
    name: str
    dtype: DType
    value: Value
    mutable: bool = False


class Assign(NamedTuple):
    name: str
    value: Value


class Integer(NamedTuple):
    name: str
    value: str | Primitive


class Pointer(NamedTuple):
    """To elements of `dtype`, `offset` of them past `base`."""

    name: str
    dtype: DType
    base: str
    offset: str
    mutable: bool


class Vectors(NamedTuple):
    """An array of `length` vectors, in registers."""

    name: str
    dtype: DType
    length: int


class Stash(NamedTuple):
    """An array of vectors in scratch. Each starts `pitch` elements after the last, which matters only on a GPU."""

    name: str
    dtype: DType
    address: str
    pitch: int


class Barrier(NamedTuple):
    """No lane goes on until all have come this far, and each then sees what the others have written."""


class For(NamedTuple):
    name: str
    start: str
    stop: str
    step: int
    body: tuple[Statement, ...]
    unroll: int = 0  # the trips that a GPU's compiler is to write out; 0 leaves that to it


class If(NamedTuple):
    condition: Value
    body: tuple[Statement, ...]


class Break(NamedTuple):
    """Leaves the innermost loop."""


class Multiply(NamedTuple):
    """One tile of a matrix product; see product.h, in csrc/cpu and csrc/cuda."""

    dtype: DType
    args: tuple[str, ...]


Statement: TypeAlias = (
    Let | Assign | Integer | Pointer | Vectors | Stash | Barrier | For | If | Break | Primitive | Multiply
)


class Parameter(NamedTuple):
    """What one of a kernel's parameters holds."""

    kind: Literal[
        "extent", "tile", "tiles", "buffer", "offset", "stride", "tile stride", "constant", "bits", "kept", "scalar"
    ]
    term: int = 0  # or which of the function's `kept`
    access: int = 0  # or which eight bytes of a constant
    loop: int = 0
    bits: bytes = b""


class Kept(NamedTuple):
    """Scratch in which one pass over `loop` leaves a term for a later one. With no loop, it is one tile."""

    loop: int | None
    step: int  # the positions of the loop that one vector holds
    bytes_per_step: int


class KernelFunction(NamedTuple):
    body: tuple[Statement, ...]
    lanes: int
    parameters: tuple[Parameter, ...]
    kept: tuple[Kept, ...]
    steps: tuple[int, ...]  # for each loop, the positions that one trip takes
    transposed: tuple[int, ...]  # the loops that tiles are transposed over
