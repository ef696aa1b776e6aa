"""NumPy expressions, fused into C and CUDA kernels."""

from .dsl import ecosystem as _ecosystem  # noqa: F401 (it registers the arrays of other libraries)
from .dsl import functions as _functions  # noqa: F401 (it registers the composites)
from .dsl.algebra import lambdify
from .dsl.config import FallbackError, config
from .dsl.inspection.cache import cache_info, clear_cache
from .dsl.inspection.compare import Comparison, compare
from .dsl.inspection.explain import Explanation, explain
from .dsl.python import jit
from .dsl.spec import names as _names
from .dsl.spec.derivative import derivative
from .dsl.spec.expr import Expr, arg, args
from .dsl.spec.kernel_spec import KernelSpec, MapSpec, elementwise, kernel, map, run
from .dsl.spec.names import *  # noqa: F403
from .dsl.spec.special import erf, erfc, expit, indices_like
from .dsl.strings.evaluation import evaluate
from .dsl.transforms import (
    TransformError,
    custom_vjp,
    grad,
    hessian,
    jacobian,
    jvp,
    stop_gradient,
    value_and_grad,
    vjp,
    vmap,
)

__all__ = [
    "Explanation", "Expr", "FallbackError", "KernelSpec", "MapSpec", "arg", "args", "cache_info", "clear_cache",
    "config", "elementwise", "erf", "erfc", "expit", "explain", "indices_like", "jit", "kernel", "map", "run",
]  # fmt: skip
__all__ += ["Comparison", "compare", "derivative", "evaluate", "lambdify"]
__all__ += [
    "TransformError", "custom_vjp", "grad", "hessian", "jacobian", "jvp", "stop_gradient", "value_and_grad", "vjp",
    "vmap",
]  # fmt: skip
__all__ += _names.__all__
