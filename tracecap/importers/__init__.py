"""Files that other tools wrote, turned into events. One module for each format."""
