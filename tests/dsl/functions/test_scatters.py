"""Writing and folding through indices, and counting."""

import numpy as np
import pytest
from oracle import LAYOUTS, agree, assert_alike, interpreted, sample, seeded, strictly, table
from plans import plan, virtual

import numfuse as nf

pytestmark = pytest.mark.c_backend


def put(x, key, value):
    x[key] = value
    return x


def add_to(x, key, value):
    x[key] += value
    return x


def at(ufunc, x, key, value):
    ufunc.at(x, key, value)
    return x


# Each takes a matrix of 6 by 5, seven indices from -5 to 4, and values of 7 by 5.
WRITES = {
    "rows": lambda x, i, v: put(x, i, v),
    "rows of a copy": lambda x, i, v: put(x * 2, i, v[0]),
    "elements": lambda x, i, v: put(x, (i, i[::-1]), v[:, 0]),
    "columns of a view": lambda x, i, v: put(x[1:][::-1], (slice(None), i), v.T),
    "a flat view": lambda x, i, v: put(x.reshape(-1), i * 3, 2),
    "a grid": lambda x, i, v: put(x, (i[:, None], i[:5]), v),
    "a computed element": lambda x, i, v: put(x, (i[0], i[1]), v[0, 0]),
    "a list": lambda x, i, v: put(x, ([0, 2, 2], slice(1, 3)), v[None, :3, :2]),
    "its own rows": lambda x, i, v: put(x, i[:6], x),
    # Before 2.3, NumPy reads indices that it has already overwritten.
    "indices that it holds": lambda x, i, v: put(i, i if np.__version__ >= "2.3" else i.copy(), i[::-1]),
    "in place": lambda x, i, v: add_to(x, i, v),
    "nothing": lambda x, i, v: put(x, i[:0], v[:0]),
    "along an axis": lambda x, i, v: np.put_along_axis(x, (i[:6, None] + np.arange(3)) % 5, v[:6, :3], 1),
    "add.at": lambda x, i, v: at(np.add, x, i, v),
    "add.at on elements": lambda x, i, v: at(np.add, x, (i, i), v[:, 1]),
    "subtract.at after add.at": lambda x, i, v: at(np.subtract, at(np.add, np.zeros_like(x), i, v), i[::-1], v),
    "a count": lambda x, i, v: at(np.add, x[:, 0], i, 1),
    "maximum.at": lambda x, i, v: at(np.maximum, x, (i[:, None], i[:5]), v),
    "multiply.at": lambda x, i, v: at(np.multiply, x, (slice(None), i), v[:, 0]),
}


def arguments(dtype="f8", layout="C", reach=5):
    def make(seed):
        index = np.random.default_rng(seed).integers(-reach, reach, 7)
        return sample((6, 5), dtype, layout, seed), index, sample((7, 5), dtype, layout, seed + 9)

    return seeded(make, 0, 1)


@table(WRITES)
def test_writes(function):
    assert agree(function, arguments())


@table(WRITES)
def test_writes_of_other_types_and_layouts(function):
    with interpreted():
        for dtype, layout in zip(["f4", "i2", "c16", "u8", "?", "f2"], LAYOUTS, strict=True):
            agree(function, arguments(dtype, layout), strict=False)


@table({name: WRITES[name] for name in ("rows", "elements", "add.at", "along an axis", "rows of a copy")})
def test_an_index_out_of_range_raises_and_writes_nothing(function):
    agree(function, arguments(reach=9), strict=False)


def test_float_sums_of_few_terms_have_numpys_bits_and_extremes_keep_nan():
    def both(x, i, v):
        return at(np.add, x.copy(), i, v), at(np.minimum, x.copy(), i, v), put(x.copy(), i, v)

    def make(seed):
        rng = np.random.default_rng(seed)
        values = np.where(rng.random((40, 50)) < 0.02, np.nan, rng.standard_normal((40, 50)))
        return rng.standard_normal(500), rng.integers(0, 500, (40, 50)), values

    assert agree(both, seeded(make, 0, 1))


COUNTS = {
    "bincount": lambda i, x: np.bincount(i),
    "weights": lambda i, x: np.bincount(i, x * x, minlength=30) / np.bincount(i, minlength=30),
    "a length that is used": lambda i, x: (counts := np.bincount(i // 2, minlength=3), len(counts) * counts[::-1]),
    "histogram": lambda i, x: np.histogram(x),
    "a range": lambda i, x: np.histogram(x.reshape(2, -1).T, 7, (-1, 1.1)),
    "integers": lambda i, x: np.histogram(i, 13, (1, 14)),
    "float32": lambda i, x: np.histogram(x.astype("f4"), 30, (-1.5, 1.5), weights=x.astype("f4")),
    "edges and density": lambda i, x: np.histogram(x, [-1, 0, 0.1, 0.3, 2], density=True),
    "two axes": lambda i, x: np.histogram2d(i, x, (4, 5), [(0, 20), (-1, 1)]),
    "two axes with edges": lambda i, x: np.histogram2d(x, i, [3, np.array([0, 2.5, 9])], weights=x, density=True),
    "reduceat": lambda i, x: np.add.reduceat(x * 2, np.arange(0, len(x), 13) + i[0] % 2),
    "reduceat on rows": lambda i, x: np.maximum.reduceat(x.reshape(-1, 2), i[:4] % 10),
}


def counted(size, seed):
    """Many of the values lie on an edge."""
    rng = np.random.default_rng(seed)
    return rng.integers(0, 20 + 9 * seed, size), rng.standard_normal(size).round(1)


@table(COUNTS)
def test_counts(function):
    compiled = nf.jit(function)
    for seed, size in enumerate((50, 50, 72, 200_000)):
        with strictly(size < 100):
            assert_alike(compiled(*counted(size, seed)), function(*counted(size, seed)), rtol=1e-6)


@pytest.mark.parametrize("fault", ["nan", "inf", "negative", "empty", "constant", "huge"])
@table(COUNTS)
def test_counts_of_odd_values(function, fault):
    def make():
        labels, x = counted(0 if fault == "empty" else 50, 0)
        x[3:4], labels[3:4] = {"nan": np.nan, "inf": np.inf}.get(fault, 1), -1 if fault == "negative" else 1
        return labels, {"constant": np.zeros_like(x), "huge": x + 1e16}.get(fault, x)

    with interpreted():
        agree(function, make, strict=False, rtol=1e-6)


def test_bins_are_numpys_next_to_every_edge():
    compiled, rng = nf.jit(lambda x, low, high: np.histogram(x, 97, (low, high)), strict=True), np.random.default_rng(0)
    for dtype in ("f4", "f8"):
        for low, width in rng.standard_normal((30, 2)) * 10.0 ** rng.integers(-1, 2, (30, 2)):
            limits = float(low), float(low + abs(width))
            edges = np.linspace(*limits, 98, dtype=dtype)
            x = np.concatenate([edges, np.nextafter(edges, -np.inf), np.nextafter(edges, np.inf)])
            assert_alike(compiled(x, *limits), np.histogram(x, 97, limits))


@pytest.mark.parametrize("limits", [(0, 2), None])
def test_a_histogram_of_pairwise_distances_never_stores_them(limits):
    def histogram(points):
        return np.histogram(np.sqrt(((points[:, None] - points) ** 2).sum(-1)), 50, limits)[0]

    assert plan(histogram, virtual(4_000, 3)).temporary_bytes < 1 << 20
    assert agree(histogram, lambda: [sample((400, 3), "f8", exact=False)])
