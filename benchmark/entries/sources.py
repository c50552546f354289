"""The files that an entry's behaviour depends on. Found by reading its code, so imports inside functions count too."""

import ast
import importlib.util
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import metadata
from pathlib import Path

from ..hashing import digest, file_digest
from ..tasks import TASKS

HARNESS = Path(__file__).resolve().parent.parent
NUMERICAL_HARNESS = (
    "tasks",
    "entries",
    "formats",
    "access.py",
    "hashing.py",
    "runner/scoring.py",
    "runner/preparing.py",
)


def package_folder(package: str) -> Path:
    spec = importlib.util.find_spec(package)
    assert spec and spec.origin
    return Path(spec.origin).parent


def is_harness(file: Path) -> bool:
    """In an installed package the built-in entries lie inside the harness's folder, but are no part of it."""
    entry_folders = (HARNESS / task.entry_package.rpartition(".")[2] for task in TASKS.values())
    return file.is_relative_to(HARNESS) and not any(map(file.is_relative_to, entry_folders))


@cache
def library_versions() -> dict[str, str]:
    return {name: metadata.version(name) for name in ("mismatch-bench", "torch", "sionna-no-rt", "numpy", "numba")}


@cache
def harness_hash() -> str:
    """Changes with any harness code or library that can change a count."""
    parts = [HARNESS / part for part in NUMERICAL_HARNESS]
    files = [file for part in parts for file in (sorted(part.rglob("*.py")) if part.is_dir() else [part])]
    return digest([file_digest(file) for file in files], library_versions())


def source_hash(files: Iterable[Path]) -> str:
    return digest(sorted(file_digest(file) for file in dependencies(files)))


def dependencies(files: Iterable[Path]) -> set[Path]:
    """`files`, the helpers they import, and the files beside them that they name in a string."""
    waiting = [file.resolve() for file in files]
    roots = sorted({file.parent for file in waiting})
    found: set[Path] = set()
    while waiting:
        file = waiting.pop()
        if file not in found and not is_harness(file):
            found.add(file)
            if file.suffix == ".py":
                waiting.extend(path.resolve() for path in _named_in(file, roots))
    return found


def _named_in(file: Path, roots: list[Path]) -> Iterator[Path]:
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):
        return  # importing it reports this, with the line
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _absolute(alias.name, roots)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                module = f"{node.module}.{alias.name}" if node.module else alias.name
                yield from _below(file.parents[node.level - 1], module) if node.level else _absolute(module, roots)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield from existing_files(node.value, [file.parent, Path.cwd()])


def existing_files(text: str, folders: Iterable[Path]) -> Iterator[Path]:
    """The files that `text` names from any of `folders`."""
    if "." in text and len(text.encode(errors="replace")) < 250 and text.isprintable():
        yield from (folder / text for folder in folders if (folder / text).is_file())


def _absolute(module: str, roots: list[Path]) -> Iterator[Path]:
    for task in TASKS.values():
        if module.startswith(f"{task.entry_package}."):
            yield from _below(package_folder(task.entry_package), module.removeprefix(f"{task.entry_package}."))
    top = module.partition(".")[0]
    if top == "benchmark" or top in sys.stdlib_module_names:
        return
    # Libraries are left out; the user's own code counts wherever it lies.
    own = [Path(folder) for folder in sys.path if not holds_libraries(Path(folder))]
    own += [package.parent for root in roots for package in (root, *root.parents) if package.name == top]
    for folder in {*roots, *own}:
        yield from _below(folder, module)


@cache
def holds_libraries(folder: Path) -> bool:
    """Module systems put installed libraries on PYTHONPATH, in folders of any name."""
    return bool({"site-packages", "dist-packages"} & set(folder.parts)) or any(folder.glob("*.dist-info"))


def _below(folder: Path, module: str) -> Iterator[Path]:
    for part in module.split("."):
        folder = folder / part
        yield from (file for file in (folder.with_name(f"{part}.py"), folder / "__init__.py") if file.is_file())
