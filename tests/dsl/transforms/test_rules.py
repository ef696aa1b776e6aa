"""The derivative and the batching of every row and every kind of node."""

import numpy as np
import pytest
from differences import check_derivatives, check_mapped, normal
from numpy.lib.stride_tricks import sliding_window_view
from oracle import table
from scipy.signal import lfilter

import numfuse as nf
from numfuse.backends.interpreter import interpret
from numfuse.kernels.ir.graph import Graph, Input, Map, Result
from numfuse.kernels.ir.ops import OPS
from numfuse.kernels.transforms.forward import push_forward
from numfuse.kernels.transforms.marks import unmarked
from numfuse.kernels.transforms.reverse import pull_back

pytestmark = pytest.mark.usefixtures("by_numpy")

REAL, COMPLEX = np.dtype(float), np.dtype(complex)
INDEX = np.array([2, 0, 2, -1])
# The operands and the result of the rows that NumPy cannot be asked about.
SIGNATURES = {"where": ["?dd->d", "?DD->D"], "complex": ["dd->D"], "real": ["D->d"], "imag": ["D->d"]}
SIGNATURES |= {"cast": ["d->D"], "frexp_exponent": [], "fma": [], "zeta": []}


def signatures(row):
    if row.name in SIGNATURES or row.ufunc is None:
        return SIGNATURES.get(row.name, ["d" * row.arity + "->d"])
    return [each for each in dict.fromkeys(row.ufunc.types) if each[0] in "dD" and each[-1] in "dD" and "m" not in each]


@pytest.mark.parametrize("name", [name for name, row in OPS.items() if signatures(row) and row.slopes])
def test_the_slopes_of_a_row(name):
    for signature in signatures(OPS[name]):
        if name in ("maximum", "minimum", "fmax", "fmin", "clip") and "D" in signature:
            continue
        rng, dtypes = np.random.default_rng(0), [np.dtype(code) for code in signature.replace("->", "")]
        inputs = [Input(k, dtype, (8,), (1,)) for k, dtype in enumerate([*dtypes[:-1], *dtypes])]
        operands, seeds, weight = inputs[: len(dtypes) - 1], inputs[len(dtypes) - 1 : -1], inputs[-1]
        draws = [rng.uniform(0.1, 0.9, 8) + 1j * rng.uniform(0.1, 0.9, 8) for _ in inputs]
        values = [
            z if x.dtype == COMPLEX else z.real.copy() if x.dtype == REAL else (z.real * 2).astype(int).astype(x.dtype)
            for z, x in zip(draws, inputs, strict=True)
        ]
        values[0] = values[0] + 1 if name == "arccosh" else values[0]
        varying = [k for k, x in enumerate(operands) if x.dtype.kind in "fc"]
        y = Map(name, dtypes[-1], *operands)

        def run(nodes, h=0.0):
            given = [x + h * values[seeds[k].slot] if k in varying else x for k, x in enumerate(values)]  # noqa: B023
            return interpret(Graph(len(given), tuple(Result(node, (0,)) for node in unmarked(nodes))), *given)

        (change,) = run(push_forward([y], {operands[k]: seeds[k] for k in varying}).values)
        np.testing.assert_allclose(change, (run([y], 1e-6)[0] - run([y], -1e-6)[0]) / 2e-6, rtol=1e-6, atol=1e-7)
        back = run(pull_back([(y, weight)], [operands[k] for k in varying]).values)
        total = sum(np.sum(c * values[seeds[k].slot]).real for c, k in zip(back, varying, strict=True))
        np.testing.assert_allclose(total, np.sum(values[-1] * change).real, rtol=1e-11, atol=1e-13)


def test_numpys_rows_of_floats_all_have_slopes():
    assert [row.name for row in OPS.values() if row.ufunc and signatures(row) and not row.slopes] == []


def writes(x):
    y = x.copy()
    y[1:, ::2] *= x[:-1, 1::2]
    row = y[0]
    row += np.sin(y[2])
    y.T[1] = 3
    y.reshape(-1)[3:9] -= x[2, 0]
    return y


def overwrites_its_argument(x):
    x[0] = x[1] * x[2]
    x *= x
    return x


def masks(x):
    y = np.zeros_like(x)
    y[x > 0] = np.log(x[x > 0])
    return y, np.mean(x[x < 0] ** 2), np.max(x[x < 0.5])


def scatters(x):
    y, z, top = np.ones(3), x[0].copy(), x[1].copy()
    np.add.at(y, INDEX, x[0] * x[1])
    z[INDEX] = np.exp(x[2])
    np.maximum.at(top, INDEX, x[2])
    return y, z, top, np.bincount(INDEX % 3, x[0] ** 2, 3)


def scattered_products(x):
    y, z = x[0].copy(), x[1].copy()
    np.multiply.at(y, INDEX, x[2])
    np.divide.at(z, INDEX, 2 + x[0] ** 2)
    return y, z


def parts(x):
    z = np.exp(1j * x) * (x + 2j)
    z.imag[0] = x[1]
    return np.abs(z) * np.angle(z), z.conj() @ z.T, np.sign(z).real


def placed(x):
    y = x.copy()
    np.place(y, x > 0, x[0, :3] ** 2)
    return y


def softmaxes(x):
    """Only the first two offsets cancel."""
    tops = [(x * k).max(1, keepdims=True) for k in (1, 2, 3, 4, 5)]
    a, b, c, d, e = (np.exp(x - top) for top in tops)
    whole = a / a.sum(1, keepdims=True), np.log(b.sum(1)) + tops[1][:, 0]
    return *whole, c / c.sum(0), np.log(d.sum(1)) + tops[3], e / e.sum(1, keepdims=True) + tops[4]


def positive(x):
    return x @ x.T + np.eye(3)


STRUCTURES = {
    "broadcasting": lambda x: x[:, None, :] * x[0] + x[1, 2] * x[:, :1],
    "slices": lambda x: (x[1:, :-1] - x[:-1, 1:]) ** 2 + x[::-2, ::-1][:, 1:] * x[0, :3],
    "stencil": lambda x: np.sin(x[:, 2:] - 2 * x[:, 1:-1] + x[:, :-2]),
    "diagonals": lambda x: (np.diag(x[0]) @ x.T, np.trace(x) * np.diagonal(x, 1)),
    "windows": lambda x: sliding_window_view(x.ravel(), 5) ** 2,
    "long windows": lambda x: sliding_window_view(np.tile(x.ravel(), 7), 40).sum(0) ** 2,
    "many windows": lambda x: np.sin(sliding_window_view(np.tile(x, (9, 6))[::-1], (3, 4)) * x).sum((0, 2, 3)),
    "reshapes": lambda x: (x.T.reshape(2, 6) * x.reshape(2, 6), x.ravel()[1:10:2] ** 2),
    "assembly": lambda x: (np.concatenate([x, x**2, np.ones((1, 4))]), np.roll(x, 1) * np.pad(x, 1, "reflect")[:3, :4]),
    "arrays of numbers": lambda x: np.array([[x[0, 0], 1.0], [x[0, 1] * x[1, 0], x[0, 0]]]) ** 2,
    "writes": writes,
    "a write to the argument": overwrites_its_argument,
    "masks": masks,
    "gathers": lambda x: (x[INDEX] * x[:, INDEX][0], np.take_along_axis(x, np.argmax(x, 1)[:, None], 1) ** 2),
    "scatters": scatters,
    "scattered products": scattered_products,
    "squares of roots": lambda x: (np.linalg.norm(x, axis=0) ** 2 * x, np.square(np.sqrt(x * x + 1).T)),
    "determinants": lambda x: [
        np.linalg.det(np.stack([x.T @ x, x.T @ x**2])[:, :n, :n] + np.eye(n)) for n in (1, 2, 4)
    ],
    "a large determinant": lambda x: np.linalg.det(np.tile(x, (2, 2))[:5, :5] + np.eye(5)),
    "sums": lambda x: (x.sum(0) * x.mean(1, keepdims=True), x.std(), np.linalg.norm(x, axis=0)),
    "extremes": lambda x: (x.max(1) * x.min(), np.nanmax(x, 0), np.ptp(x), np.clip(x, x[0, 0], 0.7)),
    "products": lambda x: (x.prod(), x.prod(0), np.logaddexp.reduce(x, 1), np.hypot.reduce(x)),
    "scans": lambda x: (x.cumsum(1) ** 2, x.cumprod(0), np.maximum.accumulate(x, 1), np.logaddexp.accumulate(x[0])),
    "matrix products": lambda x: (
        x @ x.T @ x,
        x[0] @ x[1],
        x @ x[0],
        x[:, 0] @ x,
        np.einsum("ij,kj,k->i", x, x, x[:, 0]),
    ),
    "stacked products": lambda x: (x[:, None] * x[:2]) @ x.T @ np.stack([x, x * x, -x]),
    "convolution": lambda x: np.convolve(x.ravel(), x[0]),
    "interpolation": lambda x: np.interp(x[0], np.array([-3.0, 0.0, 0.5, 3.0]), x[1] ** 2),
    "knots": lambda x: np.interp(x[0] * 2, np.cumsum(x[1] ** 2) - 1, x[2], right=x[0, 0]),
    "sorts": lambda x: (np.sort(x) ** 2, np.sort(x, None)[:2] * x[0, 0], np.take_along_axis(x, np.argsort(-x, 0), 0)),
    "quantiles": lambda x: (np.median(x, 1) ** 2, np.percentile(x, [20, 70], 0) * x[0], np.nanquantile(x, 0.4) ** 2),
    "offsets": softmaxes,
    "filters": lambda x: lfilter(x[0, :2], [2, x[1, 0], x[1, 1]], x),
    "place": placed,
    "complex values": parts,
    "solve": lambda x: (np.linalg.solve(x[:, :3], x), np.linalg.solve(x[:, 1:] + 1j * x[:, :3], x[0, 1:])),
    "inv and det": lambda x: (np.linalg.inv(x[:, :3]), np.linalg.det(x[:, 1:]), np.linalg.slogdet(x[:, :3] + 1j)),
    "cholesky": lambda x: [np.linalg.cholesky(positive(x) + x[:, 1:] / 9, upper=upper) for upper in (False, True)],
    "eigh": lambda x: (np.linalg.eigh(x[:, :3])[1] ** 2, np.linalg.eigvalsh(x[:, 1:] + 1j * x[:, :3], "U")),
    "singular values": lambda x: np.linalg.svdvals(x),
    "fft": lambda x: (np.fft.fft(x, 6) ** 2, np.fft.ifft(x + 1j, 2, axis=0), np.fft.fft2(x, norm="ortho")),
    "rfft": lambda x: [np.fft.irfft(np.fft.rfft(x, n) ** 2, m) for n, m in [(4, 4), (5, 7), (3, 2), (6, 5)]],
}


@table(STRUCTURES)
def test_derivatives(function):
    check_derivatives(function, normal(3, 4), order=1 if function is STRUCTURES["singular values"] else 2)


@table(STRUCTURES)
def test_batching(function):
    check_mapped(function, normal(3, 4))


def test_a_product_is_right_at_zeros():
    x = np.array([2.0, 0.0, 3.0])
    assert nf.grad(np.prod)(x).tolist() == [0, 6, 0]
    assert nf.hessian(np.prod)(x).tolist() == [[0, 3, 0], [3, 0, 2], [0, 2, 0]]
    assert nf.grad(lambda x: np.cumprod(x).sum())(x).tolist() == [1, 8, 0]


@pytest.mark.parametrize("factors", [[2, 0, 3, 5], [0, 3, 0, 2], [0, 0, 0, 0]])
def test_a_scattered_product_is_right_at_zeros(factors):
    def scattered(x):
        y = x[:2] + 1
        np.multiply.at(y, [0, 0, 0, 1], x)
        return y

    check_derivatives(scattered, np.array(factors, float), order=2)


@pytest.mark.parametrize("matrix", [[[0]], [[1, 2], [2, 4]], [[1, 2, 3], [2, 4, 6], [0, 1, 5]], np.ones((4, 4))])
def test_the_determinant_of_a_small_singular_matrix(matrix):
    check_derivatives(np.linalg.det, np.array(matrix, float), order=2)


def test_norms_of_zeros():
    def ridge(w):
        return np.linalg.norm(w) ** 2

    def kernel(points):
        distances = np.sqrt(((points[:, None] - points) ** 2).sum(-1))
        return np.exp(-distances), np.exp(-(distances**2))

    for function in (np.linalg.norm, np.std, ridge):
        assert nf.grad(function)(np.zeros(2)).tolist() == [0, 0]
    assert nf.hessian(ridge)(np.zeros(2)).tolist() == [[2, 0], [0, 2]]
    assert nf.grad(np.sqrt)(0.0) == np.inf
    check_derivatives(kernel, normal(4, 2), order=2)


def test_interpolation_at_knots_and_jumps():
    knots, values = np.array([0.0, 1, 1, 2]), np.array([0.0, 2, 5, 8])
    slopes = nf.grad(lambda *args: np.interp(*args).sum(), (0, 2))(np.array([-1, 0, 0.5, 1, 3]), knots, values)
    assert [each.tolist() for each in slopes] == [[0, 2, 2, 3, 0], [2.5, 0.5, 1, 1]]


def test_ties_and_kinks():
    x = np.array([0.0, 1.0, 1.0])
    assert nf.grad(np.max)(x).tolist() == [0, 0.5, 0.5]
    assert nf.grad(lambda x: np.maximum(x, 0).sum())(x).tolist() == [0.5, 1, 1]
    assert nf.grad(lambda x: np.abs(x).sum())(x).tolist() == [0, 1, 1]
    assert nf.grad(lambda x: np.clip(x, 0, 1).sum())(x).tolist() == [1, 1, 1]
    assert nf.grad(lambda x: (x**0 + x**2.0 + np.floor(x)).sum())(x).tolist() == [0, 2, 2]


def hidden_by_a_write(x):
    y = np.sqrt(x)
    y[:2] = 0
    return y.sum()


@table({
    "where": lambda x: np.where(x > 0, np.sqrt(x), 0).sum(),
    "where, far below": lambda x: np.where(x > 0, np.exp(np.log(x) / 2)[:, None].sum(1), 0).sum(),
    "a mask": lambda x: np.sqrt(x)[x > 0].sum(),
    "a slice": lambda x: np.sqrt(x)[2:].sum(),
    "a gather": lambda x: np.sqrt(x)[[2]].sum(),
    "a write": hidden_by_a_write,
    "fmax": lambda x: np.fmax(np.sqrt(x), 1).sum(),
    "nansum": lambda x: np.nansum(np.sqrt(x - [0, 1, 0])),
})  # fmt: skip
def test_what_is_not_chosen_adds_no_nan(function):
    x = np.array([-1.0, 0.0, 4.0])
    np.testing.assert_allclose(nf.grad(function)(x), [0, 0, 0.25])
    np.testing.assert_allclose(nf.jvp(function, (x,), (np.ones(3),))[1], 0.25)
    np.testing.assert_allclose(nf.jacobian(nf.grad(function))(x), np.diag([0, 0, -1 / 32]))


def test_rows_of_missing_data_add_no_nan():
    data, w = normal(5, 3), normal(3)
    data[1, 2] = np.nan
    gradient = nf.grad(lambda w, data: np.where(np.isnan(data).any(1), 0, (data @ w) ** 2).sum())(w, data)
    rest = np.delete(data, 1, 0)
    np.testing.assert_allclose(gradient, 2 * rest.T @ rest @ w)


def zeroed(y):
    y[0] = 0
    return y


@table({"a slice": lambda y: y[1:], "a gather": lambda y: y[[1, 2, 3, 4]], "a write": zeroed})
def test_rows_of_data_that_are_cut_add_no_nan(function):
    data, w = normal(5, 3), normal(3)
    data[0, 2] = np.nan
    gradient = nf.grad(lambda w, data: np.sum(function(data @ w) ** 2))(w, data)
    np.testing.assert_allclose(gradient, 2 * data[1:].T @ data[1:] @ w)


@table({
    "solve": lambda x: np.linalg.solve(np.diag(x), x**2).sum(),
    "inv": lambda x: np.linalg.inv(np.diag(x)).sum(),
    "cholesky": lambda x: np.linalg.cholesky(np.diag(x)).sum(),
    "fft": lambda x: np.abs(np.fft.rfft(np.log(x))).sum(),
})  # fmt: skip
def test_a_library_call_in_an_arm_that_is_not_taken_adds_no_nan(function):
    def guarded(x):
        return function(x) if x.min() > 0 else x @ x

    check_derivatives(guarded, np.array([2.0, 3.0]), order=2)
    assert nf.grad(guarded)(np.array([0.0, 3.0])).tolist() == [0, 6]


def test_a_nan_that_is_chosen_stays():
    assert np.isnan(nf.grad(lambda x: np.where(x < 0, np.sqrt(x), 0).sum())(np.array([-1.0, 1.0]))).tolist() == [1, 0]


@pytest.mark.parametrize(("shape", "upper"), [((131, 131), False), ((2, 263, 263), True)])
def test_a_large_cholesky_factor_is_inverted_by_halves(shape, upper):
    def log_determinant(k):
        factor = np.linalg.cholesky((k + k.mT) / 2, upper=upper)
        return 2 * np.log(np.diagonal(factor, axis1=-2, axis2=-1)).sum()

    gradient = nf.grad(log_determinant)
    for x in np.random.default_rng(0).standard_normal((2, *shape)):
        k = x @ x.mT / shape[-1] + np.eye(shape[-1])
        np.testing.assert_allclose(gradient(k), np.linalg.inv(k), atol=1e-12)
