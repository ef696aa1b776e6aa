"""The conformance cases, the random programs and the op table, on the cuda backend."""

import os

import emulator
import numpy as np
import pytest
from conformance.test_agreement import *  # noqa: F403
from random_programs import FAMILIES
from test_random_programs import check_programs

from numfuse.backends.cuda.dialect import HEADERS
from numfuse.backends.cuda.launcher import compiler_options
from numfuse.backends.spelling import prelude
from numfuse.kernels.ops import OPS

from ..test_ops import agreement, operands_for
from ..vectors import Loop, signatures


@pytest.mark.parametrize("family", FAMILIES)
def test_random_programs(family):
    check_programs(family, 10)


@pytest.mark.filterwarnings("ignore")
def test_every_row_on_every_dtype():
    loops = [Loop(op, *signature, 1) for op in OPS for signature in signatures(op)]
    blocks = prelude(set().union(*(loop.uses for loop in loops)), HEADERS)
    source = "\n".join(['#include "cuda/complex.h"', *blocks, *(f'extern "C" {loop.function}' for loop in loops)])
    library = emulator.kernels.compile_kernel(source, compiler_options())
    faults = []
    for loop in loops:
        arrays = operands_for(loop)
        with np.errstate(all="ignore"):
            got = loop.run(library, *arrays)
            wrong = np.flatnonzero(~agreement(loop, got, arrays))
        faults += [f"{loop.name}{tuple(a[k].item() for a in arrays)} gave {got[k]}, {len(wrong)}" for k in wrong[:1]]
    assert not faults, os.linesep.join(faults)
