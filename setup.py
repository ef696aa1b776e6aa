"""What pyproject.toml cannot say: the repository root is the package, and its extensions are optional.

Where the system has no compiler for them, the build fetches Zig's.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import tomllib

import numpy
from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError

sys.path.append(os.path.join(os.path.dirname(os.path.abspath(__file__)), "backends"))
from cpu import system, zig

LAYERS = ["dsl*", "backends*", "kernels*"]
EXTENSIONS = {
    "numfuse.backends.cpu._launcher": "csrc/launcher.c",
    "numfuse.backends.cpu._routine": "csrc/routine.c",
    "numfuse.dsl.tape._dispatch": "csrc/dispatch.c",
}
ZIG_FLAGS = {"windows": ["-DMS_WIN64="], "macos": ["-undefined", "dynamic_lookup"]}


def has_system_compiler():
    """Whether the one that setuptools would run is there, and has the C library's headers."""
    command = system.words_of(os.environ.get("CC") or sysconfig.get_config_var("CC") or "")
    if not (system.compiler_names() and command and shutil.which(command[0])) or command == ["zig"]:
        return False
    probe = subprocess.run([*command, "-E", "-xc", "-"], input=b"#include <stdlib.h>\n", capture_output=True)
    return probe.returncode == 0


class BuildWithZig(build_ext):
    def build_extensions(self):
        for extension in self.extensions:
            with self._filter_build_errors(extension):
                self.build_extension(extension)

    def build_extension(self, extension):
        if not (program := zig.program()):
            raise CompileError("there is no C compiler")
        library = self.get_ext_fullpath(extension.name)
        os.makedirs(os.path.dirname(library), exist_ok=True)
        flags = ["-O2", "-DNDEBUG", "-fno-strict-overflow", *ZIG_FLAGS.get(system.NAME, [])]
        flags += [f"-I{folder}" for folder in (*extension.include_dirs, *self.include_dirs)]
        flags += [
            f"-idirafter{os.path.dirname(sysconfig.get_path('include'))}"
        ]  # Debian keeps a part of pyconfig.h there
        needed = []
        if system.NAME == "windows":
            threading = "t" if sysconfig.get_config_var("Py_GIL_DISABLED") else ""
            needed = [system.loaded_path(f"python{sysconfig.get_config_var('py_version_nodot')}{threading}")]
            flags += ["-DPy_GIL_DISABLED=1"] * bool(threading)
        with tempfile.TemporaryDirectory() as scratch:
            built = os.path.join(scratch, os.path.basename(library))
            for command in zig.commands(program, zig.host_target(), flags, *extension.sources, built, needed):
                if subprocess.run(command, env=os.environ | zig.environment(scratch)).returncode:
                    raise CompileError(f"{' '.join(command)} failed")
            shutil.copy(built, library)


def with_zig():
    with open("pyproject.toml", "rb") as file:
        requirements = tomllib.load(file)["project"]["optional-dependencies"]["compiler"]
    return {"cmdclass": {"build_ext": BuildWithZig}, "setup_requires": [] if zig.program() else requirements}


setup(
    package_dir={"numfuse": "."},
    packages=["numfuse", *(f"numfuse.{name}" for name in find_packages(include=LAYERS))],
    ext_modules=[
        Extension(name, [source], include_dirs=[numpy.get_include()], optional=True)
        for name, source in EXTENSIONS.items()
    ],
    **({} if has_system_compiler() else with_zig()),
)
