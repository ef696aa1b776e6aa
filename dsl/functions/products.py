"""Matrix products and contractions."""

from __future__ import annotations

import operator
import string
import sys
from collections.abc import Hashable, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ...kernels.ir.graph import DType, Matmul, Node, broadcast_shapes, is_repeated
from ...kernels.ir.lengths import example, has_surely
from ...kernels.ir.nest import size_class
from ...kernels.ir.regions import arrangement, view
from ..array import Traced, implements
from ..array.primitives import as_traced, compiled_dtype, node_of, rearrange, wrap
from .common import (
    accumulator,
    converted,
    filled,
    flat,
    indexed_axis,
    long_stand_in,
    modelled_on,
    moved_last,
    optional_dtype,
    shape_of,
    stand_in,
    takes_out,
    takes_out_as_dot_does,
)


def _matrix_product(left: Node, right: Node) -> Node:
    product = Matmul(left, right)
    return filled(0, product.dtype, product.shape) if has_surely(left.shape + right.shape, 0) else product


def _check_inner(name: str, a: Traced, b: Traced, a_axis: int, b_axis: int) -> None:
    if a.shape[a_axis] != b.shape[b_axis]:
        left, right = (tuple(map(example, x.shape)) for x in (a, b))
        lengths = f"size {right[b_axis]} is different from {left[a_axis]}"
        raise ValueError(f"{name}: shapes {left} and {right} not aligned ({lengths})")


def _stand_ins(*arrays: Traced) -> list[Any]:
    """A `Length` counts as long, so it may fail to match an integer below 2 that it is assumed to equal."""
    lengths = [n for array in arrays for n in array.shape]
    short = {n for n in lengths if type(n) is int and n < 2}
    may_differ = any(type(n) is not int and example(n) in short for n in lengths)
    return [(stand_in if may_differ else long_stand_in)(array) for array in arrays]


def _product(model: Any, a: Any, b: Any, a_is_vector: bool, b_is_vector: bool) -> Traced:
    """`a @ b`, where either may be a stack of vectors."""
    dtype = compiled_dtype(model.dtype)
    left, right = a[..., None, :] if a_is_vector else a, b[..., None] if b_is_vector else b
    node = _matrix_product(converted(left, dtype), converted(right, dtype))
    if a_is_vector or b_is_vector:
        node = node_of(wrap(node)[..., 0 if a_is_vector else slice(None), 0 if b_is_vector else slice(None)])
    return modelled_on(model, node)


@implements(np.matmul)
@takes_out
def matmul(a: Any, b: Any, /, *, casting: Any = "same_kind", order: Any = "K", dtype: Any = None) -> Traced:
    a, b = as_traced(a), as_traced(b)
    if a.ndim and b.ndim:
        _check_inner("matmul", a, b, -1, max(b.ndim - 2, 0))
    model = np.matmul(*_stand_ins(a, b), casting=casting, order=order, dtype=dtype)
    return _product(model, a, b, a.ndim == 1, b.ndim == 1)


@implements(np.linalg.matmul)
def array_api_matmul(x1: Any, x2: Any, /) -> Traced:
    return matmul(x1, x2)


@implements(np.linalg.vecdot)
def vecdot(a: Any, b: Any, /, *, axis: Any = -1) -> Traced:
    if not shape_of(a) or not shape_of(b):
        raise ValueError("vecdot: an operand does not have enough dimensions (has 0, requires 1)")
    a, b = moved_last(a, axis), moved_last(b, axis)
    _check_inner("vecdot", a, b, -1, -1)
    model = np.vecdot(*_stand_ins(a, b))
    products = _widened(_conjugate(a), model) * _widened(b, model)
    return modelled_on(model, node_of(products.sum(-1, products.dtype)))


implements(np.vecdot)(takes_out(vecdot))


@takes_out
def matvec(a: Any, b: Any, /) -> Traced:
    a, b = as_traced(a), as_traced(b)
    model = np.matvec(stand_in(a), stand_in(b))
    _check_inner("matvec", a, b, -1, -1)
    return _product(model, a, b, False, True)


@takes_out
def vecmat(a: Any, b: Any, /) -> Traced:
    a, b = as_traced(a), as_traced(b)
    model = np.vecmat(stand_in(a), stand_in(b))
    _check_inner("vecmat", a, b, -1, -2)
    return _product(model, _conjugate(a), b, True, False)


if hasattr(np, "matvec"):  # from NumPy 2.2
    implements(np.matvec)(matvec)
    implements(np.vecmat)(vecmat)


def _conjugate(a: Any) -> Any:
    return np.conjugate(a) if a.dtype.kind == "c" else a


def _widened(a: Any, model: Any) -> Any:
    """`a` in the dtype in which NumPy multiplies and adds for a result like `model`."""
    return as_traced(as_traced(a, model.dtype), accumulator(model.dtype))


@implements(np.dot)
@takes_out_as_dot_does
def dot(a: Any, b: Any) -> Traced:
    a, b = as_traced(a), as_traced(b)
    return _paired(np.dot, a, b, max(b.ndim - 2, 0))


@implements(np.inner)
def inner(a: Any, b: Any, /) -> Traced:
    return _paired(np.inner, as_traced(a), as_traced(b), -1)


def _paired(function: Any, a: Traced, b: Traced, b_axis: int) -> Traced:
    """Sums over the last axis of `a` and `b_axis` of `b`; with a scalar, only multiplies."""
    if a.ndim and b.ndim:
        _check_inner(function.__name__, a, b, -1, b_axis)
    product = tensordot(a, b, (-1, b_axis) if a.ndim and b.ndim else 0)
    return modelled_on(function(*_stand_ins(a, b)), node_of(product))


@implements(np.vdot)
def vdot(a: Any, b: Any, /) -> Any:
    a, b = as_traced(a), as_traced(b)
    if a.shape != b.shape:
        a, b = np.ravel(a), np.ravel(b).reshape(a.size)
    return tensordot(_conjugate(a), b, a.ndim)[()]


@implements(np.outer)
@takes_out
def outer(a: Any, b: Any) -> Any:
    return np.multiply(flat(a)[:, None], flat(b))


@implements(np.kron)
def kron(a: Any, b: Any) -> Any:
    a, b = as_traced(a), as_traced(b)
    if a.ndim == 0 or b.ndim == 0:
        return a * b
    ndim = max(a.ndim, b.ndim)
    a, b = (x[(None,) * (ndim - x.ndim)] for x in (a, b))
    blocks = a[(slice(None), None) * ndim] * b[(None, slice(None)) * ndim]
    return blocks.reshape([m * n for m, n in zip(a.shape, b.shape, strict=True)])


@implements(np.linalg.tensordot)
def array_api_tensordot(x1: Any, x2: Any, /, *, axes: Any = 2) -> Any:
    return tensordot(x1, x2, axes)


@implements(np.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    a, b = as_traced(a), as_traced(b)
    a_axes, b_axes = axes if np.iterable(axes) else (range(-operator.index(axes), 0), range(axes))
    a_axes, b_axes = (
        normalize_axis_tuple([indexed_axis(axis, x.ndim) for axis in np.atleast_1d(own)], x.ndim)
        for own, x in ((a_axes, a), (b_axes, b))
    )
    if [a.shape[axis] for axis in a_axes] != [b.shape[axis] for axis in b_axes]:
        raise ValueError(f"shape-mismatch for sum: axes {a_axes} of {a.shape} against axes {b_axes} of {b.shape}")
    shared = dict(zip(b_axes, a_axes, strict=True))
    a_labels, b_labels = range(a.ndim), [shared.get(axis, a.ndim + axis) for axis in range(b.ndim)]
    output = [label for label in (*a_labels, *b_labels) if label not in a_axes]
    dtype = compiled_dtype(np.result_type(a.dtype, b.dtype))
    return wrap(_contraction([a, b], [a_labels, b_labels], output, dtype))


@implements(np.einsum)
@takes_out
def einsum(*arguments: Any, dtype: Any = None, order: Any = "K", casting: Any = "safe", optimize: Any = False) -> Any:
    subscripts, *operands = arguments if isinstance(arguments[0], str) else _spelled_out(arguments)
    arrays = [as_traced(array) for array in operands]
    stand_ins = [stand_in(array) for array in arrays]
    model = np.einsum(
        subscripts, *stand_ins, dtype=optional_dtype(dtype), order=order, casting=casting, optimize=optimize
    )
    inputs, output = _parse(subscripts, [array.ndim for array in arrays])
    if len(arrays) == 1 and set(inputs[0]) == set(output) and output:
        lengths = dict(zip(inputs[0], arrays[0].shape, strict=True))
        if arrays[0].shape != tuple(lengths[label] for label in inputs[0]):
            raise ValueError("dimensions in single operand for collapsing index don't match")
        return rearrange(arrays[0], lambda array: np.einsum(subscripts, array))
    factors = [_widened(array, model) for array in arrays]  # a partial result might not fit in float16
    return modelled_on(model, _contraction(factors, inputs, output, factors[0].dtype))


def _spelled_out(arguments: Sequence[Any]) -> tuple[Any, ...]:
    """einsum's second call form, arrays and lists of axis numbers by turns, in the first."""

    def word(axes: Any) -> str:
        return "".join("..." if axis is ... else _LETTERS[axis] for axis in axes)

    output = "->" + word(arguments[-1]) if len(arguments) % 2 else ""
    return ",".join(map(word, arguments[1::2])) + output, *arguments[:-1:2]


_LETTERS = string.ascii_uppercase + string.ascii_lowercase


def _parse(subscripts: str, ndims: list[int]) -> tuple[list[list[Hashable]], list[Hashable]]:
    """The labels of each operand and of the output, in valid subscripts. Axes under `...` count from the right."""

    def labels(word: str, hidden: int) -> list[Hashable]:
        before, dots, after = word.partition("...")
        return [*before, *range(-hidden if dots else 0, 0), *after]

    written, arrow, output = subscripts.replace(" ", "").partition("->")
    words = written.split(",")
    hidden = [ndim - len(word.replace("...", "")) for word, ndim in zip(words, ndims, strict=True)]
    if not arrow:
        output = "..." + "".join(letter for letter in _LETTERS if written.count(letter) == 1)
    return list(map(labels, words, hidden)), labels(output, max(hidden))


class _Term(NamedTuple):
    """An array with a distinct label on each axis."""

    array: Any
    labels: list[Hashable]

    def grouped(self, *groups: list[Hashable]) -> Any:
        """The array with one axis for each group of labels. A label that it lacks has length 1."""
        lengths = dict(zip(self.labels, self.array.shape, strict=True))
        order = [self.labels.index(label) for group in groups for label in group if label in lengths]
        return self.array.transpose(order).reshape([prod(lengths.get(label, 1) for label in group) for group in groups])

    def arranged(self, labels: list[Hashable]) -> Any:
        return self.grouped(*([label] for label in labels))

    def summed_to(self, wanted: set[Hashable]) -> _Term:
        axes = tuple(axis for axis, label in enumerate(self.labels) if label not in wanted)
        if not axes:
            return self
        return _Term(np.sum(self.array, axes, self.array.dtype), [label for label in self.labels if label in wanted])


def _contraction(arrays: list[Traced], inputs: Sequence[Sequence[Hashable]], output: Any, dtype: DType) -> Node:
    lengths: dict[Hashable, int] = {}
    for array, labels in zip(arrays, inputs, strict=True):
        for label, length in zip(labels, array.shape, strict=True):
            try:
                (lengths[label],) = broadcast_shapes((lengths.get(label, 1),), (length,))
            except ValueError:
                both = f"{example(lengths[label])} and {example(length)}"
                raise ValueError(f"operands could not be broadcast together: {label!r} is {both}") from None
    terms = [_term(array, labels, dtype, lengths) for array, labels in zip(arrays, inputs, strict=True)]
    for step in _path(terms, output):
        pair = [terms.pop(position) for position in sorted(step, reverse=True)][::-1]
        wanted = set(output).union(*(term.labels for term in terms))
        while len(pair) > 1:
            pair[:2] = [_pair(pair[0], pair[1], wanted.union(*(term.labels for term in pair[2:])), lengths)]
        terms.append(pair[0].summed_to(wanted))
    return converted(terms[0].arranged(output), dtype)


def _term(array: Traced, labels: Sequence[Hashable], dtype: DType, lengths: dict[Hashable, int]) -> _Term:
    """Takes the diagonals of repeated labels, and drops the axes of length 1, which broadcast."""
    axes = zip(labels, array.shape, strict=True)
    kept = list(dict.fromkeys(label for label, length in axes if not is_repeated(length, lengths[label])))
    places = [kept.index(label) if label in kept else None for label in labels]
    region = arrangement(tuple(lengths[label] for label in kept), places)
    return _Term(wrap(view(converted(array, dtype), region)), kept)


def _path(terms: list[_Term], output: list[Hashable]) -> list[tuple[int, ...]]:
    """Which terms to multiply, step by step; each product joins the end of the list."""
    if len(terms) < 3:
        return [tuple(range(len(terms)))]
    numbers = {label: k for k, label in enumerate(dict.fromkeys(label for term in terms for label in term.labels))}
    arguments: list[Any] = []
    for term in terms:
        arguments += [
            np.broadcast_to(0.0, [size_class(n) for n in term.array.shape]),
            [numbers[label] for label in term.labels],
        ]
    arguments.append([numbers[label] for label in output if label in numbers])
    return list(np.einsum_path(*arguments, optimize=("greedy", sys.maxsize))[0][1:])


def _pair(left: _Term, right: _Term, wanted: set[Hashable], lengths: dict[Hashable, int]) -> _Term:
    left, right = left.summed_to(wanted.union(right.labels)), right.summed_to(wanted.union(left.labels))
    rows = [label for label in left.labels if label not in right.labels]
    columns = [label for label in right.labels if label not in left.labels]
    batch = [label for label in left.labels if label in right.labels and label in wanted]
    summed = [label for label in left.labels if label not in wanted]
    is_matrix_by_vector = bool(rows or columns) and len(summed) == 1 and not batch
    if summed and ((rows and columns) or is_matrix_by_vector):
        stack = [[label] for label in batch]
        node = _matrix_product(
            node_of(left.grouped(*stack, rows, summed)), node_of(right.grouped(*stack, summed, columns))
        )
        labels = batch + rows + columns
        return _Term(wrap(node).reshape([lengths[label] for label in labels]), labels)
    labels = left.labels + columns
    factors = [
        _widened(term.arranged(labels), left.array) if summed else term.arranged(labels) for term in (left, right)
    ]
    products = factors[0] * factors[1]
    if not summed and products.dtype.kind in "fc":
        products = products + 0.0  # even a sum of one term starts from zero, which makes a zero positive
    total = _Term(products, labels).summed_to(wanted)
    return _Term(as_traced(total.array, left.array.dtype), total.labels)
