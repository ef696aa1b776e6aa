"""What differs between Linux, macOS and Windows. setup.py uses it too, so it needs only the standard library."""

from __future__ import annotations

import ctypes
import os
import re
import shlex
import stat
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from subprocess import Popen

NAME = {"win32": "windows", "darwin": "macos"}.get(sys.platform, sys.platform)
LIBRARY_SUFFIX = ".dll" if NAME == "windows" else ".so"
ALLOWS_OPENMP = NAME != "macos"  # there other libraries bring their own, and a second one crashes the process


def architecture() -> str:
    """That of this process, which may be an emulated one."""
    if sys.platform == "win32":
        return "x86_64" if "AMD64" in sys.version else "aarch64" if "ARM64" in sys.version else "x86"
    name = os.uname().machine
    return {"amd64": "x86_64", "arm64": "aarch64"}.get(name, name)


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def at_fork(**handlers: Callable[[], object]) -> None:
    if sys.platform != "win32":
        os.register_at_fork(**handlers)


def was_forked() -> bool:
    """Whether this process is a copy of its parent, and no new program. Only Linux tells."""
    forked_without_exec = 0x40
    status = text_of("/proc/self/stat").rpartition(")")[2].split()
    return bool(status and int(status[6]) & forked_without_exec)


def loaded_path(library: str) -> str | None:
    """Where a library that this process has loaded lies. `library` is a name with no ending, as "libm" is."""
    if sys.platform == "win32":
        kernel, path = ctypes.WinDLL("kernel32"), ctypes.create_unicode_buffer(1 << 15)
        kernel.GetModuleHandleW.restype = ctypes.c_void_p
        handle = kernel.GetModuleHandleW(library)
        return path.value if handle and kernel.GetModuleFileNameW(ctypes.c_void_p(handle), path, len(path)) else None
    found = re.search(rf" (/(.*/)?{library}(-[\w.]+)?\.so[.\d]*)$", text_of("/proc/self/maps"), re.MULTILINE)
    return found[1] if found else None


def text_of(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""


# The cache's folder


def cache_home() -> str:
    if sys.platform == "win32":
        return os.environ.get("LOCALAPPDATA") or os.path.expanduser("~\\AppData\\Local")
    return os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/Library/Caches" if NAME == "macos" else "~/.cache")


def user() -> str:
    return os.environ.get("USERNAME", "user") if sys.platform == "win32" else str(os.geteuid())


def first_exposed(folder: str) -> str | None:
    """The nearest of `folder` and its ancestors in which another user could put or swap code."""
    if sys.platform == "win32":  # modes mean nothing there, and Python cannot read access lists
        return None
    me, status = os.geteuid(), os.lstat(folder)
    if status.st_uid != me or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        return folder
    while folder != (parent := os.path.dirname(folder)):
        folder, status = parent, os.stat(parent)
        strangers = stat.S_IWOTH | (0 if status.st_gid == me else stat.S_IWGRP)  # a group with my number is mine
        if status.st_uid not in (0, me) or (status.st_mode & strangers and not status.st_mode & stat.S_ISVTX):
            return folder
    return None


# Compilers, and their processes


def compiler_names() -> tuple[str, ...]:
    """Those of the system's own that are worth looking for."""
    if NAME == "windows":  # MinGW's gcc misaligns vectors on the stack, and Microsoft's compiler has no vector types
        return ()
    developer_folders = ("/Library/Developer/CommandLineTools", "/Applications/Xcode.app", "/var/db/xcode_select_link")
    if NAME == "macos" and not any(map(os.path.exists, developer_folders)):
        return ()  # /usr/bin/cc is there all the same, and opens a window that offers to install them
    return "cc", "gcc", "clang"


def words_of(command: str) -> list[str]:
    return shlex.split(command.replace("\\", "\\\\") if NAME == "windows" else command)


def start(arguments: list[str], **options: Any) -> Popen[bytes]:
    """A process with no window, and with a group of its own, through which `kill` reaches its children."""
    import subprocess

    if sys.platform == "win32":
        return subprocess.Popen(arguments, creationflags=subprocess.CREATE_NO_WINDOW, **options)
    return subprocess.Popen(arguments, process_group=0, **options)


def wait(process: Popen[bytes]) -> int:
    from subprocess import TimeoutExpired

    while True:
        with suppress(TimeoutExpired):
            return process.wait(0.05 if NAME == "windows" else None)  # there Ctrl-C does not cut a wait short


def kill(process: Popen[bytes]) -> None:
    if sys.platform == "win32":
        process.kill()
    else:
        from signal import SIGKILL

        with suppress(ProcessLookupError):
            os.killpg(process.pid, SIGKILL)
    process.wait()


def remove_once_closed(path: str) -> None:
    """On Windows a killed process holds its files for a moment longer, and their folder could not be removed."""
    for _ in range(100):
        with suppress(PermissionError):
            return os.remove(path)
        time.sleep(0.02)
