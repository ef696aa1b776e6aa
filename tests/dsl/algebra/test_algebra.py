import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from oracle import assert_alike, interpreted
from scipy import integrate, optimize, special

import numfuse as nf
from numfuse.kernels.ir.ops import OPS

s, t, u = sp.symbols("s t u")
S, T = np.linspace(0.11, 0.93, 7), np.linspace(1.2, 2.9, 7)

FORMULAS = [
    s - 2 * t + s / t - t / 3 + sp.Rational(2, 7) * s - 1,
    -s - t,
    s**2 / t**3 + sp.sqrt(s) + 1 / sp.sqrt(t) + t**-2 + s**t + 2**s + s ** sp.Rational(1, 3),
    sp.pi * s + sp.E + sp.sqrt(2) * t + sp.EulerGamma + sp.gamma(sp.Rational(1, 3)) + 10**30 * s,
    sp.exp(sp.I * s) * (2 + sp.I) + sp.re(s) + sp.im(t) + sp.conjugate(s) + sp.arg(s),
    sp.Piecewise((s, s < 0.3), (t, (s < 0.6) | ~(t < 2.8)), (0, True)),
    sp.Piecewise((s, sp.Ne(s, t) & (s >= 0.5))),
    sp.Max(s, t / 3, 0.5) + sp.Min(s, 0.4) + sp.Heaviside(s - 0.5) + sp.Mod(t, s) + sp.atan2(s, t),
    sp.log(s, 3) + sp.besselj(1, s) + sp.loggamma(t) + sp.factorial(s),
    s > t / 3,
    *(f(s) for f in (sp.sin, sp.tan, sp.asin, sp.atanh, sp.exp, sp.log, sp.erf, sp.erfc, sp.sinc, sp.asech, sp.gamma)),
    *(f(t) for f in (sp.sec, sp.csc, sp.cot, sp.sech, sp.csch, sp.coth, sp.asec, sp.acsc, sp.acot, sp.acsch, sp.acoth)),
    *(f(t - 2) for f in (sp.Abs, sp.sign, sp.floor, sp.ceiling, sp.frac)),
]


@pytest.mark.parametrize("formula", FORMULAS, ids=lambda formula: str(formula)[:40])
def test_lambdify_agrees_with_sympy(formula):
    with interpreted():
        assert_alike(nf.lambdify([s, t], formula)(S, T), sp.lambdify([s, t], formula)(S, T), ulps=8)


def test_constants_are_weak_and_signs_and_quotients_are_kept():
    with interpreted():
        assert nf.lambdify(s, sp.sqrt(2) * s + sp.pi)(S.astype("f4")).dtype == np.float32
        assert_alike(nf.lambdify([s, t], s - 2 * t - 1)(np.uint8([9]), np.uint8([2])), np.uint8([4]))
        assert_alike(nf.lambdify(s, s**-2)(np.array([2])), np.array([0.25]))
        assert_alike(nf.lambdify(s, s**1.0)(np.array([2])), np.array([2.0]))
        assert_alike(nf.lambdify([s, t], s / t / 49)(S, T), S / 49 / T)


def test_the_declared_signature():
    function = nf.lambdify([t, [s, [u]], sp.Symbol("out"), sp.Symbol("lambda"), sp.Symbol("a b")], s * t - u)
    assert list(inspect.signature(function).parameters) == ["t", "_0", "out", "_1", "_2"]
    assert_alike(function(2.0, [S, (1,)], None, "unused", _2=0), S * 2 - 1)
    assert_alike(pickle.loads(pickle.dumps(function))(2.0, [S, (1,)], 0, 0, 0), S * 2 - 1)
    with pytest.raises(ValueError, match="2 items, not 3"):
        function(2.0, S[:3], 0, 0, 0)
    with pytest.raises(TypeError, match="missing"):
        function(2.0)


def test_other_kinds_of_args():
    f, v, m = sp.Function("f")(t), sp.IndexedBase("v"), sp.MatrixSymbol("m", 2, 2)
    with interpreted():
        assert nf.lambdify([f, f.diff(t)], f + 2 * f.diff(t))(1.0, 3.0) == 7
        assert nf.lambdify([v, m], v[1] * m[1, 0])(np.arange(3.0), np.arange(4.0).reshape(2, 2)) == 2
        assert nf.lambdify("s, t", s - sp.Symbol("t", positive=True), "numpy")(3, t=1) == 2


def test_lists_and_matrices_come_from_one_kernel():
    as_list, as_matrix = nf.lambdify([s, t], [s * t, (1, s + t)]), nf.lambdify([s, t], sp.Matrix([[s * t, 1], [0, t]]))
    ones = np.ones(7)
    assert_alike(as_list(S, T), [S * T, (ones, S + T)])
    assert_alike(as_matrix(S, T), np.array([[S * T, ones], [0 * ones, T]]))
    assert_alike(as_matrix(2.0, 3.0), np.array([[6.0, 1], [0, 3]]))
    assert_alike(nf.lambdify(s, 2)(S), 2 * ones)
    assert [len(nf.explain(function, S, T).kernels) for function in (as_list, as_matrix)] == [1, 1]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((s, sp.Function("mystery")(s)), NotImplementedError, "mystery"),
        ((s, sp.Function("mystery")(2) + s), NotImplementedError, "mystery"),
        ((s, s + t), ValueError, "uses t"),
        (([s, s], s), ValueError, "duplicate"),
        (({s, t}, s), TypeError, "not a set"),
        ((s, "s + 1"), TypeError, "not str"),
        ((s, s, "mpmath"), ValueError, "mpmath"),
    ],
)
def test_lambdify_refuses(arguments, error, message):
    with pytest.raises(error, match=message):
        nf.lambdify(*arguments)


def test_under_scipys_solvers():
    model, times = t * sp.exp(-u * s) + 1, np.linspace(0, 2, 50)
    function, data = nf.lambdify([s, t, u], model), 3 * np.exp(-1.5 * times) + 1
    np.testing.assert_allclose(optimize.curve_fit(function, times, data)[0], [3, 1.5])

    slopes = nf.lambdify([[t, u], s], sp.Matrix([model]).jacobian([t, u]))
    fit = optimize.least_squares(lambda p: function(times, *p) - data, [1, 1], jac=lambda p: slopes(p, times)[0].T)
    np.testing.assert_allclose(fit.x, [3, 1.5])

    rates = [u, -s]
    jacobian = nf.lambdify([t, [s, u]], sp.Matrix(rates).jacobian([s, u]))
    path = integrate.solve_ivp(
        nf.lambdify([t, [s, u]], rates), (0, 1), [0, 1], "Radau", jac=jacobian, rtol=1e-9, atol=1e-9
    )
    np.testing.assert_allclose(path.y[:, -1], [np.sin(1), np.cos(1)], rtol=1e-7)


def test_to_sympy():
    x, y = nf.args("s", "t")
    inner = nf.kernel({"p": x * y, "q": x - y})
    assert nf.elementwise(2 * x + np.sin(y) / np.pi).to_sympy() == 2 * s + sp.sin(t) / sp.pi
    assert inner.to_sympy() == {"p": s * t, "q": s - t}
    assert nf.kernel((inner(y, 3)["q"], (x > 0) * x)).to_sympy() == (t - 3, s * sp.Piecewise((1, s > 0), (0, True)))
    assert str(nf.kernel(x[1:].sum(axis=0)).to_sympy()) == "sum(getitem(s, 1:), axis=0)"
    assert str(nf.kernel(x / x).to_sympy(evaluate=False)) == "s/s"


def test_to_sympy_takes_no_false_twins():
    x, y = nf.args("s", "t")
    exported = nf.kernel((np.gcd(x, y), np.lcm(x, y), x & y, ~x, (x > 0) + (y > 0), (x > 0) & (y > 0))).to_sympy()
    assert list(map(str, exported[:4])) == ["gcd(s, t)", "lcm(s, t)", "bitwise_and(s, t)", "invert(s)"]
    assert exported[4:] == ((s > 0) | (t > 0), (s > 0) & (t > 0))


SMOOTH = [row.ufunc for row in OPS.values() if row.ufunc and "d" * row.arity + "->d" in row.ufunc.types]
SMOOTH = [ufunc for ufunc in SMOOTH if ufunc not in (np.nextafter, np.spacing)]
SMOOTH += [special.erf, special.erfc, special.expit]


@pytest.mark.parametrize("ufunc", SMOOTH, ids=lambda ufunc: ufunc.__name__)
def test_each_row_survives_a_round_trip_and_has_a_derivative(ufunc):
    def function(x):
        return ufunc(*[x + (ufunc is np.arccosh), 0.9 - x * x / 2, x / 2 + 0.4][: ufunc.nin])

    x, step = nf.arg("s"), 1e-6
    with interpreted():
        if ufunc is not np.rint:
            np.testing.assert_allclose(nf.lambdify(s, nf.kernel(function(x)).to_sympy())(S), function(S), rtol=1e-13)
        slope = nf.elementwise(nf.derivative(function(x), x))(S)
    np.testing.assert_allclose(slope, (function(S + step) - function(S - step)) / (2 * step), rtol=1e-6, atol=1e-8)


def test_derivative():
    x, a = nf.args("x", "a")

    def slope(expr, *values):
        with interpreted():
            return nf.kernel(nf.derivative(expr, x))(*map(np.array, values)).tolist()

    assert nf.kernel(nf.derivative(x * np.sin(x), x)).to_sympy() == sp.sympify("x*cos(x) + sin(x)")
    assert slope(2 * x + a, [1.0, 2.0], 5.0) == [2, 2]
    assert slope(a, [1.0]) == [0]
    assert slope(x**a, [0.0, 3.0], 2.0) == [0, 6]
    assert slope(np.where(x > 0, np.sqrt(x), 3 * x), [-1.0, 4.0]) == [3, 0.25]
    assert slope(np.logaddexp(x, 0) + nf.expit(x), [-1e3, 1e3]) == [0, 1]
    assert slope(x * a.sum() * np.array([1, 2]) + x.clip(max=1), [0.0, 3.0], [1.0, 2.0]) == [4, 6]
    assert slope(x / x.size, [1.0, 2.0]) == [0.5, 0.5]
    assert slope(np.cbrt(x), [0.0, -1.0]) == [np.inf, 1 / 3]
    points, exact = [1e-9, 0.06, 0.07, 1.3], sp.diff(sp.sin(sp.pi * s) / (sp.pi * s))
    wanted = [0, *(float(exact.evalf(20, {s: point})) for point in points)]
    np.testing.assert_allclose(slope(np.sinc(x), [0.0, *points]), wanted, rtol=1e-13)
    assert slope(nf.kernel((x + a, x * a))(x, x)[1], [3.0]) == [6]
    with pytest.raises(ValueError, match="cannot differentiate sum"):
        nf.derivative(x.sum(), x)
    with pytest.raises(TypeError, match="with respect to"):
        nf.derivative(x, x + 1)


def test_the_derivative_of_a_deep_expression_stays_small():
    x = y = nf.arg("x")
    for _ in range(1500):
        y = y * y
    assert len(nf.kernel(nf.derivative(y, x)).program.steps) < 6000


def test_a_constant_has_any_arguments_shape_and_a_dtype_that_holds_it():
    with interpreted():
        assert_alike(nf.lambdify(s, 2.5)(pd.Series(S)), np.full(7, 2.5))
        assert_alike(nf.lambdify(s, -1)(np.uint8([9])), np.int16([-1]))
        assert_alike(nf.lambdify(s, sp.Matrix([s, 1, 300]))(np.uint8(9)), np.uint16([[9], [1], [300]]))
