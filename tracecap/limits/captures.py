"""Capturing and recording."""
