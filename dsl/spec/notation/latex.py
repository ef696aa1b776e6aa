"""Programs as LaTeX, through SymPy, in the order in which they were written."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import sympy
from sympy.core.function import AppliedUndef
from sympy.printing.latex import LatexPrinter, greek_letters_set, tex_greek_dictionary
from sympy.printing.precedence import PRECEDENCE, precedence

from ..interpreter import interpret
from ..program import SpecProgram, body_of, leaves, pack
from .sympy_export import to_sympy

MOST_TERMS = 200  # a longer formula is no easier to read than text

_BIG_OPERATORS = {"sum": r"\sum", "prod": r"\prod", "max": r"\max", "min": r"\min"}
_SPECIAL = {
    **{letter: f"\\{letter}" for letter in "#%&_{}"},
    "$": "\N{FULLWIDTH DOLLAR SIGN}",  # not every Markdown reader knows \$
    "[": r"\lbrack ",
    "]": r"\rbrack ",
    "\\": r"\backslash ",
    "^": r"\wedge ",
    "~": r"\sim ",
    "<": r"\lt ",
    ">": r"\gt ",
    "`": "'",
    ":": "{:}",
    "=": "{=}",
    "-": "{-}",
}


def typeset(program: SpecProgram) -> str | None:
    """None if the formula is too long or too deep, or has a step that SymPy refuses."""
    try:
        is_short = _length(interpret(program, [_Length(1)] * len(program.arguments), _measured)) <= MOST_TERMS
        return _equations(to_sympy(program, evaluate=False)) if is_short else None
    except (TypeError, ValueError, RecursionError):  # NumPy orders complex numbers, compares with NaN and so on
        return None


@dataclass(frozen=True)
class _Length:
    """Of a value's formula, in which a shared part is written out at each use."""

    terms: int


def _length(value: Any) -> int:
    return sum(leaves(pack(value, lambda leaf: leaf.terms if isinstance(leaf, _Length) else 1)))


def _measured(function: Any, /, *operands: Any, **options: Any) -> _Length:
    body = body_of(function)
    terms = _length(interpret(body, operands, _measured)) if body else 1 + _length((operands, options))
    if terms > MOST_TERMS:  # stopping here matters, since specs that call specs can take exponentially many steps
        raise ValueError("the formula is too long to typeset")
    return _Length(terms)


def _equations(outputs: Any) -> str:
    printer = _Printer({"order": "none", "ln_notation": True, "inv_trig_style": "full"})
    if not isinstance(outputs, dict | tuple):
        return str(printer.doprint(outputs))
    titled = outputs if isinstance(outputs, dict) else {f"result {k}": value for k, value in enumerate(outputs)}
    lines = [rf"\mathrm{{{_escaped(str(key))}}} &= {printer.doprint(value)}" for key, value in titled.items()]
    return r"\begin{aligned}" + r" \\[4pt] ".join(lines) + r"\end{aligned}"


def _escaped(text: str) -> str:
    return "".join(r"\ " if letter.isspace() else _SPECIAL.get(letter, letter) for letter in text)


def _name(word: str) -> str:
    if word in greek_letters_set:
        return str(tex_greek_dictionary.get(word, f"\\{word}"))
    return word if len(word) == 1 or word.isdigit() else rf"\mathit{{{_escaped(word)}}}"


class _Fraction(NamedTuple):
    is_negative: bool
    above: list[Any]
    below: list[Any]


def _as_fraction(term: Any) -> _Fraction:
    """SymPy holds a sign as a factor of -1, and a divisor as a power of -1."""
    is_negative, above, below = False, [], []
    pending = [term]
    while pending:
        factor = pending.pop()
        if factor.is_Mul:
            pending += reversed(factor.args)
        elif factor.is_Pow and factor.exp is sympy.S.NegativeOne:
            below.append(factor.base)
        elif factor.is_Number and factor.is_extended_negative:
            is_negative = not is_negative
            above += [] if factor is sympy.S.NegativeOne else [abs(factor)]
        else:
            above.append(factor)
    return _Fraction(is_negative, above, below)


class _Printer(LatexPrinter):  # type: ignore[misc]
    """SymPy's printer expects simplified formulas. It would write `2 * x * 3` as 2x3, and `-x / y` as (-1)x / y."""

    def _print_Add(self, expr: Any, order: Any = None) -> str:
        first, *others = expr.args
        text = str(self._print(first))
        for term in others:
            fraction = _as_fraction(term)
            text += f" {'-' if fraction.is_negative else '+'} {self._magnitude(fraction)}"
        return text

    def _print_Mul(self, expr: Any) -> str:
        fraction = _as_fraction(expr)
        return "-" * fraction.is_negative + self._magnitude(fraction)

    def _print_Pow(self, expr: Any) -> str:
        if expr.exp is sympy.S.NegativeOne:
            return self._print_Mul(expr)
        if expr.exp is sympy.S.Half:
            return rf"\sqrt{{{self._print(expr.base)}}}"
        return f"{{{self._enclosed(expr.base, PRECEDENCE['Func'])}}}^{{{self._print(expr.exp)}}}"

    def _magnitude(self, fraction: _Fraction) -> str:
        if not fraction.below:
            return self._product(fraction.above)
        above, below = (self._print(part[0]) if len(part) == 1 else self._product(part) for part in fraction[1:])
        return rf"\frac{{{above}}}{{{below}}}"

    def _product(self, factors: list[Any]) -> str:
        texts = [self._enclosed(factor, PRECEDENCE["Mul"]) for factor in factors]
        if len(factors) > 1 and factors[0].is_Number and not texts[1].lstrip("{")[0].isdigit():
            texts[:2] = [rf"{texts[0]}\,{texts[1]}"]
        return r" \cdot ".join(texts) or "1"

    def _enclosed(self, expr: Any, level: int) -> str:
        is_open = isinstance(expr, sympy.Piecewise) or self._precedence(expr) < level
        return rf"\left({self._print(expr)}\right)" if is_open else str(self._print(expr))

    def _precedence(self, expr: Any) -> int:
        if isinstance(expr, AppliedUndef) and expr.name in (*_BIG_OPERATORS, "matmul"):
            return int(PRECEDENCE["Mul"]) - (expr.name in _BIG_OPERATORS)
        return int(PRECEDENCE["Pow"] if isinstance(expr, sympy.exp) else precedence(expr))

    def _print_Mod(self, expr: Any) -> str:
        return self._step("mod", list(expr.args))

    def _print_Function(self, expr: Any) -> str:
        is_step = isinstance(expr, AppliedUndef)
        return self._step(expr.name, list(expr.args)) if is_step else str(super()._print_Function(expr))

    def _step(self, name: str, operands: list[Any]) -> str:
        """An array operation, for which SymPy has no function of its own."""
        if name in _BIG_OPERATORS and operands:
            axes = ", ".join(self._print(x) for x in operands[1:] if not str(x).startswith("keepdims"))
            return rf"{_BIG_OPERATORS[name]}_{{{axes}}} {self._enclosed(operands[0], PRECEDENCE['Mul'])}"
        if name == "matmul" and len(operands) == 2:
            left, right = (self._enclosed(operand, PRECEDENCE["Pow"]) for operand in operands)
            return rf"{left} \mathbin{{@}} {right}"
        if name in ("T", "getitem") and operands:
            array = self._enclosed(operands[0], PRECEDENCE["Func"])
            index = [item for key in operands[1:] for item in (key if isinstance(key, sympy.Tuple) else [key])]
            return rf"{{{array}}}^{{\mathsf{{T}}}}" if name == "T" else f"{array}[{self._list(index)}]"
        return rf"\operatorname{{{_escaped(name)}}}\left({self._list(operands)}\right)"

    def _list(self, items: list[Any]) -> str:
        return ", ".join(map(self._print, items))

    def _print_Symbol(self, symbol: Any, style: str = "plain") -> str:
        """SymPy's own finds accents in names, so that `imag` is |i|."""
        if not symbol.name.isidentifier():  # a setting, such as axis=1
            return rf"\mathrm{{{_escaped(symbol.name)}}}"
        parts = re.fullmatch(r"([^\W\d_]+)(?:(\d+)|_([^\W\d_]\w*))?", symbol.name)
        stem, subscript = (parts[1], parts[2] or parts[3]) if parts else (symbol.name, None)
        return _name(stem) + (f"_{{{_name(subscript)}}}" if subscript else "")

    def _print_Float(self, number: Any) -> str:
        digits, _, exponent = repr(float(number)).partition("e")
        return rf"\left({digits} \times 10^{{{int(exponent)}}}\right)" if exponent else digits
