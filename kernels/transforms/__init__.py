"""Derivatives and batching, as functions from graph to graph. See docs/architecture.md.

marks, algebra       nodes that only the transforms read, and what their rules are written in
tangents, library    the one rule of each node: how its value changes with its operands'
cotangents           the transposes of the linear nodes, and the sums of what they give
forward, reverse     the two modes, on whole graphs and loops
offsets              values that cancel, and so need no cotangent
checkpoints          what a loop keeps for its backward pass
batching             one more axis on every node
independent          loops whose steps can be such an axis
"""
