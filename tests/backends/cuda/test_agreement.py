"""The conformance cases, the random programs and the op table, on the cuda backend."""

import os
import sys
from functools import cache
from importlib import import_module
from unittest import mock

import emulator
import numpy as np
import pytest
from conformance.test_agreement import *  # noqa: F403
from oracle import agrees
from plans import forget_plans, normal, plan
from random_programs import FAMILIES
from test_random_programs import check_programs, check_shared_values

from numfuse.backends.codegen.c_ops import prelude
from numfuse.backends.cuda import dialect, grids, launcher
from numfuse.backends.cuda.dialect import HEADERS
from numfuse.kernels.ir.ops import OPS

from ..test_ops import agreement, operands_for
from ..vectors import Loop, signatures


@cache
def compile_for_devices(code, elementwise_words):
    source = code.source
    if elementwise_words:  # CuPy's own wrapper takes seconds to compile; test_nvrtc.py has that
        source += f"__global__ void each(Words<{elementwise_words}> words) {{ {code.name}(words, threadIdx.x); }}"
    for architecture in ("sm_80", "sm_90"):
        built = import_module("emulator.nvrtc").build(source, architecture)
        assert built.registers and not built.spilled_bytes


@pytest.fixture(autouse=True)
def every_kernel_compiles_for_devices_too(cupy):
    with mock.patch.object(launcher, "load", wraps=launcher.load) as load:
        yield
    for call in load.call_args_list if sys.platform == "linux" else ():
        compile_for_devices(*call.args)


@pytest.mark.parametrize("family", [name for name in FAMILIES if name != "library"])  # those calls are CuPy's
def test_random_programs(family):
    check_programs(family, 8)


def test_every_use_of_a_rounded_value_sees_the_same_bits():
    check_shared_values(12)


def test_parameters_that_a_launch_has_no_room_for_go_through_memory(monkeypatch, request):
    """Only work on all pairs has so many, so the room is made smaller here."""
    for module in (dialect, grids, launcher):
        monkeypatch.setattr(module, "MOST_WORDS", 4)
    forget_plans()
    request.addfinalizer(forget_plans)

    def program(a, b):
        return a[::2, :, :5] * 2 + b[:2, :, ::-1]

    arguments = normal(4, 3, 7), normal(4, 3, 5)
    assert "&parameters, i64 tasks" in plan(program, *arguments).kernels[0].source
    agrees(program, *arguments)


@pytest.mark.filterwarnings("ignore")
def test_every_row_on_every_dtype():
    loops = [Loop(op, *signature, 1) for op in OPS for signature in signatures(op)]
    blocks = prelude(set().union(*(loop.uses for loop in loops)), HEADERS)
    source = "\n".join(['#include "cuda/complex.h"', *blocks, *(f'extern "C" {loop.function}' for loop in loops)])
    library = emulator.kernels.compile_kernel(source, launcher.compiler_options())
    faults = []
    for loop in loops:
        arrays = operands_for(loop)
        with np.errstate(all="ignore"):
            got = loop.run(library, *arrays)
            wrong = np.flatnonzero(~agreement(loop, got, arrays))
        faults += [f"{loop.name}{tuple(a[k].item() for a in arrays)} gave {got[k]}, {len(wrong)}" for k in wrong[:1]]
    assert not faults, os.linesep.join(faults)
