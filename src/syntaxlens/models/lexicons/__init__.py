"""Word vectors, and their composition into sentence vectors."""
