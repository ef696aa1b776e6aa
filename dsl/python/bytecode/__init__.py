"""Reads and writes CPython's bytecode. Nothing outside this package knows an opcode or a Python version."""
