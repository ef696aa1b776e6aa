"""A* against exhaustive search, and every legal schedule against the serial one."""

from itertools import product
from unittest import mock

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from oracle import agrees
from plans import ROW_PROGRAMS, forget_plans, normal, plan, searches, softmax, virtual
from random_programs import programs

import numfuse as nf
from numfuse.kernels.schedule import choice, tiling
from numfuse.kernels.schedule.roles import Role, Schedule, is_legal
from numfuse.kernels.schedule.search import ROLES, Found, search


def legal_schedules(space):
    return [roles for roles in product(ROLES, repeat=len(space.nest.extents)) if is_legal(space, roles)]


def exhaustive(space, estimate):
    """The least cost, and the partial assignments that a search with no heuristic looks into."""
    loops = len(space.nest.extents)
    states = sum(
        is_legal(space, [None] * (loops - given) + list(roles))
        for given in range(loops)
        for roles in product(ROLES, repeat=given)
    )
    return min(map(estimate, legal_schedules(space))), states


@pytest.mark.parametrize(("function", "shapes"), ROW_PROGRAMS.values(), ids=ROW_PROGRAMS)
def test_finds_the_least_cost_in_fewer_states(function, shapes):
    space, estimate = searches(function, *(virtual(*shape) for shape in shapes))[0]
    cost, states = exhaustive(space, estimate)
    found = search(space, estimate)
    assert found.schedule.cycles == cost
    assert found.expanded < states


def test_finds_the_least_cost_on_random_programs():
    expanded = []

    @settings(max_examples=40, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
    @given(programs("reductions"))
    def check(program):
        for space, estimate in searches(program.function(compiled=True), *program.make()):
            if len(space.nest.extents) <= 5:
                cost, states = exhaustive(space, estimate)
                found = search(space, estimate)
                assert found.schedule.cycles == cost
                assert found.expanded <= states
                expanded.append((found.expanded, states))

    check()
    ours, theirs = np.sum(expanded, axis=0)
    assert len(expanded) > 40
    assert ours < theirs


@pytest.mark.parametrize(("function", "shapes"), ROW_PROGRAMS.values(), ids=ROW_PROGRAMS)
def test_the_heuristic_never_overestimates(function, shapes):
    space, estimate = searches(function, *(virtual(*shape) for shape in shapes))[0]
    for roles in legal_schedules(space):
        for still_open in range(len(roles) + 1):
            assert estimate([None] * still_open + list(roles[still_open:])) <= estimate(roles)


@pytest.mark.parametrize(
    ("function", "shape"),
    [
        (lambda x: np.cumsum(x - x.max(-1, keepdims=True), -1), (37, 45)),
        (lambda x: (x * x.T).argmax(0), (41, 41)),
        (lambda x: x[:, ::-1].sum(1) + 1, (19, 21, 23)),
    ],
)
def test_every_legal_schedule_gives_the_serial_result(function, shape):
    x = np.round(normal(*shape) * 5)
    space, _ = searches(function, x)[0]
    schedules = legal_schedules(space)
    assert len(schedules) >= 6
    for roles in schedules:
        forced = mock.patch.object(choice, "search", return_value=Found(Schedule(roles, 0.0), 0))
        forget_plans()
        with forced, mock.patch.object(tiling, "TASK_CYCLES", 50):
            assert ("lane" in plan(function, x).kernels[0].schedule) == any(Role.LANE in role for role in roles)
            agrees(function, x, rtol=0)
    forget_plans()


@pytest.mark.c_backend
def test_lanes_run_along_long_rows_and_across_short_ones():
    assert "for j < 1000: lane" in plan(softmax, virtual(2000, 1000)).kernels[0].schedule
    assert "for i < 2000: block, lane" in plan(softmax, virtual(2000, 10)).kernels[0].schedule


@pytest.mark.c_backend
def test_a_running_product_keeps_its_order_with_lanes_across_rows():
    (kernel,) = plan(lambda x: np.cumprod(x, 1), virtual(2000, 1000)).kernels
    assert "for i < 2000: block, lane" in kernel.schedule
    assert "for j < 1000: serial" in kernel.schedule


@pytest.mark.parametrize("function", [np.sum, np.argmax, np.maximum.accumulate, lambda x: x.reshape(-1, 10).sum(0)])
@pytest.mark.c_backend
def test_one_long_fold_takes_stages_and_a_short_one_does_not(function):
    assert len(plan(function, virtual(100)).kernels) == 1
    first, *later = plan(function, virtual(1_000_000)).kernels
    assert later
    assert first.threaded


def test_a_very_deep_nest_is_searched_in_few_states():
    order = np.random.default_rng(0).permutation(18).tolist()
    x = normal(*[2] * 18)
    (space, estimate), *_ = searches(lambda x: x.transpose(order) + x, x)
    assert len(space.nest.extents) > 12
    assert search(space, estimate).expanded < 1000
    agrees(lambda x: x.transpose(order) + x, x, rtol=0)


def test_the_plan_draws_the_loop_tree():
    text = str(nf.explain(nf.jit(softmax), virtual(2000, 1000)))
    assert "for i < 2000: block\n" in text
    assert "    for j < 1000: lane\n" in text
