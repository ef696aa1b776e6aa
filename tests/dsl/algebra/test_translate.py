"""`nf.lambdify`, with `sympy.lambdify` as the judge. Where that cannot run, SymPy's exact arithmetic is."""

import pickle
import warnings

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import sympy as sp
from oracle import interpreted
from sympy.codegen import cfunctions, numpy_nodes, scipy_nodes
from sympy.codegen.matrix_nodes import MatrixSolve
from sympy.matrices.expressions.dotproduct import DotProduct
from sympy.tensor.array import expressions as arrays
from sympy.utilities.lambdify import implemented_function

import numfuse as nf

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

x, y, z = sp.symbols("x y z")
i, j, k, n = sp.symbols("i j k n", integer=True)
A, B, v, w = (sp.MatrixSymbol(name, 3, columns) for name, columns in zip("ABvw", (3, 3, 1, 1), strict=True))
N, u = sp.MatrixSymbol("N", n, n), sp.MatrixSymbol("u", n, 1)
P, Q = sp.IndexedBase("P"), sp.IndexedBase("Q")
HALF = sp.S.Half


def each(*formulas):
    return pytest.mark.parametrize("formula", formulas, ids=lambda formula: str(formula)[:50])


def random(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).uniform(0.1, 0.9, shape)


def assert_close(got, want, rtol=1e-11):
    if isinstance(want, list | tuple):
        assert type(got) is type(want)
        for pair in zip(got, want, strict=True):
            assert_close(*pair, rtol)
        return
    assert np.shape(got) == np.shape(want)
    np.testing.assert_allclose(got, np.asarray(want) * 1.0, rtol=rtol, atol=rtol * 1e-2)


def assert_as_sympy(args, formula, *calls, modules=None, rtol=1e-11):
    """Each call is traced or replayed, and then made on the numpy backend. Returns the last pair of results."""
    ours, theirs = nf.lambdify(args, formula, modules), sp.lambdify(args, formula, modules)
    for values in calls:
        with warnings.catch_warnings(action="ignore"):
            want = theirs(*values)
        with nf.config(backend="numpy"):
            assert_close(ours(*values), want, rtol)
        with interpreted():
            assert_close(got := ours(*values), want, rtol)
    return got, want


@each(
    *(f(x) for f in (sp.LambertW, sp.digamma, sp.trigamma, sp.erfi, sp.erfinv, sp.erfcinv, sp.Ei, sp.Si, sp.Ci)),
    *(f(x) for f in (sp.airyai, sp.airybi, sp.airyaiprime, sp.airybiprime, sp.fresnels, sp.fresnelc, sp.zeta)),
    *(f(y) for f in (sp.harmonic, sp.bernoulli, sp.catalan, sp.subfactorial, sp.factorial)),
    *(f(n, x) for f in (sp.legendre, sp.chebyshevt, sp.chebyshevu, sp.hermite, sp.laguerre, sp.polygamma)),
    *(f(n, x) for f in (sp.besselj, sp.bessely, sp.besseli, sp.besselk, sp.hankel1, sp.hankel2, sp.jn, sp.yn)),
    *(f(y, x) for f in (sp.beta, sp.lowergamma, sp.uppergamma, sp.zeta, sp.erf2, sp.binomial, sp.rf, sp.ff)),
    *(f(x) for f in (cfunctions.expm1, cfunctions.log1p, cfunctions.exp2, cfunctions.log2, cfunctions.log10)),
    *(f(x) for f in (cfunctions.Sqrt, scipy_nodes.cosm1, sp.Function("erfcx"), sp.Function("arctan"))),
    *(f(x, y) for f in (cfunctions.hypot, numpy_nodes.logaddexp, numpy_nodes.logaddexp2, scipy_nodes.powm1)),
    sp.factorial2(n) * x,
    sp.jacobi(n, HALF, y, x) + sp.gegenbauer(n, y, x) + sp.assoc_laguerre(n, y, x) + sp.assoc_legendre(n, 2, x),
    sp.betainc(y, 2, x / 2, x) + sp.betainc_regularized(2, y, 0, x),
    sp.LambertW(-x / 3, -1) + sp.LambertW(2) + sp.GoldenRatio + sp.Function("comb")(5 * y, 2),
    sp.SingularityFunction(x, HALF, 2) + sp.Function("clip")(x, 0.3, 0.6),
    sp.Piecewise((x, sp.ITE(x > 0.3, y > 1.5, y < 1.5)), (y, sp.Nand(x > 0.5, y > 1.2))),
    sp.Equivalent(x > 0.3, y > 1.5) | sp.Implies(x > 0.5, y > 1.8),
)
def test_special_functions(formula):
    calls = [(random(6, seed=n), 1 + random(6), n) for n in (3, 4)]
    assert_as_sympy([x, y, n], formula, *calls, (0.3, 1.7, 5), (0.6, 1.2, 5))


@each(
    *(f(y) for f in (sp.Shi, sp.Chi, sp.li, sp.Li, sp.dirichlet_eta)),
    y * sp.fibonacci(n) + sp.lucas(n),
    sp.hermite_prob(n, y),
    sp.Product(y + k, (k, 1, n)),
    sp.Product(1 + y / k**2, (k, 1, 10 * n)),
    sp.Product(k, (k, 1, 6 * n)) * y,
    y * sp.Sum(1 / k**2, (k, 1, sp.oo)) + sp.CRootOf(z**5 + z + 3, 0),
)
def test_what_sympys_own_cannot_run(formula):
    points = [sp.Rational(5, 4), sp.Rational(7, 4)]
    with interpreted():
        got = nf.lambdify([y, n], formula)(np.array(points, float), 4)
    assert_close(got, np.array([float(formula.subs({y: point, n: 4}).doit()) for point in points]))


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "i4", "u4", "i8"])
@each(
    x * y / 2,
    -x * y / 3,
    2 * x * y / 3,
    (x + y) / 2,
    x / y,
    sp.pi * x * y,
    x * y / 2 - y * x**-2,
    sp.Piecewise((x, x > 2), (-1, True)),
    sp.Piecewise((x, x > 2), (y, True)) * x,
    sp.Piecewise((1000, x > 2), (y, y > 200)),
    sp.sinc(x) + sp.Heaviside(x, 1) * y / 3,
    sp.floor(x * y / 7) + sp.Max(x, HALF),
    sp.Mod(x, 7) + sp.Abs(y),
)
def test_integer_arrays(formula, dtype):
    top = np.iinfo(dtype).max
    got, want = assert_as_sympy([x, y], formula, (np.array([1, 3, top], dtype), np.array([2, top, top], dtype)))
    assert got.dtype == want.dtype


@each(x**2 * y * z, x**2 + y + z, x**2 - y - z, x * y * z, y * z * x / 5, y * z / x, -y - z * x)
def test_integers_do_not_wrap_for_coming_first(formula):
    with interpreted():
        got = nf.lambdify([x, y, z], formula)(np.array([1.5]), np.uint8([200]), np.uint8([100]))
    assert_close(got, np.array([float(formula.subs({x: 1.5, y: 200, z: 100}))]))


@each(A - B, 100 * A, A / 2 + B, n * A * B)
def test_integer_matrices(formula):
    matrix = np.arange(9, dtype="u1").reshape(3, 3)
    got, want = assert_as_sympy([A, B, n], formula, (matrix, matrix.T, 7), (matrix, matrix.T, -90))
    assert got.dtype == want.dtype


def test_piecewise_keeps_float32_and_stays_lazy():
    formula = sp.Piecewise((x, x > 0.6), (1, x > 0.3), (0, True))
    got, want = assert_as_sympy(x, formula, [values := random(9).astype("f4")])
    assert got.dtype == want.dtype == np.float32
    lazy = nf.lambdify(x, formula)(da.from_array(values))
    assert isinstance(lazy, da.Array) and lazy.compute().tolist() == want.tolist()


def test_compiled_kernels_on_integers():
    side = np.int32([50000])
    assert nf.lambdify([x, y], x * y / 2)(side, side).tolist() == [1.25e9]
    assert nf.lambdify(x, sp.Piecewise((x, x > 2), (-1, True)))(np.uint8([1, 3])).tolist() == [-1, 3]
    with pytest.raises(OverflowError):
        nf.lambdify(x, -2 * x)(np.uint8([1]))


@each(
    A * B * v + 2 * w,
    A - B / 3,
    x * A * B.T,
    A**3 + A**-2 + A.I * B + sp.Adjoint(A),
    v.T * A * w,
    v * w.T + sp.Identity(3) + sp.OneMatrix(3, 3),
    sp.ZeroMatrix(2, 3),
    sp.HadamardProduct(A, B, A),
    sp.KroneckerProduct(A, v.T),
    sp.BlockMatrix([[A, v], [w.T, sp.OneMatrix(1, 1)]]),
    sp.DiagonalOf(A) + sp.DiagMatrix(v) * w + sp.DiagonalMatrix(B) * v,
    MatrixSolve(A, v),
    sp.ImmutableMatrix([[x, 1, 0], [2, x**2, v[1]]]) * A * sp.ImmutableMatrix([1, 2, HALF]),
    sp.FunctionMatrix(3, 3, sp.Lambda((i, j), x * i - j)) * v,
    sp.exp(A),
    sp.Piecewise((A, x > 0.5), (B, True)),
    (A * v)[1] + A.I[0, 1],
    sp.Sum(A[k, k], (k, 0, 2)),
    sp.Matrix([v[0] ** 2, v[0] + v[1], 3]).jacobian(sp.Matrix(v)),
    sp.Matrix([[1, 2], [3, 4]]),
    [A * v, 1, (v[0], x), A],
    7,
)
def test_matrix_expressions(formula):
    calls = [(random(3, 3, seed=s), random(3, 3, seed=9), random(3, 1, seed=s), random(3, 1), s / 3) for s in (1, 2)]
    assert_as_sympy([A, B, v, w, x], formula, *calls)


@each(
    sp.Trace(A * B) * A,
    sp.Determinant(A) * v,
    DotProduct(v, v) * v,
    A[:2, 1:] * v[1:, :],
    sp.HadamardPower(A, 2) + sp.HadamardPower(2, B) + (x * A).applyfunc(sp.Lambda(z, sp.sin(z) * x)),
    sp.BlockDiagMatrix(A, x * B) + sp.BlockMatrix([[A, x * B], [B, A]]),
    sp.PermutationMatrix(sp.combinatorics.Permutation(1, 2, 0)) * v,
    sp.ImmutableMatrix([[sp.cos(x), 0, 1], [0, 1, x]]) * v,
    sp.KroneckerProduct(x * A, v) * sp.DiagMatrix(x * v),
    sp.FunctionMatrix(3, 3, sp.Lambda((i, j), A[j, i] * x)) + sp.FunctionMatrix(3, 3, sp.Lambda((i, j), i * x)),
)
def test_a_matrix_for_each_element_of_a_scalar(formula):
    """SymPy's own lambdify lacks these, or mixes up the axes, so each matrix is compared with its exact value."""
    a, b, column, points = random(3, 3), random(3, 3, seed=1), random(3, 1), random(3)
    with interpreted():
        got = nf.lambdify([A, B, v, x], formula)(a, b, column, points)
    exact = formula.xreplace({DotProduct(v, v): (v.T * v)[0, 0]})
    exact = exact.replace(sp.DiagMatrix, lambda d: sp.ImmutableMatrix(sp.diag(*d.as_explicit()))).as_explicit()
    known = {m[p]: values[p] for m, values in ((A, a), (B, b), (v, column)) for p in np.ndindex(values.shape)}
    exact = exact.xreplace({sp.Determinant(A): np.linalg.det(a), sp.Trace(A * B): np.trace(a @ b)}).doit()
    want = np.stack([np.array(exact.xreplace(known).subs(x, point), float) for point in points], -1)
    assert_close(got, want if formula.has(x) else want[..., 0])


@each(A * v + w, v.T * A, v.T * A * w, MatrixSolve(A, v), [2 * v, 1])
def test_flat_vectors(formula):
    assert_as_sympy([A, v, w], formula, (random(3, 3), random(3), random(3, seed=1)))


@pytest.mark.parametrize("convert", [pd.DataFrame, np.ndarray.tolist])
def test_other_kinds_of_matrix(convert):
    matrix, flat = random(3, 3), random(3)
    assert_close(nf.lambdify([A, v], A * v)(convert(matrix), pd.Series(flat)), matrix @ flat)


def test_a_flat_vector_keeps_its_meaning_as_a_column():
    flat = random(3)
    assert_close(nf.lambdify(v, [v * v.T, v[2]])(flat), [np.outer(flat, flat), flat[2]])


@each(N * N + N, N.I * u, N**n, sp.ZeroMatrix(n, 2), sp.FunctionMatrix(n, n, sp.Lambda((i, j), i + 2 * j)), u[n - 1, 0])
def test_symbolic_sizes(formula):
    assert_as_sympy([N, u, n], formula, *[(random(size, size), random(size, 1), size) for size in (2, 5)])


def test_a_size_is_read_from_an_argument_that_has_it():
    sized = sp.IndexedBase("S", shape=(k,))
    function = nf.lambdify([N, sized], [N * N + n * sp.Identity(n), sp.Sum(sized[i], (i, 0, k - 1))])
    for size in (2, 12):
        assert_close(function(np.eye(size), np.ones(size + 1)), [(1 + size) * np.eye(size), size + 1])


def test_the_sizes_of_the_arrays_count_and_stacks_stay_stacks():
    assert_as_sympy(A, 2 * A, [random(4, 4)], [random(2, 2)])
    assert_as_sympy([A, v], A.I * v, (random(5, 3, 3), random(3, 1)))


def test_a_large_product_is_one_step_and_is_reordered():
    big, column = sp.MatrixSymbol("M", 300, 300), sp.MatrixSymbol("c", 300, 1)
    function, values = nf.lambdify([big, column], big * big.T * column), (random(300, 300), random(300, 1))
    assert_close(function(*values), values[0] @ values[0].T @ values[1])
    assert nf.explain(function, *values).flops < 300**3 / 10


S, T = arrays.ArraySymbol("S", (2, 3, 3)), arrays.ArraySymbol("T", (3, 2))


@each(
    arrays.ArrayTensorProduct(T, S),
    arrays.ArrayContraction(arrays.ArrayTensorProduct(S, T), (2, 3)),
    arrays.ArrayContraction(S, (1, 2)),
    arrays.ArrayDiagonal(arrays.ArrayTensorProduct(S, T), (0, 4)),
    arrays.ArrayAdd(S, arrays.PermuteDims(S, [0, 2, 1]), arrays.OneArray(2, 3, 3)),
    arrays.ArrayAdd(T, arrays.ZeroArray(3, 2)),
    S[1, 2, 0] * T[0, 1],
)
def test_array_expressions(formula):
    assert_as_sympy([S, T], formula, (random(2, 3, 3), random(3, 2)))


@pytest.mark.skipif(not hasattr(numpy_nodes, "amin"), reason="this SymPy has no amin")
def test_reductions():
    formula = [numpy_nodes.amin(x), numpy_nodes.amax(x, axis=1), 1]
    assert_as_sympy(x, formula, [random(3, 4)])
    assert_as_sympy([x, y], numpy_nodes.minimum(x, y, 0.5), (random(3, 4), 0.3))


@each(
    sp.Sum(x**k / sp.factorial(k), (k, 0, 5)),
    sp.Sum((-1) ** k * x ** (2 * k + 1) / sp.factorial(2 * k + 1), (k, 0, n)),
    sp.Sum(sp.sin(k * x) / k + sp.legendre(k, x) * 2**-k, (k, 1, n)),
    sp.Sum(x / k**20 + sp.Mod(3**k, 7), (k, 1, n)),
    sp.Sum(sp.Piecewise((x, k > 3), (k, True)), (k, -2, n)),
    sp.Sum(P[k] * Q[k, 1] * x, (k, 0, n - 1)),
    sp.Sum((P[k + 1] - P[k]) ** 2, (k, 0, n - 2)),
    sp.Sum(Q[k], (k, 0, n - 1)),
    sp.Sum(Q[i, j] * P[i] * x**j, (i, 0, n - 1), (j, 0, 2)),
    sp.Sum(P[i] * P[j], (j, 0, i), (i, 0, n - 1)),
    sp.Sum(k * sp.Sum(x * k, (k, 1, 3)), (k, 1, n)) + k,
    sp.Sum(x, (k, 1, n + 1)),
    sp.Sum(P[sp.Idx("m", 3)], sp.Idx("m", 3)),
)
def test_sums_and_subscripts(formula):
    calls = [(random(4, seed=n), random(120, seed=n), random(120, 3), n, 2) for n in (1, 5, 20)]
    assert_as_sympy([x, P, Q, n, k], formula, *calls, (0.5, list(range(120)), random(120, 3), np.int64(12), 1))


def test_constants_beside_an_indexed_base():
    assert_as_sympy([P, k], sp.Matrix([P[0] * P[1], P[k], 1]), (random(5), 2), (random(5), 3))
    assert_as_sympy([P, Q], [sp.Matrix([2 * P[0], P[1]]).jacobian([P[0], P[1]]), 1], (random(5), random(2, 3)))


def test_long_and_empty_sums():
    squares = sp.Sum(P[k] ** 2 / (k + 1) ** 4, (k, 0, n - 1))
    assert_as_sympy([P, n], squares, (random(70_000), 70_000), (random(3), 0))
    function, values = nf.lambdify([P, n], squares), random(1000)
    assert_close(function(values, 1000), (values**2 / np.arange(1, 1001) ** 4).sum())
    assert not nf.explain(function, values, 1000).fallbacks
    assert_as_sympy([x, n], sp.Sum(sp.cos(k * x), (k, 1, n)), (pd.Series(random(3)), 20), (pd.Series(random(3)), 120))
    assert_as_sympy([A, n], sp.Sum(A**k, (k, 0, n)), (random(3, 3), 12))


@pytest.mark.parametrize("count", [3, 30])
def test_a_sums_index_is_weak(count):
    series = sp.Sum(sp.cos(k * x) / (k + 0.5) + x**k, (k, 1, count))
    got, want = assert_as_sympy(x, series, [random(5).astype("f4")], rtol=1e-4)
    assert got.dtype == want.dtype == np.float32


@each(sp.Integral(sp.exp(-x * z**2), (z, 0, y)) * x, sp.Integral(z * k * x, (z, 0, 1), (k, 0, y)))
def test_integrals(formula):
    assert_as_sympy([x, y], formula, (1.0, 2.0), (0.5, 3.0))


def test_inside_a_jit_function():
    function = nf.lambdify([N, u, x], [N * u / n + sp.Identity(n) * u, sp.Sum(sp.sin(k * x) / k, (k, 1, 20))])
    doubled = nf.jit(lambda *values: [2 * result for result in function(*values)])
    for seed in range(3):
        values = random(4, 4, seed=seed), random(4), random(6, seed=seed)
        assert_close(doubled(*values), [2 * result for result in function(*values)])


def test_a_deferred_vector():
    vector = sp.DeferredVector("X")
    formula = [vector[0] * vector[3] + y, 2 * vector[0]]
    assert_as_sympy([vector, y], formula, (random(5), 1.0), ([1, None, 3, 4], 2), ([random(2), 0, 0, 2.0], 1.0))
    assert_as_sympy([vector], sp.Matrix([vector[1], 1]), [random(4)], [random(4, seed=1)])


def test_a_users_function_sees_real_values_at_every_call():
    seen = []

    def halved(value):
        seen.append(type(value))
        return value / 2

    f = implemented_function("f", halved)
    assert_as_sympy(x, f(x + 1) * x + f(3), [random(4)], [random(4, seed=1)], [0.5])
    assert set(seen) == {np.ndarray, float, int}
    assert_as_sympy(x, sp.Sum(f(k) * x, (k, 1, 150)), [random(4)])
    assert_as_sympy(x, sp.Function("h")(x) + sp.sin(x), [random(4)], modules=[{"h": halved, "sin": np.cos}, "numpy"])


def test_a_function_implemented_in_sympy_is_inlined():
    function = nf.lambdify(x, implemented_function("g", sp.Lambda(z, z + 1))(2 * x))
    assert function(np.ones(2)).tolist() == [3, 3] and not nf.explain(function, np.ones(2)).fallbacks


def test_scipys_python_functions_stay_warm(misses):
    function = nf.lambdify(x, sp.LambertW(x) + sp.polygamma(1, x) + sp.zeta(x + 1) + sp.jn(2, x) + sp.airyai(x))
    function(random(5))
    misses.clear()
    for seed in range(1, 4):
        function(random(5, seed=seed))
    assert misses == []


def test_every_kind_of_step_pickles():
    formula = [A.I * v * x, sp.Sum(sp.LambertW(k * x), (k, 1, 9)), sp.Integral(z * x, (z, 0, 1)), sp.Si(x)]
    function, values = nf.lambdify([A, v, x], formula), (random(3, 3), random(3), 0.5)
    with interpreted():
        assert_close(pickle.loads(pickle.dumps(function))(*values), function(*values))


def test_a_deep_expression_needs_no_deep_stack():
    formula = x
    for _ in range(1200):
        formula = sp.sin(formula, evaluate=False)
    with nf.config(backend="numpy"):
        assert nf.lambdify(x, formula)(0.0) == 0


@pytest.mark.parametrize(
    ("formula", "error", "message"),
    [
        (sp.Sum(x**k, (k, 0, sp.oo)), NotImplementedError, "infinite Sum"),
        (sp.Integral(x, x), NotImplementedError, "indefinite Integral"),
        (sp.Derivative(sp.sin(x), x), NotImplementedError, "Derivative"),
        (sp.Function("save")(x, x), NotImplementedError, "save"),
        (sp.Function("arctan")(x, x), TypeError, "takes 1"),
        (x * A, ValueError, "uses A"),
    ],
)
def test_refused(formula, error, message):
    with pytest.raises(error, match=message):
        nf.lambdify(x, formula)
