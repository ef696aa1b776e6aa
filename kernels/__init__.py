"""Pure data and pure functions: from a graph of array operations to scheduled loop nests."""
