"""`experiment`: what people did in each condition."""
