"""The text of one C function of a routine, as it is written: its lines, its variables, and the values of scalars."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ...kernels.ir.graph import INDEX, Constant, DType, LengthValue, Map, Node
from ...kernels.ir.lengths import Atom, Integer, terms_of
from ...kernels.ir.target import Target
from ...kernels.loops.lanes import part_size
from ...kernels.loops.routine import ForeignCall, Label, Memory, Read, Variable, variable_of
from .c_ops import Use, element_name, spell, type_name
from .scalar_ops import literal, spell_scalar, variable_type

_ON_LENGTHS = {
    "minimum": "least",
    "maximum": "greatest",
    "floor_divide": "floor_divide_i64",
    "remainder": "remainder_i64",
}


def _whole_number(k: int) -> str:
    """C has no literal beyond 63 bits. gcc would cut one short, and clang refuse it."""
    if k >= 2**63:
        return f"({_whole_number(k >> 62)} * ((__int128)1 << 62) + {_whole_number(k % 2**62)})"
    return f"{k}{'ll' * (k >= 2**31)}"


class Names:
    """What the functions of one routine share. Names go by first use, so that equal routines have equal text."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.uses: set[Use] = set()
        self.functions: list[str] = []
        self._names: dict[Any, str] = {}
        self._counts: Counter[str] = Counter()

    def __call__(self, thing: Any, stem: str = "") -> str:
        if thing not in self._names:
            self._names[thing] = self.new(stem or {Label: "label", Memory: "array"}.get(type(thing), "v"))
        return self._names[thing]

    def new(self, stem: str) -> str:
        self._counts[stem] += 1
        return f"{stem}_{self._counts[stem]}"

    def primitive(self, name: str, dtype: DType, width: int, *arguments: str) -> str:
        self.uses.add((name, (), dtype, width))
        return f"{name}_{type_name(dtype, width)}({', '.join(arguments)})"

    def applied(self, node: Map, width: int, operands: Sequence[str]) -> str:
        dtypes = tuple(operand.dtype for operand in node.operands)
        self.uses.add((node.op, dtypes, node.dtype, width))
        return spell(node.op, dtypes, node.dtype, width, operands)


def declaration(variable: Variable, qualifier: str = "") -> str:
    """All but the name."""
    return (
        f"{element_name(variable.dtype)} *{qualifier}"
        if type(variable) is Memory
        else f"{variable_type(variable.dtype)} "
    )


def member(node: Node) -> str:
    """Of `nf_word`."""
    return "pointer" if type(node) is Memory else element_name(node.dtype)


class FunctionText:
    def __init__(self, names: Names) -> None:
        self.names = names
        self.lines: list[str] = []
        self.locals: dict[Variable, None] = {}
        self.depth = 1
        self.range_checks: set[Node] = set()

    def emit(self, *lines: str) -> None:
        self.lines += ["    " * self.depth + line for line in lines]

    @contextmanager
    def braces(self, opening: str = "") -> Iterator[None]:
        self.emit(f"{opening} {{".lstrip())
        self.depth += 1
        yield
        self.depth -= 1
        self.emit("}")

    def name(self, variable: Variable, stem: str = "") -> str:
        self.locals[variable] = None
        return self.names(variable, stem)

    def length(self, n: Integer) -> str:
        """A sum of products, with no brackets around it."""
        text = ""
        for monomial, k in sorted(terms_of(n).items(), key=lambda term: [-atom.age for atom in term[0]] or [1 << 62]):
            size = [_whole_number(abs(k))] * (abs(k) != 1 or not monomial)
            text += f" {'-' if k < 0 else '+'} {' * '.join([*size, *map(self.atom, monomial)])}"
        return text[3:] if text[1] == "+" else f"-{text[3:]}"

    def atom(self, atom: Atom) -> str:
        if atom.op is None:
            return self.name(variable_of(atom))
        return f"{_ON_LENGTHS[atom.op]}({', '.join(map(self.length, atom.operands))})"

    def element(self, element: Read) -> str:
        return f"{self.name(element.memory)}[{self.length(element.offset)}]"

    def leaf(self, node: Node) -> str:
        """An expression that may stand as any operand."""
        if isinstance(node, Variable):
            return self.name(node)
        if type(node) is Constant:
            return literal(node)
        if type(node) is LengthValue:
            return f"({text})" if " " in (text := self.length(node.length)) or text[0] == "-" else text
        self.assign(variable := Variable(node.dtype), node)
        return self.name(variable)

    def assign(self, target: Variable, node: Node) -> None:
        name = self.name(target)
        if type(node) is Map and node.op == "where" and node.operands[0] in self.range_checks and node.dtype == INDEX:
            # A negative index is rare, and a selection would delay each load that follows from another.
            is_negative, wrapped, index = map(self.leaf, node.operands)
            return self.emit(
                f"if (UNLIKELY({is_negative})) {{ STAYS_A_BRANCH; {name} = {wrapped}; }} else {name} = {index};"
            )
        if type(node) is Map and node.op == "greater_equal" and node.operands[0].dtype == np.uint64:
            self.range_checks.add(target)
        self.emit(f"{name} = {'0' if type(target) is Memory and type(node) is Constant else self.value(node)};")

    def value(self, node: Node) -> str:
        if type(node) is Read:
            return self.element(node)
        if type(node) is LengthValue:
            return self.length(node.length)
        if not node.operands:
            return self.leaf(node)
        operands = list(map(self.leaf, node.operands))
        if type(node) is ForeignCall:
            types = ", ".join(variable_type(operand.dtype) for operand in node.operands[1:])
            return f"(({variable_type(node.dtype)} (*)({types})){operands[0]})({', '.join(operands[1:])})"
        assert type(node) is Map
        dtypes = [operand.dtype for operand in node.operands]
        return spell_scalar(node.op, dtypes, node.dtype, operands) or self._in_one_lane(node, operands)

    def _in_one_lane(self, node: Map, operands: list[str]) -> str:
        width = self.names.target.lanes(max(part_size(each.dtype) for each in (node, *node.operands)))
        width = min(width, self.names.target.lanes(4))  # narrow types are widened on the way
        vectors = [
            self.vector(each.dtype, width, self.splat(each.dtype, width, text))
            for each, text in zip(node.operands, operands, strict=True)
        ]
        return self.first_lane(node.dtype, width, self.names.applied(node, width, vectors))

    def vector(self, dtype: DType, width: int, value: str) -> str:
        self.emit(f"const {type_name(dtype, width)} {(name := self.names.new('t'))} = {value};")
        return name

    def splat(self, dtype: DType, width: int, scalar: str) -> str:
        if dtype.kind == "c":
            return self.names.primitive("load_one", dtype, width, f"({element_name(dtype)}[]){{{scalar}}}")
        return self.names.primitive("splat", dtype, width, scalar)

    def first_lane(self, dtype: DType, width: int, vector: str) -> str:
        if dtype.kind != "c":
            return self.names.primitive("first_lane", dtype, width, vector)
        name = self.name(Variable(dtype))
        self.emit(self.names.primitive("store_one", dtype, width, f"&{name}", vector) + ";")
        return name
