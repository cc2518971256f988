"""Models and ELF files."""
