"""Weights that come with the package, and the command that makes them."""
