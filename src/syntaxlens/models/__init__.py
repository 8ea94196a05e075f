"""The two protocols and the models that implement them."""
