"""The builtin `sum` has Python's bits where Python compensates. Any other total may be regrouped."""

import math
import sys

import numpy as np
import pytest

pytestmark = pytest.mark.c_backend

TERMS = [
    [0.1] * 30,
    [1e100, 1.0, -1e100, 1e-3] * 8,
    [1.0, math.inf, 0.1] * 8,
    [1e308, 1e308, -1e308] * 8,
    [-0.0] * 20,
]
compensates = pytest.mark.skipif(sys.version_info < (3, 12), reason="this Python adds floats plainly")


@compensates
@pytest.mark.parametrize(
    "function",
    [
        lambda x: sum(v for v in x),
        lambda x: [sum((x[j] if j % 3 != 2 else j for j in range(k)), -0.0) for k in range(len(x))],
        lambda x: sum(v if k != 13 else np.float64(1) for k, v in enumerate(x) if k < 14),
        lambda x: sum(complex(v, 0.1) if k % 4 == 3 else v for k, v in enumerate(x)),
        lambda x: [sum([x[k - 2], x[k - 1], x[k]]) for k in range(len(x))],
        lambda x: [sum(x[j] for j in range(k)) for k in range(len(x))],
    ],
)
def test_pythons_floats(loops, function):
    loops.agree(function, *([terms] for terms in TERMS))


def test_numpys_floats_are_still_added_in_lanes(loops):
    x = np.arange(5000.0)
    assert "lane" in loops.agree(lambda x: sum(x[k] * 2 for k in range(len(x))), [x])


def test_terms_that_have_an_effect(loops):
    loops.agree(lambda rng, n: sum(rng.random() for _ in range(n)), [np.random.default_rng(0), 500])
