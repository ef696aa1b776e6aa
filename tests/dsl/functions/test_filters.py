"""lfilter and sosfilt must have SciPy's bits, layouts and errors."""

import numpy as np
import pytest
from oracle import ERRORS, agree, assert_alike, interpreted, sample, seeded, strictly
from scipy import signal

import numfuse as nf

B, A = signal.butter(3, 0.2)
SOS = signal.butter(5, 0.3, output="sos")
SIGNALS = [((300,), -1, "C"), ((20, 37), 1, "C"), ((37, 20), 0, "C"), ((9, 4, 5), 1, "F"), ((5, 1), 1, "reversed")]


def resized(shape, axis, length):
    return tuple(length if k == axis % len(shape) else n for k, n in enumerate(shape))


@pytest.mark.parametrize(("shape", "axis", "layout"), SIGNALS)
def test_filters_have_scipys_bits(shape, axis, layout):
    def function(x, b, a, sos, zi, sos_zi):
        return signal.lfilter(b, a, x * 2, axis, zi), signal.sosfilt(sos, x, axis=axis, zi=sos_zi)

    def make(seed):
        dtype = "f4" if axis == 0 else "f8"
        x = sample(shape, dtype, layout, seed, exact=False)
        states = (sample(each, dtype, exact=False) for each in (resized(shape, axis, 3), (3, *resized(shape, axis, 2))))
        return x, *((each * scale).astype(dtype) for each, scale in ((B, 1), (A, 3 + seed), (SOS, 1))), *states

    assert agree(function, seeded(make, 0, 1))


@pytest.mark.parametrize("dtype", ["?", "i2", "f4", "f8"])
@pytest.mark.parametrize(("shape", "axis", "layout"), [((30,), 0, "stepped"), *SIGNALS[2:]])
def test_other_arguments(shape, axis, layout, dtype):
    def feedback(x):
        shorter = signal.lfilter([0.3], [1, -0.7], x, axis), signal.lfilter(B, [2, 0.5], x, axis=axis)
        return *shorter, signal.sosfilt(SOS[0], x, axis)

    def no_feedback(x):
        return signal.lfilter(B, 2, x, axis), signal.lfilter(B, [1.0], x, axis, np.ones(resized(shape, axis, 3)))

    def make():
        x = np.array(sample(shape, dtype, layout))
        x.flat[-3:] = (np.inf, 1, np.nan) if x.dtype.kind == "f" else 1
        return (x,)

    with interpreted():
        assert agree(feedback, make)
        assert agree(no_feedback, make, ulps=4)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: signal.lfilter(B, A, x * 1j),
        lambda x: signal.lfilter(B, A, x[:, :0]),
        lambda x: signal.lfilter(B, A * 0, x),
        lambda x: signal.lfilter([], A, x),
        lambda x: signal.lfilter([1, np.nan], 1, x),
        lambda x: signal.lfilter(B, A, x, axis=2),
        lambda x: signal.lfilter(B, A, x, zi=np.ones((1, 3))),
        lambda x: signal.lfilter(B, A, x, zi=np.ones((4, 2))),
        lambda x: signal.lfilter([1], [1, 2], x.astype(int)),
        lambda x: signal.lfilter(B, np.ones(50), x),
        lambda x: signal.sosfilt(SOS * 2, x),
        lambda x: signal.sosfilt(SOS[:, :5], x),
        lambda x: signal.sosfilt(SOS, x[0, 0]),
        lambda x: signal.sosfilt(SOS, x, zi=np.ones((3, 2))),
    ],
)
def test_the_rest_is_left_to_scipy(function):
    with interpreted():
        agree(function, lambda: (sample((4, 9), "f8"),), strict=False, errors=(*ERRORS, NotImplementedError))


def test_a_stream_is_filtered_in_pieces_of_any_length():
    def function(piece, state):
        return signal.sosfilt(SOS, np.abs(piece), zi=state)

    compiled, x, state = nf.jit(function), sample((1000,), "f8", exact=False) - 0.5, np.zeros((3, 2))
    pieces = []
    with strictly():
        for piece in np.split(x, [100, 210, 330, 445, 550, 660]):
            y, state = compiled(piece, state)
            pieces.append(y)
    assert_alike(np.concatenate(pieces), signal.sosfilt(SOS, np.abs(x)))
