"""From generated functions to their addresses: out of memory, out of the disk cache, or newly compiled."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from threading import RLock
from typing import Any, NamedTuple

from ..hashing import digest
from ..plan import Code
from . import store, system, threads, toolchain
from .machine import cores
from .native import address_of, ffi, open_library, require_room
from .toolchain import CompileError, Compiler, Unit

_SOURCE_PER_PROCESS = 4000  # characters that take longer to compile than another compiler takes to start
_OPENMP = ("-fopenmp",)
_LIGHTLY = ("-O1",)  # the runtime only hands out tasks, and every first compile waits for it
_ELSEWHERE = ("-DPRODUCTS_ELSEWHERE",)  # see csrc/cpu/product.h


class CacheInfo(NamedTuple):
    compiles: int  # runs of the compiler on kernels, in this process
    disk_hits: int  # kernels that this process loaded from the disk cache
    bytes_on_disk: int


_kernels: dict[tuple[Compiler, Code], int] = {}
_runtimes: dict[Compiler, int] = {}
_runtime_libraries: dict[Compiler, Any] = {}
_counts: Counter[str] = Counter()
_unswept: dict[str, int] = {}  # the bytes added to each folder since it was last trimmed
_lock = RLock()


def _renew_lock() -> None:
    """The thread that held the lock does not exist in a forked child."""
    global _lock
    _lock = RLock()


system.at_fork(after_in_child=_renew_lock)


def load(
    codes: Sequence[Code], compiler: Compiler, cache_dir: str | None, is_routine: bool = False
) -> tuple[int, list[int]]:
    """The addresses of the runtime's `nf_run`, and of each of `codes`, which are kernels or else one routine."""
    with suppress(KeyError):  # with no lock, so that one thread's compile holds up no other's warm kernels
        return _addresses(codes, compiler)
    require_room()
    with _lock:
        _Loading(compiler, store.folder_for(cache_dir)).load(codes, () if is_routine else compiler.kernel_flags)
        return _addresses(codes, compiler)


def in_runtime(compiler: Compiler, function: str) -> int:
    """The address of another of the runtime's functions, after a `load`."""
    return address_of(_runtime_libraries[compiler], function)


def _addresses(codes: Sequence[Code], compiler: Compiler) -> tuple[int, list[int]]:
    return _runtimes[compiler], [_kernels[compiler, code] for code in codes]


class _Loading:
    """One visit to the disk cache and the compiler."""

    def __init__(self, compiler: Compiler, folder: str | None) -> None:
        self.compiler, self.folder = compiler, folder
        self.identity = digest(toolchain.identity(compiler)).encode()

    def load(self, codes: Sequence[Code], flags: tuple[str, ...]) -> None:
        products = dict.fromkeys(product for code in codes for _, product in code.products)
        batches = [[product] for product in products if not self._find_kernel(product)]
        # With its product gone from the cache, a kernel is compiled again too: the wait is the same.
        lacking = {product for (product,) in batches}
        missing = [
            code
            for code in dict.fromkeys(codes)
            if any(product in lacking for _, product in code.products) or not self._find_kernel(code)
        ]
        batches += _batches(missing)
        units = [Unit(source_of(batch), flags + _ELSEWHERE * any(code.products for code in batch)) for batch in batches]
        if builds_runtime := not self._find_runtime():
            units.append(Unit(toolchain.read_csrc("runtime.c"), _LIGHTLY + _OPENMP * self.compiler.may_have_openmp))
        if not units:
            return
        with toolchain.building(self.compiler, units) as builds:
            # Looking at every file of a full cache takes longer than a compile, so it is not done each time.
            if self.folder and _unswept.get(self.folder, store.SIZE_CAP) >= store.SIZE_CAP // 32:
                store.trim(self.folder, store.SIZE_CAP)  # while there is nothing to do but wait
                _unswept[self.folder] = 0
            for batch, build in zip(batches, builds, strict=False):
                self._add_kernels(batch, self._keep(build.wait(), [code.source for code in batch]))
                _counts["compiles"] += 1
            if builds_runtime:
                self._finish_runtime(builds[-1], units[-1].source)

    def _find_kernel(self, code: Code) -> bool:
        if (self.compiler, code) not in _kernels and (library := self._find(code.source)):
            self._add_kernels([code], library)
            _counts["disk_hits"] += 1
        return (self.compiler, code) in _kernels

    def _add_kernels(self, codes: Iterable[Code], library: Any) -> None:
        if system.NAME == "windows":
            from .numpy_calls import lend_complex_functions

            lend_complex_functions(library)
        for code in codes:
            for name, product in code.products:
                address = ffi.cast("void *(*)(void)", _kernels[self.compiler, product])()
                library.write_variable(ffi.typeof("void *"), name, address)
            _kernels[self.compiler, code] = address_of(library, code.name)

    def _find_runtime(self) -> bool:
        if self.compiler not in _runtimes:
            with threads.starting():
                if library := self._find(toolchain.read_csrc("runtime.c")):
                    self._start_runtime(library)
        return self.compiler in _runtimes

    def _finish_runtime(self, build: toolchain.Build, source: str) -> None:
        with threads.starting():
            try:
                library = self._keep(build.wait(), [source])
            except (CompileError, OSError):  # the compiler has no OpenMP, or its OpenMP library does not load
                with toolchain.building(self.compiler, [Unit(source, _LIGHTLY)]) as (plain,):
                    library = self._keep(plain.wait(), [source])
            self._start_runtime(library)

    def _start_runtime(self, library: Any) -> None:
        threads.start(library)
        _runtime_libraries[self.compiler] = library
        _runtimes[self.compiler] = address_of(library, "nf_run")

    def _key(self, source: str) -> str:
        return digest(self.identity, source.encode())

    def _find(self, source: str) -> Any:
        if self.folder and (path := store.find(self.folder, self.identity, self._key(source))):
            with suppress(OSError):  # deleted a moment ago, or built against another system's libraries
                return open_library(path)
        return None

    def _keep(self, built: str, sources: list[str]) -> Any:
        """Publishes a new library, and loads it."""
        copy = self.folder and store.publish(self.folder, self.identity, map(self._key, sources), built)
        if self.folder in _unswept:
            _unswept[self.folder] += os.path.getsize(built)
        if copy:  # on Windows, a library that is loaded cannot be removed with its temporary folder
            with suppress(OSError):  # trimmed a moment ago, or on a disk that is mounted noexec
                return open_library(copy)
        return open_library(built)


def source_of(codes: Sequence[Code]) -> str:
    """One file that defines all of `codes`."""
    prelude = dict.fromkeys(block for code in codes for block in code.prelude)
    return "\n".join(prelude) + "".join(f"\n\n{code.function}" for code in codes) + "\n"


def _batches(codes: list[Code]) -> list[list[Code]]:
    """`codes` in groups of about equal length, one for each compiler that is worth starting."""
    length = _length(codes)
    batches: list[list[Code]] = [[] for _ in range(min(cores(), len(codes), 1 + length // _SOURCE_PER_PROCESS))]
    for code in sorted(codes, key=lambda code: -len(code.function)):
        min(batches, key=_length).append(code)
    return batches


def _length(codes: list[Code]) -> int:
    return sum(len(code.function) for code in codes)


def count_compile() -> None:
    """For a kernel that another library compiles."""
    _counts["compiles"] += 1


def cache_info(cache_dir: str | None) -> CacheInfo:
    folder = store.folder_for(cache_dir)
    return CacheInfo(_counts["compiles"], _counts["disk_hits"], store.size(folder) if folder else 0)


def clear(cache_dir: str | None) -> None:
    """Forgets every kernel. Their libraries stay loaded, since a running call may be using them."""
    with _lock:
        _kernels.clear()
        if folder := store.folder_for(cache_dir):
            store.trim(folder, 0)
