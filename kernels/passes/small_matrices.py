"""Writes out the factorisations of a stack of small matrices, so that they fuse and take a matrix in each lane."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ..ir.graph import (
    BOOL,
    Constant,
    DType,
    Empty,
    Graph,
    LibraryCall,
    Map,
    Node,
    Pick,
    Reduce,
    Section,
    Shape,
    Update,
    cast,
)
from ..ir.regions import view, whole
from ..ir.rewriting import rewrite
from . import elimination
from .verdicts import with_verdict

FEWEST_MATRICES, MOST_ROWS = 32, 8
# The work for one matrix, roughly. Up to the first it compiles quickly, and beyond that a longer stack must repay it.
QUICK_STEPS, MOST_STEPS = 250, 900


def unroll_small_matrices(graph: Graph, has_verdict: bool) -> tuple[Graph, list[str]]:
    """If anything changes, the last result says whether the rest may be trusted. If not, LAPACK has to run."""
    outputs: dict[Node, list[Node]] = {}
    sure: dict[Shape, _Lanes] = {}  # one for each shape of stack, so that its fold can share the results' kernel
    notes: list[str] = []

    def rule(node: Node) -> Node:
        if isinstance(node, LibraryCall) and _is_small(node):
            *results, is_sure = _METHODS[node.function](*map(_elements, node.operands))
            stack = is_sure.node.shape
            sure[stack] = is_sure & sure[stack] if stack in sure else is_sure
            outputs[node] = [_assembled(x, *output) for x, output in zip(results, node.outputs, strict=False)]
            outputs[node].append(Constant(False, BOOL))
            notes.append(f"{node.function} is written out, for a matrix in each lane")
        if isinstance(node, Pick) and node.operands[0] in outputs:
            return outputs[node.operands[0]][node.number]
        return node

    graph = graph.with_roots(rewrite(graph.roots, rule))
    if not sure:
        return graph, notes
    conditions: list[Node] = [Reduce("logical_and", x.node, tuple(range(len(stack)))) for stack, x in sure.items()]
    if has_verdict:
        conditions.append(graph.results[-1].node)
        graph = graph._replace(results=graph.results[:-1])
    return with_verdict(graph, conditions), notes


def _is_small(call: LibraryCall) -> bool:
    *stack, n, _ = call.operands[0].shape if call.function in _METHODS else (0, 0)
    if not stack or call.axis != len(stack):
        return False
    columns = call.outputs[0][1][-1] if call.function in ("solve", "inv") else 0
    steps = n * n * (n + 3 * columns) * (4 if call.operands[0].dtype.kind == "c" else 1)
    return n <= MOST_ROWS and steps <= MOST_STEPS and prod(stack) >= max(FEWEST_MATRICES, steps - QUICK_STEPS)


class _Lanes(NDArrayOperatorsMixin):
    """One number for each matrix of the stack. NumPy's operations on it make nodes."""

    def __init__(self, node: Node) -> None:
        self.node, self.dtype = node, node.dtype

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, out: Any = None) -> _Lanes:
        if ufunc is np.conjugate and self.dtype.kind != "c":
            return self
        *dtypes, dtype = ufunc.resolve_dtypes((*(getattr(x, "dtype", type(x)) for x in operands), None))
        return _Lanes(Map(ufunc.__name__, dtype, *map(_node, operands, dtypes)))

    def __array_function__(self, function: Any, types: Any, args: tuple[Any, ...], kwargs: Any) -> _Lanes:
        assert function is np.where
        dtype = np.result_type(*(getattr(x, "dtype", x) for x in args[1:]))
        return _Lanes(Map("where", dtype, *map(_node, args, (BOOL, dtype, dtype))))

    def __getitem__(self, key: tuple[()]) -> _Lanes:
        return self

    @property
    def real(self) -> _Lanes:
        return _Lanes(Map("real", np.finfo(self.dtype).dtype, self.node)) if self.dtype.kind == "c" else self


def _node(number: Any, dtype: DType) -> Node:
    return cast(number.node, dtype) if isinstance(number, _Lanes) else Constant(number, dtype)


def _at(shape: Shape, position: tuple[int, ...]) -> Section:
    """One element of each item of a stack."""
    stack = whole(shape[: len(shape) - len(position)])
    still = (0,) * len(stack.shape)
    return Section(stack.shape, (*stack.starts, *position), (*stack.steps, *[still] * len(position)))


def _elements(matrices: Node) -> Any:
    elements = np.empty(matrices.shape[-2:], object)
    for position in np.ndindex(elements.shape):
        elements[position] = _Lanes(view(matrices, _at(matrices.shape, position)))
    return elements


def _assembled(elements: Any, dtype: DType, shape: Shape) -> Node:
    if isinstance(elements, _Lanes):
        return elements.node
    result: Node = Empty(dtype, shape)
    for position, element in np.ndenumerate(elements):
        result = Update(result, _at(shape, position), _node(element, dtype))
    return result


def _swap(rows: Any, k: int, pivot: Any, first: int) -> None:
    for j in range(first, rows.shape[1]):
        old = rows[k, j]
        for i in range(k + 1, len(rows)):
            rows[k, j] = np.where(pivot == i, rows[i, j], rows[k, j])
            rows[i, j] = np.where(pivot == i, old, rows[i, j])


def _solve(a: Any, b: Any) -> tuple[Any, Any]:
    elimination.eliminate(a, b, _swap)
    elimination.substitute(a, b)
    return b, elimination.is_regular(a)


def _after_eliminating(method: Callable[[Any, Any], Any], a: Any) -> Any:
    return method(a, elimination.eliminate(a, a[:, :0], _swap))


def _cholesky(a: Any) -> tuple[Any, Any]:
    lower = np.zeros(a.shape, object)
    return lower, elimination.cholesky(a, lower)


def _upper_cholesky(a: Any) -> tuple[Any, Any]:
    lower, is_sure = _cholesky(a.T)
    return lower.T, is_sure


# Each gives the function's results, and whether they are sure.
_METHODS: dict[str, Callable[..., tuple[Any, ...]]] = {
    "solve": _solve,
    "inv": lambda a: _solve(a, np.eye(len(a), dtype=object)),
    "det": partial(_after_eliminating, elimination.determinant),
    "slogdet": partial(_after_eliminating, elimination.log_determinant),
    "cholesky_lo": _cholesky,
    "cholesky_up": _upper_cholesky,
}
