"""Which loops are found to have independent steps, and the roles that they get, on routines written by hand."""

import math

import numpy as np
import pytest

from numfuse.kernels.ir.graph import BOOL, INDEX, Constant, Map
from numfuse.kernels.ir.lengths import atoms_of, symbol
from numfuse.kernels.ir.target import Target
from numfuse.kernels.loops.dependence import Analysis, Dependence
from numfuse.kernels.loops.roles import assign_roles
from numfuse.kernels.loops.routine import (
    Allocate,
    Append,
    Bail,
    Jump,
    Label,
    Loop,
    Memory,
    Read,
    Routine,
    SetVariable,
    Store,
    Variable,
    statements,
)

F8 = np.dtype(float)
N, M = (symbol(Variable(INDEX), 100, [0], [2**31]) for _ in "nm")
ROW = symbol(Variable(INDEX), 100, [M, 1], [2**31])
I, J = (symbol(Variable(INDEX), 5, [0], [n - 1]) for n in (N, M))  # noqa: E741
X, Y, OWN = Memory(F8), Memory(F8), Memory(F8)
TOTAL, TERM, TEST = Variable(F8), Variable(F8), Variable(BOOL)
ONE, SKIP = Constant(1, F8), Label()
LOAD, IS_LARGE = SetVariable(TERM, Read(Y, I)), SetVariable(TEST, Map("greater", BOOL, TERM, ONE))


def loop(counter, trips, *body):
    return Loop(body, atoms_of(counter).pop(), trips, line=1)


def routine(outer, overlapping=()):
    return Routine((X, Y), (), (SetVariable(TOTAL, ONE), outer), {X: (ROW, 1)}, frozenset(overlapping))


def reductions(*body, overlapping=()):
    outer = loop(I, N, *body)
    return [each.op for each in Analysis(routine(outer, overlapping)).reductions(outer)]


def copy(target, source):
    return SetVariable(TERM, Read(*source)), Store(Read(*target), TERM)


def update(op, *operands):
    return SetVariable(TOTAL, Map(op, F8, *operands))


@pytest.mark.parametrize(
    ("body", "ops"),
    [
        (copy((X, I), (Y, I + 1)), []),
        ([loop(J, M, *copy((X, I * ROW + J), (X, I * ROW + J // 2)))], []),
        ([loop(J, M, *copy((X, (J + 1) * ROW + I), (X, J * ROW + I)))], []),
        ([Allocate(OWN, 3), *copy((OWN, 0), (Y, I))], []),
        ([LOAD, update("add", TERM, TOTAL), update("subtract", TOTAL, TERM)], ["add"]),
        ([LOAD, update("maximum", TOTAL, TERM)], ["maximum"]),
        ([LOAD, SetVariable(TEST, Map("less", BOOL, TERM, TOTAL)), update("where", TEST, TERM, TOTAL)], ["less"]),
        ([LOAD, IS_LARGE, Jump(SKIP, TEST), SetVariable(TOTAL, Constant(2, F8)), SKIP], ["set"]),
    ],
)
def test_independent_steps(body, ops):
    assert reductions(*body) == ops


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (copy((X, I), (X, I + 1)), "read an element"),
        (copy((X, 0), (Y, I)), "write an element"),
        ([loop(J, M, *copy((X, (I + 1) * ROW + J), (X, I * ROW + J)))], "read an element"),
        ([SetVariable(OWN, X), *copy((OWN, I), (X, I + 1))], "overlap"),
        ([LOAD, update("subtract", TERM, TOTAL)], "variable"),
        ([LOAD, update("multiply", TOTAL, TERM)], "variable"),  # a product of floats keeps its order
        ([LOAD, update("add", TOTAL, TOTAL)], "variable"),
        ([LOAD, update("add", TOTAL, TERM), update("maximum", TOTAL, TERM)], "variable"),
        ([LOAD, update("add", TOTAL, TERM), Store(Read(X, I), TOTAL)], "variable"),
        ([LOAD, SetVariable(TOTAL, TERM)], "variable"),
        *(
            ([LOAD, IS_LARGE, Jump(SKIP, TEST), SetVariable(TOTAL, Constant(value, F8)), SKIP], "variable")
            for value in (math.nan, 0.0)  # comparing cannot tell whether one of these was assigned
        ),
        ([LOAD, IS_LARGE, Jump(Label(), TEST)], "end the loop"),
        ([LOAD, Append(0, (TERM,))], "appends"),
    ],
)
def test_dependent_steps(body, reason):
    with pytest.raises(Dependence, match=reason):
        reductions(*body)


def test_arguments_that_overlap_tie_steps_together():
    with pytest.raises(Dependence, match="overlap"):
        reductions(*copy((X, I), (Y, I)), overlapping=(X, Y))


def roles(outer):
    body = assign_roles(routine(outer), Target(64, 32, has_fma=True)).body
    return [each.role for each in statements(body) if type(each) is Loop]


def test_threads_go_to_the_outermost_independent_loop_and_lanes_to_the_contiguous_one():
    assert roles(loop(I, N, loop(J, M, *copy((X, I * ROW + J), (Y, J))))) == ["threads", "lanes"]
    assert roles(loop(I, N, loop(J, M, *copy((X, (I + 1) * ROW + J), (X, I * ROW + J))))) == ["serial", "both"]
    assert roles(loop(I, N, loop(J, M, *copy((X, (J + 1) * ROW + I), (X, J * ROW + I))))) == ["both", "serial"]


def test_a_short_loop_that_may_bail_gets_no_lanes_since_nothing_could_undo_them():
    assert roles(loop(I, 16, LOAD, IS_LARGE, Store(Read(X, I), TERM))) == ["lanes"]
    assert roles(loop(I, 16, LOAD, IS_LARGE, Bail(0, TEST), Store(Read(X, I), TERM))) == ["serial"]
