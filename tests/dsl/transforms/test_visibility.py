"""A call that CPython makes never reads a value that is out of date, and its result has no hidden second name."""

import numpy as np
import pytest
from oracle import table
from scipy.integrate import quad

import numfuse as nf

pytestmark = pytest.mark.usefixtures("by_numpy")

RATE, BUFFER, SETTINGS = 1.0, np.ones(2), {"rate": 1.0}
COUNTS = {"calls": 0}


class Model:
    rate = 1.0

    def slope(self, t):
        return INNER.rate * t


INNER, OUTER = Model(), Model()


def of_buffer(t):
    return BUFFER[0] * t


def of_global(t):
    return RATE * t


def through_an_attribute(x):
    INNER.rate = x[0]
    return quad(OUTER.slope, 0, 1)[0]


def through_a_global(x):
    global RATE
    RATE = x[0]
    return quad(of_global, 0, 1)[0]


def through_an_array(x):
    BUFFER[:] = x
    return quad(of_buffer, 0, 1)[0]


def through_a_dict(x):
    SETTINGS["rate"] = x[0]
    return quad(lambda t: SETTINGS["rate"] * t, 0, 1)[0]


@table({each.__name__: each for each in (through_an_attribute, through_a_global, through_an_array, through_a_dict)})
def test_a_callback_that_would_miss_an_assignment_is_an_error(function):
    with pytest.raises(nf.TransformError, match=r"^[^,]*, in a call that would not see the assignments before it, at"):
        nf.grad(function)(np.array([2.0, 3.0]))


def test_an_assignment_that_the_callback_cannot_see_is_harmless():
    def loss(x):
        COUNTS["calls"] += 1
        return quad(of_global, 0, 2)[0] * x

    before = COUNTS["calls"]
    assert nf.grad(loss)(1.0) == pytest.approx(2 * RATE)
    assert COUNTS["calls"] == before + 1


def test_a_call_is_given_an_array_as_it_has_been_written():
    buffer = np.zeros(2)

    def loss(x, data):
        buffer[:] = data
        return np.unique(buffer)[0] * x

    assert [nf.grad(loss)(1.0, np.array([5.0, k])) for k in (2.0, 3.0)] == [2, 3]


def test_a_write_beside_a_view_that_a_call_has_made_is_an_error():
    def loss(x, writes):
        whole = np.ones(2)
        part = np.frombuffer(whole)
        if writes:
            whole[:] = x
        return part @ x

    assert nf.grad(loss)(np.zeros(2), False).tolist() == [1, 1]
    with pytest.raises(nf.TransformError, match="another name"):
        nf.grad(loss)(np.zeros(2), True)
