"""Summaries and diffs as Markdown, CSV and HTML. Markdown and HTML lay out the same `Page`."""
