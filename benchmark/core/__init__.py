"""What everything shares: the task contract, entries, batches, access, seeds and errors."""
