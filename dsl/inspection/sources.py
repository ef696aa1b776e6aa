"""The text of a function, where there is any, and the other functions that are written inside it."""

from __future__ import annotations

import inspect
import linecache
import os
from collections.abc import Iterator
from functools import partial
from textwrap import dedent
from types import CodeType, FunctionType
from typing import Any


def codes_in(code: CodeType) -> Iterator[CodeType]:
    """The code itself, and its lambdas, comprehensions and inner functions."""
    yield code
    for constant in code.co_consts:
        if type(constant) is CodeType:
            yield from codes_in(constant)


def text_of(code: CodeType) -> dict[int, str]:
    """By line number. It is empty if there is no source, or if the file no longer has the function there."""
    ends = (end for each in codes_in(code) for _, end, _, _ in each.co_positions() if end)
    first, last = code.co_firstlineno, max(ends, default=code.co_firstlineno)
    lines = linecache.getlines(code.co_filename)[first - 1 : last]
    word = "lambda" if code.co_name == "<lambda>" else "for" if code.co_name.startswith("<") else f"def {code.co_name}"
    if len(lines) <= last - first or not any(word in " ".join(line.split()) for line in lines):
        return {}
    texts = dedent("".join(line.rstrip().expandtabs(4) + "\n" for line in lines)).split("\n")
    return dict(zip(range(first, last + 1), texts, strict=False))


def title_of(code: CodeType) -> str:
    """A notebook cell's file name means nothing to its author, so it is left out."""
    folder, file = os.path.split(code.co_filename)
    is_cell = file.startswith("<") or os.path.basename(folder).startswith("ipykernel_")
    return short_name(code.co_qualname) + f", in {file}" * (not is_cell)


def short_name(qualified: str) -> str:
    return qualified.rpartition("<locals>.")[2]


def name_of(function: Any) -> str:
    if transform := getattr(function, "_transform", None):
        return f"The transform of {name_of(function._function or transform.code)}"
    function = function.func if type(function) is partial else function
    name = getattr(function, "__qualname__", None) or getattr(code_of(function), "co_qualname", None)
    return short_name(name) if name else "The spec" if hasattr(function, "program") else "The function"


def code_of(function: Any) -> CodeType | None:
    """That of the function which the user wrote."""
    while True:
        if transform := getattr(function, "_transform", None):
            function = function._function or transform.code
        elif hasattr(function, "_family"):
            function = function._original
        elif type(function) is partial:
            function = function.func
        elif inspect.ismethod(function):
            function = function.__func__
        else:
            function = function.__code__ if type(function) is FunctionType else function
            return function if type(function) is CodeType else None
