"""Expressions and specs as Markdown: typeset mathematics, and a table of the arguments."""

from __future__ import annotations

import re
from importlib.util import find_spec

from ..program import Argument, SpecProgram
from .text import spell

MOST_ROWS = 30


def bundle(program: SpecProgram) -> dict[str, str]:
    """The program in each format that it has besides plain text, by media type."""
    latex = None
    if find_spec("sympy"):
        from .latex import typeset

        latex = typeset(program)
    if latex is None:
        return {"text/markdown": f"<code>{_escaped(spell(program))}</code>\n\n{_table(program.arguments)}"}
    formula = rf"$\displaystyle {latex}$"
    return {"text/markdown": f"{formula}\n\n{_table(program.arguments)}", "text/latex": formula}


def _table(arguments: tuple[Argument, ...]) -> str:
    rows = [_row(argument) for argument in arguments[:MOST_ROWS]]
    if len(arguments) > MOST_ROWS:
        rows.append(f"| | and {len(arguments) - MOST_ROWS:,} more | | |")
    return "\n".join(["| | argument | dtype | shape |", "|-:|:-|:-|:-|", *rows]) if rows else ""


def _row(argument: Argument) -> str:
    lengths = ["any" if length is None else str(length) for length in argument.shape or ()]
    shape = "any" if argument.shape is None else " × ".join(lengths) or "scalar"
    dtype = "any" if argument.dtype is None else str(argument.dtype)
    return f"| {argument.index} | **{_escaped(argument.name)}** | {_escaped(dtype)} | {_escaped(shape)} |"


def _escaped(text: str) -> str:
    """Character references mean nothing to Markdown or HTML. MathJax reads them decoded, so it gets no delimiters."""
    inert = text.replace("$", "\N{FULLWIDTH DOLLAR SIGN}").replace("\\", "\N{FULLWIDTH REVERSE SOLIDUS}")
    return re.sub(r"[!-/:-@\[-`{-~\x00-\x1f]", lambda found: f"&#{ord(found[0])};", inert)
