"""A spec's record written out: as Python's text, as SymPy's expressions, as LaTeX and as Markdown.

A program that only computes needs none of them, so each is imported where it is used.
"""

from importlib.util import find_spec


def require_sympy() -> None:
    """SymPy is optional and slow to load, so the files that use it are imported on first use, after this check."""
    if not find_spec("sympy"):
        raise ImportError("this needs SymPy: pip install sympy")
