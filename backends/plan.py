"""A plan: the kernels that compute a graph, with everything that one set of shapes fixes."""

from __future__ import annotations

from typing import NamedTuple

from ..kernels.ir.graph import DType, Graph, Node, Shape


class Code(NamedTuple):
    """One generated function. It holds no length, stride or scalar that may vary, so many launches share it."""

    name: str  # made from a hash of the function's text
    prelude: tuple[str, ...]  # blocks of preprocessor lines; a file of many functions needs each block once, in order
    function: str
    products: tuple[tuple[str, Code], ...] = ()  # each that it calls, by name, and a function that gives its address

    @property
    def source(self) -> str:
        return "\n".join([*self.prelude, "", self.function])


class Grid(NamedTuple):
    """How a GPU runs a kernel's tasks: each on a team of `lanes` threads, with `teams` of them in a block."""

    blocks: int
    teams: int
    lanes: int
    is_elementwise: bool  # then CuPy chooses the grid
    addresses: tuple[tuple[int, int], ...]  # a parameter, and the buffer whose address it is to hold
    scalars: tuple[tuple[int, int, int], ...]  # the same, and the parameter that takes a host's number instead


class Strided(NamedTuple):
    """An array in a buffer. Offset and strides are in bytes."""

    buffer: int
    offset: int
    dtype: DType
    shape: Shape
    strides: tuple[int, ...]


class CupyCall(NamedTuple):
    """A step that one of CuPy's libraries makes."""

    function: str  # a row of kernels/ir/library.py
    arrays: tuple[Strided, ...]  # its operands and then its results, with their core axes last


class Kernel(NamedTuple):
    """One launch of `code`: `tasks` independent calls, in any order, on any threads."""

    code: Code
    parameters: tuple[int, ...]  # int64 words: buffer numbers, offsets, lengths, strides and the bits of constants
    tasks: int
    threaded: bool  # whether the work repays waking other threads
    scratch_bytes: int  # private to a running task
    schedule: str  # the loop tree, with each loop's role
    reason: str  # why the kernel ends where it does
    nodes: frozenset[Node] = frozenset()  # those of the plan's `fused` graph that it computes
    launch: Grid | CupyCall | None = None  # on a GPU
    stores_to: frozenset[int] = frozenset()  # buffer numbers

    @property
    def source(self) -> str:
        return self.code.source


class Wave(NamedTuple):
    """Launches whose tasks are bands of rows, which go through all of them while they are in cache."""

    launches: range  # among the plan's kernels
    parameters: tuple[int, ...]  # the words of an `nf_wave`, in csrc/runtime.h


class Allocation(NamedTuple):
    dtype: DType
    shape: Shape
    strides: tuple[int, ...]  # in bytes, gapless
    is_zeroed: bool = False  # then it is in C or Fortran order, and on the host


class Plan(NamedTuple):
    """Kernels in launch order. Their buffers are numbered: the graph's slots, the results, then one workspace."""

    graph: Graph
    optimised: Graph
    kernels: tuple[Kernel, ...]
    results: tuple[Allocation, ...]
    workspace_bytes: int
    flops: int
    notes: tuple[str, ...] = ()  # what the passes changed or removed, for people
    fused: Graph = Graph(0, ())  # `optimised` as fusion saw it, with products lowered and seams cut
    waves: tuple[Wave, ...] = ()

    @property
    def checks(self) -> int:
        """How many results follow the graph's own. The last says if those can be trusted; see `with_verdict`."""
        return max(len(self.results) - len(self.graph.results), 0)
