"""Recorded programs as text that reads like the Python they came from."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from .program import Literal, Operation, Program, Ref, Term

LONGEST = 400  # characters: an expression with shared parts can be exponentially longer than its record

_PREFIX = {operator.neg: "-", operator.pos: "+", operator.invert: "~"}
_INFIX: dict[Any, str] = {
    operator.add: "+", operator.sub: "-", operator.mul: "*", operator.truediv: "/", operator.floordiv: "//",
    operator.mod: "%", operator.pow: "**", operator.matmul: "@", operator.lshift: "<<", operator.rshift: ">>",
    operator.and_: "&", operator.or_: "|", operator.xor: "^", operator.eq: "==", operator.ne: "!=",
    operator.lt: "<", operator.le: "<=", operator.gt: ">", operator.ge: ">=",
}  # fmt: skip


def spell(program: Program) -> str:
    speller = _Speller([argument.name for argument in program.arguments])
    for step in program.steps:
        speller.add(step)
    return speller.term(program.outputs)


class _Speller:
    def __init__(self, names: list[str]) -> None:
        self.texts = names
        self.compound: set[Term] = set()  # the values that need brackets as an operand

    def add(self, step: Operation) -> None:
        if step.function in _INFIX or step.function in _PREFIX:
            self.compound.add(Ref(len(self.texts)))
        text = self._call(step)
        self.texts.append(text if len(text) <= LONGEST else f"{text[: LONGEST // 2]} … {text[-LONGEST // 4 :]}")

    def _call(self, step: Operation) -> str:
        function, operands = step.function, step.args.items
        if function in _INFIX:
            return f" {_INFIX[function]} ".join(map(self._operand, operands))
        if function in _PREFIX:
            return _PREFIX[function] + self._operand(operands[0])
        if function is getattr:
            return f"{self._operand(operands[0])}.{operands[1].value}"
        if function is operator.getitem:
            key = self.term(operands[1])
            return f"{self._operand(operands[0])}[{key[1:-1] if getattr(operands[1], 'kind', None) is tuple else key}]"
        name = getattr(function, "__name__", "spec")
        if function is operator.call:
            name, operands = self.term(operands[0]), operands[1:]
        elif isinstance(owner := getattr(function, "__self__", None), np.ufunc):
            name = f"{owner.__name__}.{name}"
        keywords = [f"{key}={self.term(item)}" for key, item in zip(step.kwargs.keys, step.kwargs.items, strict=True)]
        return f"{name}({', '.join([*map(self.term, operands), *keywords])})"

    def _operand(self, term: Term) -> str:
        text = self.term(term)
        return f"({text})" if term in self.compound or text.startswith("-") else text

    def term(self, term: Term) -> str:
        if isinstance(term, Ref):
            return self.texts[term.number]
        if isinstance(term, Literal):
            return _constant(term.value)
        items = [self.term(item) for item in term.items]
        if term.kind is slice:
            return ":".join("" if item == "None" else item for item in items).removesuffix(":")
        if term.kind is dict:
            return "{" + ", ".join(f"{key!r}: {item}" for key, item in zip(term.keys, items, strict=True)) + "}"
        return f"[{', '.join(items)}]" if term.kind is list else f"({', '.join(items)}{',' * (len(items) == 1)})"


def _constant(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"<{value.dtype} array of shape {value.shape}>" if value.ndim else repr(value[()])
    return value.__name__ if isinstance(value, type | np.ufunc) else "..." if value is ... else repr(value)
