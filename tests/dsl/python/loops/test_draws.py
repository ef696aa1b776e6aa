"""Draws in a loop follow NumPy's own stream."""

import numpy as np
import pytest

import numfuse as nf

pytestmark = pytest.mark.c_backend

SHARED = {
    "uniform": lambda rng, k: (
        rng.random(),
        rng.uniform(),
        rng.uniform(-k, high=3),
        rng.random(2),
        rng.uniform(size=k % 3),
    ),
    "normal": lambda rng, k: (rng.standard_normal(), rng.normal(k, 2), rng.normal(size=(3, 1)), rng.exponential(k + 1)),
    "others": lambda rng, k: (rng.poisson(k), rng.laplace(1, 2), rng.gumbel(), rng.logistic(scale=2)),
    "choice": lambda rng, k: (rng.choice(k + 1), rng.choice([-1, 1]), rng.choice(np.arange(3.0))),
}
MODERN = {
    "integers": lambda rng, k: (rng.integers(k + 1), rng.integers(-k, 2**40), rng.integers(0, 5, 3, endpoint=True)),
    "shaped": lambda rng, k: (
        rng.gamma(k + 1, 2),
        rng.beta(0.5, k + 1),
        rng.chisquare(3),
        rng.geometric(0.3),
        rng.lognormal(),
    ),
    "tails": lambda rng, k: (rng.standard_t(3), rng.standard_cauchy(), rng.weibull(2), rng.pareto(3), rng.rayleigh()),
}
LEGACY = {
    "old names": lambda rng, k: (rng.rand(), rng.randn(), rng.rand(2), rng.randn(2, 2), rng.random_sample()),
    "integers": lambda rng, k: (rng.randint(k + 1), rng.randint(-k, 2**40), rng.randint(0, 5, 3)),
}


def drawing(draw):
    def run(rng):
        out = []
        for k in range(41):
            out.append(draw(rng, k))
        return out

    return run


@pytest.mark.parametrize("name", [*SHARED, *MODERN])
def test_generators(loops, name):
    generators = np.random.default_rng(1), np.random.Generator(np.random.MT19937(2))
    loops.agree(drawing((SHARED | MODERN)[name]), *[(each,) for each in generators])


@pytest.mark.parametrize("name", [*SHARED, *LEGACY])
def test_legacy_generators(loops, name):
    loops.agree(drawing((SHARED | LEGACY)[name]), (np.random.RandomState(1),), (np.random.RandomState(2),))


def test_the_global_generator(loops):
    def walk(steps):
        position = 0.0
        for _ in range(steps):
            position += np.random.randn() if np.random.rand() < 0.5 else np.random.randint(3)
        return position, np.random.randn()

    compiled = nf.jit(walk)
    for seed in range(3):
        np.random.seed(seed)
        want = walk(101)
        np.random.seed(seed)
        assert compiled(101) == want
    assert loops.schedules
    assert not loops.exits


def test_a_bad_parameter_raises_after_the_earlier_draws(loops):
    def run(rng, out):
        for k in range(len(out)):
            out[k] = rng.random() + rng.normal(0, 30 - k)

    loops.agree(run, (np.random.default_rng(0), np.zeros(50)))
