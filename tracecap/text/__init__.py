"""From the bytes of users' files to clean text."""
