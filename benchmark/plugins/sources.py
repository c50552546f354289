"""An entry's code: which files it is, and a hash of what they do. Imports no torch."""

import ast
import dis
import hashlib
import itertools
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache
from importlib import metadata
from pathlib import Path
from types import CodeType
from typing import Any

from ..core.files import package_folder, shipped_weights_folder
from ..core.hashing import digest, file_digest
from ..core.task import Task
from .tasks import TASKS

HARNESS = Path(__file__).resolve().parent.parent
NUMERICAL_HARNESS = (
    "core",
    "phy",
    "formats",
    "sites",
    "uplink",
    "training",
    "evaluation/scoring.py",
    "evaluation/preparing.py",
)
LIBRARIES = ("mismatch-bench", "torch", "sionna-no-rt", "numpy", "numba", "scipy", "scikit-learn", "pytorch-lightning")

Sources = Mapping[Path, bytes | None]
"""Python files with their content at one moment, and the other files that they name, with None."""


@cache
def _entry_folders() -> list[Path]:
    return [package_folder(task.entry_package).resolve() for task in TASKS.values()]


def is_harness(file: Path) -> bool:
    """In an installed package the built-in entries lie inside the harness's folder, but are no part of it."""
    return file.is_relative_to(HARNESS) and not is_built_in(file)


def is_built_in(file: Path) -> bool:
    """Whether it lies among the entries that a task brings."""
    return any(map(file.is_relative_to, _entry_folders()))


@cache
def library_versions() -> dict[str, str]:
    """Of this package and the libraries whose release can change a count."""
    return {name: metadata.version(name) for name in LIBRARIES}


def harness_hash(task: Task) -> str:
    """Changes with any code of the harness or of `task` that can change a count, and with the shipped weights."""
    code = _tree_hash(*(HARNESS / part for part in NUMERICAL_HARNESS), package_folder(task.package))
    return digest(code, _shipped_weights())


@cache
def _shipped_weights() -> list[str]:
    return [file_digest(file) for file in sorted(shipped_weights_folder().glob("*.safetensors"))]


@cache
def _tree_hash(*parts: Path) -> str:
    files = [file for part in parts for file in (sorted(part.glob("*.py")) if part.is_dir() else [part])]
    return digest([code_digest(file.read_bytes()) for file in files])


@lru_cache(maxsize=1024)
def code_digest(source: bytes) -> str:
    """A hash of compiled code, which comments, docstrings, layout and the names of local variables do not reach."""

    def described(item: Any) -> Any:
        if isinstance(item, frozenset):
            return sorted(map(repr, item))
        if not isinstance(item, CodeType):
            return item
        arguments = item.co_varnames[: item.co_argcount + item.co_kwonlyargcount]
        shape = item.co_name, item.co_flags, item.co_argcount, item.co_posonlyargcount, arguments
        if "__firstlineno__" in item.co_names:  # a class's body stores the number of its first line
            steps = [(step.opname, described(step.argval)) for step in dis.get_instructions(item)]
            kept = [step for step, after in itertools.pairwise(steps) if after != ("STORE_NAME", "__firstlineno__")]
            return shape, kept, item.co_exceptiontable
        return shape, item.co_code, item.co_exceptiontable, item.co_names, list(map(described, item.co_consts))

    try:
        text = repr(described(compile(source, "", "exec", dont_inherit=True, optimize=2))).encode()
    except (SyntaxError, ValueError):
        text = source  # importing it reports this, with the line
    return hashlib.sha256(text).hexdigest()[:16]


def source_hash(sources: Sources) -> str:
    """It depends on the files' content, and not on their places."""
    return digest(sorted(file_digest(file) if code is None else code_digest(code) for file, code in sources.items()))


def read_sources(files: Iterable[Path], known: Sources | None = None) -> Sources:
    """`files`, the helpers that they import, and the files that they name in a string. Those `known` are not reread."""
    waiting = [file.resolve() for file in files]
    roots = sorted({file.parent for file in waiting})
    found: dict[Path, bytes | None] = {}
    while waiting:
        file = waiting.pop()
        if file not in found and not is_harness(file):
            found[file] = code = ((known or {}).get(file) or file.read_bytes()) if file.suffix == ".py" else None
            waiting.extend(path.resolve() for path in _named_in(code or b"", file, roots))
    return found


@lru_cache(maxsize=1024)
def _mentions(source: bytes) -> list[tuple[int | None, str]]:
    """(level, module) for each import, also inside functions, and (None, text) for each string."""
    found: list[tuple[int | None, str]] = []
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return found
    for node in nodes:
        if isinstance(node, ast.Import):
            found += [(0, alias.name) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            found += [(node.level, ".".join(filter(None, [node.module, alias.name]))) for alias in node.names]
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            found.append((None, node.value))
    return found


def _named_in(source: bytes, file: Path, roots: list[Path]) -> Iterator[Path]:
    for level, name in _mentions(source):
        if level is None:
            yield from existing_files(name, [file.parent, Path.cwd()])
        else:
            yield from _below(file.parents[level - 1], name) if level else _absolute(name, roots)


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
    # Installed packages are left out here; they are noted when they are imported.
    own = [folder for folder in map(Path, sys.path) if not holds_libraries(folder)]
    own += [package.parent for root in roots for package in (root, *root.parents) if package.name == top]
    for folder in {*roots, *own}:
        if (folder / top).is_dir() or (folder / f"{top}.py").is_file():
            yield from _below(folder, module)


@cache
def holds_libraries(folder: Path) -> bool:
    """Module systems put installed libraries on PYTHONPATH, in folders of any name."""
    return bool({"site-packages", "dist-packages"} & set(folder.parts)) or any(folder.glob("*.dist-info"))


def _below(folder: Path, module: str) -> Iterator[Path]:
    for part in module.split("."):
        folder = folder / part
        yield from (file for file in (folder.with_name(f"{part}.py"), folder / "__init__.py") if file.is_file())
