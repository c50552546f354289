"""The built-in slicers."""
