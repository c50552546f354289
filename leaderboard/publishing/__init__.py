"""The papers' claims and our own targets, judged on the published records. `make docs` writes them into the docs."""
