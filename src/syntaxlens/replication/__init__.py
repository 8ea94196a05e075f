"""The two papers' experiments, run through the public calls."""
