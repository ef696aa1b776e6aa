"""NumPy expressions, fused into C and CUDA kernels."""

from .dsl import names as _names
from .dsl.cache import cache_info, clear_cache
from .dsl.config import FallbackError, config
from .dsl.expr import Expr, arg, args
from .dsl.names import *  # noqa: F403

__all__ = ["Expr", "FallbackError", "arg", "args", "cache_info", "clear_cache", "config"]
__all__ += _names.__all__
