"""Uses an installed numfuse as a newcomer would. Run it away from the checkout, with no SciPy needed."""

import importlib.util
import os
import tempfile
import time

import numpy as np

import numfuse as nf
import numfuse.backends.cpu._launcher
import numfuse.backends.cpu._routine
import numfuse.dsl.tape._dispatch
from numfuse.backends.cpu import machine, system, toolchain


@nf.jit
def softmax(z):
    e = np.exp(z - z.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


@nf.jit
def collatz(n):
    steps = 0
    for start in range(1, n):
        while start > 1:
            start = 3 * start + 1 if start % 2 else start // 2
            steps += 1
    return steps


def check():
    x, values = nf.arg("x"), np.arange(5.0)
    assert nf.kernel((x * x).sum())(values) == 30
    np.testing.assert_allclose(nf.jit(lambda v: nf.expit(v) * (1 + np.exp(-v)))(values), 1)
    np.testing.assert_allclose(nf.erf(values) + nf.erfc(values), 1)

    before = nf.cache_info().compiles
    assert collatz(100_000) == 10_753_712
    assert nf.cache_info().compiles > before > 0

    z = np.random.default_rng(0).standard_normal((2000, 1000))
    assert np.allclose(softmax(z).sum(axis=-1), 1)
    time.sleep(0.2)  # until the threads of BLAS are asleep
    start, own_start = time.process_time(), time.thread_time()
    for _ in range(200):
        softmax(z)
    helped = 1 - (time.thread_time() - own_start) / (time.process_time() - start)
    assert helped > 0.002 or min(machine.cores(), system.usable_cores()) == 1
    assert not any(map(importlib.util.find_spec, ["dsl", "kernels", "backends", "cpu", "numfuse.tests"]))
    name = os.path.basename(toolchain.compiler().command[0])
    print(f"numfuse works, with {name}. Other threads did {helped:.0%} of the work.")


with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, nf.config(strict=True, cache_dir=folder):
    check()
