"""Results as text: tables for a terminal, JSON, CSV and Markdown."""
