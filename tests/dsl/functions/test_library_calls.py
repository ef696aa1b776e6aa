"""Factorisations and Fourier transforms, which keep NumPy's bits."""

import numpy as np
import pytest
from numpy import fft, linalg
from oracle import ERRORS, LAYOUTS, agree, assert_alike, interpreted, sample, strictly, table

import numfuse as nf

FACTORISATIONS = {
    "solve": lambda a, b: linalg.solve(a, b),
    "solve for a vector": lambda a, b: linalg.solve(a, b.ravel()[: a.shape[-1]]),
    "solve with one matrix": lambda a, b: linalg.solve(a[(0,) * (a.ndim - 2)], b[..., :2].astype("f4")),
    "inv": lambda a, b: (linalg.inv(a), linalg.matrix_power(a, -1)),
    "det": lambda a, b: (linalg.det(a), linalg.det(b), linalg.slogdet(a), linalg.slogdet(b).sign),
    "cholesky": lambda a, b: (linalg.cholesky(a), linalg.cholesky(a, upper=True)),
    "eigh": lambda a, b: (linalg.eigh(a), linalg.eigh(b, "u").eigenvalues, linalg.eigvalsh(a, UPLO="U")),
    "svd": lambda a, b: (linalg.svd(b[..., :2]), linalg.svd(b[..., :2, :], False), linalg.svdvals(a)),
}
TRANSFORMS = {
    "fft": lambda x: (fft.fft(x), fft.fft(x, 3, 0, "ortho"), fft.ifft(x, 9), fft.ifft(x, norm="forward")),
    "real": lambda x: (fft.rfft(x), fft.rfft(x, 7, 0, "forward"), fft.ihfft(x), fft.rfftn(x), fft.rfft(x, 1)),
    "to real": lambda x: (fft.irfft(x), fft.irfft(x, 5, 0), fft.hfft(x, norm="ortho"), fft.irfftn(x)),
    "planes": lambda x: (fft.fft2(x), fft.ifft2(x, (2, -1)), fft.irfft2(x, (3, 5), (0, -1)), fft.rfft2(x.real)),
    "any axes": lambda x: (fft.fftn(x), fft.ifftn(x, axes=(0, 0)), fft.fftn(x, [4], [-1], "ortho")),
    "out": lambda x: fft.fft(x, out=np.empty(x.shape, np.result_type(x.dtype, 1j))),
}
DTYPES = ["f8", "f4", "c8", "c16", "i2", "?", ">f8", "f2"]


def matrices(shape, dtype, layout):
    a = sample(shape, dtype, layout)
    if a.flags.writeable and a.ndim > 1 and a.shape[-1] == a.shape[-2]:
        np.einsum("...ii->...i", a)[...] = 30
    return a, sample(shape, dtype, layout, seed=1)


@table(FACTORISATIONS)
def test_factorisations(function):
    shapes = [(4, 4), (2, 3, 3, 3), (5, 1, 1), (3, 4), (4,)]
    kinds = [(shape, dtype, LAYOUTS[k % 6]) for shape in shapes for k, dtype in enumerate(DTYPES, len(shape))]
    with interpreted():
        assert sum(agree(function, lambda kind=kind: matrices(*kind)) for kind in kinds) >= 12


@table(TRANSFORMS)
def test_transforms(function):
    kinds = [(shape, dtype, LAYOUTS[k % 6]) for shape in [(6,), (4, 3, 5)] for k, dtype in enumerate(DTYPES)]
    with interpreted():
        assert sum(agree(function, lambda kind=kind: [sample(*kind)]) for kind in kinds) >= 6


def test_what_is_made_of_singular_values():
    def function(a, b):
        norms = [linalg.norm(b, order, (-1, 0), keepdims=order == 2) for order in (2, -2, "nuc")]
        return norms, linalg.matrix_norm(a, ord=2), linalg.pinv(a[..., :2]), linalg.pinv(0 * a), linalg.pinv(a, 0.99)

    with interpreted():
        for kind in [((4, 4), "f8", "F"), ((2, 3, 3), "c8", "permuted"), ((2, 3, 3), "i2", "C")]:
            assert agree(function, lambda kind=kind: matrices(*kind), ulps=4)


def test_frequencies():
    def function(x, d):
        return fft.fftfreq(len(x), d), fft.rfftfreq(x.size, d=d), fft.fftfreq(5)

    with interpreted():
        compiled = nf.jit(function, strict=True)
        for n, d in [(n, n / 7) for n in range(1, 30, 3)] + [(4, 2), (5, np.float32(0.1))]:
            assert_alike(compiled(np.ones(n), d), function(np.ones(n), d))
        for n, d in [(0, 1.0), (4, 0.0)]:
            assert not agree(function, lambda n=n, d=d: (np.ones(n), d), strict=False)


def test_in_a_loop():
    def split_steps(wave, kinetic):
        for _ in range(40):
            wave = fft.ifft(kinetic * fft.fft(wave))
        return wave

    assert agree(split_steps, lambda: (sample((64,), "c16"), np.exp(1j * np.arange(64))), rtol=1e-13, strict=False)


def test_compiled_on_changing_lengths():
    def program(a, b):
        spectrum = fft.rfft(linalg.solve(a + 40 * np.eye(a.shape[-1]), b), axis=0, norm="ortho")
        return fft.irfft(spectrum * 2, len(a), 0), linalg.svdvals(b), fft.fft2(a)

    compiled = nf.jit(program)
    for count, n in [(20, 20), (21, 21), (22, 22), (23, 23), (24, 20), (90, 30), (25, 70)]:
        args = sample((count, n, n), "f8", exact=False), sample((count, n, 24), "f8")
        with strictly():
            assert_alike(compiled(*args), program(*args))


@pytest.mark.parametrize("function", [linalg.inv, linalg.cholesky, linalg.eigh, linalg.svdvals, linalg.det, fft.fft2])
def test_bad_and_empty_input(function):
    good, compiled = np.eye(3), nf.jit(lambda a: function(a))
    for a in (good, 0 * good, -good, good + np.nan, good, good[:0, :0], good[None][:0]):
        with np.errstate(invalid="ignore"):
            try:
                want = function(a)
            except ERRORS as error:
                with pytest.raises(type(error), match=str(error)[:12]):
                    compiled(a)
            else:
                assert_alike(compiled(a), want)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: fft.fft(x, 0),
        lambda x: fft.fft(x, norm="none"),
        lambda x: fft.irfft(x[:, :1]),
        lambda x: fft.fft(x, axis=2),
        lambda x: fft.fftn(x, (2, 2), (0,)),
        lambda x: linalg.solve(x, x[:2]),
        lambda x: linalg.eigh(x, "X"),
    ],
)
def test_bad_arguments(call):
    with interpreted():
        assert not agree(call, lambda: [np.eye(3)])


def test_numpys_deprecation_is_heard():
    with pytest.warns(DeprecationWarning, match="axes"):
        nf.jit(lambda x: fft.fftn(x, (2, 2)))(np.eye(3))
