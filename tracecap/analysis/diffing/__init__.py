"""What changed between two runs, and whether that is more than noise."""
