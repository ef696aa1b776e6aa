"""`nf.config`: the options in force, from the environment, by assignment, or for one `with` block."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral
from typing import Any, TypedDict, TypeVar, Unpack, get_args

import numpy as np

from ..kernels.ir.options import Backend, Options

MAX_THREADS = 1024

F = TypeVar("F", bound=Callable[..., Any])


class FallbackError(RuntimeError):
    """Raised under `strict=True` where a step would otherwise be handed to NumPy."""


class Changes(TypedDict, total=False):
    backend: Backend
    threads: int | None
    fuse: bool
    reorder_matmul: bool
    unroll_linalg: bool
    strict: bool
    cache_dir: str | os.PathLike[str] | None


def _checked(name: str, value: Any) -> Any:
    """`value` in the form that `Options` holds."""
    if name == "backend":
        if not isinstance(value, str) or value not in get_args(Backend):
            raise ValueError(f"unknown backend {value!r}: choose from {', '.join(get_args(Backend))}")
        return value
    if name == "threads":
        if value is None:
            return None
        if not isinstance(value, Integral) or isinstance(value, bool):
            raise TypeError(f"threads must be an integer or None, not {value!r}")
        if not 1 <= int(value) <= MAX_THREADS:
            raise ValueError(f"threads must be from 1 to {MAX_THREADS}, not {value}")
        return int(value)
    if name == "cache_dir":
        if value is None:
            return None
        if not isinstance(value, str | os.PathLike):
            raise TypeError(f"cache_dir must be a path or None, not {value!r}")
        return os.path.abspath(os.path.expanduser(os.fsdecode(value)))
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def _unknown(name: str) -> str:
    return f"unknown option {name!r}: choose from {', '.join(Options._fields)}"


def checked(changes: Mapping[str, Any]) -> dict[str, Any]:
    for name in changes:
        if name not in Options._fields:
            raise TypeError(_unknown(name))
    return {name: _checked(name, value) for name, value in changes.items()}


def from_environment(environment: Mapping[str, str]) -> Options:
    settings = {}
    for name in ("backend", "threads", "cache_dir"):
        variable = f"NUMFUSE_{name.upper()}"
        if text := environment.get(variable):
            try:
                settings[name] = _checked(name, int(text) if name == "threads" else text)
            except ValueError as error:
                raise ValueError(f"{variable}={text!r}: {error}") from None
    return Options(**settings)


# The native warm path reads these two directly.
default: list[Options] = [from_environment(os.environ)]
scoped: ContextVar[Options | None] = ContextVar("numfuse.config", default=None)


def current() -> Options:
    return scoped.get() or default[0]


@contextmanager
def _scope(changes: dict[str, Any]) -> Iterator[None]:
    token = scoped.set(current()._replace(**changes))
    try:
        yield
    finally:
        scoped.reset(token)


class ConfigBlock:
    """What `nf.config(...)` returns. It changes nothing until it is entered, so it complains if it never is."""

    def __init__(self, changes: dict[str, Any]) -> None:
        self._changes, self._scope, self._is_used = changes, _scope(changes), False

    def __enter__(self) -> None:
        self._is_used = True
        self._scope.__enter__()

    def __exit__(self, *error: Any) -> None:
        self._scope.__exit__(*error)

    def __call__(self, function: F) -> F:
        """As a decorator: each call of the function is a block."""
        self._is_used = True
        return self._scope(function)

    def __del__(self) -> None:
        if self._changes and not self._is_used:
            warnings.warn(repr(self), RuntimeWarning, stacklevel=2)

    def __repr__(self) -> str:
        """A notebook keeps a cell's last value alive and shows it, so there this is the complaint."""
        settings = [(name, repr(value)) for name, value in self._changes.items()]
        call = f"nf.config({', '.join(map('='.join, settings))})"
        assignments = "; ".join(f"nf.config.{name} = {value}" for name, value in settings)
        return f"{call} takes effect only in a block: write `with {call}:`, or assign, as in `{assignments}`"


class Config:
    """Read or assign an option as an attribute, or change some for one block: `with nf.config(threads=1): ...`.

    A block affects only its own thread or task, and an assignment inside a block lasts until the block ends.
    """

    backend: Backend
    threads: int | None
    fuse: bool
    reorder_matmul: bool
    unroll_linalg: bool
    strict: bool
    cache_dir: str | os.PathLike[str] | None

    def __call__(self, **changes: Unpack[Changes]) -> ConfigBlock:
        return ConfigBlock(checked(changes))

    def __getattr__(self, name: str) -> Any:
        if name not in Options._fields:
            raise AttributeError(_unknown(name))
        return getattr(current(), name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in Options._fields:
            raise AttributeError(_unknown(name))
        options = current()._replace(**{name: _checked(name, value)})
        if scoped.get() is None:
            default[0] = options
        else:
            scoped.set(options)

    def __dir__(self) -> list[str]:
        return list(Options._fields)

    def __repr__(self) -> str:
        return f"nf.config({', '.join(f'{name}={value!r}' for name, value in current()._asdict().items())})"


config = Config()
