"""The protocols, sites, the store, and the models themselves."""
