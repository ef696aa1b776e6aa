import numpy as np
import pytest
from numpy import linalg
from oracle import agree, agrees, assert_alike, sample, strictly
from plans import normal, plan, virtual

import numfuse as nf
from numfuse.backends.interpreter import interpret
from numfuse.kernels.ir.graph import Graph, Input, LibraryCall, Result, walk
from numfuse.kernels.ir.library import library_call
from numfuse.kernels.ir.regions import dense_strides
from numfuse.kernels.passes.small_matrices import unroll_small_matrices

NAMES = ["solve", "inv", "det", "slogdet", "cholesky_lo", "cholesky_up"]


def both_ways(name, a):
    """The outputs of LAPACK, and those of the pass, which end with its verdict."""
    arrays = [a, np.ones((*a.shape[:-1], 2), a.dtype)][: 1 + (name == "solve")]
    inputs = [Input(k, x.dtype, x.shape, dense_strides(x.shape, range(x.ndim))) for k, x in enumerate(arrays)]
    graph = Graph(len(arrays), tuple(Result(x, tuple(range(len(x.shape)))) for x in library_call(name, inputs)))
    unrolled, _ = unroll_small_matrices(graph, has_verdict=False)
    assert not any(isinstance(node, LibraryCall) for node in walk(unrolled.roots))
    return interpret(graph, *arrays), interpret(unrolled, *arrays)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("n", "dtype"), [(1, "f8"), (2, "f8"), (4, "f8"), (2, "c16")])
def test_as_lapack(name, n, dtype):
    a = sample((5, 9, n, n), dtype, exact=False) - 0.5
    if name.startswith("cholesky"):  # the other triangle is not to be read
        a = a @ a.conj().mT + np.eye(n) + (np.triu(a, 1) if name == "cholesky_lo" else np.tril(a, -1))
    theirs, (*ours, is_trusted) = both_ways(name, a)
    assert is_trusted
    assert_alike(tuple(ours), theirs, rtol=1e-12)


def backward_errors(a, x):
    return abs(a.astype(np.longdouble) @ x - 1).max((1, 2)) / (abs(a).max((1, 2)) * abs(x).max((1, 2)))


def test_pivoting_keeps_the_residual_as_small_as_lapacks():
    a = normal(4000, 4, 4) * 10.0 ** np.random.default_rng(0).integers(-3, 3, (4000, 4, 4))
    a[:, 0, 0] *= 1e-14
    theirs, ours = (backward_errors(a, x) for x, *_ in both_ways("solve", a))
    assert ours.max() <= 2 * theirs.max() and ours.mean() <= 1.2 * theirs.mean()


@pytest.mark.parametrize("name", ["inv", "slogdet", "cholesky_lo"])
def test_whatever_lapack_might_refuse_is_not_trusted(name):
    """Whether LAPACK finds one of these singular depends on how it rounds."""
    rng = np.random.default_rng(1)
    for scale in (1, 0.1, 1e-200, 1e200) * 10:
        a, rows = np.tile(np.eye(4), (40, 1, 1)), rng.integers(-9, 10, (4, 3))
        a[17] = scale * (rows @ (rows.T if name == "cholesky_lo" else rng.integers(-9, 10, (3, 4))))
        assert not both_ways(name, a)[1][-1]


def test_determinants_at_the_edges():
    a = np.tile(-np.eye(3), (40, 1, 1))
    a[0], a[1, 1], a[2, :, 0] = 0, 0, 0
    (theirs, _), (ours, _, is_trusted) = both_ways("det", a)
    assert is_trusted
    assert_alike(ours, theirs, signed_zeros=True)
    for diagonal in ([1e200, 1e200, 1e-300], [1e-160, 1e-160, 1e300], [1, np.nan, 1], [0, np.inf, 1]):
        a[3] = np.diag(diagonal)
        assert not both_ways("det", a)[1][-1]


def systems(a, b):
    return linalg.solve(a + 4 * np.eye(3), b)[..., 0] * linalg.det(a + 4 * np.eye(3))[:, None]


@pytest.mark.c_backend
def test_the_work_on_both_sides_fuses():
    explained = plan(systems, virtual(100_000, 3, 3), virtual(100_000, 3, 1))
    assert explained.temporary_bytes < 1000
    assert sum("< 100000" in kernel.schedule for kernel in explained.kernels) == 1


def test_lapack_takes_over_and_raises_only_where_it_would():
    compiled = nf.jit(systems)
    for count in range(200, 205):
        a, b = normal(count, 3, 3), normal(count, 3, 1)
        for odd in (a[0], np.nan, np.array([[1, 0, 1], [0, 1, 0], [0, 0, 1e-12]]) - 4 * np.eye(3)):
            a[-1] = odd
            with strictly(), np.errstate(invalid="ignore"):
                assert_alike(compiled(a, b), systems(a, b), rtol=1e-12)
        a[-1] = -4 * np.eye(3)
        with pytest.raises(linalg.LinAlgError, match="Singular"):
            compiled(a, b)


def test_nothing_is_written_before_an_error():
    def invert(a):
        a[...] = linalg.inv(a)

    for diagonal in (2.0, 0.0):
        agree(invert, lambda diagonal=diagonal: [np.tile(np.diag([4, diagonal]), (50, 1, 1))])


def test_beside_a_reordered_chain():
    agrees(lambda a, x: (linalg.inv(a), x @ x @ x[:, :1]), normal(50, 2, 2), normal(30, 30))


def test_lapacks_bits_on_request():
    agrees(lambda a: linalg.inv(a), normal(50, 2, 2), rtol=0, unroll_linalg=False)
