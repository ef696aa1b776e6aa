"""From scheduled loop nests to source, compiled code and launches."""
