"""Looking at what numfuse does: explanations, comparisons, caches and display."""
