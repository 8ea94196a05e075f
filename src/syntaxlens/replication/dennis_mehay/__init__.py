"""Dennis & Mehay."""
