"""Calls whose answer depends on the release of NumPy."""

import numpy as np
import pytest
from oracle import agree, interpreted

STAMPS = np.array([2**62, 2**62 + 1025, 2**62 + 5001, -(2**63), 2**63 - 1])


@pytest.mark.parametrize(
    ("function", "x"),
    [
        (lambda x: np.linspace(x, x[::-1], 4), np.array([np.inf, 1.0, -np.inf, 2.0, np.inf])),
        (lambda x: np.linspace(x.T, 9, 4), np.ones((3, 5))),
        (lambda x: (np.multiply.outer(x, 0.1), np.subtract.outer(2, x), np.add.outer(1, 2.0)), np.ones(3, "f4")),
        (lambda x: np.gradient(np.arange(5.0) ** 2, x), STAMPS),
        (lambda x: np.gradient(np.arange(5.0) ** 2, x), STAMPS.astype("u8")),
        (lambda x: np.digitize(x, x[1::-1] // 2048 + 2**62 + np.array([1, 0])), STAMPS),
        (lambda x: (x ** np.float64(2), x ** np.int64(0), x ** np.float64(3), x ** np.float64(0.5)), np.ones(3, "f4")),
        (lambda x: (x ** np.int64(2), x ** np.float64(2), x ** x.sum(), x ** x[0].astype(int)), np.ones(2, "i1")),
        (lambda x: (np.round(x), np.count_nonzero(x)), STAMPS),
        (lambda x: +x, np.array([True, False])),
    ],
)
def test_the_installed_one_is_followed(function, x):
    with interpreted():
        agree(function, lambda: [x.copy()])


@pytest.mark.parametrize(
    ("function", "x"),
    [
        (lambda z: (np.reciprocal(z).real, (z**-1).real), np.array([0, -0.0, 2j])),
        (lambda x: np.signbit(np.nextafter(x, x[::-1])), np.array([0, 1, -0.0], "f2")),
    ],
)
def test_kernels_follow_the_installed_one_at_zero(function, x):
    assert agree(function, lambda: [x.copy()])
