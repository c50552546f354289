"""The built-in tasks. The harness knows them only through their entry points."""
