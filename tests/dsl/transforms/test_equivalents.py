"""Calls that are differentiated as other calls."""

import numpy as np
import pytest
from differences import check_derivatives, normal
from oracle import table
from scipy import linalg, special, stats
from scipy.spatial.distance import cdist, pdist

import numfuse as nf

pytestmark = pytest.mark.usefixtures("by_numpy")


def positive(x):
    """It is not symmetric, so that it matters which triangle is read."""
    return x @ x.T + np.eye(3) + x[:, 1:] / 9


def by_keys(x):
    parts = {"b": x[0], "a": x[1]}
    return [parts[key] for key in sorted(parts)], [k * x for k in sorted([2, 1])]


@table({
    "sorted": lambda x: (sorted(x[0]), sorted(x[1].tolist(), reverse=True), sorted(v * v for v in x[2])[1]),
    "apply_along_axis": lambda x: (
        np.apply_along_axis(lambda row, k: row @ row * k, 0, x, 2),
        np.apply_along_axis(lambda row: np.outer(row[:2], row), 1, x[:, :, None] * x[0, :2]),
    ),
    "cholesky": lambda x: (linalg.cholesky(positive(x)), linalg.cholesky(positive(x), lower=True)),
    "cho_solve": lambda x: [linalg.cho_solve(linalg.cho_factor(positive(x), low), x[:, 0]) for low in (True, False)],
    "solve_triangular": lambda x: (
        linalg.solve_triangular(positive(x), x),
        linalg.solve_triangular(positive(x) + 1j, x[:, 0], "C", lower=True),
        linalg.solve_triangular(positive(x), x, trans=1, unit_diagonal=True, check_finite=False),
    ),
    "solve": lambda x: [linalg.solve(positive(x), x, assume_a=kind) for kind in ("gen", "sym", "pos")],
    "inv and det": lambda x: (linalg.inv(positive(x)), linalg.det(positive(x))),
    "sorted keys": by_keys,
    "vander": lambda x: (np.vander(x[0]), np.vander(x[1], 2, increasing=True)),
    "norm": lambda x: (linalg.norm(x[0]), linalg.norm(x, 1, axis=0)),
    "cdist": lambda x: [cdist(x, x[:2] ** 2, each) for each in ("euclidean", "sqeuclidean", "cityblock", "chebyshev")],
    "pdist": lambda x: pdist(x.T),
    "losses": lambda x: (special.rel_entr(np.maximum(x, 0), np.exp(x[0])), special.huber(0.5, x)),
    "normal": lambda x: [stats.multivariate_normal.logpdf(y, x[:, 0], positive(x)) for y in (x.T, x[:, 1])],
    "poch": lambda x: (special.poch(x * 3, 0.5), special.poch(200.0, x[0, 0]) / 100),
    "entr": lambda x: special.entr(np.maximum(x, 0)),
    "Student's t": lambda x: (
        stats.t.logpdf(x[0], 3 + x[1, 0] ** 2, x[1, 1], np.exp(x[1, 2])),
        stats.t.logpdf(x[0], 4),
    ),
})  # fmt: skip
def test_derivatives(function):
    check_derivatives(function, normal(3, 4))


def test_the_library_raises_its_own_errors():
    gradient = nf.grad(lambda a: linalg.solve(a, np.ones(2), assume_a="pos").sum())
    assert gradient(np.eye(2)).tolist() == [[-1, -2], [0, -1]]
    with pytest.raises(ValueError, match="infs or NaNs"):
        gradient(np.diag([1, np.inf]))
    with pytest.raises(linalg.LinAlgError):
        gradient(np.diag([1.0, 0.0]))
