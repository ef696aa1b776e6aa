import numpy as np
import pytest

import numfuse as nf
from numfuse.backends import planning, runner
from numfuse.backends.cpu import machine

pytestmark = pytest.mark.c_backend


@pytest.fixture
def faster_blas(monkeypatch):
    target = planning.host_target()._replace(has_faster_blas=True)
    monkeypatch.setattr(planning, "host_target", lambda: target)
    monkeypatch.setattr(runner, "_runners", type(runner._runners)())
    with nf.config(strict=True):
        yield


def matrix(rows, columns, dtype="f8"):
    return np.random.default_rng(rows).standard_normal((rows, columns)).astype(dtype)


def blas_calls(function, *arrays):
    return str(nf.explain(function, *arrays)).count("NumPy's matmul")


@pytest.mark.usefixtures("faster_blas")
@pytest.mark.parametrize("dtype", ["f4", "c16"])
@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: a @ b,
        lambda a, b: np.maximum(b.T @ (a + a).T, 0),
        lambda a, b: a[::-1, ::2].copy() @ (2 * b)[::2].copy(),
        lambda a, b: a @ a.T,
    ],
)
def test_a_large_product_has_numpys_bits(function, dtype):
    compiled = nf.jit(function)
    for rows in (130, 131, 140, 150):
        a, b = matrix(rows, 260, dtype), matrix(260, 129, dtype)
        np.testing.assert_array_equal(compiled(a, b), function(a, b), strict=True)
    assert blas_calls(compiled, a, b) == 1


@pytest.mark.usefixtures("faster_blas")
def test_odd_layouts_and_a_result_in_an_operands_place():
    def square(a):
        a[...] = a @ a
        return a[::-1] @ a[::-1].T

    ours, theirs = (matrix(130, 260)[:, ::2] for _ in "ab")
    gram = nf.jit(square)(ours)
    np.testing.assert_allclose(gram, square(theirs), atol=1e-9)
    np.testing.assert_allclose(ours, theirs, atol=1e-12)
    assert np.array_equal(gram, gram.T)


@pytest.mark.usefixtures("faster_blas")
def test_thin_and_integer_products_stay_ours():
    product = nf.jit(lambda a, b: a @ b)
    assert blas_calls(product, matrix(300, 20), matrix(20, 300)) == 0
    assert blas_calls(product, matrix(200, 200, "i8"), matrix(200, 200, "i8")) == 0


@pytest.mark.parametrize(
    ("level", "blas", "is_faster"),
    [
        (machine.AARCH64, "accelerate", True),
        (machine.AARCH64, "scipy-openblas", False),
        (machine.AVX2, "accelerate", False),
        (machine.X86_64, "scipy-openblas", True),
        (machine.X86_64, None, False),
    ],
)
def test_where_blas_is_faster(monkeypatch, level, blas, is_faster):
    monkeypatch.setattr(planning, "host", lambda: level)
    monkeypatch.setattr(planning, "blas_name", lambda: blas)
    assert planning.host_target().has_faster_blas == is_faster
