"""Console text and imported files."""
