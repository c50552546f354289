"""`benchmark check`."""

import textwrap
from typing import Annotated

import typer

from .common import ENTRY_FAILED, Device, option


def check(
    entries: Annotated[list[str], typer.Argument(metavar="ENTRY...", help="Names or files.")],
    scenario: Annotated[str | None, option("Try it on this scenario.", "NAME|FILE")] = None,
    device: Device = "auto",
) -> None:
    """Find the usual mistakes in an entry, and say how to mend each."""
    from ..plugins.registry import select_entries

    specs = select_entries(entries)

    from ..api.check import check

    failed = False
    for spec in specs:
        findings = check(spec, scenario, device)
        errors = [finding for finding in findings if finding.is_error]
        print(f"{spec.label}: {f'{len(errors)} to mend' if errors else 'no mistakes found'}")
        for finding in findings:
            print(textwrap.indent(f"{finding.problem} {finding.remedy}".strip(), "  "))
        failed |= bool(errors)
    raise typer.Exit(ENTRY_FAILED if failed else 0)
