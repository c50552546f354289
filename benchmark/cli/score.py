"""`benchmark score`."""

from pathlib import Path
from typing import Annotated

import typer

from .common import Out, option


def score(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="An export, with your llr_NN files in it.")],
    name: Annotated[str, option("The entry's name on the board.", "NAME", "--name")],
    out: Out = Path("results"),
) -> None:
    """Put LLRs that were made outside Python on the board."""
    from ..api.exchange import publish, score
    from ..report.terminal import show

    show(publish(*score(folder, name), out))
