"""What is proved of subscripts, against trying every value."""

import operator
import random
from itertools import product

import pytest

from numfuse.kernels.ir.lengths import assuming, atoms_of, evaluated, greatest, least, symbol, symbols_of
from numfuse.kernels.loops.bounds import (
    are_apart,
    differ_between_steps,
    interval,
    lower_bounds,
    subscripts,
    upper_bounds,
)

N, M, K = symbol("n", 4, [0], [4]), symbol("m", 3, [0], [3]), symbol("k", 1, [-2], [2])
I = symbol("i", 2, [0], [N - 1, 3])  # noqa: E741
J, UP_TO_I = symbol("j", 1, [0], [M - 1, 2]), symbol("t", 1, [0], [I - 1, 2])


def atom(length):
    return atoms_of(length).pop()


def varies(each):
    return bool(set(symbols_of(each.operands) if each.op else [each]) & {atom(I), atom(J), atom(UP_TO_I)})


def runs():
    """For each run of the loop over `i`, the values of the symbols at each of its innermost steps."""
    for n, m, k in product(range(5), range(4), range(-2, 3)):
        steps = ((n, m, k, i, j, t) for i in range(n) for j in range(m) for t in range(i))
        yield [dict(zip(map(atom, (N, M, K, I, J, UP_TO_I)), values, strict=True)) for values in steps]


RUNS = list(filter(None, runs()))


def length(generator, depth=2):
    if not depth or generator.random() < 0.2:
        return generator.choice([N, M, K, I, J, J, UP_TO_I, 0, 1, 2, -1])
    left = length(generator, depth - 1)
    if generator.random() < 0.2:
        return generator.choice([operator.floordiv, operator.mod])(left, generator.choice([2, 3]))
    return generator.choice([operator.add, operator.sub, operator.mul, least, greatest])(
        left, length(generator, depth - 1)
    )


def cases(count):
    generator = random.Random(0)
    with assuming(pytest.fail):
        for _ in range(count):
            slope = generator.choice([0, 1, -1, 2, -2, 3, M, M + 1, -M, K, N, 2 * M])
            one = slope * I + length(generator, generator.randrange(3))
            yield one, generator.choice([one, one + 1, one - M, slope * I + length(generator, 1), length(generator)])


def test_bounds_hold_at_every_step():
    for n, _ in cases(150):
        (low, high), lows, highs = interval(n), list(lower_bounds(n, varies)), list(upper_bounds(n, varies))
        assert not any(varies(each) for bound in (*lows, *highs) for each in atoms_of(bound))
        for run in RUNS:
            values = [evaluated(n, step) for step in run]
            assert all(evaluated(bound, run[0]) <= min(values) for bound in (low, *lows)), n
            assert all(evaluated(bound, run[0]) >= max(values) for bound in (high, *highs)), n


def test_no_two_steps_meet_where_that_is_proved():
    proved = [pair for pair in cases(500) if differ_between_steps(*pair, atom(I), varies)]
    assert len(proved) > 80
    for (one, other), run in product(dict.fromkeys(proved), RUNS):
        left, right = ({(evaluated(n, step), step[atom(I)]) for step in run} for n in (one, other))
        assert not any(a == b and i != other_i for (a, i), (b, other_i) in product(left, right)), (one, other)


@pytest.mark.parametrize(
    ("one", "other", "is_proved"),
    [
        (I, I, True),
        (N - I, N - I, True),
        (2 * I, 2 * I + 1, True),
        (2 * I, 2 * I + 3, True),
        (I * M + J, I * M + M - 1 - J, True),
        (I, I + N, True),
        (I, I + 1, False),
        (I, N - I, False),
        (I // 2, I // 2, False),
        (I * K, I * K, False),
        (I + J, I + J, False),
        (I * M + J, I * M + J + 1, False),
    ],
    ids=str,
)
def test_the_usual_subscripts(one, other, is_proved):
    assert differ_between_steps(one, other, atom(I), varies) == is_proved


def test_stretches_that_touch_are_not_apart():
    assert are_apart(J, M + I, varies)
    assert not are_apart(J, M - 1 + I, varies)


def test_an_offset_is_parted_by_strides_that_are_symbols():
    stride = symbol("stride", 40, [1])
    assert list(map(repr, subscripts((I + 1) * stride + J, [stride, 1]))) == [repr(I + 1), repr(J)]
    assert list(map(repr, subscripts(I * 3 + J, [3, 1]))) == [repr(I * 3 + J)]
