"""What one step leaves for the next goes through the last minimum alone."""

import numpy as np
import pytest

from numfuse.kernels.ir.graph import Map
from numfuse.kernels.loops.latency import shorten_chains
from numfuse.kernels.loops.routine import Loop, Memory, Read, Routine, SetVariable, Store, Variable


@pytest.mark.parametrize(
    ("dtype", "keeps_inner", "is_regrouped"), [("i4", False, True), ("i4", True, False), ("f8", False, False)]
)
def test_a_carried_minimum_comes_last(dtype, keeps_inner, is_regrouped):
    dtype = np.dtype(dtype)
    table, (left, above, diagonal, inner) = Memory(dtype), (Variable(dtype) for _ in range(4))
    loads = SetVariable(above, Read(table, 0)), SetVariable(diagonal, Read(table, 1))
    stores = (Store(Read(table, 2), inner),) * keeps_inner

    def routine(first, second):
        minima = (
            SetVariable(inner, Map("minimum", dtype, above, first)),
            SetVariable(left, Map("minimum", dtype, inner, second)),
        )
        return Routine((table,), (), (Loop((*loads, *minima, *stores)),), {})

    written = routine(left, diagonal)
    assert shorten_chains(written) == (routine(diagonal, left) if is_regrouped else written)
