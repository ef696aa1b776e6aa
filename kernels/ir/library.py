"""The functions that stay calls of NumPy's own compiled code: one row for each, with its shape rule."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .graph import BOOL, INDEX, DType, Graph, Input, LibraryCall, Node, Pick, Result, Shape, broadcast_shapes, walk
from .lengths import least
from .nest import Nest, Term, TermKind, access
from .regions import broadcast, dense_strides
from .rewriting import rewrite


class LibraryFunction(NamedTuple):
    """It works on the *core* axes of its arrays, once for each position on the others, as a gufunc does."""

    name: str  # that of NumPy's gufunc, if it is one
    signature: str  # "p" is the lesser of m and n
    dtypes: str  # for each result, a key of `_DTYPES`
    module: str  # "linalg", "blas", "fft" or "sort"
    can_fail: bool = False  # on some values, and then NumPy raises LinAlgError

    @property
    def cores(self) -> list[str]:
        """For each operand and then each result, a letter for each of its core axes."""
        return [core.replace(",", "") for core in re.findall(r"\((.*?)\)", self.signature)]

    @property
    def arity(self) -> int:
        return len(self.cores) - len(self.dtypes)


_DTYPES: dict[str, Callable[[DType], DType]] = {
    "=": lambda dtype: dtype,  # the first operand's
    "r": lambda dtype: np.finfo(dtype).dtype,
    "c": lambda dtype: np.promote_types(dtype, np.complex64),
    "i": lambda dtype: INDEX,
}

_ROWS = (
    # Of float64 and complex128
    LibraryFunction("solve", "(m,m),(m,n)->(m,n)", "=", "linalg", can_fail=True),
    LibraryFunction("inv", "(m,m)->(m,m)", "=", "linalg", can_fail=True),
    LibraryFunction("det", "(m,m)->()", "=", "linalg"),
    LibraryFunction("slogdet", "(m,m)->(),()", "=r", "linalg"),
    *(LibraryFunction(f"cholesky_{half}", "(m,m)->(m,m)", "=", "linalg", can_fail=True) for half in ("lo", "up")),
    *(LibraryFunction(f"eigh_{half}", "(m,m)->(m),(m,m)", "r=", "linalg", can_fail=True) for half in ("lo", "up")),
    *(LibraryFunction(f"eigvalsh_{half}", "(m,m)->(m)", "r", "linalg", can_fail=True) for half in ("lo", "up")),
    LibraryFunction("svd", "(m,n)->(p)", "r", "linalg", can_fail=True),
    LibraryFunction("svd_s", "(m,n)->(m,p),(p),(p,n)", "=r=", "linalg", can_fail=True),
    LibraryFunction("svd_f", "(m,n)->(m,m),(p),(n,n)", "=r=", "linalg", can_fail=True),
    # Of any floats, real or complex
    LibraryFunction("matmul", "(m,j),(j,n)->(m,n)", "=", "blas"),
    # The first operand is cut or padded with zeros to suit the result, which is scaled by the second, a real number.
    *(LibraryFunction(name, "(n),()->(k)", "=", "fft") for name in ("fft", "ifft")),
    *(LibraryFunction(name, "(n),()->(k)", "c", "fft") for name in ("rfft_n_even", "rfft_n_odd")),
    LibraryFunction("irfft", "(n),()->(k)", "r", "fft"),
    # Of any dtype
    *(LibraryFunction(name, "(n)->(n)", "=", "sort") for name in ("sort", "stable_sort")),
    *(LibraryFunction(name, "(n)->(n)", "i", "sort") for name in ("argsort", "stable_argsort")),
)
FUNCTIONS: dict[str, LibraryFunction] = {row.name: row for row in _ROWS}


def library_call(name: str, operands: Sequence[Node], axis: int | None = None, length: int = 0) -> list[Node]:
    """The results, and then a truth value that holds if NumPy would raise. No array may be empty.

    The core axes start at `axis` of the first operand, or else come last. The other axes broadcast. `length` is that
    of a result's axis which the operands leave open, as a Fourier transform's is.
    """
    function = FUNCTIONS[name]
    inputs, outputs = function.cores[: function.arity], function.cores[function.arity :]
    after = 0 if axis is None else len(operands[0].shape) - axis - len(inputs[0])
    parts = [_parted(operand.shape, len(core), after) for operand, core in zip(operands, inputs, strict=True)]
    stack = broadcast_shapes(*(own for own, _ in parts))
    axis, lengths = len(stack) - after, {"k": length}
    for core, (_, own) in zip(inputs, parts, strict=True):
        if any(lengths.setdefault(letter, n) != n for letter, n in zip(core, own, strict=True)):
            raise ValueError(f"shapes {[x.shape for x in operands]} do not match {function.signature}")
    if "p" in function.signature:
        lengths["p"] = least(lengths["m"], lengths["n"])

    def shape_for(core: str) -> Shape:
        return (*stack[:axis], *(lengths[letter] for letter in core), *stack[axis:])

    stacked = [broadcast(x, shape_for(core)) for x, core in zip(operands, inputs, strict=True)]
    dtypes = [_DTYPES[rule](operands[0].dtype) for rule in function.dtypes]
    results = zip(dtypes, map(shape_for, outputs), strict=True)
    call = LibraryCall(name, axis, (*results, (BOOL, ())), *stacked)
    return [Pick(call, number) for number in range(len(call.outputs))]


def _parted(shape: Shape, rank: int, after: int) -> tuple[Shape, Shape]:
    """The lengths of the stack's axes, and those of the `rank` core axes that `after` others follow."""
    end = max(len(shape) - after, 0)
    return (*shape[: end - rank], *shape[end:]), shape[end - rank : end]


def sharing_calls(first: Graph, second: Graph) -> list[Graph]:
    """The two graphs, with no call made twice: `first` gains results, which `second` takes in further slots."""
    made = {node for node in walk(first.roots) if isinstance(node, LibraryCall)}
    wanted = walk(second.roots, lambda node: () if node in made else node.operands) if made else []
    picks = [node for node in wanted if isinstance(node, Pick) and node.operands[0] in made]
    results = [Result(pick, tuple(range(len(pick.shape)))) for pick in picks]
    inputs: dict[Node, Node] = {
        node: Input(slot, node.dtype, node.shape, dense_strides(node.shape, order))
        for slot, (node, order) in enumerate(results, second.slots)
    }
    if inputs:
        second = second.with_roots(rewrite(second.roots, lambda node: node, inputs))
    return [first._replace(results=(*first.results, *results)), second._replace(slots=second.slots + len(inputs))]


def nest_of_call(call: LibraryCall, places: Sequence[tuple[int, int, Sequence[int]]]) -> Nest:
    """`places` has a buffer, an offset and strides for each operand and then each output.

    The first loops are the stack's. Each array has loops of its own for its core axes, and its term lists them.
    """
    arrays = [*((operand.dtype, operand.shape) for operand in call.operands), *call.outputs]
    ranks = [len(core) for core in FUNCTIONS[call.function].cores]
    stack = _parted(arrays[0][1], ranks[0], len(arrays[0][1]) - ranks[0] - call.axis)[0]
    extents = [*stack, *(n for (_, shape), rank in zip(arrays, ranks, strict=False) for n in shape[call.axis :][:rank])]
    terms: list[Term] = []
    first = len(stack)
    for (dtype, shape), (buffer, offset, strides), rank in zip(arrays, places, [*ranks, 0], strict=True):
        own, first = tuple(range(first, first + rank)), first + rank
        loops = [*range(call.axis), *own, *range(call.axis, len(stack))] if shape else []
        along = dict(zip(loops, strides, strict=True))
        place = access(buffer, offset, [along.get(loop, 0) for loop in range(len(extents))])
        kind = TermKind.LOAD if len(terms) < len(call.operands) else TermKind.STORE
        terms.append(Term(kind, dtype, loops=own, accesses=(place,)))
    terms.append(Term(TermKind.CALL, call.dtype, tuple(range(len(terms))), call.function))
    return Nest(tuple(terms), tuple(extents), (0,) * len(extents), frozenset())


def is_library_call(nest: Nest) -> bool:
    return nest.terms[-1].kind is TermKind.CALL
