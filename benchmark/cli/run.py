"""`benchmark run`."""

from pathlib import Path
from typing import Annotated

import typer

from .common import ENTRY_FAILED, Device, Out, Overrides, Profile, Seed, option


def run(
    context: typer.Context,
    scenario: Annotated[
        list[str], option("A built-in scenario, a suite, a TOML file or a glob. Repeats.", "NAME|FILE|GLOB")
    ],
    entry: Annotated[
        list[str] | None,
        option(
            "As in 'cmnet-dtl[epochs=5]' or 'mine.py[lr=1e-3|1e-4]'. Repeats. Default: all of the task.", "NAME|FILE.py"
        ),
    ] = None,
    profile: Profile = "quick",
    overrides: Overrides = None,
    seed: Seed = 0,
    workers: Annotated[int | None, option("Worker processes. Default: all cores.", "N")] = None,
    device: Device = "auto",
    out: Out = Path("results"),
    split: Annotated[
        str, option("Validation scores go to DIR/_validation, off the board.", "test|validation")
    ] = "test",
    training_seeds: Annotated[int, option("Train each learned entry this many times.", "N")] = 1,
    afresh: Annotated[bool, option("Train even where the package has the weights.", None, "--afresh")] = False,
    published: Annotated[bool, option("Show published rows for the entries that are not run.")] = True,
    latency: Annotated[bool, option("Time the entries. If left out, a later run adds it.")] = True,
    macs: Annotated[bool | None, option("Count the entries' MACs. Default: if they are timed.")] = None,
    forgetting: Annotated[
        bool | None, option("Score adapted entries back on the source. Default: all but finished published rows.")
    ] = None,
    only_stored: Annotated[
        bool,
        option("Only add latency, MACs and forgetting to finished rows of built-in entries.", None, "--only-stored"),
    ] = False,
    debug: Annotated[
        bool, option("One process, no cache, nothing stored; breakpoint() works.", None, "--debug")
    ] = False,
    scheduler: Annotated[str | None, option("Run the jobs on this Dask scheduler.", "ADDRESS")] = None,
    timeout: Annotated[float, option("Fail an entry that shows no sign of life for this long.", "SECONDS")] = 900,
    memory_gb: Annotated[
        float | None, option("Fail an entry that takes more. Default: 80% of the machine.", "GB")
    ] = None,
) -> None:
    """Score entries on scenarios; print the tables and write the pages."""
    from ..api.options import Options
    from ..execution.launching import start_early
    from ..scenario.loading import load_scenarios, parse_assignments

    scenarios = load_scenarios(scenario, profile, parse_assignments(overrides or ()))
    options = Options.checked(**{name: value for name, value in context.params.items() if name in Options.model_fields})
    if not options.debug:
        start_early()

    from ..api.run import run_scenarios
    from ..plugins.registry import select_entries

    if any(outcome.failures for outcome in run_scenarios(scenarios, select_entries(entry) if entry else None, options)):
        raise typer.Exit(ENTRY_FAILED)
