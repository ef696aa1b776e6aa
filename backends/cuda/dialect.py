"""Spells a statement tree as CUDA: a vector is one scalar in each thread of a team."""

from __future__ import annotations

from collections.abc import Iterator

from ...kernels.ir.graph import DType
from ...kernels.ir.statements import (
    Apply,
    Barrier,
    For,
    KernelFunction,
    Multiply,
    Pointer,
    Primitive,
    Stash,
    Statement,
    Value,
)
from ...kernels.ir.target import BLOCK_THREADS, GPU
from ..codegen.c_ops import F32, F64, element_name, prelude, type_name
from ..codegen.printer import Printer
from .grids import MOST_WORDS, Licence

# The primitives that stand in for the processor's. The headers of ops/ serve both.
HEADERS = {
    f"cpu/{name}.h": f"cuda/{name}.h" for name in ("lanes", "cast", "division", "float", "half", "math", "scatter")
}
HEADERS |= {f"cpu/{name}.h": "cuda/vector.h" for name in ("vector", "shuffle", "tile", "bool", "complex")}

# CUDA's own are within 2 ULP, and quicker than those of ops/. The rest have exact cases that CUDA does not promise.
OWN_FUNCTIONS = {name: name for name in ("exp", "log", "log1p", "sin", "cos", "tanh", "erf")}
OWN_FUNCTIONS |= {"arcsin": "asin", "arccos": "acos"}

_ATOMIC_KINDS = {"add": "iufc", "maximum": "iu", "minimum": "iu"}  # the rows that the device has an instruction for

_TEAM_OPENING = """\
extern "C" __global__ void __launch_bounds__({threads}, 1)
{name}(const Words<{count}> {passing}parameters, i64 tasks, i32 scratch_bytes)
{{
    if (task_number() >= tasks) return;
    const {index} task = task_number();
    char *const scratch = scratch_of_team(scratch_bytes);"""

_ELEMENT_OPENING = "INLINE void {name}(const Words<{count}> &parameters, {index} task)\n{{"


class CudaPrinter(Printer):
    def __init__(self, function: KernelFunction, is_elementwise: bool, licence: Licence) -> None:
        super().__init__(function, GPU)
        self.is_elementwise, self.licence = is_elementwise, licence
        self.index = "i32" if licence.is_narrow else "i64"

    def opening(self, name: str) -> str:
        count = len(self.function.parameters)
        passing = "&" if count > MOST_WORDS else ""  # the launch then passes the address of a copy on the device
        template = _ELEMENT_OPENING if self.is_elementwise else _TEAM_OPENING
        return template.format(threads=BLOCK_THREADS, name=name, count=count, passing=passing, index=self.index)

    def headers(self) -> tuple[str, ...]:
        blocks = prelude(self.uses, HEADERS)
        # First, since it uses as names some words that the vocabulary makes macros.
        needs_thrust = any("ops/complex_math.h" in block for block in blocks)
        return (*['#include "cuda/complex.h"'] * needs_thrust, *blocks)

    def lines(self, statement: Statement) -> Iterator[str]:
        match statement:
            case Barrier():
                yield f"sync_lanes<{self.lanes}>();"
            case Pointer(name, dtype, base, offset, False) if self.licence.reads_only and base != "scratch":
                pointer = f"const {element_name(dtype)} *"
                yield f"{pointer}__restrict__ {name} = ({pointer}){base} + {offset};"
            case Stash(name, dtype, address, pitch):
                yield f"const Stash<{type_name(dtype, self.lanes)}, {self.lanes}, {pitch}> {name}({address});"
            case Multiply(dtype, args):
                yield f"{self.product(dtype)}(scratch, {', '.join(args)});"
            case Primitive(name, dtype, args) if name.startswith("scatter_"):
                yield self.scatter(name.removeprefix("scatter_"), dtype, *args)
            case For(unroll=unroll) if unroll:
                yield f"#pragma unroll {unroll}"
                yield from super().lines(statement)
            case _:
                yield from super().lines(statement)

    def value(self, value: Value) -> str:
        if isinstance(value, Apply) and value.op in OWN_FUNCTIONS and value.dtype in (F32, F64):
            return f"{OWN_FUNCTIONS[value.op]}{'f' * (value.dtype == F32)}({value.args[0]})"
        if not isinstance(value, str | Apply):  # one header has all the primitives of a type
            self.uses.add(("load", (), value.dtype, self.lanes))
        return super().value(value)

    def scatter(self, op: str, dtype: DType, address: str, offsets: str, value: str, mask: str) -> str:
        op, vector = "copy" if op == "pack" else op, type_name(dtype, self.lanes)
        self.uses |= {("scatter_copy", (), dtype, self.lanes), ("load", (), dtype, self.lanes)}
        if op == "copy" or (dtype.kind in _ATOMIC_KINDS.get(op, "") and dtype.itemsize >= 4):
            return f"scatter_{op}_{vector}({address}, {offsets}, {value}, {mask});"
        new = self.value(Apply(op, (dtype, dtype), dtype, ("old", value)))
        return f"scatter_with_{vector}({address}, {offsets}, {mask}, [=]({vector} old) {{ return {new}; }});"

    def product(self, dtype: DType) -> str:
        self.uses |= {("fma", (dtype,) * 3, dtype, self.lanes), ("load", (), dtype, self.lanes)}
        self.products.add(f'#define TYPE {element_name(dtype)}\n#define W {self.lanes}\n#include "cuda/product.h"')
        return f"product_{type_name(dtype, self.lanes)}"
