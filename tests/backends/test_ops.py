"""Every row of the op table, on every dtype, against NumPy on edge values."""

import math
import random
import warnings

import mpmath
import numpy as np
import pytest
import scipy.special

import numfuse as nf
from numfuse.kernels.ir.ops import DTYPES, OPS, SPECIAL

from .vectors import (
    COMPILERS,
    DEFAULT,
    FLOATS,
    FOR_AARCH64,
    I64,
    Loop,
    build,
    load,
    most_lanes,
    signatures,
    source_of,
    ulps,
)

REFERENCES = {
    "copy": np.copy,
    "where": np.where,
    "real": np.real,
    "imag": np.imag,
    "complex": lambda re, im: np.stack([re, im], axis=-1).view(np.result_type(re, np.complex64))[:, 0],
    "modf_fraction": lambda x: np.modf(x)[0],
    "frexp_mantissa": lambda x: np.frexp(x)[0],
    "frexp_exponent": lambda x: np.frexp(x)[1],
    "erf": lambda x: np.vectorize(math.erf)(x.astype(float)).astype(x.dtype),
    "erfc": lambda x: np.vectorize(math.erfc)(x.astype(float)).astype(x.dtype),
    "expit": lambda x: (np.exp(np.minimum(x, 0, dtype="g")) / (1 + np.exp(-np.abs(x), dtype="g"))).astype(x.dtype),
}
ROUNDED = {
    *("power", "float_power", "cbrt", "hypot", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p"),
    *("logaddexp", "logaddexp2", "sin", "cos", "tan", "arcsin", "arccos", "arctan", "arctan2", "sinh", "cosh", "tanh"),
    *("arcsinh", "arccosh", "arctanh", *SPECIAL),
}
ROUNDED_IF_COMPLEX = {"multiply", "square", "divide", "reciprocal", "absolute", "sign", "sqrt"}
TIES_OF_ZEROS_ARE_OPEN = {"maximum", "minimum", "fmax", "fmin", "clip"}


def edge_values(dtype, arity):
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        powers = [2**k + step for k in (3, 4, 5, 6, 7, 15, 24, 31, 47, 48, 53, 63) for step in (-1, 0, 1)]
        sizes = [0, 1, 2, 3, 10, 100, 1000, 10**9, *(powers if arity < 3 else ())]
        values = {limits.min, limits.min + 1, limits.max, *sizes, *(-size for size in sizes)}
        return np.array(sorted(value for value in values if limits.min <= value <= limits.max), dtype)
    if dtype.kind == "c":
        parts = np.array([0.0, -0.0, 1, -2, np.inf, np.nan, 0.3, -np.inf, 3.5, -1, 1e-10, 40][: 15 - 3 * arity])
        return REFERENCES["complex"](*map(np.ravel, np.meshgrid(parts, parts))).astype(dtype)[:: 1 + arity // 3 * 4]
    limits = np.finfo(dtype)
    sizes = [0, 1, 2.5, np.inf, np.nan, limits.max, limits.smallest_subnormal]
    if arity < 3:
        sizes += [0.1, 0.2, 0.5, 0.75, 1.5, 2, 3, 10, 27, 88.5, 100, 255.9, 709.5, 740, 65519.999, 1 + 2**-11 + 2**-40]
        sizes += [1e-20, 1e-5, 1e6, 2**23 + 1, 2**31, 3e9, 2**52 + 1, 2**63, 1e19, 1e22, np.pi, np.pi / 2]
        sizes += [limits.smallest_normal, limits.smallest_normal / 3, 1 - limits.epsneg, 1 + limits.eps]
    with np.errstate(over="ignore"):
        values = np.array(sizes, float).astype(dtype)
    return np.concatenate([values, -values])


def operands_for(loop):
    grids = np.meshgrid(*(edge_values(dtype, len(loop.operands)) for dtype in loop.operands), indexing="ij")
    arrays = [grid.ravel() for grid in grids]
    keep = np.ones(len(arrays[0]), bool)  # without what NumPy refuses, or leaves to chance
    if loop.op == "power" and loop.result.kind == "i":
        keep = arrays[1] >= 0
    if loop.op == "reciprocal" and loop.result.kind in "iu":
        keep = arrays[0] != 0
    if loop.op.startswith("arc") and loop.result.kind == "c" and np.__version__ < "2.4":
        keep = ~np.isnan(arrays[0])  # we follow the C library, and an older NumPy's own versions do not
    # NumPy has changed these two answers, and the rows keep the earlier ones: dsl/array/releases.py mends them.
    if loop.op == "reciprocal" and loop.result.kind == "c" and np.__version__ >= "2.6":
        keep = arrays[0] != 0
    if loop.op == "nextafter" and loop.result == np.float16 and np.__version__ >= "2.5":
        keep = (arrays[0] != 0) | (arrays[1] != 0)
    if loop.op == "cast" and loop.operands[0].kind in "fc" and loop.result.kind in "iu":
        limits, real = np.iinfo(loop.result), arrays[0].real.astype(np.longdouble)
        keep = (np.trunc(real) >= limits.min) & (np.trunc(real) <= limits.max)
    if loop.op in ("gammaln", "betaln", "erfinv"):  # SciPy overflows on these, or loses all its digits or a sign
        keep = np.all([(abs(a) > 1e-300) | ((a == 0) & ~np.signbit(a)) | np.isnan(a) for a in arrays], axis=0)
    if loop.op == "betaln":
        keep &= np.all([(abs(a) < 300) | ~np.isfinite(a) for a in arrays], axis=0)
        keep &= ~np.isclose(*map(abs, arrays), rtol=1e-4, atol=0) | (arrays[0] == arrays[1])
    if loop.op == "fma" and np.finfo(np.longdouble).nmant == np.finfo(loop.result).nmant:  # no type holds the product
        keep = np.all([np.isin(abs(a), (0, 1, 2.5)) | ~np.isfinite(a) for a in arrays[:2]], axis=0)
    if loop.op == "psi":
        keep = arrays[0] != np.nextafter(-1, 0)
    if loop.op == "zeta":
        keep = np.isin(arrays[0], (2, 3, 10)) & ~((arrays[1] < -1000) & np.isfinite(arrays[1]))
    return [array[keep] for array in arrays]


def parts(array):
    return np.stack([array.real, array.imag]) if array.dtype.kind == "c" else array[None]


def exact_power(base, exponent):
    """mpmath has no signed zero, so the side of the cut is chosen here."""
    with mpmath.workprec(120):
        logarithm = mpmath.log(mpmath.mpc(base.real, abs(base.imag)))
        return complex(mpmath.exp(complex(exponent) * (logarithm.conjugate() if np.signbit(base.imag) else logarithm)))


def agreement(loop, got, arrays):
    if loop.op == "fma":
        a, b, c = (array.astype(np.longdouble) for array in arrays)
        either = [(a * b + c).astype(got.dtype), arrays[0] * arrays[1] + arrays[2]]
        return (
            (got == either[0]) | (got == either[1]) | (np.isnan(got) & np.isnan(either[1])) | (ulps(got, a * b + c) < 1)
        )
    if loop.op in SPECIAL and loop.op not in REFERENCES:  # test_special.py has their accuracy
        want = getattr(scipy.special, loop.op)(*(array.astype(float) for array in arrays)).astype(got.dtype)
        limits, has_roots = np.finfo(got.dtype), loop.op in ("gammaln", "psi", "betaln", "zeta")
        tolerance = max(5 * limits.eps, 1e-10)
        is_close = np.isclose(got, want, tolerance, tolerance if has_roots else limits.smallest_normal, equal_nan=True)
        return is_close & ((np.signbit(got) == np.signbit(want)) | np.isnan(want) | (has_roots & (want != 0)))
    function = OPS[loop.op].ufunc or REFERENCES.get(loop.op, lambda x: x.astype(loop.result))
    want = function(*arrays)
    assert want.dtype == got.dtype
    if got.dtype.kind not in "fc":
        return got == want
    ours, theirs = parts(got), parts(want)
    is_complex = loop.operands[0].kind == "c"
    is_rounded = loop.op in ROUNDED or (is_complex and loop.op in ROUNDED_IF_COMPLEX)
    signs_agree = (np.signbit(ours) == np.signbit(theirs)) | (loop.op in TIES_OF_ZEROS_ARE_OPEN)
    same = (((ours == theirs) & signs_agree) | (np.isnan(ours) & np.isnan(theirs))).all(axis=0)
    if not is_rounded:
        return same
    true = function(*(array.astype(np.result_type(array, np.longdouble)) for array in arrays))
    if loop.op.endswith("power") and true.dtype.itemsize == got.dtype.itemsize == 16 and is_complex:  # no wider type
        for k in np.flatnonzero(~same & np.isfinite([got, *arrays]).all(axis=0) & (arrays[0] != 0)):
            true[k] = exact_power(*(array[k] for array in arrays))
    if loop.op == "log1p" and is_complex:  # NumPy rounds 1 + z
        z = arrays[0].astype(np.clongdouble)
        true = np.where(np.abs(z) < 1e-9, z - z * z / 2, true)
    close = (ulps(got, true) <= 4) & np.isfinite(got)
    if loop.op.startswith("logaddexp"):  # the sum cancels, so the error is relative to its terms
        return same | (np.abs(got - true) <= 4 * np.finfo(got.dtype).eps * (np.abs(np.maximum(*arrays)) + 1))
    return same | (close & (signs_agree.all(axis=0) | is_complex))


def check(compiler, loops):
    library = load(compiler, source_of(loops))
    faults = []
    for loop in loops:
        arrays = operands_for(loop)
        got = loop.run(library, *arrays)
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore", category=np.exceptions.ComplexWarning):
            wrong = np.flatnonzero(~agreement(loop, got, arrays))
        faults += [
            f"{loop.name}{tuple(a[k].item() for a in arrays)} gave {got[k]} ({len(wrong)} wrong)" for k in wrong[:2]
        ]
    assert not faults, "\n".join(faults)


def all_loops(compiler, beside=()):
    """With `beside`, each has the lanes that it would have in a kernel that also holds those dtypes."""
    return [
        Loop(op, operands, result, most_lanes(compiler, *operands, result, *beside))
        for op in OPS
        for operands, result in signatures(op)
    ]


def narrow_loops(compiler):
    widest = set(all_loops(compiler))
    return [loop for loop in all_loops(compiler, [I64]) if loop not in widest]


def sample(loops):
    """A quarter of them, to keep the suite quick."""
    return random.Random(0).sample(loops, len(loops) // 4)


@pytest.mark.parametrize("name", COMPILERS)
def test_every_row_on_every_dtype(name):
    compiler = COMPILERS[name]
    loops = all_loops(compiler)
    check(compiler, loops if compiler.command == DEFAULT.command else sample(loops))


@pytest.mark.parametrize("name", COMPILERS)
def test_narrow_dtypes_beside_wide_ones(name):
    compiler = COMPILERS[name]
    loops = narrow_loops(compiler)
    check(compiler, loops if compiler == DEFAULT else sample(loops))


@pytest.mark.parametrize("name", COMPILERS)
def test_a_rounded_value_does_not_depend_on_the_lanes_of_its_kernel(name):
    compiler = COMPILERS[name]
    narrow = [loop for loop in narrow_loops(compiler) if loop.op in ROUNDED and loop.result == np.float32]
    wide = [loop._replace(lanes=2 * loop.lanes) for loop in narrow]
    library = load(compiler, source_of(narrow + wide))
    for few, many in zip(narrow, wide, strict=True):
        arrays = operands_for(few)
        np.testing.assert_array_equal(few.run(library, *arrays), many.run(library, *arrays), err_msg=few.name)


@pytest.mark.parametrize("name", FOR_AARCH64)
def test_rows_compile_for_aarch64(name):
    compiler = FOR_AARCH64[name]
    assert build(compiler, source_of(sample(all_loops(compiler) + narrow_loops(compiler))))


@pytest.mark.parametrize("name", COMPILERS)
def test_integer_division_at_the_edges_of_multiples(name):
    dtypes = [dtype for dtype in DTYPES if dtype.kind in "iu"]
    loops = [Loop("floor_divide", (dtype, dtype), dtype, most_lanes(COMPILERS[name], dtype)) for dtype in dtypes]
    library = load(COMPILERS[name], source_of(loops))
    generator = np.random.default_rng(0)
    for loop in loops:
        limits = np.iinfo(loop.result)
        # Large 64-bit values take other paths, according to whether the divisors are large too.
        for shift, more in {(0, 0), (max(limits.bits - 48, 0), 0), (0, max(limits.bits - 35, 0))}:
            a, b = generator.integers(limits.min, limits.max, (2, 100_000), loop.result, endpoint=True) >> shift
            b >>= generator.integers(more, limits.bits - shift, len(b), loop.result)
            with np.errstate(all="ignore"):
                a = a - a % b + generator.integers(-1, 2, len(a)).astype(loop.result)
                a[::97], a[1::97] = limits.min >> shift, limits.max >> shift
                assert np.array_equal(loop.run(library, a, b), a // b), loop


@pytest.mark.parametrize("name", COMPILERS)
def test_every_float16_converts_and_every_tie_rounds_once(name):
    half, *wider = FLOATS
    pairs = [(half, wider[0]), *((dtype, half) for dtype in wider)]
    widen, *narrow = loops = [Loop("cast", (a,), b, most_lanes(COMPILERS[name], a, b)) for a, b in pairs]
    library = load(COMPILERS[name], source_of(loops))
    halves = np.arange(1 << 16, dtype=np.uint16).view(half)
    np.testing.assert_array_equal(widen.run(library, halves), halves.astype(widen.result))
    for loop in narrow:
        exact = np.sort(halves[np.isfinite(halves)]).astype(*loop.operands)
        ties = (exact[1:] + exact[:-1]) / 2
        values = np.concatenate([exact, ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
        assert loop.run(library, values).tobytes() == values.astype(half).tobytes()


def test_exact_binary_rows_through_jit():
    for dtype in map(np.dtype, ("i2", "f4")):
        ufuncs = [row.ufunc for row in OPS.values() if row.arity == 2 and row.ufunc and row.name not in ROUNDED]
        ufuncs = [ufunc for ufunc in ufuncs if any(each == (dtype, dtype) for each, _ in signatures(ufunc.__name__))]
        a, b = (grid.ravel() for grid in np.meshgrid(*[edge_values(dtype, 2)] * 2))
        with np.errstate(all="ignore"), nf.config(strict=True):
            results = nf.jit(lambda a, b, ufuncs=tuple(ufuncs): [ufunc(a, b) for ufunc in ufuncs])(a, b)
            for ufunc, got in zip(ufuncs, results, strict=True):
                np.testing.assert_array_equal(got, ufunc(a, b), err_msg=ufunc.__name__, strict=True)


def test_whole_powers_of_complex_infinities():
    bases, exponents = np.meshgrid([complex(np.inf, 1), complex(-np.inf, 2.5), complex(0, np.inf)], np.arange(-4, 9))
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(parts(nf.jit(np.power)(bases, exponents)), parts(bases**exponents))
