"""Library functions, and `in`, on the numbers and short arrays of a step."""

import math

import numpy as np
import pytest
from oracle import table

pytestmark = pytest.mark.c_backend

INTEGERS = [*range(24), 99**2 - 1, 99**2, 3037000499**2 - 1, 3037000499**2, 2**52 + 2**27, 2**63 - 1]
FLOATS = [0.0, 1.0, 1 + 1e-10, -2.5, 0.125, 2.675, 1e-12, 3.0, 1e300, math.inf, -math.inf, math.nan] * 2
GRID, VALUES = np.array([-3, -1, 0, 0.125, 0.125, 1, 2.675], "f4"), np.array([5, 1, 2, 7, 3, 3, 0])


def each(function):
    def run(values):
        results = []
        for k in range(len(values)):
            results.append(function(values[k], values[k - 1]))
        return results

    return run


@table(
    {
        "isqrt": lambda n, _: math.isqrt(n),
        "factorial": lambda n, _: math.factorial(n % 23 if n > 0 else n),
        "comb": lambda n, m: math.comb(n % 70, m % 31 if m > 0 else m),
        "pow": lambda n, m: (pow(n, m % 999, 1009), pow(n, 5, -7), pow(3, n, m + 1)),
        "bit_length": lambda n, _: int(n).bit_length(),
        "in a tuple": lambda n, m: (n in (3, 5.0, m + 1), n not in [4, m]),
        "in a range": lambda n, m: (n in range(2, 20, 3), n in range(m % 30, 4, -1), n not in range(m % 9 + 8)),
        "in an array": lambda n, _: n in VALUES,
        "searchsorted": lambda n, _: np.searchsorted(GRID, n),
    }
)
def test_on_integers(loops, function):
    loops.agree(each(function), (INTEGERS,), ([*INTEGERS, -5, 3],))


@table(
    {
        "isclose": lambda x, y: (math.isclose(x, y), math.isclose(x, 0, abs_tol=1e-9), math.isclose(x, 3, rel_tol=0.2)),
        "in a tuple": lambda x, _: x in (0, 2.675, 3),
        "searchsorted": lambda x, _: (np.searchsorted(GRID, x), GRID.searchsorted(x, side="right")),
        "interp": lambda x, _: np.interp(x, GRID, VALUES),
    }
)
@pytest.mark.parametrize("kind", [list, np.array])
def test_on_floats(loops, function, kind):
    loops.agree(each(function), (kind(FLOATS),), rtol=1e-15)


@pytest.mark.parametrize("dtype", ["?", "i1", "u8", "f4", "f8", "c8"])
def test_item(loops, dtype):
    def run(a):
        items = []
        for k in range(len(a)):
            items.append((a[k, 0].item(), a[k, 1:].item(), a.item(k, -1)))
        return items

    loops.agree(run, ((np.arange(60).reshape(30, 2) % 7).astype(dtype),))


def test_round(loops):
    loops.agree(each(lambda x, _: (round(x, 2), round(x, -1))), (np.linspace(-30, 30, 77),))


@pytest.mark.parametrize("dtype", ["u1", "i8", "f4"])
def test_sort_and_median(loops, dtype):
    def run(a):
        found = []
        for k in range(len(a) - 3):
            found.append((np.sort(a[k]), np.median(a[k : k + 3, :3]), np.median(a[k, : k % 6 + 1])))
        return found

    a = (np.random.default_rng(0).random((40, 7)) * 250).astype(dtype)
    loops.agree(run, (a,), (np.where(a > 240, np.nan, a),))


def test_rows_and_columns_that_a_list_picks(loops):
    def run(a, others):
        for k in range(len(a)):
            other = others[k]
            a[[k, other]] = a[[other, k]]
            a[1:, [other, 0, k]] = a[1:, [k, 1, 2]] + 1
            a[k][[0, other]] = k, 5

    a, others = np.arange(900.0).reshape(30, 30), np.arange(30) * 7 % 41 - 20
    loops.agree(run, (a, others), (a, np.where(others == 1, 30, others)))


def test_elements_that_an_array_picks(loops):
    def run(x, places):
        for k in range(len(x) - 9):
            x[places[k : k + 9]] += x[k]
            x[k:][places[: k % 4] % 9] = k
            places[places[:3]] = places[3:6] // 2

    x, places = np.arange(40.0), np.arange(40) * 7 % 23 - 11
    loops.agree(run, (x, places), (x, np.where(np.arange(40) == 30, 40, places)))
