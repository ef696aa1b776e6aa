"""Symbolic arrays, their densely numbered record, and the specs that make it callable."""
