"""The files that experiments' platforms write, and the one tidy table that they all become."""
