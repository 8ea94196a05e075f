"""Kelly, Xu, Calvillo & Reitter."""
