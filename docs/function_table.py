"""Rewrites the table at the end of functions.md from what the tracer has registered."""

import operator
from collections import defaultdict
from pathlib import Path

import numpy as np

from numfuse.dsl.functions.writes import SCATTERS
from numfuse.dsl.tracing import routing
from numfuse.kernels.ir.ops import OPS, PAIRS

PAGE = Path(__file__).with_name("functions.md")
HEADING = "## The table\n"
LEFT_TO_NUMPY = "Left to NumPy, as a step of the cached plan"

FAMILIES = {
    "elementwise": "Other elementwise functions",
    "views": "Views, copies, conversions and questions about types",
    "reductions": "Reductions and scans",
    "statistics": "Means and variances",
    "differences": "Differences and quadrature",
    "products": "Products",
    "linalg": "Linear algebra",
    "creation": "New arrays",
    "assembly": "Joining, splitting and repeating",
    "padding": "Joining, splitting and repeating",
    "indexing": "Indexing by integer arrays",
    "writes": "Writes",
}


def name_of(key):
    if isinstance(key, str):
        return f"ufunc.{key}"
    if key is operator.getitem:
        return "x[indices]"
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
        if module == "library" or key in SCATTERS:
            families[LEFT_TO_NUMPY].add(name_of(key))
        elif module != "special":
            families[FAMILIES.get(module, FAMILIES["views"])].add(name_of(key))
    titles = ["Ufuncs", *dict.fromkeys(FAMILIES.values()), LEFT_TO_NUMPY]
    rows = [f"| {title} | {', '.join(f'`{name}`' for name in sorted(families[title]))} |" for title in titles]
    introduction = PAGE.read_text().partition(HEADING)[0]
    return "\n".join([introduction + HEADING, "| Family | Functions |", "|---|---|", *rows, ""])


if __name__ == "__main__":
    PAGE.write_text(page())
