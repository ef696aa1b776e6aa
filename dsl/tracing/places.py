"""Places in the user's code: for fallbacks, for tracebacks, and for finding the loops of a long trace."""

from __future__ import annotations

import dis
import inspect
import os
import sys
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import pairwise
from types import CodeType, FrameType, FunctionType, TracebackType
from typing import Any, NamedTuple

import numpy as np

_HERE = os.path.dirname(__file__)
_DSL = os.path.dirname(_HERE)
_FRONT_END = (_DSL + os.sep, os.path.dirname(np.__file__) + os.sep)
_COMPILER = tuple(os.path.join(os.path.dirname(_DSL), name) + os.sep for name in ("backends", "kernels"))
_ENTRANCE = os.path.join(_HERE, "calls.py")


class Place(NamedTuple):
    filename: str
    line: int
    name: str


class Fallback(NamedTuple):
    """A step left to NumPy or to another library. One that `forces` makes its function trace at each call."""

    function: str
    filename: str
    line: int
    forces: bool = False

    def __str__(self) -> str:
        return f"{self.function} at {self.filename}:{self.line}"


def _frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        yield frame
        frame = frame.f_back


def _is_users(code: CodeType) -> bool:
    return not code.co_filename.startswith(_FRONT_END)


def user_frame() -> FrameType | None:
    return next((frame for frame in _frames() if _is_users(frame.f_code)), None)


def user_place() -> Place:
    frame = user_frame()
    return Place(frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name) if frame else Place("?", 1, "?")


def position() -> tuple[tuple[CodeType, int], ...]:
    """The instruction that each of the traced function's frames is at."""
    found = []
    for frame in _frames():
        if frame.f_code.co_filename == _ENTRANCE:
            break
        if _is_users(frame.f_code):
            found.append((frame.f_code, frame.f_lasti))
    return tuple(found)


def may_be_caught() -> bool:
    """Whether the traced function could catch an error raised now."""
    return any(_has_try(code) for code, _ in position())


@lru_cache(maxsize=1024)
def _has_try(code: CodeType) -> bool:
    names = (instruction.opname for instruction in dis.get_instructions(code))
    return any(first == "PUSH_EXC_INFO" and second != "WITH_EXCEPT_START" for first, second in pairwise(names))


def is_in_loop() -> bool:
    return any(offset in _offsets_in_loops(code) for code, offset in position())


@lru_cache(maxsize=1024)
def _offsets_in_loops(code: CodeType) -> set[int]:
    """Whole lines count, since the first test of a `while` is compiled ahead of its loop."""
    jumps = [found for found in dis.get_instructions(code) if "JUMP_BACKWARD" in found.opname]
    spans = list(code.co_lines())
    lines = {line for start, end, line in spans for jump in jumps if start <= jump.offset and jump.argval < end}
    return {offset for start, end, line in spans if line in lines for offset in range(start, end)}


@lru_cache(maxsize=1024)
def is_wary(code: CodeType) -> bool:
    """Whether the code, or a function inside it, has a `try` or assigns a global or a nonlocal name."""
    stored = {found.argval for found in dis.get_instructions(code) if found.opname == "STORE_DEREF"}
    is_here = _has_try(code) or uses(code, "STORE_GLOBAL") or not stored.isdisjoint(code.co_freevars)
    return is_here or any(map(is_wary, _inner(code)))


def _inner(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if isinstance(constant, CodeType)]


@lru_cache(maxsize=1024)
def compares_identity(code: CodeType) -> bool:
    """Whether the code, or a function inside it, uses `is` on anything but None."""
    pairs = pairwise(dis.get_instructions(code))
    is_here = any(second.opname == "IS_OP" and first.argrepr != "None" for first, second in pairs)
    return is_here or any(map(compares_identity, _inner(code)))


@lru_cache(maxsize=1024)
def uses(code: CodeType, opname: str) -> bool:
    return any(instruction.opname == opname for instruction in dis.get_instructions(code))


@lru_cache(maxsize=1024)
def unread_counter(code: CodeType, offset: int) -> str | None:
    """If a `for` statement loops over what the call at `offset` gives, and nothing reads its variable: that name."""
    is_suspended = code.co_flags & (inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR)
    if is_suspended or code.co_name.startswith("<") or not {"locals", "vars", "eval", "exec"}.isdisjoint(code.co_names):
        return None
    instructions = [found for found in dis.get_instructions(code) if found.opname != "EXTENDED_ARG"]
    following = [found for found in instructions if found.offset > offset][:3]
    if [found.opname[:10] for found in following] != ["GET_ITER", "FOR_ITER", "STORE_FAST"]:
        return None
    name = _variables(following[2])[0]
    loads = (found for found in instructions if "LOAD_FAST" in found.opname)
    return None if any(name in _variables(found)[found.opname.count("STORE") :] for found in loads) else name


def _variables(instruction: dis.Instruction) -> tuple[str, ...]:
    """Python 3.13 joins some pairs of instructions into one."""
    return instruction.argval if type(instruction.argval) is tuple else (instruction.argval,)


def is_in_place() -> bool:
    """Whether the user's code is doing `+=` or `*=`."""
    frame = user_frame()
    instructions = dis.get_instructions(frame.f_code) if frame else ()
    return any(frame and found.offset == frame.f_lasti and found.argrepr in ("+=", "*=") for found in instructions)


def end_at_users_line(error: BaseException) -> None:
    """Drops the tracer's frames from the end of the traceback. A fault in the compiler keeps all of its own."""
    last: TracebackType | None = None
    entry = error.__traceback__
    while entry is not None:
        code = entry.tb_frame.f_code
        if code.co_filename.startswith(_COMPILER):
            return
        if _is_users(code):
            last = entry
        entry = entry.tb_next
    if last is not None:
        last.tb_next = None


def call_at(place: Place, function: Callable[..., Any], /, *args: Any) -> Any:
    """A step that runs after the user's frame is gone still fails at the user's line."""
    try:
        return function(*args)
    except Exception as error:
        code = _raise.__code__.replace(co_filename=place.filename, co_firstlineno=place.line, co_name=place.name)
        FunctionType(code, {})(error.with_traceback(None))


def _raise(error: Exception) -> None: raise error  # fmt: skip
