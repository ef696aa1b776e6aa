"""Views, writes, masks and numbers: traced arrays must behave as NumPy's do."""

import copy
import math
import operator
import pickle
import warnings

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided, sliding_window_view
from oracle import LAYOUTS, agree, assert_alike, sample, strictly, table

import numfuse as nf

pytestmark = pytest.mark.usefixtures("no_compiler")

VIEWS = {
    "slices": lambda x: x[1:, ::-2],
    "integer and new axes": lambda x: x[None, -1, ..., None],
    "no axes left": lambda x: x[1, 2, 3, ...],
    "empty": lambda x: x[:, 3:1],
    "transpose": lambda x: x.transpose(2, 0, 1)[1:],
    "mT": lambda x: x.mT,
    "merged axes": lambda x: x.reshape(-1, 4)[2:7],
    "split axis": lambda x: x.reshape(3, 2, 3, 4)[:, 1],
    "recut axes": lambda x: x.reshape(8, 9).T[1::2],
    "Fortran reshape": lambda x: x.reshape((9, 8), order="F")[1:],
    "ravel": lambda x: x.ravel()[5:50:3],
    "ravel in memory order": lambda x: x.ravel("K")[::2],
    "flatten": lambda x: x.flatten("F"),
    "flips": lambda x: np.rot90(np.flip(x, 2)),
    "squeeze": lambda x: np.expand_dims(x[:1], 2).squeeze(),
    "moveaxis": lambda x: np.moveaxis(x, 0, -1),
    "at least": lambda x: np.atleast_3d(x[0, 0]),
    "diagonal": lambda x: x.diagonal(1, 1, 2),
    "windows": lambda x: sliding_window_view(x, 3, axis=1),
    "broadcast": lambda x: np.broadcast_to(x[:, :1], (2, 3, 6, 4)),
    "real": lambda x: x.real[1],
    "imag": lambda x: x[1].imag.T,
    "same": lambda x: x.view().astype(x.dtype, copy=False),
    "copies": lambda x: copy.deepcopy(x.copy("A")).astype(x.dtype, order="F"),
}


@table(VIEWS)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["f8", "c8"])
def test_views_see_writes_and_pass_them_on(function, layout, dtype):
    def program(x, y):
        y = y * 2
        seen = []
        for base in (y, x):
            view = function(base)
            seen += [view, view + 1]
            base[1:] += 1
            seen.append(view * 2)
            view *= 3
            seen.append(base - 1)
        return seen

    def reading(x, y):
        return function(x), function(x) + 1, function(y * 2)

    for each in (program, reading):
        agree(each, lambda: (sample((3, 6, 4), dtype, layout), sample((3, 6, 4), dtype, layout, seed=1)))


def assigning(key, value):
    def program(x):
        x[key] = value(x) if callable(value) else value

    return program


def with_where(x):
    np.add(x, 10, out=x, where=x > 0)
    return np.multiply(x[0], 2, x[1])


def parts(x):
    z = x * 1j
    z.real = 5
    z.imag[0] = x[1]
    return z


def element_is_a_copy(x):
    first = x[0, 0]
    x[0, 0] = 99
    first += 1
    return first, x[0, 0]


def swap_rows(x):
    x[0], x[1] = x[1].copy(), x[0].copy()
    x[2], x[3] = x[3], x[2]


def reshape_in_place(x):
    y = x + 1
    y.shape = (2, -1)
    return y * 2


def fails_after_a_write(x):
    x[0] = 7
    x[1] = x[:2, :3]


def fails_on_a_value(x):
    x[0] = 7
    x[1] = x[1].astype(int) ** (x[2].astype(int) - 9)
    x[2] = 8


@table({
    "shifted onto itself": assigning(np.s_[1:], lambda x: x[:-1]),
    "reversed onto itself": assigning(np.s_[::-1], lambda x: x),
    "leading ones are dropped": assigning(0, lambda x: x[None, None, 2]),
    "a list": assigning(np.s_[:, 0], [1, 2, 3, 4]),
    "too long": assigning(0, [1, 2]),
    "out of range": assigning(4, 0),
    "too many indices": assigning((0, 0, 0), 0),
    "complex into real": assigning(0, 1j),
    "a float index": lambda x: x[1.5],
    "out and where": with_where,
    "out too small": lambda x: np.add(x, 1, out=x[0]),
    "out cannot take the type": lambda x: np.add(x, 1j, out=x),
    "two outputs": lambda x: (*divmod(x, 2), *np.modf(x / 2), *np.frexp(x)),
    "dtype": lambda x: np.add(x, 1, dtype=np.float32),
    "real and imaginary parts": parts,
    "a view of a scalar is a copy": lambda x: (s := x.sum(), np.atleast_1d(s).fill(9), np.reshape(s, 1).fill(8)),
    "an element is a copy": element_is_a_copy,
    "swapped rows": swap_rows,
    "shape assignment": reshape_in_place,
    "earlier writes land": fails_after_a_write,
    "later writes do not": fails_on_a_value,
    "unpacking": lambda x: [row * k for k, row in enumerate(x)],
    "comparison beyond the range": lambda x: (x.astype("u1") < 300, np.less(-1, x.astype("u1"))),
    "bool squared": lambda x: (x > 0) ** 2,
    "scalar types": lambda x: (np.float32(x), np.int8(x[0, 0]), x.dtype.type(2) * x),
    "Python numbers": lambda x: (float(x.sum()), int(x[0, 1]) + 1, x[1, 1].item(), math.sqrt(abs(x).sum()) * x),
    "constants need no force": lambda x: x.reshape(np.prod(x.shape))[: int(np.array([3, 4]).sum())],
    "counting with arange": lambda x: [x[:k] * 2 for k in np.arange(3)],
})  # fmt: skip
def test_assignments_and_ufuncs(function):
    agree(function, lambda: (sample((4, 5), "f8"),))


def mandelbrot(c):
    z, alive, steps = np.zeros_like(c), np.ones(c.shape, bool), np.zeros(c.shape, int)
    for _ in range(4):
        z[alive] = z[alive] * z[alive] + c[alive]
        alive[alive] = z[alive].real < 5
        steps[alive] += 1
    return steps


def rescale_rows(x):
    moving = x[:, 0] > 0
    rows = x[moving]
    first = rows[:, 0]
    first += 1
    x[moving] = rows * rows.sum(axis=1, keepdims=True) / np.linalg.norm(rows, axis=-1)[:, None]


def by_positions(x):
    found = np.where(x > 0)
    x[found] = np.nan_to_num(x[found]) * found[1] + np.ones_like(x[found])
    (rows,) = x[:, 0].nonzero()
    x[rows, 1] -= rows
    return x[rows].sum(axis=0), found[0].max()


def bounce(x):
    low = x[:, 0] < 0
    x[low, 1] *= -2
    x[~low] = x[0] * 1
    x[x > 2] -= np.where(x[x > 2] > 2.5, 1, 0)


@table({
    "Mandelbrot": lambda x: mandelbrot(x + 1j * x[::-1]),
    "rows": bounce,
    "positions": by_positions,
    "within rows": rescale_rows,
    "reductions": lambda x: [f(x[x > 0]) for f in (np.sum, np.mean, np.max, np.min, np.prod, np.any, np.all, np.std)],
    "by columns": lambda x: x[x[:, 0] > -2].mean(axis=0),
    "nothing selected": lambda x: x[x > 9].sum(),
    "no maximum": lambda x: x[x > 9].max(),
    "wrong length": lambda x: x[x[0] > 0],
})  # fmt: skip
def test_masks_need_no_selection(function):
    agree(function, lambda: (sample((6, 5), "f8"),), ulps=4)


@pytest.mark.parametrize("statistic", [np.mean, np.std])
def test_a_statistic_of_nothing_selected_warns(statistic):
    def program(x):
        return statistic(x[x > 0])

    compiled = nf.jit(program)
    for values in ([1.0, 3.0], [0.0, -1.0], [2.0, 0.0], [-1.0, -1.0]):
        assert_alike(outcome(compiled, np.array(values)), outcome(program, np.array(values)))


def mask_changes(x):
    mask = x > 0
    chosen = x[mask]
    mask[...] = mask[::-1]
    x[mask] = chosen


def view_of_a_selection(x):
    rows = x[x[:, 0] > 0]
    first = rows[:, 0]
    first += len(rows)
    return rows, rows[:, 1:]


def moved_positions(x):
    i, j = np.nonzero(x[1:] > 0)
    picked = x[i, j], x[1:][j, i % 5]
    i += 1
    x[i, j] = 7
    return picked, i, j, len(j)


def shuffled(x):
    chosen = x[x > 0]
    np.random.default_rng(0).shuffle(chosen)
    return chosen * 2


def partition_in_place(x):
    view = x[1]
    x *= -1
    x.partition([0, 1])
    return view + 1


def scatter(x):
    x[[0, 0, 2]] += 1
    np.add.at(x, (np.array([1, 1]), 0), 5)
    x.flat[3] = 9
    return x * 2


def reinterpret(x):
    y = x + 1
    y.view(np.int64)[0] = 0
    return y * 2


def strided(x):
    y = x * 2
    windows = as_strided(y, (3, 3), (8, 8))
    y += 1
    return windows + 0


@table({
    "length": lambda x: x[x > 0] / len(x[x > 0]),
    "a returned selection": lambda x: x[x > 0] * 2,
    "a view of a selection": view_of_a_selection,
    "a selection that is shuffled": shuffled,
    "methods of scalars": lambda x: (x.sum().tolist(), x.max().astype(str), x[0, 0].is_integer()),
    "different masks": lambda x: x[x > 1][:2] + x[x < 0][:2],
    "the mask changes": mask_changes,
    "returned positions": lambda x: (np.where(x > 1), np.nonzero(x[0])[0].dtype == int, np.nonzero([0, 2])),
    "moved positions": moved_positions,
    "positions in a larger array": lambda x: (x[np.where(x[1:, 1:] > 0)], x[np.where(x > 0)[0]], x.T[np.where(x[0])]),
    "partition in place": partition_in_place,
    "scatter": scatter,
    "another dtype's view": reinterpret,
    "as_strided": strided,
    "library calls": lambda x: np.fft.irfft(np.fft.rfft(x * 2)).round() + np.sort(x, axis=0),
    "unique": lambda x: np.unique(x * 2, return_counts=True)[1] + 1,
    "lists": lambda x: (x + 1).tolist(),
    "text": lambda x: f"{x.sum():.2f} {x[0]} {x[0, 0]!r}",
    "strings": lambda x: x.astype(str),
    "objects": lambda x: x.astype(object) * 2,
    "long double": lambda x: x * np.longdouble(2),
    "against None": lambda x: operator.eq(x, None),
    "membership": lambda x: 3 in x,
})  # fmt: skip
def test_what_numpy_must_do(function):
    agree(function, lambda: (sample((6, 5), "f8"),), strict=False)


def packed():
    records = np.zeros((4, 6), [("tag", "u1"), ("value", "f8")])
    records["value"] = sample((4, 6), "f8")
    return records["value"]


@pytest.mark.parametrize("make", [packed, lambda: sample((4, 6), "f8").astype(">f8")], ids=["packed", "swapped"])
def test_awkward_memory_is_read_and_written(make):
    def program(x):
        before = x.reshape(-1)[3:] + 1
        x[1:, ::2] += x[:-1, 1::2]
        return before, x * 2, x[1]

    agree(program, lambda: (make(),))


def written_then_read(x):
    y = np.zeros_like(x)
    y[1:] = x[:-1]
    y[y.real > 1] = 9
    y *= 2
    return y, y[0], y[1, 1], y + 1


@table(VIEWS | {
    "dtype": lambda x: (x.dtype.str, x[0].real.dtype.str, x[0, 0, 0].dtype.str, np.can_cast(x, x.dtype.type, "no")),
    "copies": lambda x: (x.copy(), copy.copy(x), np.array(x), np.asarray(x), np.ascontiguousarray(x.T)),
    "casts": lambda x: (x.astype(x.dtype.type, copy=False), (x + 1).astype(x.dtype), np.asarray(x + 1, x.dtype)),
    "new arrays": lambda x: (np.ones_like(x), np.full_like(x, 3), np.zeros(2, x.dtype), np.array([1, 2], x.dtype)),
    "joined": lambda x: (np.concatenate([x, x]), np.stack([x]), np.array([x, x]), np.array([x]), np.tile(x, 2)),
    "picked": lambda x: (x[[0, 2]], x.take([1], 1), np.roll(x, 1), x.repeat(2), np.pad(x, 1), np.diag(x[0, 0])),
    "results": lambda x: (+x, x.sum(0), x.max(0), x.mean(), x.cumsum(), x.round(1)),
    "written": written_then_read,
})  # fmt: skip
@pytest.mark.parametrize("dtype", [">i2", ">f2", ">f8", ">c8"])
def test_byte_order_is_kept(function, dtype):
    assert agree(function, lambda: (sample((3, 6, 4), dtype),), ulps=2)


@table({
    "the FITS recipe": lambda x: x.byteswap().view(x.dtype.newbyteorder()) + 1,
    "a view in the other order": lambda x: (x + 1).view(x.dtype),
    "bytes": lambda x: (x.copy().tobytes(), np.ones_like(x).tobytes(), x.copy().view("u1")),
    "selections": lambda x: (x[x > 0], x[x > 0].max(), len(y := x[x < 1]), y),
    "a library call": lambda x: np.unique(x.copy()),
})  # fmt: skip
def test_swapped_bytes_are_really_swapped(function):
    assert agree(function, lambda: (sample((3, 4), ">i2"),), strict=False)


@table({
    "view": lambda x: x.view(),
    "ellipsis": lambda x: x[...],
    "slice": lambda x: x[:],
    "reshape": lambda x: x.reshape(6),
    "ravel": lambda x: x.ravel(),
    "transpose": lambda x: x.T,
    "squeeze": lambda x: x.squeeze(),
    "at least": np.atleast_1d,
    "broadcast": lambda x: np.broadcast_arrays(x, x)[0],
    "real": lambda x: x.real,
    "no cast": lambda x: x.astype(float, "A", copy=False),
    "asarray": np.asarray,
})  # fmt: skip
def test_a_whole_view_is_a_new_object_where_numpys_is(function):
    def reshaping(x):
        function(x).shape = (2, 3)
        return x * 2

    def both(x):
        y = x + 1
        return function(x), function(y), y, function(x) is x

    assert agree(reshaping, lambda: (np.arange(6.0),), strict=False)
    compiled, x = nf.jit(both), np.arange(6.0)
    for _ in range(2):
        of_x, of_y, y, inside = compiled(x)
        assert (of_x is x) == (of_y is y) == inside == (function(x) is x)


def outcome(function, *args):
    """The result or the error's type, the arguments afterwards, and the warnings that are not about floating point."""
    with warnings.catch_warnings(record=True, action="always") as caught, np.errstate(all="ignore"):
        try:
            result = function(*args)
        except (OverflowError, ValueError, TypeError) as error:
            result = type(error)
    return result, args, [warning.category for warning in caught]


STORES = {
    "element": lambda out, x: operator.setitem(out, 0, x.sum()),
    "slice": lambda out, x: operator.setitem(out, np.s_[1:], x[0]),
    "list": lambda out, x: operator.setitem(out, np.s_[:2], [x[0], 1]),
    "fill": lambda out, x: out.fill(x[0]),
    "new array": lambda out, x: np.array([[x[0]]], out.dtype),
    "Python number": lambda out, x: operator.setitem(out, 0, x.item(0)),
    "later writes": lambda out, x: [operator.setitem(out, k, value) for k, value in enumerate((7, x[0], 8))],
}


@table(STORES)
@pytest.mark.parametrize("values", [(5, 2**31, -(2**31), -(2**40)), (1.5, np.nan, np.inf, 3e9, -2.5)])
def test_a_scalar_that_does_not_fit_raises(function, values):
    compiled = nf.jit(function)
    for value in values:
        assert_alike(*(outcome(each, np.zeros(3, "i4"), np.array([value])) for each in (compiled, function)))


def test_a_scalar_wraps_where_numpys_does():
    def program(signed, unsigned, x, number):
        signed[signed == 0], unsigned[0], unsigned[1] = x[0], x[0], number
        signed[1:] = x[0, ...]

    assert agree(program, lambda: (np.zeros(3, "i1"), np.zeros(3, "u1"), np.array([300]), np.int64(-1)))
    assert not agree(STORES["fill"], lambda: (np.zeros(3, "i1"), (np.int64(300),)))


@table(STORES | {
    "whole": lambda out, z: operator.setitem(out, ..., z * 2),
    "masked": lambda out, z: operator.setitem(out, out == 0, z[0]),
    "astype": lambda out, z: (z.astype(out.dtype), z.astype(bool)),
    "array": lambda out, z: np.array(z, out.dtype),
    "scalar type": lambda out, z: np.float32(z),
    "ufunc out": lambda out, z: np.add(z, out, out=out, casting="unsafe"),
    "ufunc dtype": lambda out, z: np.add(z, 1, dtype=float, casting="unsafe"),
    "copyto": lambda out, z: np.copyto(out, z, "unsafe"),
    "full": lambda out, z: (np.full_like(out, z[0]), np.full(2, 1j, out.dtype)),
})  # fmt: skip
@pytest.mark.parametrize("dtype", ["f8", "i4", ">f4"])
def test_dropping_an_imaginary_part_warns_at_every_call(function, dtype):
    compiled = nf.jit(function)
    for value in (1j, 2 + 0j, 3 - 1j):
        assert_alike(*(outcome(each, np.zeros(3, dtype), np.array([value])) for each in (compiled, function)))


def test_a_warning_names_the_users_line_and_can_stop_the_write():
    @nf.jit
    def store(out, z):
        out[:] = z * 2

    for _ in range(2):
        with pytest.warns(np.exceptions.ComplexWarning) as caught:
            store(np.zeros(1), np.array([1j]))
        assert (caught[0].filename, caught[0].lineno) == (__file__, store.__wrapped__.__code__.co_firstlineno + 2)
    with warnings.catch_warnings(action="error"), pytest.raises(np.exceptions.ComplexWarning):
        store(out := np.zeros(1), np.array([1 + 1j]))
    assert out[0] == 0


@pytest.mark.parametrize("compare", [operator.gt, operator.le, operator.eq, operator.ne, lambda x, n: np.less(n, x)])
@pytest.mark.parametrize("dtype", ["u1", "i1", "u8", "i8"])
def test_comparing_with_a_computed_integer_of_any_size(compare, dtype):
    def program(x, threshold):
        return compare(x, int(threshold[0])), compare(x[0], int(threshold[0]))

    compiled, x = nf.jit(program), np.array([np.iinfo(dtype).min, 5, np.iinfo(dtype).max], dtype)
    for threshold in np.array([[5], [400], [255], [-1], [-129], [1e30], [-1e30], [0]]):
        with strictly():
            assert_alike(compiled(x, threshold), program(x, threshold))


@table({
    "choose": lambda x, y: ((x > 0).astype(int).choose(x, y), (x > 0).choose([x, y])),
    "any": lambda x, y: (x.any(0, None, None, True), x.all(0, bool), x.all(dtype=bool)),
    "any has a dtype second": lambda x, y: x.any(0, y[0] > 0),
    "no correction": lambda x, y: x.std(correction=1),
    "no keywords": lambda x, y: x.swapaxes(axis1=0, axis2=1),
    "dot": lambda x, y: x.dot(b=y),
    "searchsorted": lambda x, y: x[0].searchsorted(v=1),
    "clip": lambda x, y: (x.clip(0), x.clip(max=1), x.clip(0, 1, y)),
    "compress": lambda x, y: x.compress([True, False, True], 0),
    "view": lambda x, y: x.astype(int).view(None),
    "rounding an array": lambda x, y: round(x, 1),
    "rounding a scalar": lambda x, y: (round(x.sum()), round(x.sum(), 1), math.floor(x[0, 0]), math.trunc(x[0, 0])),
    "deleting": lambda x, y: operator.delitem(x, 0),
    "interface": lambda x, y: ((x + 1).__array_interface__["shape"], x.__array_priority__, "sum" in dir(x)),
    "DLPack": lambda x, y: (np.from_dlpack(x + 1), x.__dlpack_device__()),
    "wrap": lambda x, y: x.__array_wrap__(y + 1),
    "pickle": lambda x, y: pickle.loads(pickle.dumps(x + 1)),
    "device": lambda x, y: (x + 1).to_device(x.device),
})  # fmt: skip
def test_methods_and_protocols(function):
    agree(function, lambda: (sample((3, 3), "f8"), sample((3, 3), "f8", seed=1)), strict=False)


def test_array_api_code_is_compiled():
    def program(x, scale):
        xp = x.__array_namespace__()
        assert xp is x.sum().__array_namespace__() is scale.__array_namespace__() is np
        return xp.sum(xp.asarray(x) * scale + xp.ones(3))

    assert agree(program, lambda: (np.arange(3.0), np.float32(2)))
    assert not agree(lambda x: x.__array_namespace__(api_version="1999.12"), lambda: (np.ones(1),))


def test_overlap_is_checked_at_every_call():
    def program(a, b):
        a += 1
        b *= 2
        return a + b

    compiled = nf.jit(program)
    for pick in (lambda v: (v[:4], v[4:]), lambda v: (v[:4], v[2:6]), lambda v: (v[:4],) * 2, lambda v: (v[4:], v[:4])):
        ours, theirs = np.arange(8.0), np.arange(8.0)
        np.testing.assert_array_equal(compiled(*pick(ours)), program(*pick(theirs)))
        np.testing.assert_array_equal(ours, theirs)


def test_an_array_that_became_read_only_is_not_written():
    double, x = nf.jit(lambda x: operator.imul(x, 2)), np.ones(3)
    assert double(x) is x
    x.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        double(x)
    assert x.tolist() == [2, 2, 2]


def test_a_memory_map_is_traced(tmp_path):
    mapped = np.memmap(tmp_path / "data", "f4", "w+", shape=(5,))
    with strictly():
        assert nf.jit(lambda x: operator.iadd(x, 2) * 3)(mapped).tolist() == [6] * 5
    assert mapped.tolist() == [2] * 5


def test_numbers_are_not_baked_in(misses):
    def program(x, t, k, scale):
        return x * math.cos(t) / (k + 1) + np.sqrt(t) * max(t, 0.5) + x**t, x.astype("i2") * k, scale * x, -t, k // 2

    compiled, x = nf.jit(program), np.arange(4, dtype="f4")
    for step in range(5):
        arguments = x, 0.6 + step / 7, step, np.float32(step)
        for got, want in zip(compiled(*arguments), program(*arguments), strict=True):
            assert type(got) is type(want)
            np.testing.assert_array_equal(got, want, strict=True)
    assert len(misses) == 1


@pytest.mark.parametrize(
    "function",
    [
        lambda x, k: x[:k] if k > 1 else -x,
        lambda x, k: x**k,
        lambda x, k: x.astype("u1") + k * 100,
        lambda x, k: x.astype("u1") > k * 100,
        lambda x, k: x / (1 / k),
        lambda x, k: x * k**0.5,
        lambda x, k: [x] * k,
        lambda x, k: x * np.copysign(1, float(str(k * 0.0))),
        lambda x, k: {2: x, 3: -x}.get(k, 0),
    ],
)
def test_guards_on_numbers(function):
    compiled, x = nf.jit(function), np.arange(4)
    for k in (2, 1, 3, -1, 0, 2, 20, -20, 2.0, True):
        try:
            want = function(x, k)
        except (ValueError, TypeError, OverflowError, ZeroDivisionError) as error:
            with pytest.raises(type(error)):
                compiled(x, k)
        else:
            np.testing.assert_array_equal(compiled(x, k), want, strict=True)


def test_a_traceback_ends_at_the_users_line():
    def mismatched(x):
        return x + x[1:]

    def negative_power(x):
        return x ** (x - 1)

    compiled = nf.jit(negative_power)
    compiled(np.arange(1, 5))
    for function in (nf.jit(mismatched), nf.jit(negative_power), compiled):
        with pytest.raises(ValueError, match=r"broadcast|negative") as caught:
            function(np.arange(4))
        last = caught.traceback[-1]
        assert (str(last.path), last.lineno) == (__file__, function.__wrapped__.__code__.co_firstlineno)


@table({
    "a ufunc": lambda x, t: x * np.log(t),
    "an operator": lambda x, t: x * (1 / np.float64(t)),
    "with keywords": lambda x, t: x * np.log(t, dtype=float),
    "before a step of NumPy's": lambda x, t: np.unique(x * np.log(t)),
    "before a branch": lambda x, t: x if np.log(t) > 0 else -x,
    "a complex cast": lambda x, t: x.astype("c8") + (1 - t) * 1e300j,
})  # fmt: skip
def test_guards_add_no_floating_point_warnings(function):
    def warnings_of(function, *args):
        with warnings.catch_warnings(record=True, action="always") as caught:
            function(*args)
        return len(caught)

    compiled = nf.jit(function)
    for t in (0.0, 0.0, 2.0, 0.0, 0.0):
        assert warnings_of(compiled, np.ones(3), t) <= warnings_of(function, np.ones(3), t)


def test_guards_keep_the_silence_that_the_function_asks_for():
    @nf.jit
    def program(x, t):
        with np.errstate(divide="ignore"):
            return x * np.log(t)

    with warnings.catch_warnings(record=True, action="always") as caught:
        assert [program(np.ones(1), 0.0)[0] for _ in range(2)] == [-np.inf] * 2
    assert caught == []
