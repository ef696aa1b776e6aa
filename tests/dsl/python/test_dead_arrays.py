"""A large array in a variable that nothing will read is not stored at a region's end."""

import logging
import sys

import numpy as np
import pytest

import numfuse as nf

pytestmark = pytest.mark.usefixtures("no_compiler")

log = logging.getLogger(__name__)


def spread(x):
    distances = abs(x[:, None] - x)
    mean = distances.mean(1)
    log.debug("highest %f", float(mean.max()))
    return np.unwrap(mean) if mean[0] > 1 else mean.copy()


def test_a_dead_array_is_not_stored(graphs):
    compiled = nf.jit(spread)
    for x in (np.arange(200.0), np.arange(200.0) / 1000):
        np.testing.assert_allclose(compiled(x), spread(x))
    assert max(result.node.size for graph in graphs for result in graph.results) == 200


def peek(*_):
    return sys._getframe(1).f_locals["doubled"].sum()


def by_a_helper(x, callback):
    doubled = x * 2  # noqa: F841
    return peek(np.unwrap(x), len(x))


def by_an_argument(x, callback):
    doubled = x * 2  # noqa: F841
    return callback(*np.unwrap(x[:2]))


def by_a_choice(x, callback):
    doubled = x * 2  # noqa: F841
    return (callback if np.unwrap(x)[0] >= 0 else print)(x)


def by_name(x, callback):
    doubled = x * 2
    np.unwrap(x)
    return locals()["doubled"].sum()


def by_a_handler(x, callback):
    doubled = x * 2
    try:
        return np.linalg.inv(x)
    except np.linalg.LinAlgError:
        return doubled.sum()


@pytest.mark.parametrize("function", [by_a_helper, by_an_argument, by_a_choice, by_name, by_a_handler])
def test_an_array_that_may_be_read_is_stored(function):
    compiled = nf.jit(function)
    for value in (1.0, 2.0):
        assert compiled(np.full(50_000, value), peek) == 100_000 * value
