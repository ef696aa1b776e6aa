"""Gathers from tables that fit in a few registers."""

import numpy as np
import pytest
from oracle import agree, assert_alike
from plans import plan

import numfuse as nf


def picks(tables, index):
    return [table[index % len(table)] for table in tables]


@pytest.mark.parametrize("dtype", ["f8", "i4", "f2", "u1"])
def test_tables_on_each_side_of_each_size(dtype):
    most = [size // np.dtype(dtype).itemsize for size in (64, 128, 256, 512)]
    tables = [(np.arange(length + extra) % 251).astype(dtype) for length in most for extra in (0, 1)]
    assert agree(picks, lambda: (tables, np.arange(1003) * 7))


def test_tables_with_gaps_rows_and_several_axes():
    def function(table, rows, index):
        along_rows = np.take_along_axis(table, rows % 6, 1)
        return table[0, ::2][index % 3], table[1, ::-1][index % 6], table[index % 4, index % 6], along_rows

    assert agree(function, lambda: (np.arange(24.0).reshape(4, 6), np.arange(400).reshape(4, 100), np.arange(99)))


def test_a_table_that_grows():
    compiled, index = nf.jit(picks, strict=True), np.arange(300)
    for length in (10, 11, 12, 16, 17, 33, 64, 65, 200, 13):
        assert_alike(compiled([table := np.arange(length) / 3], index), picks([table], index))


def test_a_table_that_is_written_by_what_reads_it():
    def shuffle(table, index):
        table[...] = table[index % len(table)]

    assert agree(shuffle, lambda: (np.arange(40.0), np.arange(40) * 7))


@pytest.mark.c_backend
def test_only_a_small_table_is_held_in_registers():
    for length, is_held in ((64, True), (65, False)):
        (kernel,) = plan(picks, [np.zeros(length)], np.zeros(1000, int)).kernels
        assert ("look_up" in kernel.code.function) == is_held
