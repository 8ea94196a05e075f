"""Counterbalanced lists, and the experiment that shows them."""
