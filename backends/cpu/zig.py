"""The clang in the `ziglang` wheel, which stands in for a system compiler. setup.py uses it too."""

from __future__ import annotations

import os
from collections.abc import Sequence
from importlib.util import find_spec

from . import system

CSRC = os.path.join(os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__)))), "csrc")

_WINDOWS_LIBRARIES = ("ucrtbase", "kernel32")


def program() -> str | None:
    from shutil import which

    package = find_spec("ziglang")
    return which("zig", path=os.path.dirname(package.origin)) if package and package.origin else None


def host_target() -> str:
    """With a target named, Zig brings its own headers, and uses no instruction that the flags do not ask for."""
    import sysconfig

    library = "musl" if "musl" in (sysconfig.get_config_var("HOST_GNU_TYPE") or "") else "gnu.2.17"
    ending = {"linux": f"linux-{library}", "windows": "windows-gnu", "macos": "macos.11.0"}
    return f"{system.architecture()}-{ending.get(system.NAME, system.NAME)}"


def commands(
    zig: str, target: str, flags: Sequence[str], source: str, library: str, needed: Sequence[str] = ()
) -> list[list[str]]:
    """Those that make `source` into a shared library, in order. `needed` has the paths of libraries to link it with."""
    flags = ("-fcomplex-arithmetic=improved", *flags)  # in line, since only Linux has a library that does it
    if "windows" not in target:
        plain = ["-g0", "-fomit-frame-pointer", "-fno-stack-protector"]  # as other compilers are by default
        # Zig's own library of helpers takes seconds to build, and would take the place of the system's math functions.
        helpers = system.loaded_path("libgcc_s") if target == host_target() else None
        plain += ["-rtlib=none"] * bool(helpers or "macos" in target)
        needed = [*needed, helpers] if helpers else needed
        return [[zig, "cc", "-target", target, *plain, "-fPIC", "-shared", *flags, source, "-o", library, *needed]]

    # `zig cc` would first build MinGW's whole runtime. We need only its headers: the system's libraries do the rest.
    home, compiled = os.path.join(os.path.dirname(zig), "lib"), f"{library}.obj"
    headers = [os.path.join(home, "include"), os.path.join(home, "libc", "include", "any-windows-any")]
    as_microsoft = ("-D_UCRT", "-mlong-double-64") if target.startswith("x86") else ("-D_UCRT",)
    compiling = [zig, "clang", f"--target={target}", "-nostdinc", *(f"-isystem{each}" for each in headers)]
    compiling += [*as_microsoft, "-include", os.path.join(CSRC, "bare_dll.h")]
    linking = [zig, "lld-link", "-lldmingw", "-dll", "-entry:nf_enter", "-noimplib", "-timestamp:0", f"-out:{library}"]
    linking += filter(None, map(system.loaded_path, _WINDOWS_LIBRARIES))
    return [[*compiling, *flags, "-c", source, "-o", compiled], [*linking, compiled, *needed]]


def environment(scratch: str) -> dict[str, str]:
    """Zig keeps all that it compiles, with no limit. Only what it builds for itself, once, should outlive a compile."""
    usual = os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "zig")
    nearest = os.path.abspath(os.environ.get("ZIG_GLOBAL_CACHE_DIR") or usual)
    while not os.path.exists(nearest) and nearest != os.path.dirname(nearest):
        nearest = os.path.dirname(nearest)
    may_keep = os.path.isdir(nearest) and os.access(nearest, os.W_OK)
    return {"ZIG_LOCAL_CACHE_DIR": scratch} | ({} if may_keep else {"ZIG_GLOBAL_CACHE_DIR": scratch})
