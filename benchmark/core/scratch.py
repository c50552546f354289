"""Where to put what would be cached, on a machine whose caches cannot be written."""

import atexit
import os
import shutil
import tempfile
from functools import cache
from pathlib import Path

import platformdirs

SCRATCH_VARIABLE = "BENCHMARK_SCRATCH"


def is_writable(folder: Path) -> bool:
    """Whether `folder` exists or can be made, and takes new files."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


@cache
def scratch_folder() -> Path:
    """A private folder that lasts as long as the driver, in the place of a cache that cannot be written."""
    if SCRATCH_VARIABLE in os.environ:
        return Path(os.environ[SCRATCH_VARIABLE])
    folder = tempfile.mkdtemp(prefix="mismatch-bench-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def make_room_for_compiled_code() -> None:
    """Numba keeps it beside the source or in the user's cache, and refuses to compile if it can write to neither."""
    if "NUMBA_CACHE_DIR" not in os.environ and not is_writable(Path(platformdirs.user_cache_dir("numba"))):
        os.environ["NUMBA_CACHE_DIR"] = str(scratch_folder())
