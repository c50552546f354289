"""Scenario files: reading, checking and resolving them. Imports no torch."""
