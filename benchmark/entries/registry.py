"""From `--entry` to the file or module that it means. Imports no entry, and no torch."""

import itertools
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from ..errors import BadInput, suggest
from ..scenario.loading import parse_value
from ..tasks import TASKS
from .sources import package_folder

ENTRY_POINT_GROUP = "mismatch_bench.entries"
LARGEST_GRID = 256


@dataclass(frozen=True)
class EntrySpec:
    """An importable `module` or a `file`, with parameters as they were typed."""

    name: str
    module: str | None = None
    file: Path | None = None
    task: str | None = None
    """Known beforehand for built-in entries alone."""
    typed: tuple[tuple[str, str], ...] = ()

    @property
    def label(self) -> str:
        return f"{self.name}[{','.join(f'{key}={value}' for key, value in self.typed)}]" if self.typed else self.name

    @property
    def parameters(self) -> dict[str, Any]:
        return {key: parse_value(value) for key, value in self.typed}

    @property
    def origin(self) -> str:
        return str(self.file or self.module)


def entry_name(stem: str) -> str:
    return stem.replace("_", "-")


def built_in_entries() -> list[EntrySpec]:
    return [
        EntrySpec(entry_name(file.stem), module=f"{task.entry_package}.{file.stem}", task=task.name)
        for task in TASKS.values()
        for file in sorted(package_folder(task.entry_package).glob("[!_]*.py"))
    ]


def known_entries() -> list[EntrySpec]:
    """Built-in and installed entries. Names may clash; `select_entries` refuses those."""
    points = metadata.entry_points(group=ENTRY_POINT_GROUP)
    return built_in_entries() + [EntrySpec(entry_name(point.name), module=point.module) for point in points]


def select_entries(wanted: Iterable[str | Path]) -> list[EntrySpec]:
    """One spec for each row: `mine[lr=1e-3|1e-4]` gives two."""
    known = known_entries()
    specs = list(dict.fromkeys(spec for text in wanted for spec in _select(str(text), known)))
    names = {spec.name for spec in specs}
    refuse_clashes([spec for spec in known if spec.name in names] + specs)
    return specs


def refuse_clashes(specs: Iterable[EntrySpec]) -> None:
    origins: dict[str, str] = {}
    for spec in specs:
        if origins.setdefault(spec.name, spec.origin) != spec.origin:
            raise BadInput(
                f"{spec.origin}: the name '{spec.name}' is taken by {origins[spec.name]}. Rename one of them."
            )


def _select(text: str, known: list[EntrySpec]) -> list[EntrySpec]:
    match = re.fullmatch(r"(.+?\.py|[^\[]+)\[(.*)\]", text)
    base = _locate(match[1] if match else text, known)
    choices = _parse_parameters(text, match[2]) if match else {}
    if math.prod(map(len, choices.values())) > LARGEST_GRID:
        raise BadInput(f"--entry {text}: the grid has over {LARGEST_GRID} rows. Split it into several runs.")
    return [
        EntrySpec(base.name, base.module, base.file, base.task, tuple(zip(choices, values, strict=True)))
        for values in itertools.product(*choices.values())
    ]


def _locate(text: str, known: list[EntrySpec]) -> EntrySpec:
    if not text.lower().endswith(".py"):
        for spec in known:
            if spec.name.lower() == entry_name(text).lower():
                return spec
        remedy = suggest(text, (spec.name for spec in known))
        raise BadInput(f"--entry: unknown entry '{text}'. {remedy} A file of your own is given as FILE.py.")
    file = Path(text).expanduser().resolve()
    if not file.is_file():
        raise BadInput(f"{text}: there is no such file. Check the path, or see `benchmark list` for built-in names.")
    for spec in known:
        built_in_folder = spec.task and package_folder(TASKS[spec.task].entry_package).resolve()
        if (built_in_folder, spec.name) == (file.parent, entry_name(file.stem)):
            return spec
    return EntrySpec(entry_name(file.stem), file=file)


def _parse_parameters(text: str, inside: str) -> dict[str, list[str]]:
    choices: dict[str, list[str]] = {}
    for part in filter(str.strip, re.split(r",(?=\s*\w+\s*=)", inside)):
        key, equals, values = (piece.strip() for piece in part.partition("="))
        if not (equals and values and key.isidentifier()) or key in choices:
            raise BadInput(
                f"--entry {text}: cannot read '{part}'. Give each parameter once, as in name[epochs=5,lr=1e-3]."
            )
        choices[key] = [value.strip() for value in values.split("|")]
    return dict(sorted(choices.items()))
