"""What the planner makes for a GPU, and that each kind of kernel gives NumPy's answer."""

import itertools
import shutil
from unittest import mock

import emulator
import numpy as np
import pytest
from oracle import agrees, sample
from plans import ROW_PROGRAMS, forget_plans, gelu, normal, plan, searches, softmax
from scipy.signal import lfilter

import numfuse as nf
from numfuse.backends.cpu.toolchain import CSRC
from numfuse.backends.cuda import dialect, launcher
from numfuse.backends.plan import CupyCall, Grid
from numfuse.kernels.ir.statements import Barrier
from numfuse.kernels.schedule import choice
from numfuse.kernels.schedule.roles import Role, Schedule, is_legal
from numfuse.kernels.schedule.search import ROLES, Found, search

DECAY = np.array([[1, 0], [1, -0.5]], "f4")


def phantom(*shape, dtype="f4"):
    """An array to plan for, of any size. It has no memory, so it must not be read."""
    strides = np.cumprod([np.dtype(dtype).itemsize, *shape[:0:-1]])[::-1]
    return np.lib.stride_tricks.as_strided(np.empty(1, dtype), shape, strides)


def threads(kernel):
    return kernel.tasks * kernel.launch.lanes


def logistic_gradient(x, y, w):
    return x.T @ (1 / (1 + np.exp(-(x @ w))) - y)


def rbf(x, y):
    return np.exp(-0.05 * ((x * x).sum(1)[:, None] + (y * y).sum(1) - 2 * (x @ y.T)))


def rescale_rows(x, peaks):
    y = x - peaks
    peaks[...] = y.max(-1, keepdims=True)
    return y


def decayed(x):
    return lfilter(DECAY[0], DECAY[1], x)


def whole(*shape, dtype):
    return (normal(*shape) * 20).astype("i8").astype(dtype)


# Each has what its source must hold, so that the case stays one of that kind.
KINDS = {
    "wide accesses": ("load_pack", lambda a, b: a * b + 1, [normal(1003, dtype="f4")] * 2),
    "wide accesses, misaligned": ("store_pack", lambda a: a[1:, 1:] + a[:-1, :-1], [normal(9, 402, dtype="f4")]),
    "wide accesses of bytes": ("[16]", lambda a: (a + 3, a > 9), [whole(2100, dtype="u1")]),
    "wide accesses and positions": ("lanes_", lambda a: a * np.arange(700) + a.argmax(), [normal(700)]),
    "gathers among packs": ("gather", lambda a, i: a[i % 50] * i, [normal(50), whole(777, dtype="i8")]),
    "a transposed operand": ("load_tile", lambda a, b: a + b.T, [normal(70, 45), normal(45, 70)]),
    "too many to transpose": ("strided", lambda a, b: a * a[::-1] + b + a.T * b.T, [normal(70, 70), normal(70, 70)]),
    "an ordered scan": ("store_tile", decayed, [normal(8200, 70, dtype="f4")]),
    "tiles in turn": ("load_tile", lambda a: decayed(a).min(1), [normal(8200, 70, dtype="f4")]),
    "part of a warp": ("x16 ", softmax, [normal(333, 13)]),
    "a kept row": ("kept", softmax, [normal(9, 300)]),
    "a block for each row": ("x256", lambda x: (softmax(x), x.argmax(1)), [normal(3, 2500)]),
    "a scan by a block": ("shift_lanes_c128x256", lambda x: np.cumsum(x * 1j), [normal(3001)]),
    "a row too long to keep": ("x256", lambda x: softmax(np.tanh(x)), [normal(600, 5800)[:140]]),
    "a running maximum": ("_tile *", softmax, [normal(2, 70_001)]),
    "a long product": ("_tile *", lambda x: (np.prod(1 + x / 999), np.cumprod(1 + x / 999)), [normal(150_001)]),
    "a long sum": ("_tile *", lambda x: (x.sum(), x.argmin()), [normal(150_001)]),
    "a long scan": ("last_lane", lambda x: np.cumsum(x), [whole(150_001, dtype="i4")]),
    "columns": ("_tile *", lambda x: (x - x.mean(0)) / x.std(0), [normal(12_001, 70)]),
    "a row's value in place": ("store_one", rescale_rows, [normal(5, 100), normal(5, 1)]),
    "a staged vector": ("sync_lanes", logistic_gradient, [normal(2000, 100), normal(2000), normal(100)]),
    "a product and its epilogue": ("product_", lambda a, b: gelu(a @ b + b[0]), [normal(70, 19), normal(19, 45)]),
    "strided operands": ("product_", lambda a, b: a.T[::-1] @ b.T[:, ::2], [normal(21, 40), normal(70, 21)]),
    "a staged operand": ("sync_lanes", lambda a, b: np.tanh(a) @ b, [normal(2, 70, 9), normal(9, 13)]),
    "a product's rows, reduced": ("product_", lambda a, b: softmax(a @ b), [normal(70, 9), normal(9, 20)]),
    "a product's columns, reduced": ("product_", lambda a, b: (a @ b).max(0), [normal(300, 9), normal(9, 40)]),
    "rows too long for scratch": ("product_", lambda q, k: softmax(q @ k.T) @ k, [normal(70, 8), normal(200, 8)]),
    "norms beside a product": ("product_", rbf, [normal(100, 16), normal(300, 16)]),
    "a complex product": ("cupy.matmul", lambda a: (a * 1j + 1) @ (a.T - 2j), [normal(40, 12)]),
}


def sources(function, *args):
    return "".join(kernel.source for kernel in plan(function, *args).kernels)


@pytest.mark.parametrize(("mark", "function", "args"), KINDS.values(), ids=KINDS)
def test_each_kind_of_kernel(mark, function, args):
    assert mark in sources(function, *args)
    for _ in ("forwards", "backwards"):
        agrees(function, *args, rtol=1e-5 if args[0].dtype == "f4" else 1e-11)


def test_strided_operands_go_to_an_elementwise_kernel(emulated):
    agrees(lambda a, b: a[::-1, ::3] * b[:, ::2], normal(20, 30), normal(20, 20))
    agrees(lambda a, b: a * b, normal(20, 30), normal(20, 30))
    assert [launch.kind for launch in emulated] == ["elementwise"] * 2 + ["raw"] * 2  # each runs twice


@pytest.mark.parametrize(("function", "shapes"), ROW_PROGRAMS.values(), ids=ROW_PROGRAMS)
def test_row_programs_are_one_launch(function, shapes, emulated):
    agrees(function, *(normal(*shape) for shape in shapes))
    assert len(emulated) == 2  # it runs twice
    assert len(plan(function, *(phantom(*(20 * n for n in shape)) for shape in shapes)).kernels) == 1


@pytest.mark.parametrize(
    ("function", "shape"),
    [
        (lambda x: x.sum(1), (4, 5_000_000)),
        (softmax, (4, 5_000_000)),
        (lambda x: x.sum(0), (400_000, 50)),
        (lambda x: x.argmax(0), (5_000_000, 3)),
        (lambda x: x.var(0), (6000, 5000)),
        (lambda x: (x > 1).argmax(), (16_000_000,)),
        (lambda x: (x > 1).argmin(1), (3, 4_000_000)),
        (np.cumsum, (20_000_000,)),
        (np.cumprod, (12_000_000,)),
        (np.prod, (12_000_000,)),
        (lambda x: np.cumsum(x, 0), (400_000, 50)),
    ],
)
def test_awkward_folds_fill_the_device(function, shape):
    kernels = plan(function, phantom(*shape)).kernels
    passes = [kernel for kernel in kernels if f"< {max(shape)}:" in kernel.schedule]
    assert passes and all(threads(kernel) >= 50_000 for kernel in passes)
    assert not any("atomic" in kernel.source for kernel in kernels)


def test_a_long_search_takes_no_launch_to_clear_a_flag(emulated):
    x = np.zeros(150_001)
    x[[77_777, 149_000]] = 1
    agrees(lambda x: (x > 0).argmax(), x)
    emulated.clear()
    assert nf.jit(lambda x: (x > 0).any())(x) and len(emulated) == 2


def test_large_products_go_to_cublas_with_one_kernel_after(emulated):
    agrees(lambda a, b: gelu(np.tanh(a[::-1]) @ b.T + 1), normal(2, 30, 700), normal(50, 700))
    agrees(lambda a, b: a[:, 3:] @ b, normal(30, 703), normal(700, 50))
    assert [launch.kind for launch in emulated] == ["raw", "cublas", "raw"] * 2 + ["cublas"] * 2

    def kinds(depth):
        kernels = plan(lambda a, b: gelu(a @ b), phantom(4096, depth), phantom(depth, 4096)).kernels
        return [type(kernel.launch) for kernel in kernels]

    assert kinds(16) == [Grid] and kinds(64) == kinds(4096) == [CupyCall, Grid]
    assert type(plan(np.matmul, phantom(8192, 16), phantom(16, 8192)).kernels[0].launch) is CupyCall


@pytest.mark.parametrize("dtype", ["f2", "c8", "c16"])
def test_cublas_takes_products_in_their_own_type(dtype):
    matrix = phantom(8192, 8192, dtype=dtype)
    (product,) = plan(lambda a, b: a @ b + 1, phantom(64, 128, 8192, dtype=dtype), matrix).kernels[:-1]
    assert (left := product.launch.arrays[0]).dtype == dtype and (dtype != "f2" or left.shape == (8192, 8192))
    for function, args in ((np.matmul, [matrix] * 2), (lambda a: a @ a.T, [matrix])):
        (kernel,) = (explained := plan(function, *args)).kernels
        assert kernel.launch.arrays[0].dtype == dtype and not explained.temporary_bytes
    agrees(lambda a, b: (a @ b + 1, a @ b[:, 0]), sample((2, 9, 12), dtype), sample((12, 7), dtype))


def test_deep_products_of_integers_go_to_cupy(emulated):
    agrees(lambda a, b: a @ b + 1, sample((9, 40), "i4"), sample((40, 7), "i4"))
    assert [launch.kind for launch in emulated] == ["cublas", "raw"] * 2


def log_sum_exp(x):
    peak = x.max(-1, keepdims=True)
    return np.log(np.exp(x - peak).sum(-1)) + peak[..., 0]


@pytest.mark.parametrize(("rows", "launches"), [(4096, 1), (4, 3)])
def test_long_rows_are_read_twice_for_a_softmax(rows, launches):
    for function, passes in ((softmax, 2), (log_sum_exp, 1)):
        kernels = plan(function, phantom(rows, 200_000)).kernels
        assert len(kernels) <= launches and sum(kernel.schedule.count("< 200000:") for kernel in kernels) == passes


@pytest.mark.parametrize("lanes", [32, 256])
def test_a_running_maximum_has_numpys_special_cases(lanes):
    x = normal(7, 20_003, dtype="f4") * 30
    x[0], x[1, :-1], x[2, 77], x[3, 5000] = -np.inf, -np.inf, np.inf, np.nan
    x[4], x[5] = np.arange(20_003) * 1e-4, 3e38 * np.sign(x[5])
    forget_plans()
    with mock.patch.multiple(choice, team_sizes=lambda _: [lanes], _loop_to_cut=lambda *_: None):
        agrees(lambda x: np.exp(x - x.max(-1, keepdims=True)).sum(-1) / [1, 1, 1, 1, 1e4, 1e4, 1], x, rtol=1e-6)
    forget_plans()


@pytest.mark.parametrize("shape", [(1 << 33, 2), (2, 1 << 33), (1 << 18, 1 << 18), (70_000, 3), (100, 20_000), (2, 2)])
@pytest.mark.parametrize(
    "function",
    [
        softmax,
        lambda x: softmax(x.T),
        lambda x: x[:, ::2] + 1,
        lambda x: np.cumsum(x, 0),
        lambda x: np.exp(x) @ x[:9].T,
    ],
)
def test_launches_stay_within_the_limits(function, shape):
    for kernel in plan(function, phantom(*shape)).kernels:
        if isinstance(grid := kernel.launch, Grid):
            assert 0 < grid.blocks < 2**31 and grid.blocks * grid.teams >= kernel.tasks
            assert grid.lanes * grid.teams <= 256 and grid.teams * kernel.scratch_bytes <= 44 << 10


def test_indices_are_64_bits_wide_only_where_they_must_be(emulated):
    assert "i64 i " not in sources(lambda x: x + 1, phantom(1 << 29))
    assert "i32 i " not in sources(lambda x: x + 1, phantom(1 << 31))
    # Only the pages that are touched take memory.
    far = np.empty(5 << 30, np.uint8)
    far[:: 1 << 30] = range(5)
    on_device = emulator.arrays.at_host_memory(far[:: 1 << 30])
    assert nf.jit(lambda x: np.cumsum(x + 1))(on_device).tolist() == [1, 3, 6, 10, 15]


def legal_schedules(space):
    return [roles for roles in itertools.product(ROLES, repeat=len(space.nest.extents)) if is_legal(space, roles)]


@pytest.mark.parametrize(("function", "shapes"), ROW_PROGRAMS.values(), ids=ROW_PROGRAMS)
def test_the_search_finds_the_cheapest_schedule(function, shapes):
    for scale in (1, 30):
        for space, estimate in searches(function, *(phantom(*(scale * n for n in shape)) for shape in shapes)):
            assert search(space, estimate).schedule.cycles == min(map(estimate, legal_schedules(space)))


@pytest.mark.parametrize("lanes", [4, 32, 256])
def test_every_legal_schedule_gives_the_same_answer(lanes):
    def program(x):
        return np.cumsum(softmax(x), -1).max(-1)

    x = normal(35, 41)
    (space, _), *_ = searches(program, x)
    for roles in legal_schedules(space):
        if Role.LANE in roles or Role.BOTH in roles:
            forget_plans()
            found = Found(Schedule(roles, 1.0), 0)
            with mock.patch.multiple(choice, search=lambda *_, found=found: found, team_sizes=lambda _: [lanes]):
                agrees(program, x)
    forget_plans()


def fails(kind):
    _, function, args = KINDS[kind]
    try:
        for _ in ("forwards", "backwards"):
            agrees(function, *args, rtol=1e-5)
    except AssertionError as error:
        return "Not equal to tolerance" in str(error)
    return False


@pytest.mark.parametrize(
    ("header", "comment", "kind"),
    [
        ("target.h", "all have written", "a block for each row"),
        ("target.h", "all have read", "a block for each row"),
        ("vector.h", "the last tile has been read", "tiles in turn"),
        ("vector.h", "this one is complete", "a transposed operand"),
        ("vector.h", "the tile has been filled", "an ordered scan"),
        ("product.h", "the last slices", "a product and its epilogue"),
        ("product.h", "these slices are complete", "a product and its epilogue"),
        ("product.h", "the tile is complete", "a product and its epilogue"),
    ],
)
def test_a_missing_barrier_is_noticed(header, comment, kind, tmp_path, emulated, monkeypatch):
    shutil.copytree(CSRC, tmp_path, dirs_exist_ok=True)
    lines = (tmp_path / "cuda" / header).read_text().splitlines()
    (barrier,) = [line for line in lines if "sync" in line and f"// {comment}" in line]
    (tmp_path / "cuda" / header).write_text("\n".join(line for line in lines if line is not barrier))
    options = (f"-I{tmp_path}", *launcher.compiler_options())
    monkeypatch.setattr(launcher, "compiler_options", lambda: options)
    assert fails(kind)


def test_a_missing_barrier_in_generated_code_is_noticed(emulated):
    lines = dialect.CudaPrinter.lines
    forget_plans()
    with mock.patch.object(dialect.CudaPrinter, "lines", lambda self, s: [] if type(s) is Barrier else lines(self, s)):
        assert fails("a staged vector")
    forget_plans()
