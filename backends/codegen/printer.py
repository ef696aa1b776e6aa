"""Spells a statement tree as C. Every decision has been made by now."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ...kernels.ir.graph import DType
from ...kernels.ir.statements import (
    Apply,
    Assign,
    Break,
    For,
    If,
    Integer,
    KernelFunction,
    Let,
    Multiply,
    Pointer,
    Primitive,
    Stash,
    Statement,
    Value,
    Vectors,
)
from ...kernels.ir.target import PRODUCT_ROWS, Target
from ..hashing import digest
from ..plan import Code
from .c_ops import element_name, prelude, spell, type_name

SIGNATURE = "void {}(char *const *buffers, const i64 *parameters, i64 task, char *scratch)"


class Printer:
    """For one function. Another dialect overrides what it spells differently."""

    index = "i64"  # the type of positions and strides

    def __init__(self, function: KernelFunction, target: Target) -> None:
        self.function, self.lanes, self.target = function, function.lanes, target
        self.uses: set[tuple[str, tuple[DType, ...], DType, int]] = set()
        self.products: set[str] = set()
        self.shared: dict[str, Code] = {}

    def code(self) -> Code:
        lines = list(self.block(self.function.body))
        if any(name == "stream" for name, *_ in self.uses):
            lines.append("    stream_fence();")
        body = "\n".join(lines)
        name = "kernel_" + digest(self.opening("").encode(), body.encode())[:16]
        function = f"{self.opening(name)}\n{body}\n}}\n"
        return Code(name, (*self.headers(), *sorted(self.products)), function, tuple(self.shared.items()))

    def opening(self, name: str) -> str:
        return f"{SIGNATURE.format(name)}\n{{"

    def headers(self) -> tuple[str, ...]:
        return prelude(self.uses)

    def block(self, statements: Iterable[Statement]) -> Iterator[str]:
        return (f"    {line}" for statement in statements for line in self.lines(statement))

    def lines(self, statement: Statement) -> Iterator[str]:
        match statement:
            case Let(name, dtype, value, mutable):
                yield f"{'' if mutable else 'const '}{type_name(dtype, self.lanes)} {name} = {self.value(value)};"
            case Assign(name, value):
                yield f"{name} = {self.value(value)};"
            case Integer(name, value):
                yield f"const {self.index if isinstance(value, str) else 'i64'} {name} = {self.value(value)};"
            case Pointer(name, dtype, base, offset, mutable):
                pointer = f"{'' if mutable else 'const '}{element_name(dtype)} *"
                yield f"{pointer}{name} = ({pointer}){base} + {offset};"
            case Vectors(name, dtype, length):
                yield f"{type_name(dtype, self.lanes)} {name}[{length}];"
            case Stash(name, dtype, address):
                yield f"{type_name(dtype, self.lanes)} *{name} = (void *)({address});"
            case For(name, start, stop, step, body):
                yield f"for ({self.index} {name} = {start}; {name} < {stop}; {name} += {step}) {{"
                yield from self.block(body)
                yield "}"
            case If(condition, body):
                yield f"if ({self.value(condition)}) {{"
                yield from self.block(body)
                yield "}"
            case Break():
                yield "break;"
            case Primitive():
                yield f"{self.value(statement)};"
            case Multiply(dtype, args):
                yield f"{self.product(dtype)}({', '.join(args)});"

    def value(self, value: Value) -> str:
        match value:
            case Apply(op, dtypes, dtype, args):
                self.uses.add((op, dtypes, dtype, self.lanes))
                return spell(op, dtypes, dtype, self.lanes, args)
            case Primitive(name, dtype, args):
                self.uses.add((name, (), dtype, self.lanes))
                return f"{name}_{type_name(dtype, self.lanes)}({', '.join(args)})"
        return value

    def product(self, dtype: DType) -> str:
        """A product always fills the machine's vectors, whatever else the kernel holds."""
        lanes = self.target.lanes(dtype.itemsize)
        uses = {("fma", (dtype,) * 3, dtype, lanes), ("load_tile", (), dtype, lanes)}
        vectors = self.target.panel_width(dtype) // lanes
        defines = {"TYPE": element_name(dtype), "W": lanes, "ROWS": PRODUCT_ROWS, "VECTORS": vectors}
        block = "".join(f"#define {name} {value}\n" for name, value in defines.items()) + '#include "cpu/product.h"'
        name = f"product_{type_name(dtype, lanes)}"
        self.uses |= uses
        self.products.add(block)
        self.shared[name] = Code(
            f"find_{name}", (*prelude(uses), block), f"void *find_{name}(void) {{ return {name}; }}\n"
        )
        return name
