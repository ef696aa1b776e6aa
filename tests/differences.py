"""Finite differences and Python's own loop as the judges of derivatives and of `nf.vmap`."""

from copy import deepcopy

import numpy as np

import numfuse as nf


def leaves(value):
    if isinstance(value, dict):
        value = list(value.values())
    return [leaf for item in value for leaf in leaves(item)] if isinstance(value, list | tuple) else [value]


def mapped(function, value, *others):
    if isinstance(value, dict):
        return {key: mapped(function, item, *(other[key] for other in others)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [mapped(function, *each) for each in zip(value, *others, strict=True)]
        return items if isinstance(value, list) else tuple.__new__(type(value), items)
    return function(value, *others)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def direction(value, rng):
    def like(x):
        real, imag = rng.standard_normal((2, *np.shape(x)))
        found = real + 1j * imag if np.iscomplexobj(x) else real
        return found.item() if type(x) in (float, complex) else found

    return mapped(like, value)


def pairing(one, other):
    return sum(np.sum(a * b).real for a, b in zip(leaves(one), leaves(other), strict=True))


def close(found, wanted, tolerance):
    scale = max([1, *(np.max(np.abs(x), initial=0) for x in leaves(wanted))])
    mapped(
        lambda a, b: np.testing.assert_allclose(b, a, rtol=0, atol=tolerance * scale, equal_nan=False), wanted, found
    )


def plainly(function, *args):
    with np.errstate(all="ignore"):
        return function(*deepcopy(args))


def check_derivatives(function, *args, order=1, step=1e-6, tolerance=2e-6):
    """`nf.jvp` agrees with central differences, and `nf.vjp` is its transpose. Both give the plain function's value."""
    rng, before = np.random.default_rng(1), deepcopy(args)
    value, tangents = plainly(function, *args), direction(args, rng)
    ends = [plainly(function, *mapped(lambda x, t, h=h: x + h * t, args, tangents)) for h in (step, -step)]
    found, change = nf.jvp(function, args, tangents)
    close(found, value, 1e-11)
    close(change, mapped(lambda a, b: (a - b) / (2 * step), *ends), tolerance)

    weights = direction(value, rng)
    found, pull_back = nf.vjp(function, *args)
    close(found, value, 1e-11)
    cotangents = pull_back(weights)
    mapped(lambda x, c: np.testing.assert_equal((type(c), np.shape(c)), (type(x), np.shape(x))), args, cotangents)
    close(pairing(cotangents, tangents), pairing(weights, change), 1e-9)
    close(args, before, 0)
    if order > 1:
        check_derivatives(lambda *xs: nf.vjp(function, *xs)[1](weights), *args, order=order - 1, tolerance=tolerance)


def check_mapped(function, *args, count=3):
    """`nf.vmap` compiles it, and agrees with a loop over copies of the arguments that have been moved a little."""
    rng = np.random.default_rng(2)
    elements = [mapped(lambda x, t: np.asarray(x + 0.05 * t)[()], args, direction(args, rng)) for _ in range(count)]
    wanted = mapped(lambda *xs: np.stack(xs), *(plainly(function, *each) for each in elements))
    with nf.config(strict=True):
        close(nf.vmap(function)(*mapped(lambda *xs: np.stack(xs), *elements)), wanted, 1e-11)
