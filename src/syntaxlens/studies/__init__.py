"""The public calls, which join models to statistics."""
