"""The ways in which evaluating a whole function can stop."""

from __future__ import annotations

from collections.abc import Iterable
from types import CodeType
from typing import NamedTuple, TypeAlias

from ..array.trace import SourceLine

Key: TypeAlias = tuple[str, CodeType, int]  # "branch", "loop" or "call", and where it is


class TransformError(TypeError):
    """A function cannot be differentiated or mapped as it is written."""


class Cause(NamedTuple):
    """A step that is not compiled."""

    what: str
    place: SourceLine | None

    def __str__(self) -> str:
        return f"{self.what} at {self.place.filename}:{self.place.line}" if self.place else self.what


class Stopped(BaseException):
    """The function cannot be evaluated. Like `Retry`, it must pass through every handler for errors."""

    def __init__(self, cause: Cause, is_users: bool = False) -> None:
        """With `is_users`, the plain function is expected to raise an error of its own."""
        self.cause, self.is_users = cause, is_users


class Misuse(BaseException):
    """A transform has been given something that it does not take."""

    def __init__(self, error: Exception) -> None:
        self.error = error


class Retry(BaseException):
    """The function must be evaluated again, and take the plain way at `keys`.

    That is to follow only the arm that this call takes, to unroll the loop, or to have CPython make the call.
    """

    def __init__(self, cause: Cause, keys: Iterable[Key]) -> None:
        self.cause, self.keys = cause, frozenset(keys)
