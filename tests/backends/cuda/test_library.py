"""Factorisations, Fourier transforms and long sorts, which CuPy's libraries make."""

import numpy as np
import pytest
from oracle import table
from plans import normal

import numfuse as nf

from .test_cupy_code import agrees_on_device, cp, on_the_emulator  # noqa: F401

ONE_OF_EACH = {
    "solve": lambda a: np.linalg.solve(a, a[0]),
    "inv and det": lambda a: np.linalg.inv(a) * np.linalg.det(a) + np.linalg.slogdet(a).logabsdet,
    "cholesky": lambda a: np.linalg.cholesky(a) + 2 * np.linalg.cholesky(a, upper=True),
    "eigh": lambda a: sum(np.linalg.eigh(a, half).eigenvectors ** 2 * np.linalg.eigvalsh(a, half) for half in "LU"),
    "svd": lambda a: np.linalg.svd(a[:3]).Vh[:3] ** 2 + np.linalg.svd(a[:3], False).Vh ** 2 * np.linalg.svdvals(a),
    "fft": lambda a: np.fft.ifft(np.fft.fft(a, 7, 0, "ortho") * 1j).imag,
    "rfft": lambda a: np.fft.irfft(np.fft.rfft(a) + np.fft.rfft(a, 4), 6, norm="forward"),
    "sorts": lambda a: np.sort(b := a.reshape(-1)[:, None] * a[0, :2], None)[::2] * b.ravel()[np.argsort(b, None)[:25]],
}


def matrices(*stack):
    return 0.3 * normal(*stack, 5, 5) + 3 * np.eye(5)


@table(ONE_OF_EACH)
def test_strict_allows_a_call_that_cupy_makes(function):
    with nf.config(strict=True):
        got = nf.jit(function)(cp.asarray(matrices()))
    np.testing.assert_allclose(got.get(), function(matrices()), atol=1e-12)


@table(ONE_OF_EACH)
def test_under_a_transform_the_call_is_a_step_of_the_plan(function):
    stack = matrices(3)
    agrees_on_device(nf.vmap(function), stack, reference=lambda stack: np.stack(list(map(function, stack))), calls=1)


def test_a_gradient_goes_through_them():
    gradient = nf.grad(lambda a: sum(ONE_OF_EACH[name](a).sum() for name in ("solve", "rfft", "sorts")))
    with nf.config(backend="numpy"):
        want = gradient(matrices())
    np.testing.assert_allclose(gradient(cp.asarray(matrices())).get(), want, atol=1e-10)


def test_a_factorisation_that_fails_is_an_error():
    with pytest.raises(np.linalg.LinAlgError):
        nf.vmap(np.linalg.cholesky)(cp.asarray(-matrices(3)))
