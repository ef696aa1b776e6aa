"""NumPy expressions, fused into C and CUDA kernels."""

import importlib as _importlib
import typing as _typing

from .dsl import ecosystem as _ecosystem  # noqa: F401 (it registers the arrays of other libraries)
from .dsl import functions as _functions  # noqa: F401 (it registers the composites)
from .dsl import transforms as _transforms  # noqa: F401 (it registers the evaluator of loops on a GPU)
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

# These are imported on first use, since they would add a fifth to the time that every import takes.
_HOMES = {
    **dict.fromkeys(["grad", "hessian", "jacobian", "jvp", "value_and_grad", "vjp"], "derivatives"),
    **dict.fromkeys(["custom_vjp", "stop_gradient"], "custom"),
    "TransformError": "errors",
    "vmap": "mapping",
}

if _typing.TYPE_CHECKING:
    from .dsl.transforms.custom import custom_vjp, stop_gradient
    from .dsl.transforms.derivatives import grad, hessian, jacobian, jvp, value_and_grad, vjp
    from .dsl.transforms.errors import TransformError
    from .dsl.transforms.mapping import vmap
else:

    def __getattr__(name: str) -> _typing.Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(_importlib.import_module(f".dsl.transforms.{_HOMES[name]}", __name__), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*{*globals(), *_HOMES}]
