"""Shades an elevation grid with one fused kernel, checks it against NumPy, and saves the picture."""

import argparse
import time
import timeit

import numpy as np
from matplotlib import cbook, pyplot

import numfuse as nf


def hillshade(z, spacing, azimuth, altitude):
    """How brightly the sun lights each inner cell, from 0 to 1. It takes real and symbolic arrays alike."""
    east = (z[1:-1, 2:] - z[1:-1, :-2]) / (2 * spacing)
    north = (z[:-2, 1:-1] - z[2:, 1:-1]) / (2 * spacing)
    slope = np.arctan(np.sqrt(east * east + north * north))
    aspect = np.arctan2(-east, -north)
    light = np.sin(altitude) * np.cos(slope) + np.cos(altitude) * np.sin(slope) * np.cos(azimuth - aspect)
    return np.clip(light, 0, 1)


def load_grid(path):
    if path is None:
        return cbook.get_sample_data("jacksboro_fault_dem.npz")["elevation"].astype(np.float64)
    grid = np.load(path)
    if not isinstance(grid, np.ndarray) or grid.ndim != 2 or min(grid.shape) < 3 or grid.dtype.kind not in "iuf":
        raise ValueError("it must hold one 2-D array of real numbers, at least 3 by 3")
    return grid.astype(np.float64)


def best_milliseconds(call):
    return 1e3 * min(timeit.repeat(call, number=1, repeat=20))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("grid", nargs="?", help="a .npy file of heights (default: the Jacksboro fault, Tennessee)")
    parser.add_argument("--spacing", type=float, default=90.0, help="between cells, in the heights' unit")
    parser.add_argument("--picture", default="hillshade.png")
    options = parser.parse_args()
    try:
        grid = load_grid(options.grid)
    except (OSError, ValueError, EOFError) as error:
        parser.error(f"cannot use {options.grid}: {error}")

    spec = nf.elementwise(hillshade(nf.arg("z", shape=(None, None)), *nf.args("spacing", "azimuth", "altitude")))
    inputs = {"z": grid, "spacing": options.spacing, "azimuth": np.radians(315), "altitude": np.radians(45)}
    with nf.config(backend="c", strict=True):
        start = time.perf_counter()
        shade = spec(**inputs)
        first_call = time.perf_counter() - start
        fused = best_milliseconds(lambda: spec(**inputs))
        kernels = len(nf.explain(spec, **inputs).kernels)
    plain = best_milliseconds(lambda: hillshade(**inputs))
    np.testing.assert_allclose(shade, hillshade(**inputs), rtol=0, atol=1e-13)
    pyplot.imsave(options.picture, shade, cmap="gray", vmin=0, vmax=1)

    print(f"Hillshade of a {grid.shape[0]} × {grid.shape[1]} grid agrees with NumPy. Kernels: {kernels}")
    print(f"NumPy   {plain:8.3f} ms")
    print(f"numfuse {fused:8.3f} ms  ({plain / fused:.1f}× NumPy's speed; the first call took {first_call:.2f} s)")
    print(f"Saved {options.picture}")


if __name__ == "__main__":
    main()
