"""What SymPy's matrix and array expressions are in NumPy: whole products and transposes, not entry by entry."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from string import ascii_letters
from typing import Any, TypeAlias

import numpy as np
import sympy
from sympy.matrices.expressions.dotproduct import DotProduct
from sympy.matrices.expressions.matexpr import MatrixElement
from sympy.tensor.array.expressions import array_expressions as arrays

from ..spec.expr import record
from . import matrix_steps, steps

Value: TypeAlias = Callable[[Any], Any]  # translates a part of the node

SCALARS = (MatrixElement, sympy.Indexed, arrays.ArrayElement, sympy.Trace, sympy.Determinant, DotProduct)
ARRAYS = (
    sympy.NDimArray, arrays.ArrayTensorProduct, arrays.ArrayContraction, arrays.ArrayDiagonal, arrays.ArrayAdd,
    arrays.PermuteDims, arrays.ZeroArray, arrays.OneArray,
)  # fmt: skip

# Functions of the values of the node's operands, by the name of SymPy's class.
_MATRIX_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Transpose": partial(record, np.matrix_transpose),
    "Adjoint": lambda a: record(np.conjugate, record(np.matrix_transpose, a)),
    "Inverse": lambda a, exponent=-1: record(np.linalg.inv, a),
    "MatPow": partial(record, np.linalg.matrix_power),
    "MatAdd": lambda *terms: record(steps.total, *terms, added=len(terms)),
    "HadamardProduct": lambda *factors: reduce(partial(record, np.multiply), factors),
    "KroneckerProduct": lambda *factors: reduce(partial(record, matrix_steps.kronecker), factors),
    "MatrixSolve": partial(record, np.linalg.solve),
    "DiagonalOf": lambda a: record(np.linalg.diagonal, a)[..., None],
    "DiagonalMatrix": partial(record, matrix_steps.diagonal_part),
    "DiagMatrix": partial(record, matrix_steps.diagonal_matrix),
    "Identity": partial(record, steps.routed, np.eye),
    "ZeroMatrix": partial(record, matrix_steps.filled, 0.0),
    "OneMatrix": partial(record, matrix_steps.filled, 1.0),
}


def matrix(node: Any, value: Value) -> Any:
    """The value of a matrix expression, or None if there is no rule for it."""
    if function := _MATRIX_FUNCTIONS.get(type(node).__name__):
        return function(*map(value, node.args))
    match node:
        case sympy.MatrixBase():
            return _explicit(node, value)
        case sympy.MatMul():
            scale, factors = node.as_coeff_matrices()
            product = reduce(operator.matmul, map(value, factors))
            return product if scale is sympy.S.One else record(matrix_steps.scaled, product, value(scale))
        case sympy.HadamardPower():
            return record(np.power, *(value(x) if x.is_Matrix else per_matrix(value(x)) for x in node.args))
        case sympy.BlockMatrix():
            return record(matrix_steps.block_matrix, [list(map(value, row)) for row in node.blocks.tolist()])
        case sympy.MatrixSlice():
            return value(node.parent)[..., slice(*map(value, node.rowslice)), slice(*map(value, node.colslice))]
    return None


def scalar(node: Any, value: Value) -> Any:
    """The value of one of `SCALARS`."""
    match node:
        case sympy.Trace():
            return record(np.linalg.trace, value(node.arg))
        case sympy.Determinant():
            return record(np.linalg.det, value(node.arg))
        case DotProduct():
            left, right = node.args
            return value((left if left.rows == 1 else left.T) * (right if right.cols == 1 else right.T))[..., 0, 0]
        case arrays.ArrayElement():
            return record(steps.element, value(node.name), *map(value, node.indices))
        case MatrixElement() if not isinstance(node.parent, sympy.MatrixSymbol):
            return value(node.parent)[..., value(node.i), value(node.j)]
    return record(steps.element, *map(value, node.args))


def array(node: Any, value: Value) -> Any:
    """The value of one of `ARRAYS`."""
    match node:
        case arrays.ArrayAdd():
            return record(steps.total, *map(value, node.args), added=len(node.args))
        case arrays.PermuteDims():
            return record(np.transpose, value(node.expr), node.permutation.array_form)
        case arrays.ArrayContraction():
            return _einsum(node.expr, value, summed=node.contraction_indices)
        case arrays.ArrayDiagonal():
            return _einsum(node.expr, value, diagonal=node.diagonal_indices)
        case arrays.ArrayTensorProduct():
            return _einsum(node, value)
        case arrays.ZeroArray() | arrays.OneArray():
            maker = np.ones if isinstance(node, arrays.OneArray) else np.zeros
            return record(steps.routed, maker, tuple(map(value, node.shape)))
    return _explicit(node, value)


def entries_of(explicit: Any) -> list[Any]:
    return list(sympy.flatten(explicit.tolist())) if explicit.shape else [explicit[()]]


def _explicit(node: Any, value: Value) -> Any:
    shape, entries = tuple(map(int, node.shape)), list(map(value, entries_of(node)))
    if all(isinstance(entry, int | float | complex) for entry in entries):
        return record(steps.routed, np.array, np.array(entries).reshape(shape))
    return record(matrix_steps.matrix_of if isinstance(node, sympy.MatrixBase) else steps.assembled, shape, entries)


def per_matrix(scalar: Any) -> Any:
    return record(matrix_steps.per_matrix, scalar)


def _einsum(
    product: Any, value: Value, summed: Iterable[Sequence[int]] = (), diagonal: Sequence[Sequence[int]] = ()
) -> Any:
    """The axes of each group share a letter. SymPy puts the diagonals after the axes that are in no group."""
    factors = product.args if isinstance(product, arrays.ArrayTensorProduct) else [product]
    ranks = [arrays.get_rank(factor) for factor in factors]
    leader = {axis: group[0] for group in (*summed, *diagonal) for axis in group}
    letters = (ascii_letters[leader.get(axis, axis)] for axis in range(sum(ranks)))
    inputs = ",".join("".join(next(letters) for _ in range(rank)) for rank in ranks)
    kept = [axis for axis in range(sum(ranks)) if axis not in leader] + [group[0] for group in diagonal]
    return record(np.einsum, f"{inputs}->{''.join(ascii_letters[axis] for axis in kept)}", *map(value, factors))
