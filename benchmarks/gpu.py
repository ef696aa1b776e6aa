#!/usr/bin/env python3
"""Times the reference workloads on a GPU: numfuse beside plain CuPy, cupy.fuse, torch.compile and JAX.

    python gpu.py [--engines numfuse,cupy,cupy.fuse,torch,jax] [--sizes medium,large] [--only NAME_OR_FAMILY,...]

Inputs are on the device before timing starts, and every call allocates its result. A result that differs from NumPy's
gets no time. The figure is the median over batches of calls, between two device events. "of copy" is the bytes of the
arguments and results over numfuse's time, as a share of the rate of a device-to-device copy: it means something only
where a case is bound by memory. With no device it says so, and exits with status 0.
"""

import argparse
import functools
import importlib
import os
import statistics
import sys
import types

import numpy as np
from compare import PROJECT, Binary, JaxNamespace, agrees, cases, torch_namespace, with_numpy

import numfuse as nf
from numfuse.backends.cuda import device

PLAIN = "cupy"
BATCHES = 9
BATCH_MILLISECONDS = 10
COPY_BYTES = 1 << 28


def cupy():
    return importlib.import_module("cupy")


def cupy_namespace():
    def running_maximum(x, axis):
        """CuPy has no such scan, so this doubles the distance that each element has seen."""
        x, distance = cupy().moveaxis(x, axis, -1).copy(), 1
        while distance < x.shape[-1]:
            x[..., distance:] = cupy().maximum(x[..., distance:], x[..., :-distance])
            distance *= 2
        return cupy().moveaxis(x, -1, axis)

    return types.SimpleNamespace(**vars(cupy()) | {"maximum": Binary(cupy().maximum, running_maximum)})


def on_cupy(function, inputs):
    return functools.partial(function, *map(cupy().asarray, inputs)), cupy().asnumpy, None


def project_engine(work, inputs):
    return on_cupy(nf.jit(with_numpy(work.function)), inputs)


def cupy_engine(work, inputs):
    return on_cupy(functools.partial(work.function, cupy_namespace()), inputs)


def fuse_engine(work, inputs):
    namespace = cupy_namespace()
    return on_cupy(cupy().fuse(lambda *arrays: work.function(namespace, *arrays), kernel_name=work.name), inputs)


def torch_engine(work, inputs):
    import torch

    torch._dynamo.reset()
    torch.set_grad_enabled(False)
    compiled = torch.compile(functools.partial(work.function, torch_namespace()), dynamic=False)
    return functools.partial(compiled, *(torch.from_numpy(x).cuda() for x in inputs)), lambda x: x.cpu().numpy(), None


def jax_engine(work, inputs):
    import jax

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_default_matmul_precision", "highest")  # the others keep TF32 off too
    compiled = jax.jit(functools.partial(work.function, JaxNamespace()))
    arrays = jax.block_until_ready([jax.device_put(x, jax.devices("gpu")[0]) for x in inputs])
    return functools.partial(compiled, *arrays), np.asarray, jax.block_until_ready


# Each gives the call, how to fetch a result, and how to wait for one if it is not made on the default stream.
ENGINES = {
    PROJECT: project_engine,
    PLAIN: cupy_engine,
    "cupy.fuse": fuse_engine,
    "torch": torch_engine,
    "jax": jax_engine,
}


def median_seconds(call, wait=None):
    def milliseconds(repeats):
        start, end = cupy().cuda.Event(), cupy().cuda.Event()
        cupy().cuda.runtime.deviceSynchronize()
        start.record()
        for _ in range(repeats):
            result = call()
        if wait:
            wait(result)
        end.record()
        end.synchronize()
        return cupy().cuda.get_elapsed_time(start, end) / repeats

    repeats = max(1, int(BATCH_MILLISECONDS / min(milliseconds(3), milliseconds(3))))
    return statistics.median(milliseconds(repeats) for _ in range(BATCHES)) / 1000


def copy_rate():
    """Bytes read and written in a second."""
    source = cupy().zeros(COPY_BYTES, np.uint8)
    return 2 * COPY_BYTES / median_seconds(source.copy)


def measure(engine, work, inputs, expected):
    """Seconds, or why there are none."""
    try:
        call, fetch, wait = ENGINES[engine](work, inputs)
        result = call()
        fetched = tuple(map(fetch, result)) if isinstance(result, tuple) else fetch(result)
    except Exception as error:  # cupy.fuse, for one, refuses most of the cases
        if engine == PROJECT:
            raise
        return type(error).__name__[:10]
    return median_seconds(call, wait) if agrees(fetched, expected, engine == PROJECT) else "wrong"


def report(options):
    engines, rate = options.engines.split(","), copy_rate()
    name = cupy().cuda.runtime.getDeviceProperties(device.current())["name"].decode()
    print(f"{name}, CuPy {cupy().__version__}; a copy moves {rate / 1e9:.0f} GB/s")
    print(f"{'microseconds':30}" + "".join(f"{column:>11}" for column in (*engines, "of copy")))
    over_plain, over_compilers, failures = [], [], 0
    for work, size, count in cases(options):
        inputs = work.make(np.random.default_rng(0), count)
        expected = work.function(np, *inputs)
        cells = {engine: measure(engine, work, inputs, expected) for engine in engines}
        line = "".join(f"{cell:>11}" if isinstance(cell, str) else f"{cell * 1e6:11.1f}" for cell in cells.values())
        failures += isinstance(cells.get(PROJECT), str)
        seconds = {engine: cell for engine, cell in cells.items() if not isinstance(cell, str)}
        if ours := seconds.pop(PROJECT, None):
            moved = sum(x.nbytes for x in (*inputs, *(expected if isinstance(expected, tuple) else [expected])))
            line += f"{moved / ours / rate:11.0%}"
            over_plain += [seconds.pop(PLAIN) / ours] if PLAIN in seconds else []
            over_compilers += [min(seconds.values()) / ours] if seconds else []
        print(f"{work.name + ' ' + size:30}{line}", flush=True)
    for rival, ratios in (("plain CuPy", over_plain), ("the best compiler of each case", over_compilers)):
        if ratios:
            print(f"geometric mean over {rival}: {statistics.geometric_mean(ratios):.2f}x, {len(ratios)} cases")
    if failures:
        sys.exit(f"{PROJECT} was wrong in {failures} cases: the means above do not count")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--engines", default=",".join(ENGINES))
    parser.add_argument("--sizes", default="medium,large")
    parser.add_argument("--only")
    parser.add_argument("--suite", default="workloads")
    options = parser.parse_args()
    try:
        device.require()
    except RuntimeError as error:
        print(f"skipped: {error}")
        return
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or JAX would take most of the device's memory
    nf.config.strict = True
    report(options)


if __name__ == "__main__":
    main()
