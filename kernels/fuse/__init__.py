"""From a graph to loop nests: what is stored, where it lies, and the order of the loops."""
