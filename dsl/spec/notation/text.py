"""Recorded programs as text that reads like the Python they came from."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..interpreter import interpret, name_of
from ..program import SpecProgram, body_of

LONGEST = 400  # characters: an expression with shared parts can be exponentially longer than its record

_PREFIX = {operator.neg: "-", operator.pos: "+", operator.invert: "~"}
_INFIX: dict[Any, str] = {
    operator.add: "+", operator.sub: "-", operator.mul: "*", operator.truediv: "/", operator.floordiv: "//",
    operator.mod: "%", operator.pow: "**", operator.matmul: "@", operator.lshift: "<<", operator.rshift: ">>",
    operator.and_: "&", operator.or_: "|", operator.xor: "^", operator.eq: "==", operator.ne: "!=",
    operator.lt: "<", operator.le: "<=", operator.gt: ">", operator.ge: ">=",
}  # fmt: skip


@dataclass(frozen=True)
class _Text:
    text: str
    is_compound: bool = False  # it needs brackets as an operand


def spell(program: SpecProgram) -> str:
    return _value(interpret(program, [_Text(argument.name) for argument in program.arguments], _step))


def _step(function: Any, /, *operands: Any, **options: Any) -> _Text:
    text = _call(function, operands, options)
    if len(text) > LONGEST:
        text = f"{text[: LONGEST // 2]} … {text[-LONGEST // 4 :]}"
    return _Text(text, function in _INFIX or function in _PREFIX)


def _call(function: Any, operands: tuple[Any, ...], options: dict[str, Any]) -> str:
    if function in _INFIX:
        return f" {_INFIX[function]} ".join(map(_operand, operands))
    if function in _PREFIX:
        return _PREFIX[function] + _operand(operands[0])
    if function is getattr:
        return f"{_operand(operands[0])}.{operands[1]}"
    if function is operator.getitem:
        key = _value(operands[1])
        return f"{_operand(operands[0])}[{key[1:-1] if type(operands[1]) is tuple else key}]"
    if function is operator.call:
        name, operands = _value(operands[0]), operands[1:]
    else:
        name = "spec" if body_of(function) else name_of(function)
    keywords = [f"{key}={_value(item)}" for key, item in options.items()]
    return f"{name}({', '.join([*map(_value, operands), *keywords])})"


def _operand(value: Any) -> str:
    text = _value(value)
    return f"({text})" if (isinstance(value, _Text) and value.is_compound) or text.startswith("-") else text


def _value(value: Any) -> str:
    match value:
        case _Text(text):
            return text
        case slice(start=start, stop=stop, step=step):
            return ":".join("" if bound is None else _value(bound) for bound in (start, stop, step)).removesuffix(":")
        case dict():
            return "{" + ", ".join(f"{key!r}: {_value(item)}" for key, item in value.items()) + "}"
        case list():
            return f"[{', '.join(map(_value, value))}]"
        case tuple():
            return f"({', '.join(map(_value, value))}{',' * (len(value) == 1)})"
    return _constant(value)


def _constant(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"<{value.dtype} array of shape {value.shape}>" if value.ndim else repr(value[()])
    return value.__name__ if isinstance(value, type | np.ufunc) else "..." if value is ... else repr(value)
