"""`benchmark new`."""

from typing import Annotated

import typer

from .common import option


def new(
    kind: Annotated[str, typer.Argument(metavar="KIND", help="scenario, or a task's kind of entry, such as detector.")],
    name: Annotated[str, typer.Argument(metavar="NAME")],
    task: Annotated[str | None, option("See `benchmark list`. Default: the first that fits.", "NAME")] = None,
) -> None:
    """Write a short entry that already runs, or a commented scenario."""
    from ..api.new import create

    print(create(kind, name, task))
