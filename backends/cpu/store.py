"""The disk cache of compiled libraries, and of plans.

`DIGEST.so`, or `DIGEST.dll`, is a library, named by a hash of its bytes and of the toolchain that made it. `KEY.entry`
holds the digest of a library that has one source's function. `KEY.plan` holds a hash of its key and a plan, and then
the plan. Nothing is trusted until its hash has been checked, so a damaged or missing file is only a miss, and a failure
to write only costs later work.
"""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from ..hashing import digest
from . import system

SIZE_CAP = 128 << 20
_BLOCK = 4096  # the least that a file takes up


def folder_for(cache_dir: str | None) -> str | None:
    """This user's private folder under `cache_dir`, made if need be; None if there can be no safe one."""
    cache_dir = cache_dir or os.path.join(system.cache_home(), "numfuse")
    folder = os.path.join(os.path.realpath(cache_dir), f"kernels-{system.user()}")
    try:
        _make_private(folder)
        exposed = system.first_exposed(folder)
    except OSError as error:
        _warn_once(f"numfuse cannot use its cache folder {folder} ({error.strerror})")
        return None
    if exposed:
        _warn_once(f"numfuse will not load code from {folder}, since other users can write to {exposed}")
        return None
    return folder


def _make_private(folder: str) -> None:
    """Like `os.makedirs`, which would leave the folders on the way to the umask."""
    if not os.path.isdir(folder) and folder != os.path.dirname(folder):  # a drive may be missing
        _make_private(os.path.dirname(folder))
        with suppress(FileExistsError):
            os.mkdir(folder, 0o700)


@cache
def _warn_once(problem: str) -> None:
    warnings.warn(f"{problem}. Each process compiles afresh; set NUMFUSE_CACHE_DIR.", RuntimeWarning, stacklevel=1)


def find(folder: str, toolchain: bytes, key: str) -> str | None:
    """The path of an intact library that `toolchain` built for `key`."""
    entry = os.path.join(folder, f"{key}.entry")
    try:
        name = _read(entry).hex()
        library = os.path.join(folder, name + system.LIBRARY_SUFFIX)
        if digest(toolchain, _read(library)) != name:
            return None
    except OSError:
        return None
    with suppress(OSError):  # a read-only cache still serves
        os.utime(entry)
        os.utime(library)
    return library


def publish(folder: str, toolchain: bytes, keys: Iterable[str], built: str) -> str | None:
    """Copies the library at `built` into the cache, and returns the copy's path."""
    try:
        content = _read(built)
        name = digest(toolchain, content)
        library = os.path.join(folder, name + system.LIBRARY_SUFFIX)
        if not os.path.exists(library) or _read(library) != content:  # Windows will not replace one that is in use
            _write_atomically(library, content)
        for key in keys:
            _write_atomically(os.path.join(folder, f"{key}.entry"), bytes.fromhex(name))
    except OSError:
        return None
    return library


def find_plan(folder: str, key: str) -> bytes | None:
    path = os.path.join(folder, f"{key}.plan")
    try:
        check, _, content = _read(path).partition(b"\n")
    except OSError:
        return None
    with suppress(OSError):
        os.utime(path)
    return content if check == digest(key.encode(), content).encode() else None


def publish_plan(folder: str, key: str, content: bytes) -> None:
    check = digest(key.encode(), content)
    # A process may add plans and never compile. By the luck of the hash, one trim comes with each 32nd of the cap.
    if int(check[:8], 16) / 2**32 * SIZE_CAP / 32 < max(len(content), _BLOCK):
        trim(folder, SIZE_CAP)
    with suppress(OSError):
        _write_atomically(os.path.join(folder, f"{key}.plan"), f"{check}\n".encode() + content)


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _write_atomically(path: str, content: bytes) -> None:
    from tempfile import mkstemp

    descriptor, partial = mkstemp(".partial", dir=os.path.dirname(path))
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
        os.replace(partial, path)
    except BaseException:
        _remove(partial)
        raise


def size(folder: str) -> int:
    return sum(status.st_size for _, status in _files(folder))


def trim(folder: str, cap: int) -> None:
    """Removes the files that were used longest ago, until the rest fit in `cap` bytes."""
    room = cap
    for path, status in sorted(_files(folder), key=lambda file: -file[1].st_mtime_ns):
        room -= max(status.st_size, _BLOCK)
        if room < 0:
            _remove(path)


def _files(folder: str) -> list[tuple[str, os.stat_result]]:
    files = []
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(OSError):  # another process may be trimming too
                files.append((entry.path, entry.stat()))
    return files


def _remove(path: str) -> None:
    with suppress(OSError):
        os.remove(path)
