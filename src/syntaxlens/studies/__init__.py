"""The public calls, which join models to analyses."""
