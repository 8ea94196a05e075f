"""What every study shares: the result, its record, its page, figure style and LaTeX."""
