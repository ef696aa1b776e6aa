"""The compiler's data: the op table, the graph, loop nests and statements."""
