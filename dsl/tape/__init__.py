"""Tapes: the little register programs that a warm call runs, and the dispatcher that picks one and runs it."""
