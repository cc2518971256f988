"""Every limit that a user can meet. docs/limits.md is generated from the modules here."""
