"""Arrays put together from pieces fuse with what reads them."""

import numpy as np
import pytest
from oracle import agrees
from plans import normal, plan, virtual


def periodic(u):
    return np.roll(u, 1, 0) + np.roll(u, -1, 0) + np.roll(u, 1, 1) + np.roll(u, -1, 1) - 4 * u


def padded(u):
    p = np.pad(u, 1, mode="edge")
    return p[2:, 1:-1] * p[1:-1, :-2]


def interior(u):
    change = np.zeros_like(u)
    change[1:-1] = u[2:] - u[:-2]
    change[:, 0] = 3
    return u + change


def reversed_join(u):
    return np.concatenate([u[::-1], u * 2])[::-3].T + 1


@pytest.mark.parametrize("function", [periodic, padded, interior, reversed_join])
def test_the_assembled_array_is_never_stored(function):
    assert plan(function, virtual(190, 200)).temporary_bytes == 0
    agrees(function, normal(190, 200), rtol=0)


def test_seams_do_not_pile_up_over_time_steps():
    def steps(u):
        for _ in range(5):
            u = u + 0.1 * periodic(u)
        return u

    assert len(plan(steps, virtual(190, 200)).kernels) == 5 * 9
    agrees(steps, normal(190, 200), rtol=0)
