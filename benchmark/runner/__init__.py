"""Turns scenarios and entries into records, on a pool of worker processes."""
