"""Compiles a loop as a whole, from its head. See docs/architecture.md.

writing, integers, numbers   the routine as it is written, and the numbers that change from step to step
memory, sequences, body      arrays in memory, what loops go over, and what symbols ask of them
forms, states                what a variable may hold where paths meet
paths, walker, heads         evaluate every path through the loop
builtins, draws              the calls that mean something else in a loop
library, linalg              library functions that are compiled with it
effects, exits               what waits for an exit, and the ways back to CPython
compiling, entering          the tape that runs it all, and whether there is to be one
"""
