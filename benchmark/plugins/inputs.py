"""What an entry reads while it runs, which its source cannot tell. Imports no torch.

An input is a file's path, an installed package's folder, or $ and the name of an environment variable. Files that
compiled libraries open on their own pass unseen; replaying a batch or a training step finds changes in those.
"""

import contextlib
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

from ..core.files import locate, unlocate
from ..core.hashing import digest, file_digest
from .sources import Sources, code_digest, holds_libraries, is_harness

# These count by their version, or are too general to matter and too large to hash.
KNOWN_PACKAGES = """torch torchgen functorch torchmetrics sympy mpmath triton nvidia pytorch_lightning lightning_fabric
numpy numba llvmlite scipy sklearn sionna pandas matplotlib PIL pydantic rich setuptools"""
SYSTEM_FOLDERS = tuple(map(Path, ("/proc", "/sys", "/dev", sysconfig.get_path("stdlib"))))
CODE_SUFFIXES = (".py", ".so", ".pyd")
CHANGED = "changed while it was in use"


def input_digest(name: str) -> str:
    """The present state of an input; empty if it is gone."""
    if name.startswith("$"):
        return digest(os.environ.get(name[1:]))
    path = locate(name) if locate(name).exists() else Path(name)
    if path.is_dir():
        files = sorted(file for file in path.rglob("*") if file.is_file() and "__pycache__" not in file.parts)
        return digest([file_digest(file) if file.suffix == ".py" else file.stat().st_size for file in files])
    if not path.is_file():
        return ""
    return code_digest(path.read_bytes()) if path.suffix == ".py" else file_digest(path)


class Reads:
    """The inputs of one entry, each with its digest at the moment when it was read."""

    imported: ClassVar[dict[str, str]] = {}
    """Modules are imported once for a process, and may then serve any entry."""

    def __init__(self, sources: Sources) -> None:
        self._own: dict[str, str] = {}
        self._skipped = {locate(file) for file, code in sources.items() if code is not None}
        self._folder = Path.cwd()

    @property
    def inputs(self) -> dict[str, str]:
        return self.imported | self._own

    def adopt(self, inputs: Mapping[str, str]) -> bool:
        """Whether `inputs` of stored weights are all as they were. If so, they are this entry's too."""
        if any(input_digest(name) != content for name, content in inputs.items()):
            return False
        self._own |= inputs
        return True

    def note_variable(self, name: str) -> None:
        self._own[f"${name}"] = input_digest(f"${name}")

    def note_file(self, path: Path, *, writing: bool) -> None:
        if path.parent.name == "__pycache__" and path.suffix == ".pyc":
            path = Path(importlib.util.source_from_cache(str(path)))
        # A relative path stays so, since the next run may start in another folder.
        name, place = str(unlocate(path if Path.cwd() == self._folder else path.absolute())), path.resolve()
        if writing:  # its own log or scratch file
            self._skipped.add(place)
            self._own.pop(name, None)
        elif package := _installed_package(place):
            if package.name not in KNOWN_PACKAGES.split() and package.suffix != ".dist-info":
                self.imported[str(package)] = self.imported.get(str(package)) or input_digest(str(package))
        elif place not in self._skipped and _is_users(place) and place.suffix not in (".nbi", ".nbc"):
            noted = self.imported if place.suffix in CODE_SUFFIXES and not self._is_helper(place) else self._own
            if (content := input_digest(name)) and noted.setdefault(name, content) != content:
                noted[name] = CHANGED

    def _is_helper(self, place: Path) -> bool:
        """Whether it lies beside the entry's own code, and so is imported for this entry alone."""
        return any(place.parent == file.parent for file in self._skipped if file.suffix == ".py")


def _installed_package(place: Path) -> Path | None:
    """The top-level package or module that holds `place`, if that is an installed one other than ours."""
    for folder in _library_folders(*sys.path):
        if place.is_relative_to(folder) and place != folder and not is_harness(place):
            return folder / place.relative_to(folder).parts[0]
    return None


@cache
def _library_folders(*import_path: str) -> list[Path]:
    return [folder.resolve() for folder in map(Path, import_path) if holds_libraries(folder)]


def _is_users(place: Path) -> bool:
    return not (is_harness(place) or any(map(place.is_relative_to, SYSTEM_FOLDERS)))


_noting: list[Reads | None] = [None]


@contextlib.contextmanager
def noting(reads: Reads | None) -> Iterator[None]:
    """Until the block ends, note in `reads` what any thread reads; with None, note nothing."""
    if reads:
        _start_listening()
    _noting.append(reads)
    try:
        yield
    finally:
        _noting.pop()


class _Environment(type(os.environ)):  # type: ignore[misc]
    """os.environ, noting the variables that a user's own code asks for. Libraries ask for many that change nothing."""

    def __getitem__(self, name: str) -> str:
        if reads := _noting[-1]:
            caller = sys._getframe(1)
            while caller.f_back and caller.f_globals.get("__name__") in ("os", "collections.abc"):
                caller = caller.f_back
            file = Path(caller.f_code.co_filename)
            with noting(None):
                if file.is_file() and _is_users(file.resolve()) and not _installed_package(file.resolve()):
                    reads.note_variable(name)
        return super().__getitem__(name)


@cache
def _start_listening() -> None:
    """Python never removes an audit hook, so it is added only when an outside entry first runs."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("open", "import", "ctypes.dlopen") and (reads := _noting[-1]):
            path = arguments[1] if event == "import" else arguments[0]
            if isinstance(path, str | bytes | os.PathLike):
                writing = event == "open" and bool(arguments[2] & os.O_WRONLY or arguments[2] & os.O_TRUNC)
                with noting(None), contextlib.suppress(OSError, ValueError):
                    reads.note_file(Path(os.fsdecode(path)), writing=writing)

    sys.addaudithook(hook)
    os.environ.__class__ = _Environment
