"""Ordinary inputs whose values, errors or memory must be those of NumPy, SymPy or numexpr."""

import contextlib
import gc
import tracemalloc
import warnings

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose, assert_array_equal

import numfuse as nf

WEIGHTS = np.array([0.3, 0.1, 0.1, 0.1, 0.3, 0.0, 0.1, 0.0, 0.2, 0.0])


def random(shape, seed=0, dtype="f8"):
    return np.random.default_rng(seed).random(shape).astype(dtype)


def vector(start=1.0):
    return np.arange(4.0) + start


def test_a_row_sum_equals_its_own_maximum():
    @nf.jit
    def f(x):
        s = x.sum(1)
        return (s == s.max()).sum()

    assert all(f(random((1000, 64), seed, "f4")) >= 1 for seed in range(20))


def test_a_norm_over_its_own_maximum_is_at_most_one():
    @nf.jit
    def f(x):
        s = np.linalg.norm(x, axis=1)
        return np.arccos(s / s.max()).mean()

    assert not any(np.isnan(f(random((1000, 64), seed))) for seed in range(10))


@pytest.mark.c_backend
def test_cumsum_differences_are_not_negative():
    f = nf.jit(lambda w: np.sqrt(np.diff(np.cumsum(w))))
    assert not np.isnan(f(WEIGHTS)).any()


def test_written_parentheses_keep_their_accuracy():
    difference, total, v = (np.eye(9) - np.eye(9, k=1))[:-1], np.tri(9), np.ones(9)
    v[0] = 1e17
    assert nf.jit(lambda a, b, v: (a @ b) @ v)(difference, total, v).tolist() == [-1] * 8


def test_a_gram_matrix_is_symmetric():
    gram = nf.jit(lambda x: x.T @ x)(np.random.default_rng(0).standard_normal((300, 300)))
    assert (gram == gram.T).all()


@pytest.mark.parametrize(("dtype", "steps"), [("c16", 100), ("c8", 30)])
def test_mandelbrot_compiles(dtype, steps):
    @nf.jit
    def f(c):
        z, count = np.zeros_like(c), np.zeros(c.shape, int)
        for k in range(steps):
            m = abs(z) < 2
            z[m] = z[m] ** 2 + c[m]
            count[m] = k
        return count

    assert (f(np.zeros((300, 300), dtype)) == steps - 1).all()


def test_a_big_endian_array_keeps_its_dtype():
    f = nf.jit(lambda x: x.byteswap().view(x.dtype.newbyteorder()))
    assert f(np.array([1, 2], ">i2")).tolist() == [1, 2]


def test_a_big_endian_copy_keeps_its_bytes():
    assert nf.jit(lambda x: x.copy().tobytes())(np.array([1], ">i2")) == b"\0\1"


def test_a_view_is_reshaped_and_not_its_base():
    @nf.jit
    def f(x):
        v = x.view()
        v.shape = (2, 3)

    x = np.zeros(6)
    f(x)
    assert x.shape == (6,)


@pytest.mark.parametrize(("x", "error"), [([2**31, 5], OverflowError), ([np.nan], ValueError)])
def test_an_element_that_does_not_fit_raises(x, error):
    @nf.jit
    def f(out, x):
        out[0] = x.sum()

    with pytest.raises(error):
        f(np.zeros(1, np.int32), np.array(x))


def test_discarding_an_imaginary_part_warns():
    @nf.jit
    def f(out, z):
        out[:] = z * 2

    with pytest.warns(np.exceptions.ComplexWarning):
        f(np.zeros(1), np.array([1j]))


def test_a_computed_threshold_beyond_uint8():
    f = nf.jit(lambda image: image > 2 * int(image.mean()))
    f(np.uint8([10]))
    assert f(np.uint8([200])).tolist() == [False]


def test_choose_with_separate_choices():
    pick = nf.jit(lambda x: (x > 2).astype(int).choose(x, -x))
    assert pick(vector()).tolist() == [1, 2, -3, -4]


def test_block_with_rows_of_different_lengths():
    build = nf.jit(lambda a, wide: np.block([[a, a], [wide]]))
    assert build(np.ones((2, 2)), np.ones((1, 4))).shape == (3, 4)


def test_nanstd_with_mean():
    spread = nf.jit(lambda x: np.nanstd(x, mean=np.nanmean(x, keepdims=True)))
    assert_allclose(spread(vector()), vector().std())


def test_clip_with_one_positional_bound():
    with pytest.raises(TypeError):
        nf.jit(lambda x: np.clip(x, 2))(vector())


def test_memory_does_not_grow_with_the_step_count():
    f, x = nf.jit(lambda x: [np.trapezoid(np.exp(-x * k), x) for k in range(100)]), random(1_000_000)
    tracemalloc.start()
    try:
        f(x)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 10 * x.nbytes


@pytest.mark.c_backend
def test_large_zeros_stay_untouched():
    @nf.jit
    def f(x):
        z = np.zeros((6000, 10_000))
        z[0, :2] = x
        return z

    def resident():
        with open("/proc/self/statm") as file:
            return int(file.read().split()[1]) * 4096

    before = resident()
    z = f(np.ones(2))
    assert resident() - before < z.nbytes / 4


def test_config_without_a_with_block_is_not_silent():
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            nf.config(strict=True)
            gc.collect()
        assert nf.config.strict or caught
    finally:
        nf.config.strict = False


def test_lambdify_jacobian_of_a_matrix_symbol():
    v = sp.MatrixSymbol("v", 2, 1)
    jacobian = nf.lambdify([v], sp.Matrix([v[0] ** 2, v[0] + v[1]]).jacobian(sp.Matrix(v)))
    assert jacobian(np.array([[1.0], [2.0]])).tolist() == [[2, 0], [1, 1]]


def test_lambdify_half_of_an_integer_product():
    x, y = sp.symbols("x y")
    side = np.int32([50000])
    assert nf.lambdify([x, y], x * y / 2)(side, side).tolist() == [1.25e9]


def test_lambdify_piecewise_on_unsigned():
    x = sp.Symbol("x")
    assert nf.lambdify(x, sp.Piecewise((x, x > 2), (-1, True)))(np.uint8([1, 3])).tolist() == [-1, 3]


def test_lambdify_larger_matrix_than_declared():
    a = sp.MatrixSymbol("A", 2, 2)
    with contextlib.suppress(ValueError):  # refusing it would be right too
        assert nf.lambdify(a, 2 * a)(np.ones((3, 3))).shape == (3, 3)


def test_lambdify_flat_vector_for_a_column_symbol():
    a, v = sp.MatrixSymbol("A", 2, 2), sp.MatrixSymbol("v", 2, 1)
    assert np.ravel(nf.lambdify([a, v], a * v)(np.eye(2), np.array([1.0, 2.0]))).tolist() == [1, 2]


def test_lambdify_matrix_of_symbolic_size():
    n = sp.Symbol("n", integer=True)
    a = sp.MatrixSymbol("A", n, n)
    assert_array_equal(nf.lambdify(a, a * a + a)(np.eye(2)), 2 * np.eye(2))


def test_evaluate_not_of_a_python_bool():
    result = nf.evaluate("where(~flag, x, -x)", {"flag": True, "x": vector()})
    assert_array_equal(result, -vector())


def test_evaluate_division_by_a_zero_number():
    assert np.isinf(nf.evaluate("x * (1 / s)", {"s": 0.0, "x": vector()})).all()


@pytest.mark.c_backend
def test_float_scans_have_numpys_bits():
    for x in (random(100_003), random((3, 20_001), dtype="f4"), random((500, 33))):
        assert (nf.jit(lambda x: np.cumsum(x * 3, axis=-1))(x) == np.cumsum(x * 3, axis=-1)).all()


def test_array_api_code_runs():
    assert nf.jit(lambda x: x.__array_namespace__().sum(x * 2))(vector()) == 20
