"""The installed tasks. Imports no torch."""

from collections.abc import Iterator, Mapping
from functools import cache
from importlib import metadata

from ..core.errors import BadInput
from ..core.task import Task

ENTRY_POINT_GROUP = "mismatch_bench.tasks"


@cache
def _entry_points() -> dict[str, metadata.EntryPoint]:
    """By name, with this package's own first."""
    points = metadata.entry_points(group=ENTRY_POINT_GROUP)
    return {p.name: p for p in sorted(points, key=lambda p: (not p.module.startswith("benchmark."), p.name))}


@cache
def _load(point: metadata.EntryPoint) -> Task:
    try:
        return point.load()
    except Exception as error:
        raise BadInput(
            f"{point.value}: the task cannot be loaded ({error!r}). Mend or uninstall its package."
        ) from None


class _Tasks(Mapping[str, Task]):
    """Each is imported when it is first asked for."""

    def __getitem__(self, name: str) -> Task:
        return _load(_entry_points()[name])

    def __iter__(self) -> Iterator[str]:
        return iter(_entry_points())

    def __len__(self) -> int:
        return len(_entry_points())


TASKS = _Tasks()
