"""The event log: what a source said, in its own units. See docs/log-format.md."""
