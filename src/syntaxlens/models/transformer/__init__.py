"""Hugging Face models as encoders and as scorers."""
