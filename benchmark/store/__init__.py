"""Error counts on disk."""
