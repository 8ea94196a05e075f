"""From a platform's raw files to one tidy table, with a page on its quality."""
