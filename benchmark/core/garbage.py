"""The setting of Python's garbage collector in the command line and its workers."""

import gc

# Libraries and records are millions of objects that live to the end, and walking through them takes seconds.
ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000


def collect_rarely() -> None:
    """Call it before the large imports, a tenth of whose time otherwise goes to collections."""
    gc.set_threshold(ALLOCATIONS_BETWEEN_COLLECTIONS)
