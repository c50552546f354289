"""Built-in entries of the backscatter task, one per file."""
