"""`benchmark verify`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from .common import ENTRY_FAILED, option


def verify(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="A results folder.")] = Path("results"),
    entry: Annotated[
        list[str] | None, option("The file of an entry that is not installed. Repeats.", "FILE.py")
    ] = None,
    batches: Annotated[int, option("How many to replay at each point.", "N")] = 2,
    percent: Annotated[float, option("The chance that a record is replayed at all.", "P")] = 100,
    train: Annotated[
        bool, option("Also replay the entries that the package has no weights for.", None, "--train")
    ] = False,
    published: Annotated[bool, option("Also replay the published rows that a run has copied in.")] = True,
    seed: Annotated[int | None, option("Fixes the choice of batches. Default: a new choice.", "N")] = None,
) -> None:
    """Replay sampled batches of stored records, and say which no longer reproduce."""
    from ..execution.launching import start_early

    start_early()

    from ..api.verify import verify
    from ..report.text import one_line

    counts = Counter[str]()
    for verdict in verify(folder, entry or [], batches, percent, train, published, seed):
        print(one_line(f"{verdict.result}: {verdict.subject}: {verdict.reason}"), flush=True)
        counts[verdict.result] += 1
    print(
        f"{counts['reproduces']} reproduce, {counts['does not reproduce']} do not, {counts['unverified']} unverified."
    )
    raise typer.Exit(ENTRY_FAILED if counts["does not reproduce"] else 0)
