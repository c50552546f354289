"""Readers for users' data files. Nothing here unpickles."""
