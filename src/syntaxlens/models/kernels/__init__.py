"""Numba kernels. Only training imports them."""
