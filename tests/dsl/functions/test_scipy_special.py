"""scipy.special under nf.jit: SciPy's dtypes, shapes and special cases. tests/backends has the accuracy."""

import math

import numpy as np
import pytest
from oracle import LAYOUTS, agree, interpreted, sample, table
from plans import plan

import numfuse as nf

special = pytest.importorskip("scipy.special")

INF, NAN = np.inf, np.nan
EDGES = np.array(
    [[-INF, -INF, -INF], [INF, 1, 2], [INF, INF, -INF], [NAN, 1, INF], [-INF, 2, 2], [0, -40, -45], [1e3, 999, -1e3]]
)

NORMALISERS = {
    "softmax": lambda x: special.softmax(x),
    "softmax of rows": lambda x: special.softmax(x, axis=-1),
    "log_softmax": lambda x: special.log_softmax(x),
    "log_softmax of columns": lambda x: special.log_softmax(x, 0),
    "logsumexp": lambda x: special.logsumexp(x),
    "logsumexp, kept": lambda x: special.logsumexp(x, keepdims=True),
    "logsumexp of rows": lambda x: special.logsumexp(x, -1),
    "logsumexp with its sign": lambda x: special.logsumexp(x, -1, return_sign=True),
    "logsumexp with one weight": lambda x: special.logsumexp(x, 0, 0.25),
    "logsumexp with weights": lambda x: special.logsumexp(x, -1, abs(x), True),
}


@table(NORMALISERS)
def test_normalisers_on_every_kind_of_array(function):
    kinds = [((5, 7), dtype) for dtype in ("f8", "f4", "f2", "i8", "i1", "?")]
    kinds += [((), "f8"), ((1,), "f4"), ((3, 4, 5), "f8", "F"), ((0, 3), "f8"), ((3, 0), "f8")]
    with interpreted():
        for kind in kinds:
            agree(function, lambda kind=kind: [sample(*kind)], ulps=8, strict=0 not in kind[0], errors=Exception)


@pytest.mark.parametrize("weights", [None, [1, 1, 1], [1, -1, 2], [0, 1e-9, 3], [-1, -2, 0.5]])
@pytest.mark.parametrize("return_sign", [False, True])
def test_logsumexp_at_the_edges(weights, return_sign):
    b = weights and np.array(weights, float)
    with interpreted():
        assert agree(lambda x, b: special.logsumexp(x, 1, b, return_sign=return_sign), lambda: [EDGES, b], ulps=4)


def test_normalisers_are_one_kernel_each_and_follow_changing_lengths():
    def normalised(x):
        return special.softmax(x, 1), special.log_softmax(x, 1), special.logsumexp(x, 1)

    assert agree(normalised, lambda: [EDGES], ulps=8)
    compiled = nf.jit(normalised, strict=True)
    for rows in (300, 310, 320, 330):
        x = sample((rows, 50), "f8", seed=rows, exact=False) * 30
        for got, want in zip(compiled(x), normalised(x), strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-13, atol=1e-15, strict=True)
    for function in (special.softmax, special.log_softmax, special.logsumexp):
        assert len(plan(lambda x, function=function: function(x, 1), x).kernels) == 1


def test_complex_numbers_and_other_functions_of_the_same_name_are_left_alone():
    def softmax(x):
        return x + 1

    with interpreted():
        assert agree(lambda z: special.logsumexp(z), lambda: [sample((4,), "c16")], strict=False)
        assert agree(lambda x: softmax(x), lambda: [sample((4,), "f8")])


UFUNCS = "gammaln gamma digamma betaln ndtr log_ndtr ndtri erfinv logit log_expit xlogy xlog1py".split()  # noqa: SIM905


def all_of_them(x, y):
    return [getattr(special, name)(*(x, y)[: getattr(special, name).nin]) for name in UFUNCS]


def test_ufuncs_have_scipys_dtypes_and_layouts():
    def call(function, x, y):
        return function(*(x, y)[: function.nin])

    kinds = [((3, 4), dtype) for dtype in ("f8", "f4", "f2", "i8", "i2", "u1", "?")]
    kinds += [((3, 4), "f4", layout) for layout in LAYOUTS] + [((0,), "f8"), ((), "f4")]
    with interpreted():
        for function in (getattr(special, name) for name in UFUNCS):
            for kind in kinds:
                assert agree(call, lambda f=function, kind=kind: [f, sample(*kind), 2.5])
        assert agree(lambda z: special.gamma(z), lambda: [sample((4,), "c16")], strict=False)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_ufuncs_fuse(dtype):
    x = np.concatenate([np.linspace(-3, 9, 4001), [NAN, INF]]).astype(dtype)
    compiled = nf.jit(all_of_them, strict=True)
    for values in (x, x / 16, x[:-7] * 2):
        tolerance = 100 * np.finfo(dtype).eps * (1 if dtype == "f4" else 1000)  # SciPy's own error is the larger
        for name, got, want in zip(UFUNCS, compiled(values, 0.75), all_of_them(values, 0.75), strict=True):
            np.testing.assert_allclose(got, want, tolerance, tolerance / 100, err_msg=name, strict=True)
    assert len(plan(lambda x: sum(all_of_them(x, 0.75)), x).kernels) == 1


def test_polygamma():
    with interpreted():
        for n in (0, 1, 2, 5):
            for x in (np.linspace(-2, 9, 23), np.linspace(1, 9, 23, dtype="f4"), np.arange(5)):
                assert agree(lambda x, n=n: special.polygamma(n, x), lambda x=x: [x], ulps=2)
        assert agree(lambda n: special.polygamma(n, 2.0), lambda: [np.arange(3)], strict=False)


@pytest.mark.c_backend
def test_in_a_compiled_loop():
    def likelihood(counts, rates):
        total = 0.0
        for k in range(len(counts)):
            total += counts[k] * math.log(rates[k]) - math.lgamma(counts[k] + 1)
            total += special.psi(rates[k]) / math.gamma(k % 9 + 1)
        return total

    def arguments(odd=3.0):
        counts = np.arange(3000.0) % 37
        counts[1234] = odd
        return [counts, np.linspace(1, 9, 3000, dtype="f4")]

    assert agree(likelihood, arguments, rtol=1e-5)
    assert not agree(likelihood, lambda: arguments(-2.0), errors=ValueError)
    assert not agree(likelihood, lambda: arguments(1e306), errors=OverflowError)
    assert agree(likelihood, lambda: arguments(-INF), strict=False)


@pytest.mark.parametrize("name", UFUNCS)
def test_derivatives(name):
    function, x, step = getattr(special, name), nf.arg("x"), 1e-6
    points = np.array([-1e4, -21, -19, 0, 3] if name == "log_ndtr" else [0.1, 0.45, 0.8])
    expression = function(*(x, 2 - x * x)[: function.nin])
    for _ in range(3):
        derived = nf.derivative(expression, x)
        with interpreted():
            above, below = (nf.elementwise(expression)(points + each * (1 + abs(points))) for each in (step, -step))
            slopes = nf.elementwise(derived)(points)
        np.testing.assert_allclose(slopes, (above - below) / (2 * step * (1 + abs(points))), rtol=1e-4, atol=1e-5)
        expression = derived


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_gradients(dtype):
    def loss(x):
        return special.logsumexp(x * 3) + special.log_softmax(x)[0] + np.sum(sum(all_of_them(x, 1 - x * x)))

    x, step = np.array([0.1, 0.8, 0.45, 0.8]), 1e-6
    want = [(loss(x + step * along) - loss(x - step * along)) / (2 * step) for along in np.eye(4)]
    np.testing.assert_allclose(nf.grad(loss)(x.astype(dtype)), np.array(want, dtype), rtol=1e-5, strict=True)
    with interpreted():
        third = nf.grad(nf.grad(nf.grad(lambda x: special.gammaln(x))))
        np.testing.assert_allclose(third(np.array(2.5, dtype)), special.polygamma(2, 2.5), rtol=1e-6)
        masked = nf.grad(lambda x: special.logsumexp(x, b=np.array([1, 2, 0, 1])))(np.array([0, 0, 5, -INF], dtype))
        np.testing.assert_allclose(masked, [1 / 3, 2 / 3, 0, 0], rtol=1e-6)


def test_lambdify_fuses_them():
    sympy = pytest.importorskip("sympy")
    s, x = sympy.Symbol("s"), np.linspace(0.1, 0.9, 50)
    expression = sympy.loggamma(s) + sympy.gamma(s) * sympy.digamma(s) + sympy.erfinv(s) + sympy.trigamma(s)
    with nf.config(strict=True):
        got = nf.lambdify(s, expression + sympy.factorial(s))(x)
    np.testing.assert_allclose(got, sympy.lambdify(s, expression, "scipy")(x) + special.gamma(x + 1), rtol=1e-13)
