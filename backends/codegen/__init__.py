"""From statements to source text."""
