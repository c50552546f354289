"""Where trained weights are kept. Imports no torch."""

import os
from pathlib import Path

import platformdirs


def weights_folder() -> Path:
    return Path(os.environ.get("BENCHMARK_CACHE") or platformdirs.user_cache_dir("mismatch-bench")) / "weights"
