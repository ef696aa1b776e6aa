"""What CPython goes over in place of `np.ndindex`, a product of ranges or a CuPy array, in a loop that may be compiled.

Their own iterators cannot say where they are, and these can.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from math import prod
from typing import Any

import numpy as np


class Positions:
    def __init__(self, ranges: tuple[range, ...]) -> None:
        self.ranges, self.size = ranges, prod(map(len, ranges))

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, position: int) -> tuple[int, ...]:
        if position >= self.size:
            raise IndexError
        index = []
        for each in reversed(self.ranges):
            position, rest = divmod(position, len(each))
            index.append(each[rest])
        return tuple(reversed(index))


class Rows:
    def __init__(self, array: Any) -> None:
        self.array = array

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, position: int) -> Any:
        return self.array[position]


def _ndindex(*shape: Any) -> Iterator[Any]:
    lengths = shape[0] if len(shape) == 1 and type(shape[0]) is tuple else shape
    is_plain = all(type(n) is int and n >= 0 for n in lengths)
    return iter(Positions(tuple(map(range, lengths)))) if is_plain else np.ndindex(*shape)


def _product(*pools: Any, repeat: Any = 1) -> Iterator[Any]:
    is_plain = all(type(pool) is range for pool in pools) and type(repeat) is int and repeat >= 0
    return iter(Positions(pools * repeat)) if is_plain else itertools.product(*pools, repeat=repeat)


STAND_INS = {id(np.ndindex): _ndindex, id(itertools.product): _product}
