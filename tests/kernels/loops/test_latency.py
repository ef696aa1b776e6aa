"""What one step leaves for the next goes through the last minimum alone."""

import numpy as np
import pytest

from numfuse.kernels.ir.graph import Map
from numfuse.kernels.loops.latency import shorten_chains
from numfuse.kernels.loops.routine import Assign, Loop, Memory, Read, Routine, Store, Variable


@pytest.mark.parametrize(
    ("dtype", "keeps_inner", "is_regrouped"), [("i4", False, True), ("i4", True, False), ("f8", False, False)]
)
def test_a_carried_minimum_comes_last(dtype, keeps_inner, is_regrouped):
    dtype = np.dtype(dtype)
    table, (left, above, diagonal, inner) = Memory(dtype), (Variable(dtype) for _ in range(4))
    loads = Assign(above, Read(table, 0)), Assign(diagonal, Read(table, 1))
    stores = (Store(Read(table, 2), inner),) * keeps_inner

    def routine(first, second):
        minima = Assign(inner, Map("minimum", dtype, above, first)), Assign(left, Map("minimum", dtype, inner, second))
        return Routine((table,), (), (Loop((*loads, *minima, *stores)),), {})

    written = routine(left, diagonal)
    assert shorten_chains(written) == (routine(diagonal, left) if is_regrouped else written)
