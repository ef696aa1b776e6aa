"""`nf.evaluate`: expressions in strings."""
