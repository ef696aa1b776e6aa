"""The names in generated code clash with nothing."""

import re
import subprocess

import numpy as np
import pytest
from plans import plan, softmax, virtual

import numfuse as nf
from numfuse.backends.cpu import toolchain

LOOP = r"(?:[ijklm]|n\d+)"
GENERATED = re.compile(rf"(?:{LOOP}_)?[a-z]+_\d+(?:_{LOOP})?|{LOOP}_(?:length|start|stop|step|tiles?|first|last)")


def mandelbrot(c, steps):
    z, count = np.zeros_like(c), np.zeros(c.shape, int)
    for k in range(steps):
        m = abs(z) < 2
        z[m] = z[m] ** 2 + c[m]
        count[m] = k
    return count


@pytest.mark.parametrize(("dtype", "steps"), [("c16", 100), ("c8", 30)])
def test_no_constant_takes_the_name_of_a_complex_type(dtype, steps):
    compiled = nf.jit(mandelbrot)
    for value in (0, 1 + 0.5j):
        c = np.full((300, 300), value, dtype)
        np.testing.assert_array_equal(compiled(c, steps), mandelbrot(c, steps))


@pytest.mark.c_backend
def test_generated_names_have_a_form_that_no_header_uses():
    explained = plan(lambda x, w: np.exp(1j * softmax(x @ w).T).cumsum(0), virtual(300, 70), virtual(70, 90))
    code = "\n".join(kernel.code.function.partition("{")[2] for kernel in explained.kernels)
    declared = set(re.findall(r"(?m)^[^=\n]*\w[ *]+(\w+)(?: = |\[\d+\];)", code))
    assert len(declared) > 50
    assert [name for name in declared if not (GENERATED.fullmatch(name) or re.fullmatch(LOOP, name))] == []
    compiler = toolchain.compiler()
    command = [
        *compiler.command,
        *["cc"] * bool(compiler.zig_target),
        *compiler.machine.flags,
        "-I",
        toolchain.CSRC,
        "-E",
        "-dM",
        "-xc",
        "-",
    ]
    source = "\n".join(dict.fromkeys(block for kernel in explained.kernels for block in kernel.code.prelude))
    macros = subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout
    taken = re.findall(r"#define (\w+)", macros) + re.findall(r"\w+", toolchain.headers())
    assert [name for name in taken if GENERATED.fullmatch(name)] == []
