"""Training data, `fit`, and cached weights."""
