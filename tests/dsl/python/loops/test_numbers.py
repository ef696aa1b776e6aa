"""Python's numbers and NumPy's keep their own arithmetic in a loop."""

import cmath
import math
import operator

import numpy as np
import pytest

pytestmark = pytest.mark.c_backend

INTEGERS = [0, 1, -1, 2, 3, -7, 10, 63, 64, 255, 2**31, -(2**31), 2**53 + 1, 2**62, 2**63 - 1, -(2**63)]
FLOATS = [0.0, -0.0, 1.0, -1.5, 2.5, 0.1, 3.0, 1e300, -1e-300, 2.0**53, 1e19, math.inf, -math.inf, math.nan]


def on_pairs(function, left, right):
    """The value of each pair, or the name of its error."""

    def run(a, b):
        out = []
        for k in range(len(a)):
            try:
                out.append(function(a[k], b[k]))
            except (ArithmeticError, ValueError) as error:
                out.append(type(error).__name__)
        return out

    return run, ([x for x in left for _ in right], list(right) * len(left))


def several(*functions):
    return lambda *args: tuple([function(*args) for function in functions])


EXACT = several(operator.lt, operator.eq, operator.ge, max, min)
BINARY = [operator.add, operator.sub, operator.mul, operator.truediv, divmod, EXACT]


@pytest.mark.parametrize("function", [*BINARY, several(operator.and_, operator.or_, operator.xor), math.gcd])
def test_integers(loops, function):
    loops.agree(*on_pairs(function, INTEGERS, INTEGERS))


@pytest.mark.parametrize("function", [operator.lshift, operator.rshift, operator.pow])
def test_shifts_and_powers_of_integers(loops, function):
    loops.agree(*on_pairs(function, INTEGERS, [0, 1, 2, 5, 31, 62, 63, 64, 70, -1]), rtol=1e-15)


@pytest.mark.parametrize("function", [*BINARY, operator.pow])
@pytest.mark.parametrize("left", [INTEGERS, FLOATS], ids=["int", "float"])
def test_floats(loops, function, left):
    loops.agree(*on_pairs(function, left, FLOATS))


@pytest.mark.parametrize(
    "function",
    [several(int, round, math.floor, math.ceil), several(abs, operator.neg, bool, math.isnan, math.atan), math.sqrt,
     math.log, math.exp, math.acos, math.sin],
)  # fmt: skip
@pytest.mark.parametrize("values", [INTEGERS, FLOATS], ids=["int", "float"])
def test_functions_of_one_number(loops, function, values):
    loops.agree(*on_pairs(lambda x, _: function(x), values, [0, 1, 2]))


def test_complex_numbers(loops):
    def run(x):
        z, sizes = 0j, []
        for value in x:
            z = z**2 / (3 + 1j) * 0.3 + complex(value, 0.1) - z.conjugate() * cmath.exp(0.1j * float(value)) / 9
            sizes.append((abs(z), z.real, z))
        return sizes

    loops.agree(run, (np.linspace(-1, 1, 50),), rtol=1e-13)


@pytest.mark.parametrize("dtype", ["?", "u1", "i2", "i8", "u8", "f2", "f4", "f8", "c8"])
@pytest.mark.parametrize("start", [0, 0.25])
def test_a_total_takes_numpys_type_at_its_first_term(loops, dtype, start):
    def run(x, total):
        for value in x:
            if value:
                total = total * 3 + value
        return total

    x = (np.arange(40) % 3).astype(dtype)
    with np.errstate(all="ignore"):
        loops.agree(run, (x[: 18 if dtype == "f2" else None], start), (0 * x, start), rtol=1e-6 * (dtype == "c8"))


@pytest.mark.parametrize(
    "values", [[1, 2, 127, 128], [0.5, -128.9, 128.0], [1.0, math.nan], [np.int64(5), np.int64(300)]]
)
def test_storing_what_does_not_fit_raises(loops, values):
    def run(out, values):
        for k in range(len(values)):
            out[k] = values[k]

    loops.agree(run, (np.zeros(99, "i1"), values[:1] * 40 + values))


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "u8", "f2", "f4", "c8"])
def test_lanes_of_each_dtype_under_a_mask(loops, dtype):
    def run(x, y, out):
        total = highest = x[0]
        for i in range(len(x)):
            if x[i] != y[i]:
                out[i] = x[i] * y[i] + y[i]
                highest = np.maximum(highest, x[i])
            elif x[i]:
                total += x[i]
        return total, highest

    def divide(x, y, out):
        for i in range(len(x)):
            if y[i] > x[i]:
                out[i] = x[i] % y[i] + y[i] // x[i]

    calls = [[(np.arange(n) % period).astype(dtype) for period in (3, 5, 7)] for n in (300, 77)]
    with np.errstate(all="ignore"):
        loops.agree(run, *calls)
        assert dtype == "c8" or "lane" in loops.agree(divide, *calls).splitlines()[-1]


def by_builtin(x, best):
    for value in x:
        best = max(best, abs(value))
    return best


def by_branch(x, best):
    for value in x:
        if best > value:
            best = value
    return best


@pytest.mark.parametrize("function", [by_builtin, by_branch])
@pytest.mark.parametrize(("dtype", "start"), [("f8", 0.0), ("f4", 0), ("i4", 0), ("f8", math.inf)])
def test_an_extreme_that_starts_as_pythons_number(loops, function, dtype, start):
    x = (np.random.default_rng(0).standard_normal(50_000) * 99).astype(dtype)
    schedule = loops.agree(function, (x, start), (0 * abs(x), start), (abs(x[:77]), start))
    assert "block, lane" in schedule or dtype != "f8"


def test_ranges_that_span_more_than_63_bits(loops):
    def run(bounds):
        total = 0
        for k in range(len(bounds)):
            for i in range(bounds[k, 0], bounds[k, 1], bounds[k, 2]):
                total += i % 7
        return total

    odd = [(-(2**63), 2**63 - 1, 2**58), (2**62 + 5, -(2**62), -(2**57)), (2**63 - 9, 2**63 - 1, 5), (0, 9, 2**63 - 1)]
    loops.agree(run, (np.array([(1, 30, 2)] * 30 + odd),), exits=True)


def test_division_of_integers_of_any_size_stays_in_the_routine(loops):
    def run(pairs):
        total = 0
        for k in range(len(pairs)):
            a, b = int(pairs[k, 0]), int(pairs[k, 1])
            while b:
                a, b = b, a % b
            total += a
        return total

    loops.agree(run, (np.random.default_rng(0).integers(-(10**9), 10**9, (3000, 2)),))


def test_bounds_of_a_range_near_the_limits(loops):
    def run(start, stop):
        total = 0
        for k in range(20):
            for i in range(start, stop, 3):
                total += i % 7 + k
        return total

    loops.agree(run, (-50, 50), (2**63 - 200, 2**63 - 1), (-(2**63), 200 - 2**63), exits=True)


def test_what_is_known_of_one_type_is_not_taken_for_the_others(loops):
    def run(links, out):
        node = 0
        for k in range(len(links)):
            if node >= 0:
                out[k] = 1
            node = links[k] if k % 3 else k

    loops.agree(run, (np.arange(60) % 5 - 2, np.zeros(60)))
