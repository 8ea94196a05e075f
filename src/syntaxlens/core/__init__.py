"""Errors, progress, atomic files, the cache and the executor."""
