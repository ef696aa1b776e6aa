"""The CUDA backend: a dialect of the printer, the grids that run tasks, and a launcher on CuPy."""
