"""The `benchmark` command. Each command imports what it needs, so that help and refusals come at once."""

import signal
import sys
import textwrap
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn, cast

import typer

from .errors import BadInput

if TYPE_CHECKING:
    from .hashing import Split

app = typer.Typer(
    help="Benchmark wireless detectors and receivers in conditions they were not trained for.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

ENTRY_FAILED, BAD_INPUT, SYSTEM_FAULT, INTERRUPTED = 1, 2, 3, 130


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
    latency: Annotated[bool, option("Time the entries. Leave it out on a busy machine; a later run adds it.")] = True,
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
        seed,
        workers,
        device,
        out,
        cast("Split", split),
        training_seeds,
        debug,
        scheduler,
        timeout,
        memory_gb,
        published,
        latency,
    )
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


@app.command()
def new(
    kind: Annotated[str, typer.Argument(metavar="detector|receiver|scenario")],
    name: Annotated[str, typer.Argument(metavar="NAME")],
    task: Annotated[str, option("Of a new scenario.", "backscatter|ofdm")] = "backscatter",
) -> None:
    """Write a short entry that already runs, or a commented scenario."""
    from .commands.new import create

    print(create(kind, name, task))


@app.command()
def check(
    entries: Annotated[list[str], typer.Argument(metavar="ENTRY...", help="Names or files.")],
    scenario: Annotated[str | None, option("Try it on this scenario.", "NAME|FILE")] = None,
) -> None:
    """Find the usual mistakes in an entry, and say how to mend each."""
    from .entries.registry import select_entries

    specs = select_entries(entries)

    from .commands.check import check

    failed = False
    for spec in specs:
        findings = check(spec, scenario)
        errors = [finding for finding in findings if finding.is_error]
        print(f"{spec.label}: {f'{len(errors)} to mend' if errors else 'no mistakes found'}")
        for finding in findings:
            print(textwrap.indent(f"{finding.problem} {finding.remedy}".strip(), "  "))
        failed |= bool(errors)
    raise typer.Exit(ENTRY_FAILED if failed else 0)


@app.command()
def compare(
    first: Annotated[str, typer.Argument(metavar="A")],
    second: Annotated[str, typer.Argument(metavar="B")],
    out: Out = Path("results"),
) -> None:
    """Give the paired difference between two entries on each scenario, and a verdict."""
    from .commands.compare import comparison
    from .report.site import Site
    from .report.terminal import show
    from .store.folder import Store

    store = Store(out)
    store.existing_boards()
    show(comparison(Site(store).standings, first, second))


@app.command()
def leaderboard(
    folders: Annotated[list[Path] | None, typer.Argument(metavar="[DIR...]", help="Default: results.")] = None,
    out: Annotated[Path | None, option("Merge the folders into this one. Default: the first.", "DIR")] = None,
    check: Annotated[bool, option("Write nothing, and fail if a page is out of date.", None, "--check")] = False,
    figures: Annotated[bool, option("Draw the figures and the HTML page too.")] = True,
) -> None:
    """Rebuild all pages from the records alone, merging folders if there are several."""
    from .report.site import Site
    from .store.folder import Store
    from .store.merging import merge

    stores = [Store(folder) for folder in folders or [out or Path("results")]]
    target = Store(out) if out else stores[0]
    if sources := [store for store in stores if store.root.resolve() != target.root.resolve()]:
        if check:
            raise BadInput("--check: it writes nothing, so it cannot merge. Give one folder.")
        merge(sources, target)
    target.existing_boards()
    site = Site(target)
    if not check:
        site.write(figures=figures)
        print(f"Wrote {target.root / 'README.md'}")
    elif stale := [*site.outdated(), *target.damaged]:
        _stop("\n".join(["Out of date:", *map(str, stale), f"Run: benchmark leaderboard {target.root}"]), ENTRY_FAILED)
    else:
        print("All pages are up to date.")


@app.command()
def verify(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="A results folder.")] = Path("results"),
    entry: Annotated[
        list[str] | None, option("The file of an entry that is not installed. Repeats.", "FILE.py")
    ] = None,
    batches: Annotated[int, option("How many to replay at each point.", "N")] = 2,
    percent: Annotated[float, option("The chance that a record is replayed at all.", "P")] = 100,
    train: Annotated[bool, option("Also replay learned entries, training them if need be.", None, "--train")] = False,
    seed: Annotated[int | None, option("Fixes the choice of batches. Default: a new choice.", "N")] = None,
) -> None:
    """Replay sampled batches of stored records, and say which no longer reproduce."""
    from .commands.verify import verify
    from .report.text import one_line
    from .runner.run import all_cores
    from .store.folder import Store

    counts = Counter[str]()
    for verdict in verify(Store(folder, lambda _: None), entry or [], batches, percent, train, seed, all_cores()):
        print(one_line(f"{verdict.result}: {verdict.subject}: {verdict.reason}"), flush=True)
        counts[verdict.result] += 1
    print(
        f"{counts['reproduces']} reproduce, {counts['does not reproduce']} do not, {counts['unverified']} unverified."
    )
    raise typer.Exit(ENTRY_FAILED if counts["does not reproduce"] else 0)


@app.command()
def plot(
    scenario: OneScenario,
    file: Annotated[Path, option("The figure to write: .pdf, .png, .svg or .eps.", "FILE")],
    entry: Annotated[
        list[str] | None, option("A row to show, with a label if wanted. Repeats.", "NAME[:LABEL]")
    ] = None,
    out: Out = Path("results"),
    profile: Annotated[str | None, option("Default: the most thorough one stored.", "NAME")] = None,
    curve: Annotated[float | None, option("The value of the sweep's second key.", "VALUE")] = None,
    metric: Annotated[str | None, option("Default: the one that is ranked.", "ber|bler")] = None,
    xlim: Annotated[tuple[float, float] | None, option("Limits of the sweep's axis.", "LOW HIGH")] = None,
    ylim: Annotated[tuple[float, float] | None, option("Limits of the error rate.", "LOW HIGH")] = None,
    width: Annotated[str, option("Of the column.", "single|double|INCHES")] = "single",
) -> None:
    """Make a journal figure from stored records."""
    from .files import write_atomically
    from .plotting import plot
    from .report.figures import METADATA, to_bytes
    from .report.ownership import refuse_foreign

    kind = file.suffix.lower().removeprefix(".")
    if kind not in METADATA:
        raise BadInput(f"--file: cannot write {file}. End it in .{', .'.join(METADATA)}.")
    refuse_foreign([file], "--file")
    labels = {name: label for name, _, label in (each.partition(":") for each in entry or ())}
    figure = plot(
        scenario, labels, out=out, profile=profile, curve=curve, metric=metric, xlim=xlim, ylim=ylim, width=width
    )
    write_atomically(file, to_bytes(figure, kind, dpi=600))
    print(f"Wrote {file}")


@app.command()
def detect(
    recording: Annotated[Path, typer.Argument(metavar="RECORDING")],
    entry: Annotated[str, option("The detector.", "NAME|FILE.py")],
    labels: Annotated[Path | None, option("Where the frames are. Default: the SigMF annotations.", "FILE.csv")] = None,
    pilots: Annotated[int, option("How many of each frame's first bits are known.", "N")] = 10,
    symbols: Annotated[int | None, option("The symbols in a frame. Default: the length of its bits.", "N")] = None,
    variable: Annotated[str | None, option("The array to read, where the file holds several.", "NAME")] = None,
    out: Annotated[Path, option("The bits and LLRs.", "FILE.csv")] = Path("detected.csv"),
) -> None:
    """Decode a recording's frames, of which only the pilots are known."""
    from .commands.detect import detect

    print(_with_entry(entry, lambda: detect(recording, entry, labels, pilots, symbols, variable, out)))


@app.command()
def adapt(
    scenario: OneScenario,
    entry: Annotated[str, option("A neural receiver.", "NAME|FILE.py")],
    out: Annotated[Path, option("The folder to write the model to.", "DIR")],
    x: Annotated[
        float | None, option("The sweep point, where training depends on it. Default: the middle.", "VALUE")
    ] = None,
    profile: Profile = "quick",
    overrides: Overrides = None,
    seed: Seed = 0,
    device: Device = "auto",
) -> None:
    """Train a receiver as a run would, and write it in a form that runs without this package."""
    from .scenario.loading import load_scenario, parse_assignments

    resolved = load_scenario(scenario, profile, parse_assignments(overrides or ()))

    from .commands.adapt import adapt

    print(_with_entry(entry, lambda: adapt(resolved, entry, x, seed, device, out)))


@app.command()
def export(
    scenario: OneScenario,
    frames: Annotated[int, option("Test frames at each point.", "N")] = 256,
    out: Annotated[Path, option("The folder to write to.", "DIR")] = Path("export"),
    kind: Annotated[str, option("Of the files.", "mat|npz", "--format")] = "mat",
    access: Annotated[str, option("What your entry sees of the target.", "none|unlabelled|labelled")] = "labelled",
    train_frames: Annotated[int | None, option("At most this many in a training file; 0 writes none.", "N")] = None,
    profile: Profile = "quick",
    overrides: Overrides = None,
    seed: Seed = 0,
) -> None:
    """Write training data and test inputs, without test bits, for an entry outside Python."""
    from .scenario.loading import load_scenario, parse_assignments

    resolved = load_scenario(scenario, profile, parse_assignments(overrides or ()))

    from .commands.external import export

    export(resolved, frames, train_frames, access, kind, seed, out, lambda line: print(line, flush=True))


@app.command()
def score(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="An export, with your llr_NN files in it.")],
    name: Annotated[str, option("The entry's name on the board.", "NAME", "--name")],
    out: Out = Path("results"),
) -> None:
    """Put LLRs that were made outside Python on the board."""
    from .commands.external import publish, score
    from .report.terminal import show

    show(publish(*score(folder, name), out))


@app.command()
def cache(clear: Annotated[bool, option("Remove them.", None, "--clear")] = False) -> None:
    """Show the cached weights, or clear them."""
    from .commands import cached
    from .report.terminal import show

    print(cached.clear()) if clear else show(cached.contents())


def _with_entry(entry: str, work: Callable[[], str]) -> str:
    """Run work that calls an entry in this process, and report the entry's failure as a run would."""
    from .runner.executors import settled
    from .runner.handlers import guarded
    from .runner.jobs import Failure

    outcome = settled(guarded(work))
    if isinstance(outcome, Failure):
        _stop(
            f"{entry} {'failed' if outcome.kind == 'failed' else 'is not supported here'}:\n{outcome.message}",
            ENTRY_FAILED,
        )
    return outcome


def _stop(message: str, status: int) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(status)


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        app()
    except SystemExit as stop:
        if stop.code == INTERRUPTED:
            _stop("Interrupted. What was finished is kept, and the same command goes on from there.", INTERRUPTED)
        raise
    except BadInput as error:
        _stop(f"Error: {error}", BAD_INPUT)
    except OSError as error:
        _stop(
            f"Error: {error}. What was finished is kept; once this is mended, the same command goes on.", SYSTEM_FAULT
        )
