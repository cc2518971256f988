"""Loads a trace into Perfetto's own trace processor, and runs SQL on it."""
