"""Intervals, headline scores and ranks, from error counts."""
