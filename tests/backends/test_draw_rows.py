"""The rows that draw from a PCG64 give NumPy's numbers at any position."""

import numpy as np
import pytest

from numfuse.kernels.ir import pcg64

from .vectors import COMPILERS, I64, Loop, load, most_lanes, source_of


@pytest.mark.parametrize("name", COMPILERS)
def test_any_position_on_every_instruction_set(name):
    lanes = most_lanes(COMPILERS[name], I64)
    loops = [Loop(row, (I64,) * 5, dtype, lanes) for row, dtype in pcg64.DRAWS.items()]
    library, positions = load(COMPILERS[name], source_of(loops)), np.arange(64) ** 6 * 3
    words = [np.full(64, word) for word in pcg64.stream(pcg64.state_of(np.random.PCG64(5)), 1)]
    for loop in loops:
        per_step = 8 // loop.result.itemsize
        steps = (np.random.Generator(np.random.PCG64(5).advance(k // per_step)) for k in positions.tolist())
        want = [rng.random(2, loop.result)[k % per_step] for rng, k in zip(steps, positions, strict=True)]
        assert loop.run(library, positions, *words).tolist() == want
