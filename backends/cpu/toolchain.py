"""The C compiler: finding it, its flags, and running it on several sources at once."""

from __future__ import annotations

import os
import shlex
import shutil
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from .machine import Machine, host

if TYPE_CHECKING:
    from subprocess import Popen

CSRC = os.path.join(os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__)))), "csrc")

FLAGS = (
    "-O2",
    "-fno-tree-vectorize",  # generated code is vectorised already
    "-ffp-contract=off",  # a * b + c rounds twice, as in NumPy
    "-fno-math-errno",
    "-fno-trapping-math",
    "-fwrapv",
    "-fno-strict-aliasing",
    "-Wno-psabi",
    "-pipe",
    "-fPIC",
    "-shared",
)


class CompileError(RuntimeError):
    """The compiler refused a source, or died."""


class Compiler(NamedTuple):
    command: tuple[str, ...]  # the program and the user's arguments
    machine: Machine

    def arguments(self, source: str, library: str, flags: Sequence[str] = ()) -> list[str]:
        target = (*self.machine.flags, f"-DNF_LIBMVEC={self.machine.libmvec}", "-I", CSRC)
        libraries = ("-lmvec", "-lm") if self.machine.libmvec else ("-lm",)
        return [*self.command, *FLAGS, *target, *flags, source, "-o", library, *libraries]


class Unit(NamedTuple):
    """The source of one shared library."""

    source: str
    flags: tuple[str, ...] = ()


def compiler() -> Compiler | None:
    """The compiler that CC names, or else the system's. Warns once if there is none."""
    return _find(os.environ.get("CC", ""))


@cache
def _find(setting: str) -> Compiler | None:
    for program, *arguments in [shlex.split(setting)] if setting.strip() else [["cc"], ["gcc"], ["clang"]]:
        if path := shutil.which(program):
            return Compiler((os.path.abspath(path), *arguments), host())
    _warn_of_no_compiler(f"CC={setting} was not found" if setting.strip() else "none is on the PATH")
    return None


@cache
def works(compiler: Compiler) -> bool:
    """Whether a trivial library builds: this tells a broken installation from a fault in our code. Warns once."""
    try:
        with building(compiler, [Unit("#include <stdint.h>\nint64_t probe;\n")]) as (build,):
            build.wait()
    except (CompileError, OSError) as error:
        _warn_of_no_compiler(f"{compiler.command[0]} cannot build a library: {error}")
        return False
    return True


def _warn_of_no_compiler(reason: str) -> None:
    warnings.warn(
        f"numfuse has no working C compiler ({reason}), so it runs everything through NumPy. Install gcc or clang "
        "(`apt install build-essential`, `dnf install gcc`, `xcode-select --install`), or name one in CC.",
        RuntimeWarning,
        stacklevel=1,
    )


@cache
def identity(compiler: Compiler) -> bytes:
    """Everything but the source that decides a library's bytes, found without running the compiler."""
    programs = [os.stat(path) for path in map(shutil.which, compiler.command) if path]  # CC may be "ccache gcc"
    versions = [(program.st_size, program.st_mtime_ns) for program in programs]
    return f"{(compiler, FLAGS, versions)!r}\0{headers()}".encode()


def headers() -> str:
    """The text of them all."""
    paths = [os.path.join(folder, name) for folder, _, names in os.walk(CSRC) for name in names]
    return "\0".join(read_csrc(path) for path in sorted(paths) if path.endswith(".h"))


def read_csrc(name: str) -> str:
    with open(os.path.join(CSRC, name), encoding="utf-8") as file:
        return file.read()


class Build:
    """A compiler at work on one unit. Its files are `stem` with several endings."""

    def __init__(self, compiler: Compiler, unit: Unit, stem: str) -> None:
        self._library, self._log = f"{stem}.so", f"{stem}.log"
        self._arguments = compiler.arguments(f"{stem}.c", self._library, unit.flags)
        with open(f"{stem}.c", "w", encoding="utf-8") as file:
            file.write(unit.source)
        self._process = self._start()

    def _start(self) -> Popen[bytes]:
        from subprocess import DEVNULL, Popen

        # The compiler's own temporary files go with ours, and a group of its own lets `stop` reach its children.
        environment = os.environ | {"TMPDIR": os.path.dirname(self._log)}
        with open(self._log, "wb") as log:
            return Popen(self._arguments, stdin=DEVNULL, stdout=log, stderr=log, env=environment, process_group=0)

    def wait(self) -> str:
        """The path of the finished library."""
        if self._process.wait():
            self._process = self._start()  # it may have been killed from outside; a real error comes again
        if status := self._process.wait():
            with open(self._log, encoding="utf-8", errors="replace") as log:
                raise CompileError(f"{shlex.join(self._arguments)} ended with status {status}\n{log.read(4000)}")
        return self._library

    def stop(self) -> None:
        from signal import SIGKILL

        if self._process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, SIGKILL)
            self._process.wait()


@contextmanager
def building(compiler: Compiler, units: Sequence[Unit]) -> Iterator[list[Build]]:
    """Starts a compiler for each unit. Leaving the block, by Ctrl-C too, ends them and removes their files."""
    from tempfile import TemporaryDirectory

    with TemporaryDirectory(prefix="numfuse-") as folder, ExitStack() as running:
        builds = []
        for number, unit in enumerate(units):
            builds.append(Build(compiler, unit, os.path.join(folder, str(number))))
            running.callback(builds[-1].stop)
        yield builds
