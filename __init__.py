"""NumPy expressions, fused into C and CUDA kernels."""

from .dsl import ecosystem as _ecosystem  # noqa: F401 (it registers the mirrors of pandas, xarray and Dask)
from .dsl import functions as _functions  # noqa: F401 (it registers the composites)
from .dsl import names as _names
from .dsl.algebra import derivative, lambdify
from .dsl.cache import cache_info, clear_cache
from .dsl.compare import Comparison, compare
from .dsl.config import FallbackError, config
from .dsl.explain import Explanation, explain
from .dsl.expr import Expr, arg, args
from .dsl.names import *  # noqa: F403
from .dsl.special import erf, erfc, expit, indices_like
from .dsl.specs import KernelSpec, MapSpec, elementwise, kernel, map, run
from .dsl.strings import evaluate
from .dsl.tracing import jit

__all__ = [
    "Explanation", "Expr", "FallbackError", "KernelSpec", "MapSpec", "arg", "args", "cache_info", "clear_cache",
    "config", "elementwise", "erf", "erfc", "expit", "explain", "indices_like", "jit", "kernel", "map", "run",
]  # fmt: skip
__all__ += ["Comparison", "compare", "derivative", "evaluate", "lambdify"]
__all__ += _names.__all__
