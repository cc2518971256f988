"""Flight recording: count every frame, and keep only the windows around triggers."""
