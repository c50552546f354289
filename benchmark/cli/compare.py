"""`benchmark compare`."""

from pathlib import Path
from typing import Annotated

import typer

from .common import Out


def compare(
    first: Annotated[str, typer.Argument(metavar="A")],
    second: Annotated[str, typer.Argument(metavar="B")],
    out: Out = Path("results"),
) -> None:
    """Give the paired difference between two entries on each scenario, and a verdict."""
    from ..api.compare import comparison
    from ..report.terminal import show

    show(comparison(out, first, second))
