"""The steps of a plan that CuPy's libraries make: large products, and the calls of kernels/ir/library.py."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from ...kernels.fuse.placement import Launch
from ...kernels.ir.graph import DType
from ...kernels.ir.lengths import example, substituted
from ...kernels.ir.library import FUNCTIONS, is_library_call
from ...kernels.ir.nest import Access
from ..plan import Code, CupyCall, Kernel, Strided
from . import device
from .device import DeviceArray

# By row: what makes its results, from CuPy's module `linalg` and the operands.
_LINALG: dict[str, Callable[..., Any]] = {
    "solve": lambda linalg, a, b: linalg.solve(a, b),
    "inv": lambda linalg, a: linalg.inv(a),
    "det": lambda linalg, a: linalg.det(a),
    "slogdet": lambda linalg, a: linalg.slogdet(a),
    "cholesky_lo": lambda linalg, a: linalg.cholesky(a),
    "cholesky_up": lambda linalg, a: linalg.cholesky(a.swapaxes(-1, -2)).swapaxes(-1, -2),
    "eigh_lo": lambda linalg, a: linalg.eigh(a, "L"),
    "eigh_up": lambda linalg, a: linalg.eigh(a, "U"),
    "eigvalsh_lo": lambda linalg, a: linalg.eigvalsh(a, "L"),
    "eigvalsh_up": lambda linalg, a: linalg.eigvalsh(a, "U"),
    "svd": lambda linalg, a: linalg.svd(a, compute_uv=False),
    "svd_s": lambda linalg, a: linalg.svd(a, full_matrices=False),
    "svd_f": lambda linalg, a: linalg.svd(a, full_matrices=True),
}

# By row: the transform with no scaling, from CuPy's module `fft`, the operand and the result's length.
_FOURIER: dict[str, Callable[..., Any]] = {
    "fft": lambda fft, a, k: fft.fft(a, k),
    "ifft": lambda fft, a, k: fft.ifft(a, k, norm="forward"),
    "rfft_n_even": lambda fft, a, k: fft.rfft(a, 2 * k - 2),
    "rfft_n_odd": lambda fft, a, k: fft.rfft(a, 2 * k - 1),
    "irfft": lambda fft, a, k: fft.irfft(a, k, norm="forward"),
}


def cupy_kernel(step: Launch, numbers: Mapping[int, int], offsets: Mapping[int, int]) -> Kernel:
    """For a nest that is a library call, or a bare product. `numbers` and `offsets` say where its buffers are."""
    nest = step.nest

    def strided(place: Access, dtype: DType, loops: list[int], shape: list[int]) -> Strided:
        offset = place.offset * dtype.itemsize + offsets.get(place.buffer, 0)
        strides = tuple(place.strides[loop] * dtype.itemsize for loop in loops)
        return Strided(numbers.get(place.buffer, place.buffer), offset, dtype, tuple(shape), strides)

    if is_library_call(nest):
        *terms, flag, call = nest.terms
        stack = range(len(nest.extents) - sum(len(term.loops) for term in terms))
        loops = [*([*stack, *term.loops] for term in terms), []]
        pairs = zip((*terms, flag), loops, strict=True)
        arrays = [strided(term.accesses[0], term.dtype, own, [nest.extents[k] for k in own]) for term, own in pairs]
        name, comment = call.op, f"CuPy's {call.op}"
        schedule = f"{comment}: {substituted(arrays[0].shape, example)}"
    else:
        product, _, store = nest.terms
        rows, columns, depth = product.loops
        batch = [loop for loop in range(len(nest.extents)) if loop not in product.loops]

        def matrices(place: Access, *own: int) -> Strided:
            stack = [nest.extents[loop] if place.strides[loop] else 1 for loop in batch]
            return strided(place, product.dtype, [*batch, *own], stack + [nest.extents[loop] for loop in own])

        left, right = matrices(product.accesses[0], rows, depth), matrices(product.accesses[1], depth, columns)
        arrays = [left, right, matrices(store.accesses[0], rows, columns)]
        name, comment = "matmul", "cupy.matmul(left, right, out=out)"
        schedule = "cuBLAS: {} @ {}".format(*substituted((left.shape, right.shape), example))
    code = Code(f"cupy_{name}", (), f"// {comment}\n")
    return Kernel(code, (), 1, True, 0, schedule, step.reason, step.nodes, CupyCall(name, tuple(arrays)))


def function_of(call: CupyCall) -> Callable[..., None]:
    """It takes the call's arrays, and fills in those that are results."""
    return device.matmul if call.function == "matmul" else partial(_call, call.function)


def _call(name: str, *arrays: DeviceArray) -> None:
    function, cupy = FUNCTIONS[name], device.library()
    operands, (*results, has_failed) = arrays[: function.arity], arrays[function.arity :]
    if function.module == "sort":  # CuPy's are all stable
        results[0][...] = getattr(cupy, name.removeprefix("stable_"))(*operands)
    elif function.module == "fft":
        unscaled = _FOURIER[name](cupy.fft, operands[0], results[0].shape[-1])
        cupy.multiply(unscaled, operands[1][..., None], out=results[0])
    else:
        try:
            with device.checking_linalg(function.can_fail):
                made = _LINALG[name](cupy.linalg, *operands)
        except np.linalg.LinAlgError:
            has_failed[...] = True
            return
        for result, value in zip(results, made if isinstance(made, tuple) else [made], strict=True):
            result[...] = value
