"""Rewrites the table at the end of functions.md from the functions that have a row in `routing.TABLE`."""

import operator
from collections import defaultdict
from pathlib import Path

import numpy as np

from numfuse.dsl.array import routing
from numfuse.dsl.array.indexing import GATHER, SCATTER
from numfuse.dsl.operators import OPERATORS
from numfuse.kernels.ir.ops import OPS, PAIRS, SPECIAL

PAGE = Path(__file__).with_name("functions.md")
HEADING = "## The table\n"

# Python's operators, and the rows that stand for whole kinds of function.
UNLISTED = {routing.Routed, np.ufunc, operator.getitem, operator.setitem}
UNLISTED |= {function for each in OPERATORS.values() for function in (each.function, each.in_place)}

FAMILIES = {
    "elementwise": "Other elementwise functions",
    "views": "Views, copies, conversions and questions about types",
    "reductions": "Reductions and scans",
    "statistics": "Means and variances",
    "differences": "Differences and quadrature",
    "products": "Products",
    "linalg": "Linear algebra",
    "factorisations": "Linear algebra",
    "fourier": "Fourier transforms",
    "convolution": "Convolution and covariance",
    "covariance": "Convolution and covariance",
    "creation": "New arrays",
    "assembly": "Joining, splitting and repeating",
    "padding": "Joining, splitting and repeating",
    "indexing": "Indexing by arrays",
    "selections": "Indexing by arrays",
    "scatters": "Scattering and counting",
    "histograms": "Scattering and counting",
    "searching": "Searching and sorting",
    "sorting": "Searching and sorting",
    "quantiles": "Searching and sorting",
    "writes": "Writes",
}


def name_of(key):
    if key in (GATHER, SCATTER):
        return "x[indices]" if key == GATHER else "x[indices] = y"
    if isinstance(key, str):
        return f"ufunc.{key}"
    for trick in ("r_", "c_", "mgrid", "ogrid"):
        if getattr(key, "__self__", None) is getattr(np, trick):
            return trick
    if getattr(key, "__objclass__", None) is np.ndarray:
        return f"ndarray.{key.__name__}"
    for prefix, module in {"": np, "linalg.": np.linalg, "fft.": np.fft}.items():
        if getattr(module, key.__name__, None) is key:
            return prefix + key.__name__
    return key.__name__


def page():
    families = defaultdict(set)
    families["Ufuncs"] = {row.name for row in OPS.values() if row.ufunc} | {ufunc.__name__ for ufunc in PAIRS}
    for key, composite in routing.TABLE.items():
        module = getattr(composite, "func", composite).__module__.rpartition(".")[2]
        if module != "special" and key not in UNLISTED:
            families[FAMILIES.get(module, FAMILIES["views"])].add(name_of(key))
    families["`scipy.special`"] = {*SPECIAL, "digamma"} - {"zeta"}
    for name, modules in routing.NAMED.items():
        for module in modules:
            families[f"`{module}`"].add(name)
    families["Methods of `np.random.Generator`"] = {"random", "uniform"}
    libraries = sorted({f"`{module}`" for modules in routing.NAMED.values() for module in modules})
    titles = ["Ufuncs", *dict.fromkeys(FAMILIES.values()), *libraries, "Methods of `np.random.Generator`"]
    rows = [f"| {title} | {', '.join(f'`{name}`' for name in sorted(families[title]))} |" for title in titles]
    introduction = PAGE.read_text().partition(HEADING)[0]
    return "\n".join([introduction + HEADING, "| Family | Functions |", "|---|---|", *rows, ""])


if __name__ == "__main__":
    PAGE.write_text(page())
