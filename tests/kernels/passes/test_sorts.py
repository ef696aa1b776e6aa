"""Each way to make a sort, as a kernel, and the choice among them."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from oracle import agree, agrees, assert_alike, sample, table
from plans import plan, virtual

import numfuse as nf


def rough(*shape, dtype="f4"):
    """With ties and the dtype's extremes; for floats, with NaN and zeros of both signs."""
    rng, kind = np.random.default_rng(sum(shape)), np.dtype(dtype).kind
    ends = (
        [np.nan, np.inf, -np.inf, -0.0, 0.0]
        if kind == "f"
        else [0, 1]
        if kind == "b"
        else [np.iinfo(dtype).min, np.iinfo(dtype).max]
    )
    x = rng.integers(0, 2 if kind == "b" else 100, shape).astype(dtype)
    x = np.where(rng.random(shape) < 3 / shape[-1], rng.choice(np.array(ends, dtype), shape), x)
    x[:1] = ends[0]  # a whole row, if there are several
    return x


NETWORKS = {
    "rows": (lambda x: np.sort(x), rough(37, 11)),
    "columns": (lambda x: np.sort(x.T + 1, axis=0), rough(300, 23, dtype="i2")),
    "one row": (lambda x: (np.sort(x) - x, np.sort(x > 50)), rough(7, dtype="f2")),
    "positions": (lambda x: np.argsort(x, stable=True), rough(37, 9, dtype="f8")),
    "positions of integers": (
        lambda x: np.take_along_axis(x * 2, np.argsort(x, stable=True), 1),
        rough(9, 3, dtype="u1"),
    ),
    "a trimmed mean": (lambda x: np.sort(x)[:, 2:-2].mean(1), rough(40, 8, dtype="i4")),
    "ranks that are compared": (lambda x: np.diff(np.sort(x)[:, ::-1]).max(1), rough(40, 6, dtype="i8")),
    "a median, taken away": (lambda x: x * 2 - np.median(x * 2, 1, keepdims=True), rough(40, 6)),
    "windows": (lambda x: np.median(sliding_window_view(x, (3, 3)), axis=(2, 3)), rough(20, 40)),
    "computed ranks": (lambda x: (np.nanmedian(x, 1), np.nanpercentile(x, [10, 80], 1)), rough(40, 7)),
}
SELECTIONS = {
    "smallest": (lambda x: np.sort(x)[:, :5], rough(37, 301)),
    "largest": (lambda x: np.sort(x, 0)[::-1][:9] + 1, rough(37, 301, dtype="i4").T),
    "both ends of one row": (lambda x: (np.sort(x)[-12:], np.sort(x)[3]), rough(1003, dtype="f8")),
    "positions": (lambda x: (lambda k: (k[:, :4], k[:, -2:]))(np.argsort(x, stable=True)), rough(37, 101)),
    "positions in a few rows": (lambda x: np.argsort(x, stable=True)[:, -6:], rough(2, 1003, dtype="i1")),
    "a low quantile": (lambda x: np.quantile(x, 0.01, axis=1), rough(20, 400, dtype="i8")),
}
BY_NUMPY = {
    "long rows": (lambda x: (np.sort(x * 2) + 1, np.median(x, 1), np.nanmedian(x, 1)), rough(9, 200)),
    "ties in NumPy's order": (lambda x: (np.argsort(x)[:, :3], np.argsort(x[:, :8], 1)), rough(9, 200, dtype="i8")),
    "zeros in their own order": (lambda x: np.signbit(np.sort(x, stable=True)), rough(50, 9)),
}


def ways(function, *args):
    text = "".join(kernel.schedule for kernel in plan(function, *args).kernels)
    words = {
        "network": ("with sort", "with argsort", "fold sort", "fold argsort"),
        "selection": ("smallest", "largest"),
    }
    return {way for way, signs in (words | {"NumPy": ["NumPy's"]}).items() if any(sign in text for sign in signs)}


@pytest.mark.parametrize(
    ("way", "function", "x"),
    [
        pytest.param(way, *case, id=name)
        for way, cases in (("network", NETWORKS), ("selection", SELECTIONS), ("NumPy", BY_NUMPY))
        for name, case in cases.items()
    ],
)
def test_each_way_agrees_with_numpy(way, function, x):
    on_device = nf.config.backend == "cuda"
    assert agree(function, lambda: (x.copy("K"),), strict=not on_device and np.__version__ >= "2.4")
    assert on_device or ways(function, x) == {way}


def test_a_sort_that_overwrites_its_rows():
    def function(x, y):
        x.sort()
        y[1:] = np.sort(y)[:-1, ::-1]

    assert agree(function, lambda: (rough(37, 9), rough(40, 5)))


def test_a_network_keeps_every_zero_of_either_sign():
    x = np.random.default_rng(0).choice(np.float32([0.0, -0.0]), (37, 11))
    assert_alike(np.signbit(nf.jit(NETWORKS["rows"][0])(x)).sum(1), np.signbit(x).sum(1))


@pytest.mark.c_backend
@pytest.mark.skipif(np.__version__ < "2.4", reason="quantiles of float32 are left to an older NumPy")
def test_changing_lengths():
    def function(x, k):
        return np.sort(x)[:, -3:], np.argsort(x, stable=True)[:, :k], np.median(x[:, :5], 1), np.percentile(x, 30, 1)

    compiled = nf.jit(function, strict=True)
    for rows, length, k in ((37, 301, 2), (38, 302, 2), (39, 303, 2), (41, 280, 2), (42, 310, 3)):
        assert_alike(compiled(x := rough(rows, length), k), function(x, k))


def squared_distances(a, b):
    return np.sum((a[:, None] - b) ** 2, axis=-1)


@pytest.mark.c_backend
@table(
    {
        "sort": lambda a, b: np.sqrt(np.sort(squared_distances(a, b))[:, :8]),
        "a view as the result": lambda a, b: np.argsort(squared_distances(a, b))[:, 1:9],
        "partition": lambda a, b: np.partition(squared_distances(a, b), 8)[:, :8].mean(1),
        "as an index": lambda a, b: b[np.argpartition(squared_distances(a, b), 5)[:, :5]].mean(1),
    }
)
def test_distances_to_the_nearest_are_never_stored(function):
    (explained,) = plan(function, virtual(2000, 3), virtual(4000, 3)).plans
    assert explained.workspace_bytes + sum(np.prod(each.shape) * 8 for each in explained.results) < 1 << 20


@pytest.mark.c_backend
@table(
    {
        "frames": lambda x: np.median(np.exp(x), axis=0) + 1,
        "windows": lambda x: np.median(sliding_window_view(x[0], (5, 5)), axis=(-2, -1)),
        "rows": lambda x: np.sort(x[..., :12] * 2) @ np.arange(12.0),
    }
)
def test_a_short_sort_is_one_kernel_with_the_work_around_it(function):
    assert len(plan(function, virtual(15, 500, 500)).kernels) == 1


@pytest.mark.c_backend
@table(
    {
        "products": lambda a, b: np.argsort(a @ b)[-5:],
        "cosines": lambda a, b: np.sort(a @ b / np.linalg.norm(a, axis=1))[-5:],
        "a running sum": lambda a, b: np.cumsum(((a - b) ** 2).sum(1)),
    }
)
def test_folds_that_feed_a_lone_task_get_one_kernel_with_threads(function):
    a, b = sample((40_000, 20), "f8", exact=False), sample((20,), "f8", exact=False)
    first, *others = (kernel.schedule for kernel in plan(function, a, b).kernels)
    assert "block" in first and "reduce with add" in first
    assert not any("reduce with add" in schedule for schedule in others)
    agrees(function, a, b)


@pytest.mark.c_backend
@pytest.mark.parametrize(("shape", "is_kept"), [((1, 2_000), False), ((50, 2_000), True), ((1, 40_000), True)])
def test_a_lone_row_must_be_long_to_beat_a_partition(shape, is_kept):
    explained = nf.explain(lambda x: np.partition(x, 20)[:, :20].sum(), np.ones(shape))
    assert bool(explained.fallbacks) != is_kept
