"""The arithmetic of NumPy's default bit generator, PCG64, and the meaning of the rows that draw from it."""

from __future__ import annotations

import struct
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .graph import INDEX, DType

MULTIPLIER = 0x2360ED051FC65DA44385DF649FCCF645
PERIOD = 1 << 128
FARTHEST = 1 << 39  # positions; the tables of csrc/cpu/leaps.h reach no further

# Each row takes a position and the four words of a `stream`. For float32 a position counts halves of 64 bits.
DRAWS: dict[str, DType] = {"draw_double": np.dtype(np.float64), "draw_single": np.dtype(np.float32)}

_WORD = (1 << 64) - 1
_WORDS = struct.Struct("=4Q")


class GeneratorState(NamedTuple):
    """A draw of 32 bits takes the low half of a step's 64, and keeps the high half for the next such draw."""

    counter: int
    increment: int
    has_half: int
    half: int


def state_of(bit_generator: Any) -> GeneratorState:
    fields = bit_generator.state
    return GeneratorState(fields["state"]["state"], fields["state"]["inc"], fields["has_uint32"], fields["uinteger"])


def set_state(bit_generator: Any, state: GeneratorState) -> None:
    bit_generator.state = {
        "bit_generator": "PCG64",
        "state": {"state": state.counter, "inc": state.increment},
        "has_uint32": state.has_half,
        "uinteger": state.half,
    }


def after_doubles(state: GeneratorState, count: int) -> GeneratorState:
    return GeneratorState(_leapt(state, count), *state[1:])


def after_singles(state: GeneratorState, count: int) -> GeneratorState:
    if count <= state.has_half:
        return state._replace(has_half=state.has_half - count)
    halves = count - state.has_half
    counter = _leapt(state, (halves + 1) // 2)
    return GeneratorState(counter, state.increment, halves % 2, _output(counter) >> 32)


def stream(state: GeneratorState, steps: int) -> np.ndarray[Any, Any]:
    """The counter after so many steps, which gives the number at position 0, and the next step's change to it."""
    counter = _leapt(state, steps)
    change = ((MULTIPLIER - 1) * counter + state.increment) % PERIOD
    return np.frombuffer(_WORDS.pack(counter >> 64, counter & _WORD, change >> 64, change & _WORD), INDEX)


def drawn(dtype: DType, positions: Any, *words: Any) -> Any:
    """What a row gives. NumPy draws all the numbers up to the last position."""
    unsigned = [int(np.ravel(word)[0]) & _WORD for word in words]
    counter, change = unsigned[0] << 64 | unsigned[1], unsigned[2] << 64 | unsigned[3]
    increment = (change - (MULTIPLIER - 1) * counter) % PERIOD
    set_state(bits := np.random.PCG64(0), GeneratorState(counter, increment, 0, 0))
    return np.random.Generator(bits.advance(PERIOD - 1)).random(np.max(positions, initial=0) + 1, dtype)[positions]


def _leapt(state: GeneratorState, steps: int) -> int:
    return (state.counter + _series(steps) * ((MULTIPLIER - 1) * state.counter + state.increment)) % PERIOD


@lru_cache(maxsize=256)
def _series(steps: int) -> int:
    """The sum of MULTIPLIER^k for k < steps. The larger modulus makes the division exact."""
    return (pow(MULTIPLIER, steps, (MULTIPLIER - 1) * PERIOD) - 1) // (MULTIPLIER - 1)


def _output(counter: int) -> int:
    folded, turn = (counter >> 64 ^ counter) & _WORD, counter >> 122
    return (folded >> turn | folded << (64 - turn)) & _WORD
