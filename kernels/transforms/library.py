"""The derivatives of library calls: linear algebra and Fourier transforms."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from ..ir.graph import Constant, LibraryCall, Map, Matmul, Node, Pick, Update, length_value
from ..ir.library import library_call
from ..ir.nest import size_class
from ..ir.regions import Span, beneath, box, flipped, upto, view
from .algebra import apply, converted, positions, sliced, spread, sum_of, summed, times, with_axes, zeros_like
from .cotangents import Cotangent, transposed
from .marks import NoDerivative
from .tangents import Changes, expansion, tangent

LARGEST_EXPANDED = 4  # rows of a determinant
SMALLEST_HALVED = 128  # rows of a triangle that is inverted
MOST_HALVINGS = 2


def _call_of(node: Pick) -> LibraryCall:
    (call,) = node.operands
    assert isinstance(call, LibraryCall)
    return call


@tangent.register
def _(node: Pick, changes: Changes) -> Node | None:
    call = _call_of(node)
    if call.function == "solve":
        (matrix, _), (of_matrix, of_right) = call.operands, changes
        terms = filter(None, [of_right, of_matrix and times(Matmul(of_matrix, node), -1)])
        return library_call("solve", [matrix, sum_of(terms)])[0]
    assert changes[0] is not None
    if "fft" in call.function:
        return Pick(call.with_operands((changes[0], call.operands[1])), 0)
    if (rule := _RULES.get(call.function)) is None:
        raise NoDerivative(node, f"numpy.linalg.{call.function.partition('_')[0]}")
    return rule(call, node, changes[0])


@expansion.register
def _(node: Pick) -> Node | None:
    """A small determinant is differentiated as a polynomial, which needs no inverse and so may be zero."""
    if not isinstance(call := node.operands[0], LibraryCall) or call.function != "det":
        return None
    (matrix,), axis = call.operands, len(node.shape)
    if matrix.shape[-1] > LARGEST_EXPANDED:
        return None

    def minor(columns: tuple[int, ...]) -> Node:
        row = view(matrix, sliced(matrix.shape, axis, len(columns) - 1))
        terms = [view(row, sliced(row.shape, axis, column)) for column in columns]
        if len(columns) == 1:
            return terms[0]
        products = (times(term, minor(columns[:k] + columns[k + 1 :])) for k, term in enumerate(terms))
        return sum_of(times(each, (-1) ** (len(columns) - 1 + k)) for k, each in enumerate(products))

    return minor(tuple(range(matrix.shape[-1])))


def _adjoint(matrix: Node) -> Node:
    return flipped(_conjugate(matrix))


def _conjugate(node: Node) -> Node:
    return Map("conjugate", node.dtype, node) if node.dtype.kind == "c" else node


def _inverse(matrix: Node) -> Node:
    return library_call("inv", [matrix])[0]


def _lower_inverse(matrix: Node, halvings: int = MOST_HALVINGS) -> Node:
    """Of a lower triangle. NumPy's `inv` would factorise it again; by halves, a third of the work remains."""
    *stack, side, _ = matrix.shape
    if not halvings or size_class(side) < SMALLEST_HALVED:
        return _inverse(matrix)
    head, tail = upto(side // 2), Span(side // 2, side)
    top, corner, bottom = (box([*map(upto, stack), *sides]) for sides in ((head, head), (tail, head), (tail, tail)))
    first, last = (_lower_inverse(view(matrix, block), halvings - 1) for block in (top, bottom))
    between = times(Matmul(last, Matmul(view(matrix, corner), first)), -1)
    return Update(Update(Update(zeros_like(matrix), top, first), bottom, last), corner, between)


def _above(matrix: Node) -> Node:
    """How far each element lies above the diagonal."""
    rank = len(matrix.shape)
    return apply("subtract", positions(matrix.shape, rank - 1), positions(matrix.shape, rank - 2))


def _half(matrix: Node, is_lower: bool) -> Node:
    """One triangle, with half of the diagonal."""
    above = _above(matrix)
    inside = apply("where", apply("less" if is_lower else "greater", above, 0), matrix, 0)
    return apply("where", apply("equal", above, 0), times(matrix, 0.5), inside)


def _hermitian(call: LibraryCall, change: Node) -> Node:
    """The change that the call sees, since it reads only one triangle."""
    half = _half(change, call.function.endswith("_lo"))
    return apply("add", half, _adjoint(half))


def _trace_of(call: LibraryCall, change: Node) -> Node:
    """The change in the logarithm of the determinant."""
    rank = len(change.shape)
    return summed(times(change, flipped(_inverse(call.operands[0]))), (rank - 2, rank - 1))


def _slogdet(call: LibraryCall, node: Pick, change: Node) -> Node | None:
    whole = _trace_of(call, change)
    if node.number:
        return converted(whole, node.dtype)
    if node.dtype.kind != "c":
        return None
    return times(converted(times(whole, -1j), call.outputs[1][0]), times(node, 1j))


def _cholesky(call: LibraryCall, node: Pick, change: Node) -> Node:
    is_lower = call.function.endswith("_lo")
    inverse = _lower_inverse(node if is_lower else _adjoint(node))
    inner = _half(Matmul(Matmul(inverse, _hermitian(call, change)), _adjoint(inverse)), is_lower)
    return Matmul(node, inner) if is_lower else Matmul(inner, node)


def _diagonal_of(left: Node, change: Node, right: Node, like: Node) -> Node:
    """That of `adjoint(left) @ change @ right`."""
    return converted(summed(times(Matmul(change, right), _conjugate(left)), [len(left.shape) - 2]), like.dtype)


def _eigh(call: LibraryCall, node: Pick, change: Node) -> Node:
    values, vectors, _ = library_call("eigh" + call.function[-3:], call.operands)
    change, rank = _hermitian(call, change), len(change.shape)
    if not node.number:
        return _diagonal_of(vectors, change, vectors, node)
    gaps = apply("subtract", with_axes(values, [rank - 2]), with_axes(values, [rank - 1]))
    weights = apply("where", apply("equal", _above(vectors), 0), 0, apply("reciprocal", gaps))
    return Matmul(vectors, times(Matmul(_adjoint(vectors), Matmul(change, vectors)), weights))


def _svd(call: LibraryCall, node: Pick, change: Node) -> Node:
    if call.function != "svd" and node.number != 1:
        raise NoDerivative(node, "a singular vector of numpy.linalg.svd")
    left, _, right, _ = library_call("svd_s", call.operands)
    return _diagonal_of(left, change, _adjoint(right), node)


_RULES: dict[str, Callable[[LibraryCall, Pick, Node], Node | None]] = {
    "inv": lambda call, node, change: times(Matmul(Matmul(node, change), node), -1),
    "det": lambda call, node, change: times(_trace_of(call, change), node),
    "slogdet": _slogdet,
    **dict.fromkeys(("cholesky_lo", "cholesky_up"), _cholesky),
    **dict.fromkeys(("eigh_lo", "eigh_up", "eigvalsh_lo", "eigvalsh_up"), _eigh),
    **dict.fromkeys(("svd", "svd_s", "svd_f"), _svd),
}


@transposed.register
def _(node: Pick, position: int, given: Cotangent) -> Iterable[Cotangent]:
    """A solve is linear in its right side, and the matrix of a Fourier transform is symmetric."""
    call, value = _call_of(node), spread(given.value, node.shape)
    if call.function == "solve":
        return [given._replace(value=library_call("solve", [flipped(call.operands[0]), value])[0])]
    (source, scale), axis, length = call.operands, call.axis, node.shape[call.axis]

    def transform(name: str, length: int) -> Node:
        return library_call(name, [value, beneath(scale)], axis, length)[0]

    if call.function == "irfft":
        half = transform("rfft_n_odd" if length % 2 else "rfft_n_even", length // 2 + 1)
        twice = times(positions(half.shape, axis), 2)
        is_alone = apply("logical_or", apply("equal", twice, 0), apply("equal", twice, length_value(length)))
        found = apply("where", is_alone, _conjugate(half), times(_conjugate(half), 2))
    elif call.function.startswith("rfft"):
        found = converted(transform("fft", 2 * length - 1 - call.function.endswith("even")), source.dtype)
    else:
        found = transform(call.function, length)
    return [given._replace(value=_resized(found, axis, source.shape[axis]))]


def _resized(node: Node, axis: int, length: int) -> Node:
    """Cut, or padded with zeros."""
    if length <= node.shape[axis]:
        return view(node, sliced(node.shape, axis, 0, length))
    shape = (*node.shape[:axis], length, *node.shape[axis + 1 :])
    return Update(spread(Constant(0, node.dtype), shape), sliced(shape, axis, 0, node.shape[axis]), node)
