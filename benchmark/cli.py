"""The `benchmark` command. Each command imports what it needs, so that help and refusals come at once."""

import signal
import sys
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from .errors import BadInput

app = typer.Typer(
    help="Benchmark wireless detectors and receivers in conditions they were not trained for.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

ENTRY_FAILED, BAD_INPUT, SYSTEM_FAULT = 1, 2, 3


def option(help_text: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=help_text, metavar=metavar)


OneScenario = Annotated[str, option("A built-in scenario or a TOML file.", "NAME|FILE")]
Profile = Annotated[str, option("How much training and how many frames.", "quick|standard|paper")]
Overrides = Annotated[
    list[str] | None, option("Change a scenario key, as in target.antennas=4. Repeats.", "KEY=VALUE", "--set")
]
Seed = Annotated[int, option("All randomness follows from it.", "N")]
Device = Annotated[str, option("Where entries and the decoder run.", "auto|cpu|cuda")]
Out = Annotated[Path, option("The results folder.", "DIR")]


@app.command()
def run(
    scenario: Annotated[list[str], option("A built-in scenario, a TOML file or a glob. Repeats.", "NAME|FILE|GLOB")],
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
    published: Annotated[bool, option("Show published rows for the entries that are not run.")] = True,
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
    from .scenario.loading import load_scenarios, parse_assignments

    scenarios = load_scenarios(scenario, profile, parse_assignments(overrides or ()))

    from .entries.registry import select_entries
    from .runner.run import Options, run_scenarios

    options = Options(
        seed, workers, device, out, split, training_seeds, debug, scheduler, timeout, memory_gb, published
    )  # type: ignore[arg-type]
    outcomes = run_scenarios(scenarios, select_entries(entry) if entry else None, options)
    if any(record.status == "failed" for outcome in outcomes for record in outcome.records):
        raise typer.Exit(ENTRY_FAILED)


@app.command("list")
def list_all() -> None:
    """List the scenarios and the entries."""
    from .commands.listing import listing
    from .report.terminal import show

    show(listing())


@app.command()
def show(
    scenario: Annotated[str, typer.Argument(help="A built-in scenario, a TOML file or a glob.")],
    profile: Profile = "quick",
    overrides: Overrides = None,
) -> None:
    """Print a scenario's resolved settings, what differs, and the figure that it matches."""
    from .commands.listing import description
    from .report import terminal
    from .scenario.loading import load_scenarios, parse_assignments

    for each in load_scenarios([scenario], profile, parse_assignments(overrides or ())):
        terminal.show(description(each))


def _stop(message: str, status: int) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(status)


def main() -> None:
    def interrupt(number: int, frame: object) -> NoReturn:
        _stop("\nInterrupted. What was finished is kept, and the same command goes on from there.", 128 + number)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)
    try:
        app()
    except BadInput as error:
        _stop(f"Error: {error}", BAD_INPUT)
    except OSError as error:
        _stop(
            f"Error: {error}. What was finished is kept; once this is mended, the same command goes on.", SYSTEM_FAULT
        )
