"""`benchmark leaderboard`."""

from pathlib import Path
from typing import Annotated

import typer

from .common import ENTRY_FAILED, option, stop


def leaderboard(
    folders: Annotated[list[Path] | None, typer.Argument(metavar="[DIR...]", help="Default: results.")] = None,
    out: Annotated[Path | None, option("Merge the folders into this one. Default: the first.", "DIR")] = None,
    check: Annotated[bool, option("Write nothing, and fail if a page is out of date.", None, "--check")] = False,
    figures: Annotated[bool, option("Draw the PNG and PDF figures too.")] = True,
    repository: Annotated[str, option("Link the site to the project's code and manual at this address.", "URL")] = "",
) -> None:
    """Rebuild all pages from the records alone, merging folders if there are several."""
    from ..api.leaderboard import outdated, rebuild

    folders = folders or [out or Path("results")]
    out = out or folders[0]
    if not check:
        rebuild(folders, out, figures=figures, repository=repository)
        print(f"Wrote {out / 'README.md'}")
    elif stale := outdated(folders, out):
        stop("\n".join(["Out of date:", *map(str, stale), f"Run: benchmark leaderboard {out}"]), ENTRY_FAILED)
    else:
        print("All pages are up to date.")
