"""Where trained weights are kept. Imports no torch."""

import os
from pathlib import Path

import platformdirs


def weights_folder() -> Path:
    """Under `BENCHMARK_CACHE`, or else in the user's cache folder."""
    return Path(os.environ.get("BENCHMARK_CACHE") or platformdirs.user_cache_dir("mismatch-bench")) / "weights"
