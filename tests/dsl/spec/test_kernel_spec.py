import copy
import inspect
import operator
import pickle
import sys
import traceback
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal
from oracle import assert_alike

import numfuse as nf
from numfuse.dsl.spec import recording
from numfuse.kernels.ir.ops import BY_UFUNC, OPS

x, y, a = nf.args("x", "y", "a")
saxpy = nf.elementwise(a * x + y)
XS, YS = np.arange(1.0, 7.0), np.arange(6.0)[::-1].copy()
GRID = np.arange(12.0).reshape(4, 3)


@pytest.fixture(params=["c", "numpy"])
def backend(request):
    with nf.config(backend=request.param, strict=True):
        yield request.param


class TestRecord:
    def test_args_are_dense_and_in_creation_order(self):
        first, _, last = nf.args("q", "unused", "b")
        assert [(s.index, s.name) for s in nf.kernel(last * last + first).args] == [(0, "q"), (1, "b")]

    def test_equal_expressions_give_equal_specs(self):
        u, v = nf.args("x", "y")
        late, shared = np.cos(v), nf.sin(u)
        one, other = nf.kernel(shared * shared + late), nf.kernel(np.sin(x) * np.sin(x) + np.cos(y))
        assert one == other and hash(one) == hash(other)

    def test_constants_differ_by_type_and_bits(self):
        constants = [0, 0.0, -0.0, False, 0j, np.float32(0), np.zeros(1), np.zeros((1, 1)), np.ones(1), np.nan]
        assert len({nf.kernel(x + constant) for constant in constants + copy.deepcopy(constants)}) == len(constants)

    def test_pickles(self):
        p = nf.arg("p", "f8", (None, 3))
        (i,) = nf.indices_like(p[:, 0], ndim=1)
        spec = nf.kernel({"u": np.add.reduce(saxpy(p, XS[:3], 2), 1) + i, "v": nf.erf(p).T.sum() + scipy.special.j0(p)})
        twin = pickle.loads(pickle.dumps(spec))
        assert twin == spec and hash(twin) == hash(spec)
        with nf.config(backend="numpy"):
            assert_alike(twin(GRID)["u"], (2 * GRID + XS[:3]).sum(1) + np.arange(4))

    def test_signature_and_repr(self):
        assert str(inspect.signature(saxpy)) == "(x, y, a, *, out=None)"
        assert repr(saxpy) == "KernelSpec((x, y, a) -> (a * x) + y)"
        assert repr(np.sin(-x[1:, None].T).sum(axis=0) ** -2) == "sin(-x[1:, None].T).sum(axis=0) ** (-2)"

    def test_long_and_shared_expressions(self):
        total = x
        for _ in range(30_000):
            total = total + total
        spec = nf.kernel(total)
        assert pickle.loads(pickle.dumps(spec)) == spec
        assert len(repr(spec)) < 500

    def test_size_limit(self, monkeypatch):
        monkeypatch.setattr(recording, "MAX_STEPS", 100)
        with pytest.raises(ValueError, match="100 operations at most"):
            nf.kernel(sum([x] * 101))

    def test_a_name_for_every_row(self):
        assert all(getattr(nf, row.name) is getattr(np, row.name) for row in BY_UFUNC.values())
        assert "error function" in nf.erf.__doc__

    @pytest.mark.parametrize(
        ("build", "kind", "message"),
        [
            (lambda: nf.kernel(x + nf.arg("x")), ValueError, "^duplicate arg name: x$"),
            (lambda: nf.kernel(x, args=(x, x)), ValueError, "^duplicate arg name: x$"),
            (lambda: nf.kernel(x + y, args=(x,)), ValueError, "does not list: y"),
            (lambda: nf.kernel(x, args=("x",)), TypeError, "only what nf.arg returns"),
            (lambda: nf.kernel(lambda v: v), TypeError, "nf.jit takes a function"),
            (lambda: nf.arg("out"), ValueError, "takes out="),
            (lambda: nf.arg("x y"), ValueError, "identifier"),
            (lambda: nf.arg("x", shape=(-1,)), ValueError, "may hold lengths"),
            (lambda: bool(x > 0), TypeError, "np.where"),
            (lambda: np.array([x, y]), TypeError, "no value yet"),
            (lambda: list(x), TypeError, "unknown length"),
            (lambda: np.add(x, 1, out=XS), TypeError, "cannot write"),
            (lambda: np.copyto(x, y), TypeError, "cannot write"),
            (lambda: operator.setitem(x, 0, 1), TypeError, "cannot write"),
            (lambda: nf.indices_like(x), TypeError, "needs ndim"),
            (lambda: nf.elementwise(x - x.mean()), ValueError, "mean, which is a reduction: use nf.kernel"),
            (lambda: nf.elementwise(np.nancumsum(x)), ValueError, "a scan"),
            (lambda: nf.elementwise(np.maximum.accumulate(x)), ValueError, "a scan"),
            (lambda: nf.elementwise(nf.kernel(x @ y)(x, x)), ValueError, "a matrix product"),
            (lambda: saxpy(x=x), TypeError, "missing args: a, y"),
            (lambda: nf.kernel({"k": x}).select("top"), KeyError, r"the outputs are \['k'\]"),
        ],
    )
    def test_refusals(self, build, kind, message):
        with pytest.raises(kind, match=message):
            build()


@pytest.mark.usefixtures("backend")
class TestCall:
    def test_by_name_by_position_and_later(self):
        for scale in (2.0, 3.0):
            want = scale * XS + YS
            assert_alike(saxpy(XS, YS, scale), want)
            assert_alike(saxpy(a=scale, y=YS, x=XS), want)
            assert_alike(saxpy(list(XS), tuple(YS.tolist()), a=scale), want)
            assert_alike(nf.run(nf.map(saxpy, XS, y=YS, a=scale)), want)

    def test_a_job_reads_its_arrays_when_it_runs(self):
        values, out = XS.copy(), np.zeros(6)
        job = nf.map(saxpy, values, YS, 2.0, out=out)
        values += 1
        assert not out.any()
        assert nf.run(job) is out
        assert_alike(out, 2 * values + YS)

    def test_fixed_signature(self):
        assert_alike(nf.elementwise(2 * y, args=(y, x))(YS, np.ones(99)), 2 * YS)

    def test_any_identifier_is_a_name(self):
        names = ["double", "lambda", "self", "θ", "\N{MICRO SIGN}", "spec"]
        spec = nf.elementwise(sum(nf.args(*names)))
        assert nf.run(nf.map(spec, **dict.fromkeys(names, 1))) == 6
        assert len(inspect.signature(spec).bind(*range(6)).arguments) == 6

    def test_every_operator(self):
        def everything(u, v):
            rows = [(getattr(operator, f"__{row.operator}__"), row.arity) for row in OPS.values() if row.operator]
            results = [function(*[u, v][:arity]) for function, arity in rows]
            results += [function(5, v) for function, arity in rows if arity == 2]
            return (*results, *divmod(u, v), *divmod(7, v), *np.frexp(u), u @ v)

        u, v = np.array([-7, 0, 9]), np.array([2, 3, 4])
        for got, want in zip(nf.kernel(everything(x, y))(u, v), everything(u, v), strict=True):
            assert_alike(got, want)

    def test_methods_indexing_and_constants(self):
        def mixture(g):
            centred = g - g.sum(axis=0) / g.shape[0]
            return np.where(g > XS[:3], centred, 0).T[::-1, None, 1:].reshape(3, -1).astype(np.float32)

        assert_alike(nf.kernel(mixture(x))(GRID), mixture(GRID))

    def test_constants_are_the_specs_own(self):
        table = XS.copy()
        spec = nf.kernel((x + table, table, 1.5))
        table[:] = 0
        for _ in range(3):
            total, constant, number = spec(YS)
            assert_alike(total, YS + XS)
            assert_alike(constant, XS)
            assert_alike(number, np.float64(1.5))
            constant[:] = -1

    def test_python_numbers_are_weak_unless_declared(self):
        singles = XS.astype("f4")
        assert_alike(nf.kernel(x * (3.0 * a))(singles, 0.1), singles * (3.0 * 0.1))
        for step in (0.1, 0.7):
            assert_alike(nf.kernel(x * nf.arg("h", "f8"))(singles, step), singles * np.float64(step))
        for step in (1.0, 5.0):
            assert_alike(saxpy(step, 2.0, 3.0), np.float64(3 * step + 2))

    def test_equal_results_are_two_arrays(self):
        first, second, view = nf.kernel((x + 1, x + 1, (x + 1)[::-1]))(XS)
        assert not np.shares_memory(first, second) and not np.shares_memory(first, view)

    def test_select_and_specs_calling_specs(self):
        both = nf.kernel({"sum": saxpy(x=x, y=1, a=a), "top": y.max()})
        assert [s.name for s in both.select("top").args] == ["y"]
        assert both.select("top")(YS) == {"top": 5.0}
        assert nf.kernel((x, y + 1, a)).select(1) == nf.kernel((y + 1,))
        inner = both(x, YS, 2)
        assert_alike(nf.kernel(inner["sum"] * inner["top"])(XS), (2 * XS + 1) * 5)
        assert_alike(nf.jit(lambda v: saxpy(v, v, a=2) + 1)(XS), 3 * XS + 1)

    def test_positions(self):
        i, j = nf.indices_like(x, ndim=2)
        spec, rows, columns = nf.elementwise((x + 10 * i + j, j)), *np.indices(GRID.shape)
        total, bare = spec(np.asfortranarray(GRID))
        assert_alike(total, np.asfortranarray(GRID + 10 * rows + columns))
        assert_alike(np.ascontiguousarray(bare), columns)
        assert total.flags.f_contiguous
        with pytest.raises(ValueError, match=r"ndim=2, but the array has shape \(6,\)"):
            spec(XS)

    @pytest.mark.parametrize("dtype", ["f4", "f8", "i2"])
    def test_special_functions(self, dtype):
        values = np.linspace(-4, 4, 9).astype(dtype)
        names = ("erf", "erfc", "expit")
        results = nf.kernel([getattr(module, name)(x) for module in (nf, scipy.special) for name in names])(values)
        for got, name in zip(results, names * 2, strict=True):
            want = getattr(scipy.special, name)(values)
            assert_allclose(got, want, rtol=8 * np.finfo(want.dtype).eps, strict=True)

    def test_out(self):
        wide = np.zeros((2, 6), "f4")
        assert saxpy(XS, YS, 2.0, out=wide) is wide
        assert_array_equal(wide, [2 * XS + YS] * 2)
        for _ in range(2):
            u, v = XS.copy(), YS.copy()
            nf.kernel((y, x))(u, v, out=(u, v))
            assert_array_equal([u, v], [YS, XS])
        results = nf.kernel({"twice": 2 * x, "less": x - 1})(XS, out={"less": u})
        assert results["less"] is u
        assert_array_equal([results["twice"], u], [2 * XS, XS - 1])

    @pytest.mark.parametrize(
        ("second", "kind", "message"),
        [
            (np.broadcast_to(0.0, 6), ValueError, r"out\[1\] is read-only"),
            (np.zeros(5), ValueError, r"out\[1\] has shape \(5,\).* shape \(6,\)"),
            (np.zeros(6, int), TypeError, "from float64 to"),
            (0.0, TypeError, "must be an array"),
        ],
    )
    def test_a_bad_out_writes_nothing(self, second, kind, message):
        first = np.zeros(6)
        with pytest.raises(kind, match=message):
            nf.kernel((x + 1, x + 2))(XS, out=(first, second))
        assert not first.any()

    @pytest.mark.parametrize("call", [operator.call, nf.map])
    def test_bad_arguments(self, call):
        points = nf.kernel(nf.arg("p", "f8", ("n", 3)) * nf.arg("w", shape=("n", None)))
        assert_alike(points(GRID.astype(">f8"), GRID), GRID * GRID)
        for spec, args, kwargs, kind, message in [
            (saxpy, (), {"a": 1}, TypeError, "^missing args: x, y$"),
            (saxpy, (1, 1, 1), {"z": 1, "b": 1}, TypeError, "^unexpected args: b, z$"),
            (saxpy, (1, 1, 1), {"x": 1}, TypeError, "given twice: x"),
            (saxpy, (1, 1, 1, 1), {}, TypeError, "too many"),
            (saxpy, (XS, None, 1), {}, TypeError, "arg y is None"),
            (saxpy, (XS, GRID, 1), {}, ValueError, r"broadcast.* x: float64 \(6,\), y: float64 \(4, 3\)"),
            (nf.kernel(x << 1), (XS,), {}, TypeError, "x: float64"),
            (points, (GRID.astype("f4"), GRID), {}, TypeError, "p must have dtype float64, not float32"),
            (points, (GRID.T, GRID), {}, ValueError, r"p must have shape \('n', 3\), not \(3, 4\)"),
            (points, (GRID, XS), {}, ValueError, "w must have shape"),
            (points, (GRID, GRID[:1]), {}, ValueError, "n is 4 in arg p"),
        ]:
            with pytest.raises(kind, match=message):
                call(spec, *args, **kwargs)

    def test_a_list_is_no_out(self):
        saxpy(XS, YS, 1, out=np.zeros(6))
        with pytest.raises(TypeError, match="list"):
            saxpy(XS, YS, 1, out=[0.0] * 6)

    def test_the_traceback_ends_at_the_call(self):
        for _ in range(2):
            with pytest.raises(ValueError) as caught:
                saxpy(XS, GRID, 1)
            assert traceback.extract_tb(caught.tb)[-1].filename == __file__


def test_masks_and_labels_survive():
    masked = np.ma.array(XS, mask=XS > 4)
    assert nf.kernel((2 * x).sum())(masked) == 20
    left, right = pd.Series([1.0, 2.0], ["a", "b"]), pd.Series([5.0, 7.0], ["b", "c"])
    pd.testing.assert_series_equal(nf.run(nf.map(saxpy, left, right, 2)), 2 * left + right)


@pytest.mark.parametrize("name", ["erf", "erfc", "expit"])
def test_special_functions_without_scipy(name, monkeypatch):
    ours, theirs = getattr(nf, name), getattr(scipy.special, name)
    monkeypatch.setitem(sys.modules, "scipy", None)
    for value in (0.5, [1, -2], np.float32([0.25, np.inf]), np.zeros((0, 2))):
        assert type(ours(value)) is type(theirs(value))
        assert_allclose(ours(value), theirs(value), rtol=1e-6, strict=True)
    assert list(ours(pd.Series([0.5], ["a"])).index) == ["a"]
    assert ours(np.ma.array([1.0, 2.0], mask=[0, 1])).mask.tolist() == [False, True]


def test_the_numpy_backend_frees_values_after_their_last_use():
    spec, values = nf.kernel(sum([x] * 50)), np.ones(100_000)
    tracemalloc.start()
    with nf.config(backend="numpy"):
        spec(values)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * values.nbytes


def test_out_may_be_a_subclass_of_ndarray():
    masked, out = np.ma.array(XS, mask=XS > 4), np.ma.zeros(6)
    assert saxpy(masked, YS, 2, out=out) is out
    assert out.tolist() == (2 * masked + YS).tolist()
    records = np.zeros(6).view(np.recarray)
    assert saxpy(XS, YS, 2, out=records).tolist() == (2 * XS + YS).tolist()


def test_a_python_number_has_an_arrays_attributes(backend):
    spec = nf.kernel((a.astype("f4") * x, a.T * a.size, a.reshape(1).sum(-1), a.real * x))
    for number in (2.0, 3.5):
        wanted = np.float32([number]), np.float64(number), np.float64(number), np.float32([number])
        for pair in zip(spec(np.float32([1]), number), wanted, strict=True):
            assert_alike(*pair)


def test_methods_that_numpy_computes():
    spec = nf.kernel((x.nonzero()[0], x.searchsorted(2.5), x.compress(x > 4), x.max().item() * x))
    assert [part.tolist() for part in spec(XS)] == [[0, 1, 2, 3, 4, 5], 2, [5, 6], (6 * XS).tolist()]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: nf.arg("x", shape=2.0), "shape of arg x"),
        (lambda: nf.indices_like(x, ndim=-1), "negative"),
        (lambda: nf.elementwise(np.allclose(x, y)), "a reduction"),
    ],
)
def test_meaningless_declarations_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_select_drops_the_args_that_only_a_nested_specs_other_outputs_need(backend):
    pair = nf.kernel((x + 1, y * 2, 3))
    first, second, constant = pair(x=a, y=y)
    wrapper = nf.elementwise(pair(x=x, y=y)[1] + 1)
    spec = nf.kernel({"first": first[::-1], "second": wrapper(x=first, y=second), "constant": constant + x})
    for key, name in [("first", "a"), ("second", "y"), ("constant", "x")]:
        part = spec.select(key)
        assert [argument.name for argument in part.args] == [name]
        assert_alike(part(XS)[key], spec(XS, XS, XS)[key])


def test_a_frame_is_checked_against_a_declared_dtype():
    frame, spec = pd.DataFrame(GRID), nf.elementwise(nf.arg("x", "f8") + 1)
    pd.testing.assert_frame_equal(spec(frame), frame + 1)
    with pytest.raises(TypeError, match="must have dtype float64, not float32"):
        spec(frame.astype("f4"))
