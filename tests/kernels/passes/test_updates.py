"""An array that is updated step after step takes one pass in each, and one spare array at most."""

import pytest
from oracle import agrees
from plans import normal, plan

SHAPE = (150, 140)


def in_place(u):
    for _ in range(4):
        u[1:-1] = 2 * u[1:-1] + 0.2 * (u[:-2] + u[2:])


def by_copies(u):
    for _ in range(4):
        old, u = u, u.copy()
        u[1:-1] = 0.5 * (old[:-2] + old[2:])
    return u


def leapfrog(e, h):
    for _ in range(2):
        h[:-1] += 0.5 * (e[1:] - e[:-1])
        e[1:] += 0.5 * (h[1:] - h[:-1])


@pytest.mark.c_backend
@pytest.mark.parametrize(("function", "count", "spare"), [(in_place, 1, 1), (by_copies, 1, 1), (leapfrog, 2, 0)])
def test_each_step_stores_its_array_once(function, count, spare):
    arrays = [normal(*SHAPE) + k for k in range(count)]
    (only,) = plan(function, *arrays).plans
    passes = [kernel.schedule for kernel in only.kernels if "multiply" in kernel.schedule]
    assert [each.count("store") for each in passes] == [1] * 4
    assert only.workspace_bytes <= spare * arrays[0].nbytes
    agrees(function, *arrays, rtol=0)


def test_what_a_write_depends_on_does_not_wait_for_it():
    def tangled(u):
        new = u[:-2] + u[2:]
        u[0] = (new * 2)[0]
        u[1:-1] = new
        return u[2:] + new * 2, u.copy()

    agrees(tangled, normal(*SHAPE), rtol=0)


def test_a_copy_leaves_its_source_alone():
    def both(u):
        v = u.copy()
        v[1:] = u[:-1] + 1
        u[:-1] = v[1:] * u[1:]
        return v

    agrees(both, normal(*SHAPE), rtol=0)
    agrees(both, normal(*SHAPE).T, rtol=0)
