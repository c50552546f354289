"""The commands other than `run`, one file each."""
