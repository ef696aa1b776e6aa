"""From a scheduled nest to statements."""
