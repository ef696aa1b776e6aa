"""Lengths and their formulas, against the integers that they stand for."""

import operator
import random
from functools import reduce
from itertools import product

import numpy as np
import pytest

from numfuse.backends.cpu import formula as formulas
from numfuse.kernels.ir.lengths import (
    assuming,
    evaluated,
    example,
    greatest,
    is_surely,
    least,
    maximum,
    memoized,
    proves,
    symbol,
    symbols_of,
)
from numfuse.kernels.ir.nest import size_class

ARITHMETIC = [operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod, least, greatest]
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
VALUES = list(product((0, 1, 2, 5, 12), (2, 3, 7), (-4, -1, 0, 3)))


def symbols():
    return symbol("n", 5, [0]), symbol("m", 3, [2], [7]), symbol("i", -1)


def expression(rng, depth):
    """A function of the three symbols, or of three integers."""
    if not depth:
        leaf = rng.choice([0, 1, 2, 0, 1, 2, 3])
        number = rng.randint(-3, 4)
        return lambda *values: (*values, number)[leaf]
    function, left, right = rng.choice(ARITHMETIC), expression(rng, depth - 1), expression(rng, rng.randrange(depth))
    return lambda *values: function(left(*values), right(*values))


@pytest.fixture(params=["Formula", "PortableFormula"])
def formula(request, monkeypatch):
    monkeypatch.setattr(formulas, "Formula", getattr(formulas, request.param))
    return formulas.formula


@pytest.mark.parametrize("seed", range(10))
def test_lengths_are_right_wherever_their_assumptions_hold(seed, formula):
    rng, checked = random.Random(seed), 0
    for _ in range(40):
        unknowns, assumptions = symbols(), []
        one, other, compare = expression(rng, 3), expression(rng, 1), rng.choice(COMPARISONS)
        try:
            with assuming(assumptions.append):
                length = one(*unknowns)
                answer = compare(length, other(*unknowns))
        except ZeroDivisionError:
            continue
        assert example(length) == one(*map(example, unknowns))
        atoms = symbols_of(unknowns)
        run = formula(atoms, [length, 7], assumptions)
        for values in VALUES:
            given = dict(zip(atoms, values, strict=True))
            if not all(assumption.holds(given) for assumption in assumptions):
                assert run(*values) is None
                continue
            assert run(*values) == (one(*values), 7) == (evaluated(length, given), 7)
            assert compare(one(*values), other(*values)) == answer
            assert one(*values) >= 0 or not proves(length)
            checked += 1
    assert checked > 500


def test_a_formula_gives_nothing_for_a_number_that_overflows(formula):
    n = symbol("n", 3)
    cube = formula(symbols_of([n]), [n * n * n])
    assert [cube(value) for value in (np.int8(-2), 2**20, 2**21, 2**70)] == [(-8,), (2**60,), None, None]
    assumptions = []
    with assuming(assumptions.append):
        assert -(2**70) < n < 2**70 and n != 2**70
    assert formula(symbols_of([n]), [n], assumptions)(4) == (4,)
    assert formula(symbols_of([n]), [n + 2**70])(4) is None
    with pytest.raises(TypeError):
        cube(1.5)
    with pytest.raises(TypeError, match="takes 1 integers, not 2"):
        cube(1, 2)


def test_equal_forms_are_one_object():
    n, m, _ = symbols()
    assert (n + 1) * (m - 1) is n * m - n + m - 1
    assert least(n, m) is least(m, n)
    assert is_surely((n * 400 // 400, n * m % m, n - n), (n, 0, 0))
    assert not is_surely((n, m), (n, n))


def test_what_the_bounds_prove_is_not_assumed():
    n, m, _ = symbols()
    with assuming(pytest.fail):
        assert m > 1 and m != 8 and n * m >= n and least(n, m) <= m and n % m < m and n // 2 <= n


@pytest.mark.parametrize("use", [int, float, range, np.zeros, np.asarray, np.sqrt, lambda n: n / 2, lambda n: 0.5 * n])
def test_any_other_use_assumes_the_example(use):
    n, assumptions = symbol("n", 5), []
    with assuming(assumptions.append):
        np.testing.assert_array_equal(use(n), use(5))
    assert set(assumptions) == {(n - 5, "equal")}


def test_a_memoized_function_reports_its_assumptions_at_every_call():
    n, calls, assumptions = symbol("n", 5), [], []

    @memoized(4)
    def at_least(length, low):
        calls.append(low)
        if length < low:
            raise ValueError
        return length

    with assuming(assumptions.append):
        assert at_least(n, 3) is at_least(n, 3) is n
        with pytest.raises(ValueError):
            at_least(n, 9)
    assert calls == [3, 9]
    assert assumptions == [(n - 3, "greater_equal")] * 2 + [(8 - n, "greater_equal")]


def test_with_slack_a_size_class_serves_its_neighbours():
    n, assumptions = symbol("n", 100), []
    with assuming(assumptions.append):
        assert size_class(n, 2) == 128
    (atom,) = symbols_of([n])
    assert [k for k in range(1000) if all(each.holds({atom: k}) for each in assumptions)] == list(range(45, 363))


def test_a_size_class_assumes_just_its_own_range():
    for first in (1, 8, 9, 15, 16, 17, 45, 46, 90, 91, 181, 182, 362):
        n, assumptions = symbol("n", first), []
        with assuming(assumptions.append):
            found = size_class(n)
        (atom,) = symbols_of([n])
        allowed = [k for k in range(1, 400) if all(each.holds({atom: k}) for each in assumptions)]
        assert allowed == [k for k in range(1, 400) if size_class(k) == found]


def test_a_check_may_nest_thousands_of_maxima(formula):
    n, m = symbol("n", 5, [0]), symbol("m", 7, [0])
    peak = reduce(maximum, (k * n + (3000 - k) * m for k in range(3001)))
    assumptions = []
    with assuming(assumptions.append):
        assert peak < 30_000
    checked = formula(symbols_of([n, m]), [], assumptions)
    assert [checked(9, 2), checked(10, 2), checked(2, 10)] == [(), None, None]
