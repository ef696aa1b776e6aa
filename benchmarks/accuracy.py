"""Measures the largest error of each math function, in units in the last place (ULP).

    python benchmarks/accuracy.py [--complex] [FUNCTION ...]

float32 functions of one operand are tried on every float of their domain, and on every 1009th elsewhere, against
numfuse's own float64. The rest are tried on a seeded sample, against the C library's long double or mpmath.
"""

import argparse
import sys

import mpmath
import numpy as np

import numfuse as nf

PROMISED = 4
CHUNK = 1 << 18
SAMPLE = 400_000

# Outside these, results are NaN or saturated, or come from the C library's scalar function.
DOMAINS = {
    **dict.fromkeys(["exp", "exp2", "expm1", "expit", "sinh", "cosh", "erfc"], (-160, 160)),
    **dict.fromkeys(["log", "log2", "log10", "log1p", "tanh", "erf", "arctan", "arcsinh", "cbrt"], (-np.inf, np.inf)),
    **dict.fromkeys(["sin", "cos", "tan"], (-(2**17), 2**17)),
    **dict.fromkeys(["arcsin", "arccos", "arctanh"], (-1, 1)),
    "arccosh": (1, np.inf),
}
BINARY = ["power", "arctan2", "hypot"]
COMPLEX = [
    "power",
    "log",
    *(f"{arc}{name}{h}" for arc in ("", "arc") for h in ("", "h") for name in ("sin", "cos", "tan")),
]


def ulps(got, true):
    """`true` has a wider dtype. A NaN or infinity that it does not round to is an infinite error."""
    limits = np.finfo(got.dtype)
    exponent = np.frexp(np.maximum(np.abs(true), limits.smallest_normal))[1]
    error = np.ldexp(np.abs(got - true), limits.nmant + 1 - exponent)
    rounded = true.astype(got.dtype)
    agrees = (got == rounded) | (np.isnan(got) & np.isnan(rounded))
    return np.where(np.isfinite(got) & np.isfinite(true), error, np.where(agrees, 0, np.inf))


def every_float32(low, high):
    yield np.arange(0, 1 << 32, 1009).astype(np.uint32).view(np.float32)
    steps = np.arange(CHUNK, dtype=np.uint32)
    for start in range(0, 1 << 32, CHUNK):
        ends = np.array([start, start + CHUNK - 1], np.uint32).view(np.float32)
        if ((low <= ends) & (ends <= high)).any():
            yield (steps + np.uint32(start)).view(np.float32)


def exhaustive(function, low, high):
    single = nf.jit(lambda x: function(x))  # alone in its kernel, so that it runs on full vectors

    @nf.jit
    def worst(x, got):
        true = function(x.astype(np.float64))
        spacing = np.spacing(np.maximum(np.abs(true), 2.0**-126)) * 2.0**29
        rounded = true.astype(np.float32)
        agrees = (got == rounded) | (np.isnan(got) & np.isnan(rounded))
        return np.where(np.isfinite(got), np.abs(got - true) / spacing, np.where(agrees, 0, np.inf)).max()

    return np.max([worst(x, single(x)) for x in every_float32(low, high)])


def sample(random, dtype, count):
    ordinary = [random.uniform(-limit, limit, count) for limit in (1, 1, 4, 4, 30, 750)]
    any_bits = random.integers(0, 256, count * np.dtype(dtype).itemsize, np.uint8).view(dtype)
    scattered = [random.normal(1, 0.01, count), np.exp(random.uniform(-30, 30, count)), any_bits]
    return random.permutation(np.concatenate(ordinary + scattered, dtype=dtype))


def true_values(name, operands):
    if name.startswith("erf"):
        with mpmath.workdps(25):
            return np.array(
                [str(getattr(mpmath, name)(x)) for x in np.clip(*operands, -30, 30).tolist()], np.longdouble
            )
    wide = [operand.astype(np.longdouble) for operand in operands]
    return 1 / (1 + np.exp(-wide[0])) if name == "expit" else getattr(np, name)(*wide)


def sampled(name, dtype):
    random = np.random.default_rng(0)
    count = SAMPLE // 100 if name.startswith("erf") else SAMPLE
    operands = [sample(random, dtype, count) for _ in range(2 if name in BINARY else 1)]
    function = getattr(nf, name)
    return ulps(nf.jit(lambda *xs: function(*xs))(*operands), true_values(name, operands)).max()


def complex_sample(random, count):
    """Each part is ordinary, tiny, huge, zero, or next to a branch point or a pole. Some are on the unit circle."""
    near = random.normal(random.choice([1, np.pi / 2, np.pi], count), np.exp(random.uniform(-37, 0, count)))
    kinds = [random.normal(0, 1, count), random.normal(0, 8, count), np.exp(random.uniform(-40, 40, count)), near]
    parts = np.concatenate([*kinds, np.zeros(count // 8)])
    z = np.stack([random.permutation(parts) * random.choice([-1, 1], parts.size) for _ in range(2)], -1).view(complex)
    return np.concatenate([z[:, 0], np.exp(1j * random.normal(0, 4, count))])


def sampled_complex(name, dtype):
    """In ULP of the result's magnitude. It leaves out what overflows in NumPy, and powers of huge angles."""
    random = np.random.default_rng(0)
    operands = [z := complex_sample(random, SAMPLE // 2).astype(dtype)]
    if name == "power":
        whole, general = random.integers(-99, 100, z.size), random.normal(0, 4, (z.size, 2)) @ [1, 1j]
        w = np.choose(random.integers(0, 4, z.size), [whole, whole // 12, general, general.real]).astype(dtype)
        operands = [each[np.abs(w * np.log(z)) < 500] for each in (z, w)]
    function = getattr(np, name)
    got, true = nf.jit(lambda *xs: function(*xs))(*operands), function(*(x.astype(np.clongdouble) for x in operands))
    return ulps(got, true)[np.isfinite(function(*operands))].max()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("functions", nargs="*", metavar="FUNCTION", default=sorted([*DOMAINS, *BINARY]))
    parser.add_argument("--complex", action="store_true", help="measure the functions of complex numbers instead")
    options = parser.parse_args()
    names = [name for name in options.functions if name in COMPLEX] if options.complex else options.functions
    if unknown := set(names) - {*DOMAINS, *BINARY}:
        parser.error(f"unknown functions: {', '.join(sorted(unknown))}")
    print(f"| Function | {'complex64 | complex128' if options.complex else 'float32 | float64'} |\n|---|---|---|")
    errors = []
    for name in names:
        with np.errstate(all="ignore"), nf.config(strict=True):
            if options.complex:
                errors += [sampled_complex(name, dtype) for dtype in (np.complex64, np.complex128)]
            else:
                single = sampled(name, np.float32) if name in BINARY else exhaustive(getattr(nf, name), *DOMAINS[name])
                errors += [single, sampled(name, np.float64)]
        print(f"| `{name}` | {errors[-2]:.2f} | {errors[-1]:.2f} |", flush=True)
    if not np.max(errors) <= PROMISED:
        sys.exit(f"an error is over the promised {PROMISED} ULP")


if __name__ == "__main__":
    main()
