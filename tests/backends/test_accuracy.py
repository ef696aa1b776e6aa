"""Math functions are within 4 ULP, and exact where people count on it. benchmarks/accuracy.py looks much harder."""

import csv
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from numfuse.kernels.ir.ops import OPS

from .vectors import COMPILERS, DEFAULT, Loop, load, most_lanes, source_of, ulps

REAL = [
    *("exp", "exp2", "expm1", "expit", "log", "log2", "log10", "log1p", "sin", "cos", "tan", "arcsin", "arccos"),
    *("arctan", "arctan2", "sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh", "erf", "erfc", "cbrt", "hypot"),
    *("power", "fmod", "remainder", "floor_divide"),
]
IN_PAIRS = ["log", "sin", "cosh", "tanh", "arcsinh", "arccos", "arctan"]  # the rest swap the parts of these
COMPLEX = ["multiply", "divide", "reciprocal", "exp", "exp2", "expm1", "sqrt", "power", *IN_PAIRS]
FLOATS, COMPLEXES = [np.dtype("f4"), np.dtype("f8")], [np.dtype("c8"), np.dtype("c16")]
TABLES = sorted(Path(np.__file__).parent.glob("_core/tests/data/umath-validation-set-*.csv"))

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
needs_long_double = pytest.mark.skipif(np.finfo(np.longdouble).nmant < 63, reason="the true values need long double")


@cache
def functions(compiler):
    """A function (op, *arrays) that runs the compiled op."""
    pairs = [(op, dtype) for ops, dtypes in ((REAL, FLOATS), (COMPLEX, COMPLEXES)) for op in ops for dtype in dtypes]
    loops = {(op, d): Loop(op, (d,) * OPS[op].arity, d, most_lanes(compiler, d)) for op, d in pairs}
    library = load(compiler, source_of(loops.values()))
    return lambda op, *arrays: loops[op, arrays[0].dtype].run(library, *np.broadcast_arrays(*arrays))


LEVELS = {name: compiler for name, compiler in COMPILERS.items() if compiler.command == DEFAULT.command}
if DEFAULT.machine.libmvec:
    LEVELS["no-libmvec"] = DEFAULT._replace(machine=DEFAULT.machine._replace(libmvec=None))


@pytest.fixture(params=LEVELS)
def run(request):
    return functions(LEVELS[request.param])


def spread(dtype, seed, count=1500):
    """Ordinary values, values near 1, values near overflow of exp, and any bits at all."""
    random = np.random.default_rng(seed)
    ordinary = [*(random.uniform(-limit, limit, count) for limit in (1, 4, 100, 750)), random.normal(1, 0.01, count)]
    any_bits = random.integers(0, 256, count * dtype.itemsize, np.uint8).view(dtype)
    return random.permutation(np.concatenate([*ordinary, any_bits], dtype=dtype))


def true_values(op, *arrays):
    if op in ("erf", "erfc"):
        mpmath = pytest.importorskip("mpmath")
        with mpmath.workdps(25):
            texts = [str(getattr(mpmath, op)(x)) for x in np.clip(arrays[0], -30, 30).tolist()]
        return np.array(texts, np.longdouble)
    wide = [array.astype(np.result_type(array, np.longdouble)) for array in arrays]
    return 1 / (1 + np.exp(-wide[0])) if op == "expit" else OPS[op].ufunc(*wide)


@needs_long_double
@pytest.mark.parametrize("dtype", FLOATS)
def test_real_functions_on_a_sample(run, dtype):
    for op in set(REAL) - {"fmod", "remainder", "floor_divide"}:
        arrays = [spread(dtype, seed, 100 if op.startswith("erf") else 1500) for seed in range(OPS[op].arity)]
        assert ulps(run(op, *arrays), true_values(op, *arrays)).max() <= 4, op


@needs_long_double
@pytest.mark.parametrize("dtype", COMPLEXES)
def test_complex_functions_on_a_sample(run, dtype):
    random = np.random.default_rng(0)
    for op in COMPLEX:
        arrays = (random.normal(0, 4, (OPS[op].arity, 3000, 2)) @ [1, 1j]).astype(dtype)
        assert ulps(run(op, *arrays), true_values(op, *arrays)).max() <= 4, op
    base, exponent = np.exp(1j * random.normal(0, 4, 199)).astype(dtype), np.arange(-99, 100).astype(dtype)
    assert ulps(run("power", base, exponent), true_values("power", base, exponent)).max() <= 4
    assert np.array_equal(run("power", np.full(199, 1j, dtype), exponent), 1j**exponent)


@needs_long_double
@pytest.mark.parametrize("dtype", COMPLEXES)
def test_complex_functions_on_axes_and_near_singular_points(run, dtype):
    """A zero has NumPy's sign, which picks the side of a branch cut. A tiny part keeps its digits."""
    step = np.finfo(dtype).eps
    sizes = np.array([0, 1e-30, 1e-8, 0.3, 1 - step, 1, 1 + step, np.pi / 2, 2, np.pi, 30, 1e5, 1e30])
    parts = np.concatenate([sizes, -sizes])
    z = np.stack(np.meshgrid(parts, parts), -1).view(complex).ravel().astype(dtype)
    exponents = (np.array([w], dtype) for w in (0.5, -2.5, 1j, 5, -3))
    for op, *operands in [*((op, z) for op in IN_PAIRS), *(("power", z[abs(z) > 1e-9], w) for w in exponents)]:
        got, true = run(op, *operands), true_values(op, *operands)
        is_plain = np.isfinite(OPS[op].ufunc(*operands))  # NumPy's z**-3 is NaN where z**3 overflows
        assert ulps(got, true)[is_plain].max() <= 4, op
        if op != "power":
            got, true = (each[is_plain].view(each.real.dtype) for each in (got, true))
            assert (np.signbit(got) == np.signbit(true)).all(), op
            assert ulps(got, true).max() <= 16, op


@pytest.mark.parametrize("dtype", COMPLEXES)
def test_complex_powers_that_are_exact(run, dtype):
    z = np.array([complex(x, y) for x in (0.0, -0.0, 1, -1, 2, -2) for y in (0.0, -0.0, 1, -1, 2)], dtype)[2:]
    for n in (4, 5, 6, 7, 11):
        want = np.power(z, np.array([n], dtype))
        assert run("power", z, np.array([n], dtype)).tobytes() == want.tobytes(), n
    bases, exponents, powers = np.array([[4, 2j, 10], [1.5, -2, -3], [8, -0.25, 1e-3]], dtype)
    assert np.array_equal(run("power", bases, exponents), powers)


@pytest.mark.skipif(not TABLES, reason="this NumPy was installed without its tests")
def test_numpys_accuracy_tables(run):
    for table in TABLES:
        op = table.stem.rpartition("-")[2]
        rows = list(csv.reader(table.read_text().splitlines()))
        for dtype in FLOATS:
            bits = [[int(word, 16) for word in row[1:3]] for row in rows if row[:1] == [f"np.{dtype}"]]
            inputs, outputs = np.array(bits, f"u{dtype.itemsize}").reshape(-1, 2).view(dtype).T
            assert ulps(run(op, inputs), outputs.astype(np.longdouble)).max(initial=0) <= 4, (op, dtype)


@pytest.mark.parametrize("dtype", FLOATS)
def test_exact_cases(run, dtype):
    def same(op, want, *operands):
        np.testing.assert_array_equal(run(op, *(np.atleast_1d(x).astype(dtype) for x in operands)), want, err_msg=op)

    limits = np.finfo(dtype)
    binary, decimal, whole = np.arange(limits.minexp - limits.nmant, limits.maxexp), np.arange(-22, 23), np.arange(256)
    twos, tens = np.ldexp(dtype.type(1), binary), np.array([f"1e{k}" for k in decimal], dtype)
    same("exp2", twos, binary)
    same("power", twos, 2, binary)
    same("log2", binary, twos)
    same("power", tens, 10, decimal)
    same("log10", decimal, tens)
    same("cbrt", -whole, -(whole**3))
    same("power", -(whole**3), -whole, 3)
    same("power", whole, whole**2, 0.5)
    same("hypot", 5 * whole, 3 * whole, 4 * whole)
    same("tanh", [1, -1], [20, -1e30])
    same("erf", [1, -1], [6, -1e30])
    same("cos", [1, 1, -1], [0, 1e-9, np.pi])
    same("sin", [0, 1, -1], [0, np.pi / 2, -np.pi / 2])
    same("arcsin", dtype.type(np.pi / 2), 1)
    same("arccos", np.array([0, np.pi / 2, np.pi], dtype), [1, 0, -1])
    same("exp", 1, 0)
    same("log", 0, 1)
    same("expit", [0, 0.5, 1], [-1000, 0, 1000])


@pytest.mark.parametrize("dtype", FLOATS)
def test_bounded_functions_stay_in_bounds(run, dtype):
    x = np.linspace(0, 25, 200_001, dtype=dtype)
    for op in ("sin", "cos", "tanh", "erf", "expit"):
        assert np.abs(run(op, x)).max() <= 1, op


@pytest.mark.parametrize("dtype", FLOATS)
def test_remainders_are_exact(run, dtype):
    b = spread(dtype, 1)
    multiples = b * np.rint(spread(dtype, 2))
    for a in (spread(dtype, 0), multiples, np.nextafter(multiples, 0)):
        for op in ("fmod", "remainder", "floor_divide"):
            np.testing.assert_array_equal(run(op, a, b), OPS[op].ufunc(a, b), err_msg=op)


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_value_does_not_depend_on_its_neighbours(run, dtype):
    for op in REAL:
        arrays = [spread(dtype, seed, 300) for seed in range(OPS[op].arity)]
        order = np.argsort(np.abs(arrays[0]))  # rare values together, where they had been among the rest
        np.testing.assert_array_equal(run(op, *(x[order] for x in arrays)), run(op, *arrays)[order], err_msg=op)
