"""The steps of a lambdified function on matrices. Each takes traced and real arrays alike.

A matrix has its two axes last here, as `np.matmul` wants. Any axes before them come from scalars that are arrays.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from .steps import assembled, routed


def matrix_of(shape: tuple[int, int], entries: Sequence[Any]) -> Any:
    return np.moveaxis(assembled(shape, entries), (0, 1), (-2, -1))


def as_matrix(array: Any, is_row: bool, is_column: bool) -> Any:
    """A flat array may stand for a matrix of one column or one row."""
    if isinstance(array, np.matrix) or not hasattr(array.__class__, "__array_function__"):  # such as a DataFrame
        array = routed(np.asarray, array)
    if np.ndim(array) != 1 or not (is_row or is_column):
        return array
    return array[:, None] if is_column else array[None, :]


def as_result(matrix: Any, *arguments: Any) -> Any:
    """In the form of the matrix arguments: flat if one was, and with its own axes first unless they were stacks."""
    ranks, rank = {np.ndim(argument) for argument in arguments}, np.ndim(matrix)
    if max(ranks, default=2) > 2 or rank < 2:
        return matrix
    if rank > 2:
        matrix = np.moveaxis(matrix, (-2, -1), (0, 1))
    if 1 not in ranks:
        return matrix
    return matrix[tuple(0 if length == 1 else slice(None) for length in matrix.shape[:2])]


def per_matrix(scalar: Any) -> Any:
    """A scalar that is an array gives one matrix for each of its elements."""
    return np.expand_dims(scalar, (-2, -1)) if np.ndim(scalar) else scalar


def scaled(matrix: Any, scalar: Any) -> Any:
    """SymPy scales with `dot`, for which a Python integer is an int64: `A - B` does not wrap on unsigned matrices."""
    if scalar.__class__ is int and matrix.dtype.kind in "biu":
        scalar = routed(np.int64, scalar)
    return np.multiply(per_matrix(scalar), matrix)


def grid(length: Any, is_column: bool) -> Any:
    """The positions along one side of a matrix. They are floats, as in `np.fromfunction`."""
    positions = routed(np.arange, 0.0, operator.index(length))
    return positions[:, None] if is_column else positions


def filled(entries: Any, rows: Any, columns: Any) -> Any:
    shape = np.broadcast_shapes(np.shape(entries), (operator.index(rows), operator.index(columns)))
    return routed(np.full, shape, entries)


def kronecker(a: Any, b: Any) -> Any:
    """`np.kron` on the last two axes alone."""
    blocks = a[..., :, None, :, None] * b[..., None, :, None, :]
    return blocks.reshape((*blocks.shape[:-4], a.shape[-2] * b.shape[-2], a.shape[-1] * b.shape[-1]))


def block_matrix(rows: list[list[Any]]) -> Any:
    stack = np.broadcast_shapes(*[block.shape[:-2] for row in rows for block in row])
    return np.block([[np.broadcast_to(block, stack + block.shape[-2:]) for block in row] for row in rows])


def diagonal_part(matrix: Any) -> Any:
    return np.triu(np.tril(matrix))


def diagonal_matrix(vector: Any) -> Any:
    length = max(vector.shape[-2:])
    return diagonal_part(np.broadcast_to(vector, (*vector.shape[:-2], length, length)))
