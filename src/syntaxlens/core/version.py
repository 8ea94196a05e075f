"""Our version and those of the libraries, where any module can import them."""

from functools import cache

__version__ = "0.4.0"
_LIBRARIES = (
    *("numpy", "scipy", "pandas", "numba", "regex", "wordfreq"),
    *("torch", "transformers", "tokenizers", "sentencepiece"),
)


@cache
def versions() -> dict[str, str]:
    """Of all the code that computes our numbers. No library is imported to find them."""
    import platform
    from importlib.metadata import version  # slow to import

    libraries = {name: version(name) for name in _LIBRARIES}
    return {"syntaxlens": __version__, "python": platform.python_version(), **libraries}
