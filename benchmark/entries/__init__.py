"""What entries build on, and how they are found, loaded and trained."""
