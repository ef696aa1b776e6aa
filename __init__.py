"""NumPy expressions, fused into C and CUDA kernels."""

from .dsl.config import FallbackError, config

__all__ = ["FallbackError", "config"]
