"""Figures, HTML and tables."""
