"""What pyproject.toml cannot say: the repository root is the package, and its extensions are optional."""

import numpy
from setuptools import Extension, find_packages, setup

LAYERS = ["dsl*", "backends*", "kernels*"]
EXTENSIONS = {
    "numfuse.backends.cpu._launcher": "csrc/launcher.c",
    "numfuse.backends.cpu._routine": "csrc/routine.c",
    "numfuse.dsl.tape._dispatch": "csrc/dispatch.c",
}

setup(
    package_dir={"numfuse": "."},
    packages=["numfuse", *(f"numfuse.{name}" for name in find_packages(include=LAYERS))],
    ext_modules=[
        Extension(name, [source], include_dirs=[numpy.get_include()], optional=True)
        for name, source in EXTENSIONS.items()
    ],
)
