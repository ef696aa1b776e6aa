"""Rewrites from a graph to a graph that gives the same values for less work."""
