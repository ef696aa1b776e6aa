"""One module for each suite. Its `CASES` are what run.py times."""
