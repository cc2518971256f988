"""Logs, timelines and bundles."""
