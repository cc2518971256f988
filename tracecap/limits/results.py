"""Queries, summaries and diffs."""
