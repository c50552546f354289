"""A whole run: check everything, then score one scenario after the other, and write the pages."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..entries.registry import EntrySpec
from ..errors import BadInput, suggest
from ..hashing import Split
from ..report import scenario_page, terminal
from ..report.document import Paragraph
from ..report.ownership import refuse_foreign
from ..report.site import Site, files_to_write
from ..scenario.scenario import Scenario
from ..statistics.standings import Standing
from ..store.folder import Store
from ..store.published import add_published
from ..store.records import Board, Record
from .boards import board_of
from .executors import Executor, InProcess, LocalPool
from .progress import Reporter
from .roster import Entrant, Roster, survey
from .scenario_run import ScenarioRun
from .worker import Limits

MOST_WORKERS, MOST_GPU_WORKERS, MOST_TRAINING_SEEDS = 1024, 4, 100
VALIDATION_FOLDER = "_validation"


@dataclass(frozen=True)
class Options:
    seed: int = 0
    workers: int | None = None
    device: str = "auto"
    out: Path = Path("results")
    split: Split = "test"
    training_seeds: int = 1
    debug: bool = False
    scheduler: str | None = None
    timeout: float = 900.0
    memory_gb: float | None = None
    published: bool = True
    latency: bool = True
    quiet: bool = False

    def __post_init__(self) -> None:
        for name, choices in (("device", ("auto", "cpu", "cuda")), ("split", ("test", "validation"))):
            if (value := getattr(self, name)) not in choices:
                raise BadInput(f"--{name}: unknown value '{value}'. {suggest(str(value), choices)}")
        ranges = {"seed": (0, 2**63), "workers": (1, MOST_WORKERS), "training_seeds": (1, MOST_TRAINING_SEEDS)}
        for name, (low, high) in (ranges | {"timeout": (1, 10**7), "memory_gb": (0.1, 10**5)}).items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise BadInput(f"--{name.replace('_', '-')}: {value} is not allowed. Use {low} to {high}.")
        if self.debug and self.scheduler:
            raise BadInput("--debug: it runs in this process. Leave out --scheduler.")

    @property
    def limits(self) -> Limits:
        return Limits(self.timeout, self.memory_gb and self.memory_gb * 1e9)


@dataclass(frozen=True)
class Outcome:
    """The records that were asked for, and the tables that they stand in."""

    records: list[Record]
    standings: list[Standing]


def all_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_scenarios(scenarios: Sequence[Scenario], specs: Sequence[EntrySpec] | None, options: Options) -> list[Outcome]:
    reporter = Reporter(bars=not (options.quiet or options.debug))
    workers = options.workers or all_cores()
    with contextlib.ExitStack() as stack:
        executor: Executor = InProcess() if options.debug else LocalPool(workers, options.limits)
        stack.callback(executor.close)
        roster = survey(executor, scenarios, specs, "cpu" if options.scheduler else options.device)
        if roster.device != "cpu" and not options.workers:
            executor.capacity = min(executor.capacity, MOST_GPU_WORKERS)
        if options.scheduler:
            from .cluster import join_cluster

            executor.close()
            executor, roster = stack.enter_context(
                join_cluster(options.scheduler, workers, options.limits, options.device, roster, scenarios)
            )
        root = Path(stack.enter_context(tempfile.TemporaryDirectory())) if options.debug else options.out
        store = Store(root / VALIDATION_FOLDER if options.split == "validation" else root, reporter.warn)
        boards = [board_of(scenario, options.seed, options.split, roster.layouts) for scenario in scenarios]
        for scenario, board in zip(scenarios, boards, strict=True):
            refuse_foreign(files_to_write(store, board, scenario.curves))
        site, outcomes = Site(store), []
        for scenario, board, entrants in _with_entrants(scenarios, boards, roster, store):
            store.save_board(board)
            job = ScenarioRun(
                scenario, board, roster, store, executor, reporter, options.training_seeds, not options.debug
            )
            records = job.run(entrants, timed=options.latency)
            if options.published:
                add_published(store, board)
            outcomes.append(Outcome(records, site.reload(board)))
            _announce(outcomes[-1], site, reporter, options)
            if not options.debug and len(scenarios) > 1:
                site.write(scenario=board.scenario)
    if not options.debug:
        with store.locked():
            Site(store).write()  # read anew, since another run may share the folder
        if not options.quiet:
            terminal.show([Paragraph(f"Pages, figures and CSV: {store.root / 'README.md'}")])
    return outcomes


def _with_entrants(
    scenarios: Sequence[Scenario], boards: Sequence[Board], roster: Roster, store: Store
) -> Iterator[tuple[Scenario, Board, list[Entrant]]]:
    """An entry too broken to tell its task fails on the first board, and wherever its old score would stand."""
    for scenario, board in zip(scenarios, boards, strict=True):
        entrants = [entrant for entrant in roster.entrants if entrant.declaration.task == board.task]
        broken = [entrant for entrant in roster.entrants if not entrant.declaration.task]
        if broken and board is not boards[0]:
            shown = {record.entry.label for record in store.records(board)}
            broken = [entrant for entrant in broken if entrant.spec.label in shown]
        if entrants or broken:
            yield scenario, board, entrants + broken


def _announce(outcome: Outcome, site: Site, reporter: Reporter, options: Options) -> None:
    failures = {record.entry.label: record.message for record in outcome.records if record.status == "failed"}
    for label, message in failures.items():
        reporter.warn(f"\n{label} failed on {outcome.standings[0].board.scenario}:\n{message}")
    if not options.quiet:
        terminal.show(scenario_page.summary(outcome.standings, site.standings))
