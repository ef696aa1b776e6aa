"""scipy.special under nf.jit: SciPy's dtypes, shapes and special cases. tests/backends has the accuracy."""

import numpy as np
import pytest
from oracle import agree, interpreted, sample, table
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
