"""Every composite against NumPy, on arguments of many shapes, dtypes and layouts, valid or not."""

import inspect
import runpy
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from numpy import inf, nan
from oracle import agree, assert_alike, interpreted, sample

import numfuse as nf
from numfuse.dsl.array.primitives import fails_if
from numfuse.dsl.python import launching

ARGUMENTS = [
    ((), "f8", "C"),
    ((), "i2", "C"),
    ((7,), "f8", "C"),
    ((3,), "i1", "stepped"),
    ((1,), "c8", "C"),
    ((0,), "f4", "C"),
    ((4, 4), "f4", "F"),
    ((3, 3), "i8", "C"),
    ((5, 3), "u1", "reversed"),
    ((3, 5), "?", "F"),
    ((4, 3), "f2", "C"),
    ((3, 1), "f8", "C"),
    ((0, 3), "f8", "C"),
    ((3, 4), "f8", "broadcast"),
    ((2, 3, 3), "c16", "F"),
    ((3, 4, 5), "f8", "permuted"),
]


def holes(x):
    return np.where(abs(x) == 2, nan, x) if x.dtype.kind in "fc" else x


def wild(x):
    """NumPy 2.1 crashes on comparing a reversed array of an unsigned dtype with Python's own -3."""
    return np.where(x == 1, inf, np.where(x == np.int8(-3), -inf, holes(x)))


def picks(length, *shape):
    """Indices into `length` elements, some of them negative."""
    return (np.arange(np.prod(shape)).reshape(shape) * 5) % (2 * length or 1) - length


def written(x, write):
    write(x)
    return x


ELEMENTWISE = [
    lambda x, y: np.where(x, x, y),
    lambda x, y: np.where(x != 1, 2.5, y),
    lambda x, y: np.where(x != 1, 3, True),
    lambda x, y: np.where(x != 1, y, np.float32(2)),
    lambda x, y: np.where(x != 1, [1, 2, 3], y),
    lambda x, y: np.clip(x, -1, 2),
    lambda x, y: np.clip(x, -1000, 1000),
    lambda x, y: np.clip(x, y, 2.5),
    lambda x, y: np.clip(x, None, y),
    lambda x, y: x.clip(min=1),
    lambda x, y: np.clip(x, max=1.5),
    lambda x, y: written(np.array(y), lambda z: np.clip(x, 0, 1, z)),
    lambda x, y: np.round(x),
    lambda x, y: np.round(x, 1),
    lambda x, y: np.round(x / 7, 2),
    lambda x, y: (x * 13).round(-1),
    lambda x, y: np.fix(x / 2),
    lambda x, y: np.select([x == 1, y != 0], [x, 2.5], -1),
    lambda x, y: np.select([x == 1], [y]),
    lambda x, y: np.select([x], [y]),
    lambda x, y: np.nan_to_num(wild(x)),
    lambda x, y: np.nan_to_num(x),
    lambda x, y: np.nan_to_num(wild(x), nan=7, posinf=8, neginf=-9),
    lambda x, y: written(wild(x), lambda z: np.nan_to_num(z, copy=False)),
    lambda x, y: np.polyval([2, 0, -1], x),
    lambda x, y: np.polyval(x, 0.5),
    lambda x, y: np.isclose(x, y, atol=1),
    lambda x, y: np.isclose(wild(x), wild(x), equal_nan=True),
    lambda x, y: np.isclose(x, 1),
    lambda x, y: (np.isposinf(wild(x)), np.isneginf(wild(x))),
    lambda x, y: (np.isreal(x), np.iscomplex(x)),
    lambda x, y: np.add.outer(x, y),
    lambda x, y: np.less.outer([1, 2], y),
]

REDUCTIONS = [
    lambda x, y: (x.sum(), np.sum(x, 0), x.sum(-1, keepdims=True)),
    lambda x, y: x.sum((0, -1)),
    lambda x, y: x.sum(()),
    lambda x, y: np.sum(-0.0 * abs(x), 0),
    lambda x, y: abs(x).sum(dtype="i1"),
    lambda x, y: x.sum(0, "c16", initial=2, where=y != 0),
    lambda x, y: x.sum(where=[True, False, True]),
    lambda x, y: x.sum(where=y),
    lambda x, y: (x.prod(0), x.prod(-1, initial=2)),
    lambda x, y: (x[:0].sum(0, initial=-0.0), x.prod(initial=2), np.hypot.reduce(x[:0], initial=-3)),
    lambda x, y: (x.max(), x.min(0), np.amax(holes(x), -1, keepdims=True)),
    lambda x, y: x.max(0, initial=1, where=y != 0),
    lambda x, y: (x.any(), x.all(), x.all(0), np.any(x, -1, where=y != 0)),
    lambda x, y: (x.argmax(), x.argmin(keepdims=True), holes(x).argmax(0), x.argmin(-1, keepdims=True)),
    lambda x, y: (np.ptp(x), np.ptp(x, 0, keepdims=True)),
    lambda x, y: (np.count_nonzero(x), np.count_nonzero(x, 0)),
    lambda x, y: (np.nansum(holes(x), 0), np.nanprod(holes(x), -1)),
    lambda x, y: (np.nanmax(holes(x), 0), np.nanmin(holes(x))),
    lambda x, y: (np.nanargmax(holes(x)), np.nanargmin(holes(x), 0)),
    lambda x, y: np.nanargmax(x * nan, -1),
    lambda x, y: (np.add.reduce(x), np.minimum.reduce(x, None, initial=0), np.logical_xor.reduce(x, -1)),
    lambda x, y: (np.bitwise_and.reduce(x), np.bitwise_xor.reduce(x, None), np.gcd.reduce(x)),
    lambda x, y: (x.cumsum(), x.cumsum(0), np.cumprod(x, 0), np.cumsum(x, -1, "c8")),
    lambda x, y: np.cumsum(-0.0 * abs(x)),
    lambda x, y: (np.nancumsum(holes(x)), np.nancumprod(holes(x), 0)),
    lambda x, y: np.cumulative_sum(x, axis=-1, include_initial=True),
    lambda x, y: np.cumulative_prod(x),
    lambda x, y: (np.maximum.accumulate(holes(x)), np.fmin.accumulate(holes(x), -1), np.logical_or.accumulate(x)),
    lambda x, y: np.gcd.accumulate(x),
    lambda x, y: (np.diff(x), np.diff(x, 2, 0), np.diff(x, 9), np.diff(x, 0)),
    lambda x, y: np.diff(x, prepend=0, append=y),
    lambda x, y: np.ediff1d(x),
    lambda x, y: (np.trapezoid(x), np.trapezoid(x, y, axis=0), np.trapezoid(x, dx=0.5)),
    lambda x, y: np.trapezoid(x, np.arange(x.shape[0]) ** 2, axis=0),
    lambda x, y: (np.trace(x), x.trace(1, -1, -2)),
    lambda x, y: (np.allclose(x, y), np.allclose(x, x), np.array_equal(x, y), np.array_equal(x, x)),
    lambda x, y: (x.mean(), x.mean(0), np.mean(x, -1, keepdims=True), x.mean(dtype="c16")),
    lambda x, y: x.mean(-1, where=y != 0),
    lambda x, y: np.nanmean(holes(x), 0),
    lambda x, y: np.nanmean(x, dtype=int),
]

PRODUCTS = [
    lambda x, y: x @ y,
    lambda x, y: (x @ y.T, x.T @ y),
    lambda x, y: (x @ np.ones(x.shape[-1], "i1"), np.ones(x.shape[-2], "f4") @ x),
    lambda x, y: x[:, None] @ y.mT,
    lambda x, y: np.matmul(x, y.mT, dtype="c16"),
    lambda x, y: np.dot(x, y),
    lambda x, y: (x.dot(y.T), np.dot(x, 2.0)),
    lambda x, y: np.inner(x, y),
    lambda x, y: (np.vdot(x, y), np.vdot(x, y.T)),
    lambda x, y: np.outer(x, y),
    lambda x, y: np.linalg.outer(x, y),
    lambda x, y: (np.linalg.trace(x, offset=1), np.linalg.cross(np.pad(x, 3)[..., 2:5], [1, 2, 3])),
    lambda x, y: (np.vecdot(x, y), np.vecdot(x, y, axis=0)),
    lambda x, y: (np.matvec(x, y[..., 0, :]), np.vecmat(y[..., 0], x)) if np.__version__ >= "2.2" else x,
    lambda x, y: np.kron(x, y[..., None]),
    lambda x, y: np.tensordot(x, y),
    lambda x, y: (np.tensordot(x, y, 0), np.tensordot(x, y.T, 1), np.tensordot(x, y, ([0], [0]))),
    lambda x, y: np.tensordot(x, y, ((2, 0), (2, 0))),
    lambda x, y: np.einsum("...i,...i", x, y),
    lambda x, y: (np.einsum("ij,kj", x, y), np.einsum("ij,kj->ki", x, y), np.einsum("ij,ik->", x, y)),
    lambda x, y: np.einsum("ij,jk", x, y),
    lambda x, y: np.einsum("...ij,...kj->...ik", x, y),
    lambda x, y: np.einsum("abc,adc->dba", x, y),
    lambda x, y: np.einsum("abc,bc->a", x, y[0]),
    lambda x, y: np.einsum("ij,j", x, y[0]),
    lambda x, y: np.einsum("ij,ij->j", x, y[:1]),
    lambda x, y: np.einsum("ij,kj,kl,il->i", x, y, x, y, optimize=True),
    lambda x, y: np.einsum("i,j,k", x, y, x),
    lambda x, y: (np.einsum("...ii->...i", x), np.einsum("...ii", x), np.einsum("...ji", x)),
    lambda x, y: np.einsum("...ii,...ij", x, y),
    lambda x, y: np.einsum("i...->...", x, dtype="c16"),
    lambda x, y: np.einsum(x, [0, 1], y, [2, 1], [2, 0]),
    lambda x, y: np.linalg.multi_dot([x, y.T, x[:, 0]]),
    lambda x, y: [np.linalg.matrix_power(x, n) for n in (0, 1, 2, 3)],
    lambda x, y: np.cross([1, 2, 3], x[..., None] * [1, -1, 2]),
]

CREATION = [
    lambda x, y: (np.zeros(x.shape), np.ones((2, 3), x.dtype, "F"), np.full(x.shape, 3), np.zeros(4, int)),
    lambda x, y: (np.zeros_like(x), np.ones_like(x, float), np.full_like(x, 2.5), np.zeros_like(x, shape=(2, 3))),
    lambda x, y: (np.full((2, *x.shape), x), np.full_like(y, x, order="C")),
    lambda x, y: written(np.empty_like(x), lambda z: z.fill(3)),
    lambda x, y: written(np.empty(x.shape), lambda z: np.copyto(z, x)),
    lambda x, y: written(np.ndarray(x.shape, x.dtype), lambda z: np.copyto(z, 1.5, "unsafe")),
    lambda x, y: np.meshgrid(x, y, [1, 2]),
    lambda x, y: (np.mgrid[:3, 1:2:4j], np.ogrid[: x.size, 1:2:0.3], np.mgrid[2:9:2]),
    lambda x, y: np.meshgrid(x, [1, 2], indexing="ij", sparse=True),
    lambda x, y: (np.indices(x.shape), np.indices(x.shape, "f4", sparse=True)),
    lambda x, y: (np.eye(x.size), np.eye(3, x.size, -1, x.dtype, "F"), np.identity(2), np.tri(3, x.size, 1, x.dtype)),
    lambda x, y: (np.asarray(x), np.array(x), np.asanyarray(x, "c16"), np.array(x, order="F", ndmin=3)),
    lambda x, y: (np.ascontiguousarray(x), np.asfortranarray(x)),
    lambda x, y: np.array(x, "c16", copy=False),
    lambda x, y: (np.array([x, y]), np.asarray([[x.sum(), 1], (2, y.sum())]), np.array([x.sum(), 0.5], "c8")),
    lambda x, y: np.array([x, 1]),
    lambda x, y: np.array([1, 2]) * np.asarray(x.sum()),
    lambda x, y: np.linspace(x, y, 4),
    lambda x, y: np.linspace(0.5, x, 3, endpoint=False, retstep=True, axis=-1),
    lambda x, y: (np.linspace(x.sum(), 7, 1), np.linspace(x.sum(), 7, 0)),
]

ASSEMBLY = [
    lambda x, y: (np.concatenate([x, y, x]), np.concatenate((x, y * 0.5), -1)),
    lambda x, y: (np.concatenate([x, [1, 2]], None), np.concatenate([x, 1], None), np.append(x, [1])),
    lambda x, y: np.concatenate([x, y.T]),
    lambda x, y: np.concatenate([[0], x]),
    lambda x, y: np.concatenate(x),
    lambda x, y: np.concatenate([x, y], dtype="f4"),
    lambda x, y: (np.stack([x, y]), np.stack([x, y, x], -1)),
    lambda x, y: np.stack([x, y.T]),
    lambda x, y: (np.hstack([x, y]), np.vstack([x, y]), np.dstack([x, y]), np.column_stack([x, y])),
    lambda x, y: np.split(x, 3),
    lambda x, y: (np.array_split(x, 3, -1), np.split(x, [1, -1, 9])),
    lambda x, y: np.hsplit(x, [1]),
    lambda x, y: np.unstack(x, axis=-1),
    lambda x, y: (np.vsplit(x, [2]), np.dsplit(x, 1)),
    lambda x, y: (np.roll(x, 2), np.roll(x, 0)),
    lambda x, y: (np.roll(x, -1, 0), np.roll(x, (1, 7), (0, -1)), np.fft.fftshift(x), np.fft.ifftshift(x, -1)),
    lambda x, y: (np.pad(x[None], 1), np.pad(x[None], (2, 0), constant_values=3)),
    lambda x, y: np.pad(x[None], (1, 2), constant_values=(4, 5)),
    lambda x, y: [np.pad(np.ravel(x), (2, 1), mode) for mode in ("edge", "reflect", "symmetric", "wrap")],
    lambda x, y: [np.pad(x, [(0, 9), (2, 3)], mode) for mode in ("edge", "reflect", "symmetric", "wrap")],
    lambda x, y: (np.tile(x, 2), np.tile(x, (2, 1, 3)), np.tile(x, 1), np.tile(x, 0)),
    lambda x, y: (np.repeat(x, 2), x.repeat(3, 0), x.repeat(1, -1)),
    lambda x, y: np.repeat(x, [2, 0, 1], 0),
    lambda x, y: (np.tril(x), np.triu(x, 1), np.tril(x, -2)),
    lambda x, y: (np.diag(x), np.diag(x, -2), np.diag(x, 1)),
    lambda x, y: written(np.zeros((3, 4)), lambda z: np.fill_diagonal(z, abs(x).sum())),
    lambda x, y: written(x.copy(), lambda z: np.copyto(z, y, where=y != 1)),
    lambda x, y: written(x.copy(), lambda z: np.copyto(z, 1.5)),
    lambda x, y: np.gradient(x),
    lambda x, y: np.gradient(x, 0.3, edge_order=2),
    lambda x, y: np.gradient(np.tile(x + 0, 3), np.arange(3 * x.shape[-1] or 1) ** 2 * 0.3, axis=-1),
    lambda x, y: np.gradient(np.tile(x + 0, 3), np.arange(3 * x.shape[-1] or 1) ** 2 * 0.3, axis=-1, edge_order=2),
    lambda x, y: np.gradient(np.tile(x + 0, 3), np.arange(3 * x.shape[-1] or 1) * 3, axis=-1, edge_order=2),
    lambda x, y: (np.block([[x, y], [y, x]]), np.block([x]), np.block(x)),
    lambda x, y: (np.r_[x, y], np.c_[x, y]),
    lambda x, y: np.r_[0, x, 1.5, 2:5, 0:1:3j],
    lambda x, y: written(x.copy(), lambda z: np.putmask(z, y, y)),
    lambda x, y: written(x.copy(), lambda z: np.putmask(z, y != 0, 1.5)),
    lambda x, y: np.gradient(x, 1, 2),
]

INDEXING = [
    lambda x, y: (x[[0, -1, 0]], x[range(1)], x[[]]),
    lambda x, y: x[picks(len(x), 2, 3)],
    lambda x, y: x[[0, 5]],
    lambda x, y: x[np.arange(6)],
    lambda x, y: x[np.arange(6) - 6],
    lambda x, y: x[abs(y).astype("u1")],
    lambda x, y: x[abs(y).astype("i4") - 2],
    lambda x, y: x[(abs(y).astype("u1") + 250) * 2 % 3],
    lambda x, y: x[..., picks(x.shape[-1], 4)],
    lambda x, y: x[::-1, [0, 0]],
    lambda x, y: x[picks(len(x), 2, 1), picks(x.shape[1], 4)],
    lambda x, y: x[None, [0, 1], None, 1:],
    lambda x, y: x[[0, 1], None, 0],
    lambda x, y: (x[[0, 1], :, [2, 0]], x[1, :, [2, 0]], x[:, [1, 2], ..., [2, 0]], x[:, [1, 2], [2, 0]]),
    lambda x, y: np.ravel(x)[np.argmax(y)],
    lambda x, y: x[np.arange(len(x)), y.argmax(1)],
    lambda x, y: (np.take(x, [0, -1]), x.take(0), np.take(x, picks(x.shape[-1], 2, 2), -1)),
    lambda x, y: [np.take(x, np.arange(-9, 9), 0, mode=mode) for mode in ("wrap", "clip")],
    lambda x, y: np.take_along_axis(x, y.argmax(0, keepdims=True), 0),
    lambda x, y: np.take_along_axis(x, picks(x.size, 5), None),
]

ROUNDED = [
    lambda x, y: np.sinc(x / 2),
    lambda x, y: (np.angle(x), np.angle(x, deg=True)),
    lambda x, y: (np.logaddexp.reduce(x), np.hypot.reduce(x), np.hypot.accumulate(x), np.logaddexp2.accumulate(x)),
    lambda x, y: (x.var(), x.std(0), np.var(x, -1, ddof=1, keepdims=True), np.std(x, correction=0.5)),
    lambda x, y: x.var(0, where=y != 0),
    lambda x, y: np.var(x, 0, mean=x.mean(0, keepdims=True)),
    lambda x, y: (np.nanvar(holes(x), 0, ddof=1), np.nanstd(holes(x))),
    lambda x, y: np.average(x, 0, returned=True),
    lambda x, y: np.average(x, weights=y),
    lambda x, y: np.average(x, 0, np.arange(len(x)), returned=True, keepdims=True),
    lambda x, y: np.average(x, (1, 0), np.ones(x.shape[1::-1])),
    lambda x, y: (np.linalg.norm(x), np.linalg.norm(x, keepdims=True), np.linalg.vector_norm(x)),
    lambda x, y: [np.linalg.norm(x, ord, -1) for ord in (None, 0, 1, 2, 3, -0.5, inf, -inf)],
    lambda x, y: [np.linalg.norm(x, ord, (-1, 0), True) for ord in ("fro", 1, -1, inf, -inf)],
    lambda x, y: np.linalg.matrix_norm(x),
    lambda x, y: (np.linalg.vector_norm(x, axis=(0, -1), ord=1), np.linalg.vector_norm(x, keepdims=True, ord=inf)),
    lambda x, y: np.linalg.norm(x, "fro"),
    lambda x, y: np.logspace(0, abs(x).sum() / 99, 5),
]

REFUSED = [
    lambda x, y: np.select([x == 1, y == 1], [y]),
    lambda x, y: np.negative.outer(x, y),
    lambda x, y: x.sum(3),
    lambda x, y: x.sum(1.0),
    lambda x, y: x.max(where=y != 0),
    lambda x, y: x.argmax((0, 1)),
    lambda x, y: np.einsum("ij->k", x),
    lambda x, y: np.zeros((x.size, -1)),
    lambda x, y: np.zeros(x.size / 2),
    lambda x, y: np.pad(x, -1),
    lambda x, y: x[[0.0]],
    lambda x, y: x[y.astype("f4") if y.dtype.kind != "c" else 1.0],
    lambda x, y: x[[0, 1], [0, 0, 0]],
    lambda x, y: x[[0], [0], [0], [0]],
    lambda x, y: np.take(x, [99]),
]

LEFT_TO_NUMPY = [
    lambda x, y: np.append(x, 1),  # from NumPy 2.6 on, where it warns that the dtype will change
    lambda x, y: (np.sort(x * 2, kind="heapsort") + y, np.median(x + y, 0, overwrite_input=True)),
    lambda x, y: np.fft.irfft(np.fft.rfft(x, 8) * 2),
    lambda x, y: np.linalg.solve(x + 9 * np.eye(len(x)), y) * 2,
    lambda x, y: np.linalg.slogdet(x)[0] + 1,
    lambda x, y: np.linalg.matrix_power(x + 9 * np.eye(len(x)), -2),
    lambda x, y: np.linalg.norm(x, 2),
    lambda x, y: (np.interp(x, [0, 1], [5, 7], left=y.sum()), np.searchsorted([0, 1], x)),
    lambda x, y: np.convolve(x, [1, 2]) + 1,
    lambda x, y: (np.subtract.reduce(x), np.subtract.accumulate(x), np.add.reduce(x, initial=None)),
    lambda x, y: np.repeat(x, abs(y).astype(int)),
    lambda x, y: x[y.argmax()],
    lambda x, y: x[..., np.ravel(y)[: x.shape[-1]] != 0],
    lambda x, y: np.pad(x, 1, "mean"),
    lambda x, y: (np.pad(x, (y.size > np.arange(2)) + 0), np.pad(x, {0: 1} if np.__version__ >= "2.4" else 1)),
    lambda x, y: np.where(x),
    lambda x, y: (np.histogram(x, 3, weights=y), np.histogram(x, "sqrt"), np.insert(x, 0, y.sum())),
    lambda x, y: (np.resize(x, 5), np.delete(x, 0), np.diagflat(x)),
    lambda x, y: written(x + y, lambda z: np.put(z, [0], 1)),
    lambda x, y: written(x + y, lambda z: np.fill_diagonal(z, [1, 0])),
    lambda x, y: np.round(x, 30),
]


def each(table):
    def source(function):
        return inspect.getsource(function).strip().removeprefix("lambda x, y: ")[:60]

    return pytest.mark.parametrize("function", table, ids=map(source, table))


def makers(arguments):
    return [lambda kind=kind: (sample(*kind, seed=1), sample(*kind, seed=2)) for kind in arguments]


def answers(function, **options):
    """On how many of the arguments both gave an answer. On the others, both raised the same error."""
    with interpreted():
        return sum(agree(function, make, **options) for make in makers(ARGUMENTS))


@each(ELEMENTWISE + REDUCTIONS + PRODUCTS + CREATION + ASSEMBLY + INDEXING)
def test_exactly_as_numpy(function):
    assert answers(function)


@each(ROUNDED)
def test_as_numpy_but_for_rounding(function):
    assert answers(function, ulps=16)


@each(REFUSED)
def test_refused_as_by_numpy(function):
    assert not answers(function)


@each(LEFT_TO_NUMPY)
def test_left_to_numpy(function):
    assert answers(function, ulps=16, strict=False)


@pytest.mark.parametrize("table", [ELEMENTWISE, REDUCTIONS, PRODUCTS, CREATION, ASSEMBLY, INDEXING, ROUNDED])
def test_a_sample_compiled(table):
    def make():
        return sample((4, 4), "f4", "F", seed=1), sample((4, 4), "f4", seed=2)

    with interpreted():
        valid = [function for function in table[::2] if agree(function, make, ulps=16)]
    assert agree(lambda x, y: [function(x, y) for function in valid], make, ulps=16)


def bits(array):
    return array.dtype, array.shape, array.tobytes()


@pytest.mark.parametrize("dtype", [None, "f2", "f4", "i1", "u2"])
def test_arange_has_numpys_bits(dtype):
    bounds = [(9,), (2, 90, 7), (90, 2, -7), (0.1, 7.7, 0.3), (-0.0, 5.0), (0.0, -5.0, -0.7), (1e-9, 99.0, 1.1), (5, 1)]
    bounds += [(np.float32(0.1), 9, np.float32(0.7)), (0.5, 300), (1, 2), (np.int8(3), np.uint8(40)), (3.0, 1e3, 1e2)]
    with interpreted(), nf.config(strict=True):
        for arguments in bounds:
            assert bits(nf.jit(lambda *a: np.arange(*a, dtype=dtype))(*arguments)) == bits(
                np.arange(*arguments, dtype=dtype)
            )


@pytest.mark.parametrize("dtype", [None, "f4", "i4"])
def test_linspace_has_numpys_bits_and_keeps_its_ends_variable(dtype):
    def grid(start, stop):
        return np.linspace(start, stop, 37, dtype=dtype), np.linspace(start, stop, 10, False), np.linspace(0.1, 1, 49)

    compiled = nf.jit(grid)
    with interpreted(), nf.config(strict=True):
        compiled(1.0, 2.0)
    with (
        mock.patch.object(launching, "compiled", side_effect=AssertionError("evaluated again")),
        nf.config(strict=True),
    ):
        for ends in [(0.1, 0.7), (5.0, -31.3), (0.0, 5e-324), (2.0, 2.0)]:
            assert list(map(bits, compiled(*ends))) == list(map(bits, grid(*ends)))


def test_numbers_stay_weak_and_variable():
    def function(x, h, k):
        return np.where(x > h, h, x), np.clip(x, -h, k), np.full_like(x, h), np.trapezoid(x, dx=h), np.isclose(x, h)

    with interpreted():
        for h, k in [(0.5, 2), (1.5, 300)]:
            assert agree(function, lambda h=h, k=k: (sample((9,), "f4"), h, k))
            assert agree(function, lambda h=h, k=k: (sample((9,), "i1"), h, k))


def test_axes_and_counts_may_be_arguments():
    def function(x, k):
        moved = np.roll(x, (k, k), (0, k)), np.pad(x, ((k, 0), (0, k))), np.repeat(x, k + 1, k), np.split(x, [k], k)
        folded = x.sum(k), x.argmax(k), np.cumsum(x, k), np.diff(x, k, k), np.trace(x, k), np.tensordot(x, x, k)
        return moved, folded, np.eye(k + 2, k=k), np.arange(k, 9), x[[k, 0]], np.take(x, k, k), np.array([k, 0.5])

    compiled = nf.jit(function)
    with interpreted(), nf.config(strict=True):
        for k in (1, 0, 1):
            assert_alike(compiled(sample((4, 4), "f8"), k), function(sample((4, 4), "f8"), k))


@pytest.mark.parametrize("kind", [int, np.int64, np.array])
def test_a_count_that_sets_a_library_calls_shape_may_be_an_argument(kind):
    def function(x, k):
        return np.histogram(x, k)[0] * 2, np.pad(x, k, "mean") * 2, np.pad(x, [(k, 0)]), np.resize(x, (k,)) * 2

    compiled = nf.jit(function)
    with interpreted():
        for k in map(kind, (1, 2, 1)):
            assert_alike(compiled(np.arange(5.0), k), function(np.arange(5.0), k))


def test_a_list_of_computed_values_stays_in_the_trace():
    def function(x):
        ends, square = [x.min(), 1.0, x.max()], np.outer(x, x)
        np.fill_diagonal(square, ends)
        np.putmask(square[0], [x.min() > 0, True, False], ends)
        return square, np.linalg.cross(ends, x), np.histogram(x, ends)[0]

    values = np.array([3.0, -1.0, 2.0])
    with interpreted():
        assert_alike(nf.jit(function)(values), function(values))
    assert nf.explain(function, values).retrace_reason is None


def test_sums_of_negative_zeros_have_numpys_sign():
    def products(x):
        return np.einsum("i,i->i", x, np.ones(3)), np.tensordot(x, np.ones(2), 0), np.vdot(x[:1], [1.0])

    def totals(x):
        return x.sum(), x.sum(0), x[:1].sum(0), x.sum(()), x.mean(1), x.cumsum(0), x @ np.ones(3), *products(x[0])

    zeros = np.full((20, 3), -0.0)
    assert list(map(bits, nf.jit(totals)(zeros))) == list(map(bits, totals(zeros)))


@pytest.mark.parametrize(
    ("index", "is_checked"),
    [
        (lambda i: i.astype("u1"), False),
        (lambda i: i % 256, False),
        (lambda i: np.clip(i, 0, 254) + 1, False),
        (lambda i: (i & 511) - 256, False),
        (lambda i: np.where(i > 0, np.arange(9) * 30, i.argmax()), False),
        (lambda i: i, True),
        (lambda i: i % 257, True),
        (lambda i: i.astype("u1") + np.int64(1), True),
        (lambda i: (i % 4).astype("i2") * 2**14, True),
    ],
)
def test_an_index_is_checked_unless_its_range_is_known(index, is_checked):
    with interpreted(), mock.patch("numfuse.dsl.functions.indexing.fails_if", wraps=fails_if) as check:
        agree(lambda table, i: table[index(i)], lambda: (np.arange(256.0), np.arange(9) * 40 - 65))
    assert check.called == is_checked


def test_a_bad_index_stops_later_writes_and_keeps_earlier_ones():
    def function(x, i):
        x[0] = 7
        x[1:3] = x[i]

    assert agree(function, lambda: (np.arange(5.0), np.array([4, -5])))
    assert not agree(function, lambda: (np.arange(5.0), np.array([4, 2**40])))


def test_a_trace_is_kept_across_a_library_call():
    plan = nf.explain(nf.jit(lambda x: np.unwrap(x * 2) + 1), np.ones(9))
    assert len(plan.fallbacks) == 1 and "unwrap" in str(plan.fallbacks[0])
    assert plan.retrace_reason is None


@pytest.mark.skipif(np.__version__ < "2.2", reason="older NumPy lacks some of the functions")
def test_the_table_in_the_docs_is_current():
    script = runpy.run_path(Path(__file__).parents[3] / "docs" / "function_table.py")
    assert script["PAGE"].read_text() == script["page"](), "run python docs/function_table.py"


def test_complex_products_keep_an_infinite_factor():
    def products(z, wanted):
        return np.multiply.accumulate(z, 1), z.prod(1, where=wanted), z[:, :2].prod(1, initial=2j)

    z = np.array([[inf, 2, 1, 1, 1], [inf, 1 + 1j, 1 + 1j, 1, 1], [1 + 1j, inf, 3, 1, 1], [1j, 2, 3j, 4, 5]])
    arguments = z, np.arange(5) < 2
    with np.errstate(invalid="ignore"):
        for got, want in zip(nf.jit(products)(*arguments), products(*arguments), strict=True):
            assert_alike((got.real, got.imag), (want.real, want.imag))


def test_einsum_does_not_round_partial_results_to_float16():
    def contractions(large, small):
        return np.einsum("i,j->", large, small), np.einsum("i,i,i->i", large, large, small)

    arguments = np.full(4, 2.0**15, "f2"), np.full(4, 2.0**-16, "f2")
    assert_alike(nf.jit(contractions)(*arguments), contractions(*arguments))


@pytest.mark.parametrize("join", [np.concatenate, np.vstack, np.column_stack])
def test_the_rows_of_a_long_array_are_joined_by_numpy(join):
    """A kernel would have a write for each row, and take seconds to compile."""
    assert not nf.explain(lambda a: join(a * 2), np.ones((3, 2))).fallbacks
    assert len(nf.explain(lambda a: join(a * 2), np.ones((3000, 2))).fallbacks) == 1
