"""The region algebra, against NumPy's own views."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from numfuse.kernels.ir.graph import Section
from numfuse.kernels.ir.regions import are_disjoint, around
from numfuse.kernels.passes.reshapes import reshaped_strides

SHAPE = (6, 8)
QUICK = settings(derandomize=True, deadline=None)


@st.composite
def regions(draw):
    ranges = [range(*draw(st.slices(n).filter(lambda s, n=n: len(range(n)[s]))).indices(n)) for n in SHAPE]
    return Section(tuple(map(len, ranges)), tuple(r.start for r in ranges), ((ranges[0].step, 0), (0, ranges[1].step)))


def elements(region):
    return {tuple(np.add(region.starts, np.dot(region.steps, index))) for index in np.ndindex(region.shape)}


@QUICK
@given(regions(), regions())
def test_regions_called_disjoint_share_nothing(one, other):
    assert not (are_disjoint(one, other) and elements(one) & elements(other))


@QUICK
@given(regions())
def test_a_region_and_what_is_around_it_cover_everything(region):
    assert elements(region).union(*map(elements, around(region, SHAPE))) == set(np.ndindex(SHAPE))


@QUICK
@given(st.permutations([0, 1, 2]), st.booleans(), st.sampled_from([(48,), (4, 12), (8, 1, 6), (2, 2, 12), (24, 2)]))
def test_a_reshape_finds_strides_wherever_numpy_does(order, stepped, shape):
    array = (
        np.arange(96, dtype="u1").reshape(2, 4, 12)[..., slice(None, None, 2) if stepped else slice(6)].transpose(order)
    )
    strides = reshaped_strides(array.shape, array.strides, shape)
    assert (strides is not None) == np.shares_memory(array.reshape(shape), array)
    if strides is not None:
        np.testing.assert_array_equal(np.lib.stride_tricks.as_strided(array, shape, strides), array.reshape(shape))
