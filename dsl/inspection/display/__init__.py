"""What notebooks show. Nothing here is imported until something is displayed."""
