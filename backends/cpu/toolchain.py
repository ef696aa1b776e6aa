"""The C compiler: finding it, its flags, and running it on several sources at once."""

from __future__ import annotations

import os
import shlex
import shutil
import signal
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from . import system, zig
from .machine import Machine, host
from .zig import CSRC as CSRC

if TYPE_CHECKING:
    from subprocess import Popen

FLAGS = (
    "-O2",
    "-fno-tree-vectorize",  # generated code is vectorised already
    "-ffp-contract=off",  # a * b + c rounds twice, as in NumPy
    "-fno-math-errno",
    "-fno-trapping-math",
    "-fwrapv",
    "-fno-strict-aliasing",
    "-Wno-psabi",
)

# These passes of gcc's take a fifth of its time, and find next to nothing in a kernel's straight-line vector code.
_NEEDLESS_PASSES = ("dse", "ipa-icf", "rerun-cse-after-loop", "thread-jumps", "tree-pta", "tree-vrp")

_broken: set[Compiler] = set()


class CompileError(RuntimeError):
    """The compiler refused a source, or died."""


class Compiler(NamedTuple):
    command: tuple[str, ...]  # the program and the user's arguments
    machine: Machine
    zig_target: str | None = None  # if the program is Zig's

    @property
    def may_have_openmp(self) -> bool:
        return system.ALLOWS_OPENMP and not self.zig_target

    @property
    def kernel_flags(self) -> tuple[str, ...]:
        """More flags, for code that has been vectorised. Only gcc knows them, and on macOS clang goes by its name."""
        is_gcc = system.NAME == "linux" and "gcc" in os.path.basename(os.path.realpath(self.command[0])).split("-")
        return tuple(f"-fno-{name}" for name in _NEEDLESS_PASSES if is_gcc)

    def commands(self, source: str, library: str, flags: Sequence[str] = ()) -> list[list[str]]:
        """Those that build a library, in order."""
        needed = [self.machine.libmvec] if self.machine.libmvec else []
        flags = (*FLAGS, *self.machine.flags, f"-DNF_LIBMVEC={len(needed)}", "-I", CSRC, *flags)
        if self.zig_target:
            return zig.commands(self.command[0], self.zig_target, flags, source, library, needed)
        return [[*self.command, "-pipe", "-fPIC", "-shared", *flags, source, "-o", library, *needed, "-lm"]]


class Unit(NamedTuple):
    """The source of one shared library."""

    source: str
    flags: tuple[str, ...] = ()


def compiler() -> Compiler | None:
    """The compiler that CC names, or else the system's, or else Zig's. Warns once if there is none."""
    return next((each for each in _candidates(os.environ.get("CC", "")) if each not in _broken), None)


@cache
def _candidates(setting: str) -> list[Compiler]:
    words = system.words_of(setting)
    if words == ["zig"]:
        words, usual = [], []
    else:
        usual = [words] if words else [[name] for name in system.compiler_names()]
    paths = ((shutil.which(program), arguments) for program, *arguments in usual)
    found = [*islice((Compiler((os.path.abspath(path), *arguments), host()) for path, arguments in paths if path), 1)]
    if not words and (program := zig.program()):
        found.append(Compiler((program,), host(), zig.host_target()))
    if not found:
        _warn_of_no_compiler(f"CC={setting} was not found" if setting.strip() else "none was found")
    return found


@cache
def works(candidate: Compiler) -> bool:
    """Whether a trivial library builds: this tells a broken installation from a fault in our code.

    One that is broken is not offered again, and there is a warning if it was the last.
    """
    try:
        with building(candidate, [Unit("#include <stdint.h>\nint64_t probe;\n")]) as (build,):
            build.wait()
    except (CompileError, OSError) as error:
        _broken.add(candidate)
        if compiler() is None:
            _warn_of_no_compiler(f"{candidate.command[0]} cannot build a library: {error}")
        return False
    return True


def _warn_of_no_compiler(reason: str) -> None:
    warnings.warn(
        f"numfuse has no working C compiler ({reason}), so it runs everything through NumPy. "
        "`pip install 'ziglang==0.17.*'` brings one. Or install gcc or clang, or name a compiler in CC.",
        RuntimeWarning,
        stacklevel=1,
    )


@cache
def identity(compiler: Compiler) -> bytes:
    """Everything but the source that decides a library's bytes, found without running the compiler."""
    programs = [os.stat(path) for path in map(shutil.which, compiler.command) if path]  # CC may be "ccache gcc"
    versions = [(program.st_size, program.st_mtime_ns) for program in programs]
    return f"{(compiler, FLAGS, compiler.kernel_flags, versions)!r}\0{headers()}".encode()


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
        self._library, self._log = stem + system.LIBRARY_SUFFIX, f"{stem}.log"
        self._commands = compiler.commands(f"{stem}.c", self._library, unit.flags)
        with open(f"{stem}.c", "w", encoding="utf-8") as file:
            file.write(unit.source)
        self._process = self._start(self._commands[0])

    def _start(self, command: list[str]) -> Popen[bytes]:
        from subprocess import DEVNULL

        folder = os.path.dirname(self._log)  # the compiler's own temporary files go with ours
        environment = os.environ | {"TMPDIR": folder} | zig.environment(folder)
        with open(self._log, "wb") as log:
            return system.start(command, stdin=DEVNULL, stdout=log, stderr=log, env=environment)

    def wait(self) -> str:
        """The path of the finished library."""
        for number, command in enumerate(self._commands):
            if number:
                self._process = self._start(command)
            if system.wait(self._process):
                self._process = self._start(command)  # it may have been killed from outside; a real error comes again
            if status := system.wait(self._process):
                with open(self._log, encoding="utf-8", errors="replace") as log:
                    raise CompileError(f"{shlex.join(command)} ended with status {status}\n{log.read(4000)}")
        return self._library

    def stop(self) -> None:
        if self._process.poll() is None:
            system.kill(self._process)
            system.remove_once_closed(self._log)


@contextmanager
def building(compiler: Compiler, units: Sequence[Unit]) -> Iterator[list[Build]]:
    """Starts a compiler for each unit. Leaving the block, by Ctrl-C too, ends them and removes their files."""
    from tempfile import TemporaryDirectory

    with TemporaryDirectory(prefix="numfuse-", ignore_cleanup_errors=True) as folder, ExitStack() as running:
        builds = []
        for number, unit in enumerate(units):
            with _interrupts_deferred():  # or a compiler could be running with nothing yet set to end it
                builds.append(Build(compiler, unit, os.path.join(folder, str(number))))
                running.callback(builds[-1].stop)
        yield builds


@contextmanager
def _interrupts_deferred() -> Iterator[None]:
    """Ctrl-C takes effect at the end of the block. Only the main thread ever meets it."""
    caught: list[int] = []
    with ExitStack() as afterwards:
        if threading.current_thread() is threading.main_thread() and callable(signal.getsignal(signal.SIGINT)):
            afterwards.callback(lambda: signal.raise_signal(signal.SIGINT) if caught else None)
            usual = signal.signal(signal.SIGINT, lambda number, _: caught.append(number))
            afterwards.callback(signal.signal, signal.SIGINT, usual)
        yield
