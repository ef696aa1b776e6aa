"""NumPy expressions, fused into C and CUDA kernels."""
