"""The function behind a callable, its text where there is any, and the other functions that are written inside it."""

from __future__ import annotations

import linecache
import os
from collections.abc import Callable, Iterator
from functools import partial
from textwrap import dedent
from types import CodeType, FunctionType, MethodType
from typing import Any

from ..python import Jit
from ..python.sites import Site


def unbound(function: Any, args: tuple[Any, ...] = (), kwargs: Any = ()) -> tuple[Callable[..., Any], Any, Any]:
    """The same call, with all that a method, a partial or a callable object holds among the arguments."""
    while True:
        if type(function) is MethodType:
            function, args = function.__func__, (function.__self__, *args)
        elif type(function) is partial and not any(type(x).__name__ == "_PlaceholderType" for x in function.args):
            function, args, kwargs = function.func, (*function.args, *args), function.keywords | dict(kwargs)
        elif not isinstance(function, Site | type) and isinstance(type(function).__call__, FunctionType | Jit):
            function, args = type(function).__call__, (function, *args)
        else:
            return function, args, dict(kwargs)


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


def _transformed(site: Any) -> Any:
    """A lambda is known by its code alone, and a pullback is only a graph."""
    return site._function or getattr(site._transform, "code", None)


def name_of(function: Any) -> str:
    if hasattr(function, "_transform"):
        inner = _transformed(function)
        return f"The transform of {name_of(inner).removeprefix('The transform of ')}" if inner else "The pullback"
    function = unbound(function)[0]
    name = getattr(function, "__qualname__", None) or getattr(code_of(function), "co_qualname", None)
    return short_name(name) if name else "The spec" if hasattr(function, "program") else "The function"


def code_of(function: Any) -> CodeType | None:
    """That of the function which the user wrote."""
    while True:
        if hasattr(function, "_transform"):
            function = _transformed(function)
        elif hasattr(function, "_family"):
            function = function._original
        elif (inner := unbound(function)[0]) is not function:
            function = inner
        else:
            function = function.__code__ if type(function) is FunctionType else function
            return function if type(function) is CodeType else None
