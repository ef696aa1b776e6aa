#!/usr/bin/env python3
"""Times workloads on a GPU: numfuse beside plain CuPy, cupy.fuse, torch.compile and JAX.

    python gpu.py [--engines numfuse,cupy,cupy.fuse,torch,jax] [--sizes 1,256,4096] [--only NAME_OR_FAMILY,...]

A size is in megabytes: those of a case's arguments and results, or of its largest intermediate array if that has more.
The smallest times mostly launches, and the others are well beyond any second-level cache. Inputs are made on the
device, and every call allocates its result. A result that differs from plain CuPy's gets no time. The figure is the
median over batches of calls, between two device events. "of copy" is the bytes of the arguments and results over
numfuse's time, as a share of the rate of a device-to-device copy: it means something only where a case is bound by
memory. With no device it says so, and exits with status 0.
"""

import argparse
import functools
import importlib
import itertools
import os
import statistics
import sys
import traceback
import types

import numpy as np
from gpu_workloads import BY_HAND, WORKLOADS
from harness.cases import PROJECT, TIGHT
from harness.namespaces import Binary, JaxNamespace, torch_namespace, with_numpy
from harness.results import agree

import numfuse as nf
from numfuse.backends.cuda import device

PLAIN = "cupy"
BATCHES = 9
BATCH_MILLISECONDS = 10
COPY_BYTES = 1 << 30
MOST_COMPARED = 1 << 20  # elements of a result
PROBE = 100_000  # the `n` at which a case's bytes are counted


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


def differentiated(work, function, grad):
    return grad(function) if work.family == "gradient" else function


def project_engine(work, inputs):
    return functools.partial(differentiated(work, nf.jit(with_numpy(work.function)), nf.grad), *inputs), None


def cupy_engine(work, inputs):
    return functools.partial(BY_HAND.get(work.name, work.function), cupy_namespace(), *inputs), None


def fuse_engine(work, inputs):
    function, namespace = BY_HAND.get(work.name, work.function), cupy_namespace()
    fused = cupy().fuse(lambda *arrays: function(namespace, *arrays), kernel_name=work.name)
    return functools.partial(fused, *inputs), None


def torch_engine(work, inputs):
    import torch

    torch._dynamo.reset()
    function = differentiated(work, functools.partial(work.function, torch_namespace()), torch.func.grad)
    return functools.partial(torch.compile(function, dynamic=False), *map(torch.from_dlpack, inputs)), None


def jax_engine(work, inputs):
    import jax

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_default_matmul_precision", "highest")  # the others keep TF32 off too
    compiled = jax.jit(differentiated(work, functools.partial(work.function, JaxNamespace()), jax.grad))
    arrays = jax.block_until_ready([jax.dlpack.from_dlpack(x) for x in inputs])
    return functools.partial(compiled, *arrays), jax.block_until_ready


# Each gives the call, and how to wait for a result if it is not made on the default stream.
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


def arrays_of(result):
    return result if isinstance(result, tuple) else (result,)


def sampled(result):
    """Evenly spread elements of each array, on the host."""
    arrays = (x if type(x) is cupy().ndarray else cupy().from_dlpack(x) for x in arrays_of(result))
    return tuple(cupy().asnumpy(x.ravel()[:: x.size // MOST_COMPARED | 1]) for x in arrays)


def count_for(work, size):
    """The `n` at which the case has about `size` bytes."""
    inputs = work.make(np.random.default_rng(0), PROBE)
    with np.errstate(all="ignore"):
        results = arrays_of(BY_HAND.get(work.name, work.function)(np, *inputs))
    return size * PROBE // max(sum(x.nbytes for x in (*inputs, *results)), PROBE * inputs[0].itemsize)


def free_memory():
    """What one library keeps for later, another cannot have."""
    cupy().get_default_memory_pool().free_all_blocks()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()


def measure(engine, work, inputs, expected):
    """Seconds, or why there are none."""
    free_memory()
    try:
        call, wait = ENGINES[engine](work, inputs)
        is_right = agree(sampled(call()), expected, TIGHT, engine == PROJECT)
        return median_seconds(call, wait) if is_right else "wrong"
    except Exception as error:  # cupy.fuse, for one, refuses most of the cases
        if engine == PROJECT:
            traceback.print_exc()
        return type(error).__name__[:10]


def prepared(work, size):
    """The inputs, some of plain CuPy's results, and the bytes of all of both."""
    free_memory()
    inputs = tuple(map(cupy().asarray, work.make(cupy().random.default_rng(0), count_for(work, size))))
    result = cupy_engine(work, inputs)[0]()
    return inputs, sampled(result), sum(x.nbytes for x in (*inputs, *arrays_of(result)))


def report(options):
    engines, rate = options.engines.split(","), copy_rate()
    name = cupy().cuda.runtime.getDeviceProperties(device.current())["name"].decode()
    print(f"{name}, CuPy {cupy().__version__}; a copy moves {rate / 1e9:.0f} GB/s")
    print(f"{'microseconds':30}" + "".join(f"{column:>11}" for column in (*engines, "of copy")))
    over_plain, over_compilers, failures = [], [], 0
    chosen = [x for x in WORKLOADS.values() if not options.only or {x.name, x.family} & {*options.only.split(",")}]
    for work, size in itertools.product(chosen, options.sizes.split(",")):
        label = f"{work.name} {size} MB"
        try:
            inputs, expected, moved = prepared(work, int(float(size) * 2**20))
        except MemoryError:
            print(f"{label:30}does not fit the device", flush=True)
            continue
        cells = {engine: measure(engine, work, inputs, expected) for engine in engines}
        line = "".join(f"{cell:>11}" if isinstance(cell, str) else f"{cell * 1e6:11.1f}" for cell in cells.values())
        failures += isinstance(cells.get(PROJECT), str)
        seconds = {engine: cell for engine, cell in cells.items() if not isinstance(cell, str)}
        if ours := seconds.pop(PROJECT, None):
            line += f"{moved / ours / rate:11.0%}"
            over_plain += [seconds.pop(PLAIN) / ours] if PLAIN in seconds else []
            over_compilers += [min(seconds.values()) / ours] if seconds else []
        print(f"{label:30}{line}", flush=True)
        del inputs
    for rival, ratios in (("plain CuPy", over_plain), ("the best compiler of each case", over_compilers)):
        if ratios:
            print(f"geometric mean over {rival}: {statistics.geometric_mean(ratios):.2f}x, {len(ratios)} cases")
    if failures:
        sys.exit(f"{PROJECT} failed in {failures} cases: the means above do not count")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--engines", default=",".join(ENGINES))
    parser.add_argument("--sizes", default="1,256,4096")
    parser.add_argument("--only")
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
