"""Built-in entries of the OFDM task, one per file."""
