"""Finding, loading and identifying tasks and entries."""
