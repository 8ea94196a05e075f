"""Numba kernels. They are imported only when needed, since Numba is slow to load."""
