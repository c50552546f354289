"""A whole run: check everything, train and score all scenarios, time the entries, and write the pages."""

import contextlib
import importlib
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.cores import all_cores
from ..core.errors import BadInput
from ..core.values import as_list
from ..evaluation.boards import board_of, suite_lists_of
from ..evaluation.cells import Model
from ..evaluation.jobs import Failure
from ..evaluation.plan import Entrant, Extras, Plan
from ..execution import passes
from ..execution.executors import Executor, InProcess, LocalPool
from ..execution.progress import Reporter
from ..execution.recorder import Recorder
from ..execution.roster import Roster, survey
from ..execution.scheduler import Scheduler
from ..execution.worker import Limits
from ..plugins.registry import EntryChoice, EntrySpec, built_in_entries, select_entries
from ..report import scenario_page, task_page, terminal
from ..report.document import Paragraph
from ..report.ownership import refuse_foreign
from ..report.results import result_table
from ..report.site import Site, files_to_write
from ..scenario.loading import load_scenarios
from ..scenario.scenario import Scenario
from ..statistics.standings import Standing
from ..store.folder import Store
from ..store.published import add_published, is_published
from ..store.records import Board, Record
from .options import Options

if TYPE_CHECKING:
    import pandas as pd

MOST_GPU_WORKERS = 4
VALIDATION_FOLDER = "_validation"
Names = str | Path | Iterable[str | Path]


@dataclass(frozen=True)
class Outcome:
    """Of one scenario: the records that were asked for, and the tables that they stand in."""

    board: Board
    records: list[Record]
    standings: list[Standing]

    @property
    def failures(self) -> dict[str, str]:
        """The messages of the entries that failed, by label."""
        return {record.entry.label: record.message for record in self.records if record.status == "failed"}


def run(
    scenario: Names,
    entry: EntryChoice | Iterable[EntryChoice] | None = None,
    *,
    profile: str = "quick",
    set: Mapping[str, Any] | None = None,
    out: str | Path = "results",
    **options: Any,
) -> "pd.DataFrame":
    """Do what `benchmark run` does, and return the rows of results.csv for the entries that were asked for.

    `scenario` holds names, suites, files or globs, and `entry` names, files or classes. `options` are the command's
    other options, with underscores: `seed`, `workers`, `device`, `split`, `training_seeds`, `afresh`, `debug`,
    `scheduler`, `timeout`, `memory_gb`, `published`, `latency`, `macs`, `forgetting`, `only_stored` and `quiet`.

    Bad input raises `BadInput`. An entry that fails has no rows; its traceback is printed, and kept in
    `attrs["failed"][scenario][entry]`.
    """
    scenarios = load_scenarios(as_list(scenario), profile, set)
    specs = None if entry is None else select_entries(as_list(entry))
    outcomes = run_scenarios(scenarios, specs, Options.checked(out=out, **options))
    curves = []
    for outcome in outcomes:
        scored = {(record.entry.label, record.curve) for record in outcome.records if record.status == "complete"}
        for standing in outcome.standings:
            curves += [(standing, s.series) for s in standing.scores if (s.series.label, standing.curve) in scored]
    table = result_table(curves)
    table.attrs["failed"] = {outcome.board.scenario: outcome.failures for outcome in outcomes if outcome.failures}
    return table


def run_scenarios(scenarios: Sequence[Scenario], specs: Sequence[EntrySpec] | None, options: Options) -> list[Outcome]:
    """A scenario whose data files are refused does not hold up the others: BadInput is raised after them."""
    reporter = Reporter(bars=not (options.quiet or options.debug))
    with contextlib.ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory())) if options.debug else options.out
        store = Store(root / VALIDATION_FOLDER if options.split == "validation" else root, reporter.warn)
        if options.only_stored and specs is None:
            specs = _stored_entries(scenarios, store, options)
        executor, roster = stack.enter_context(_workers(scenarios, specs, options))
        refused = {
            name: each.message for name, each in roster.unbuilt.items() if getattr(each, "kind", "") == "bad input"
        }
        usable = [each for each in scenarios if each.name not in refused]
        plans = _plans(usable, roster, store, options, entries_named=specs is not None)
        for message in refused.values() if plans else ():
            reporter.warn(f"{message} The other scenarios go on.")
        if plans:
            _compute(plans, executor, store, reporter, options)
            executor.close()
        outcomes = _report(plans, store, reporter, options) if plans else []
    if refused:
        raise BadInput("\n".join(dict.fromkeys(refused.values())))
    return outcomes


def _stored_entries(scenarios: Sequence[Scenario], store: Store, options: Options) -> list[EntrySpec]:
    """The built-in entries that have rows in these scenarios, with the parameters in their labels."""
    boards = [board_of(scenario, options.seed, options.split, None) for scenario in scenarios]
    known = {(spec.task, spec.name) for spec in built_in_entries()}
    entries = [record.entry for board in boards for record in store.records(board) if record.entry.built_in]
    stored = {(entry.task, entry.label) for entry in entries if (entry.task, entry.name) in known}
    return [spec for spec in select_entries(sorted(label for _, label in stored)) if (spec.task, spec.label) in stored]


@contextlib.contextmanager
def _workers(
    scenarios: Sequence[Scenario], specs: Sequence[EntrySpec] | None, options: Options
) -> Iterator[tuple[Executor, Roster]]:
    workers = options.workers or all_cores()
    limits = Limits(options.timeout, options.memory_gb and options.memory_gb * 1e9)
    with contextlib.ExitStack() as stack:
        executor: Executor = InProcess() if options.debug else LocalPool(workers, limits)
        stack.callback(executor.close)
        device = "cpu" if options.scheduler else options.device
        roster = survey(executor, scenarios, specs, device, partial(_work_ahead, scenarios, options))
        if options.scheduler:
            from ..execution.cluster import join_cluster

            executor.close()
            joining = join_cluster(options.scheduler, workers, limits, options.device, roster, scenarios)
            executor, roster = stack.enter_context(joining)
        if any(roster.machine.device(entrant.declaration) != "cpu" for entrant in roster.entrants):
            executor.limit(options.workers or MOST_GPU_WORKERS)
        yield executor, roster


def _work_ahead(scenarios: Sequence[Scenario], options: Options) -> None:
    """What the driver will need later. Done while it waits for the workers' imports, it costs no time."""
    for task, profile in dict.fromkeys((scenario.task.name, scenario.profile) for scenario in scenarios):
        suite_lists_of(task, profile)
    if not options.debug:
        for module in ("..report.figures", "matplotlib.backends.backend_pdf", "pandas"):
            importlib.import_module(module, __package__)


def _plans(
    scenarios: Sequence[Scenario], roster: Roster, store: Store, options: Options, *, entries_named: bool
) -> list[Plan]:
    plans: list[Plan] = []
    models: dict[str, Model] = {}
    extras = Extras(options.latency, options.latency if options.macs is None else options.macs, options.forgetting)
    for scenario in scenarios:
        broken_link = roster.unbuilt.get(scenario.name)
        board = board_of(scenario, options.seed, options.split, None if broken_link else roster.layouts)
        refuse_foreign(files_to_write(store, board, scenario.curves))
        plan = Plan(scenario, board, roster.machine, roster.layouts, models, not options.debug, extras, options.afresh)
        for entrant in _entrants_of(board, roster, store, is_first=not plans):
            if not (entries_named or _runs_by_default(entrant, scenario)):
                continue
            if broken_link:
                entrant = replace(
                    entrant, failure=Failure("failed", f"the link cannot be built: {broken_link.message}")
                )
            publishing = is_published(store) and entrant.declaration.built_in
            plan.add(entrant, options.training_seeds, "published" if publishing else "run")
        if options.only_stored:
            Recorder(store).keep_finished(plan)
        plans += [plan] if plan.rows else []
    if options.only_stored and not plans:
        raise BadInput(
            f"--only-stored: {store.root} has no finished row of a built-in entry for these scenarios at this profile "
            "that today's code would give. Leave the option out to compute them."
        )
    return plans


def _runs_by_default(entrant: Entrant, scenario: Scenario) -> bool:
    """An online entry needs a drift to learn from, and one that adapts needs target data, which a drift withholds."""
    entry = entrant.declaration
    return not (entry.built_in and (entry.uses_budget if scenario.drift else entry.online))


def _entrants_of(board: Board, roster: Roster, store: Store, *, is_first: bool) -> list[Entrant]:
    """An entry too broken to tell its task fails on the first board, and wherever it has a record."""
    broken = [entrant for entrant in roster.entrants if not entrant.declaration.task]
    if broken and not is_first:
        shown = {record.entry.label for record in store.records(board)}
        broken = [entrant for entrant in broken if entrant.spec.label in shown]
    return [entrant for entrant in roster.entrants if entrant.declaration.task == board.task] + broken


def _compute(plans: list[Plan], executor: Executor, store: Store, reporter: Reporter, options: Options) -> None:
    recorder, scheduler = Recorder(store), Scheduler(executor, reporter)
    unfinished = list(plans)

    def after_event() -> None:
        reporter.scoring(cell for plan in plans for cell in plan.cells.values())
        recorder.save_now_and_then(unfinished)

    def finished(plan: Plan) -> None:
        unfinished.remove(plan)
        recorder.save([plan])
        recorder.save_losses(plan)
        if options.published:
            add_published(store, plan.board)
        if unfinished and not options.debug and any(row.is_scored for row in plan.rows if row.cells):
            Site(store, plan.board.scenario).write()  # so that a long run can be read as it goes

    if not options.only_stored:
        for task, profile in dict.fromkeys((plan.board.task, plan.board.profile) for plan in plans):
            store.save_suite_lists(suite_lists_of(task, profile))
        for plan in plans:
            recorder.resume(plan)
    with reporter.showing(plans[0].board.scenario if len(plans) == 1 else f"{len(plans)} scenarios"):
        try:
            scheduler.run(plans, after_event, finished)
            passes.time_rows(plans, executor, reporter)
            passes.count_macs(plans, executor, reporter)
            passes.score_on_source(plans, executor, reporter)
        finally:
            recorder.save(plans)


def _report(plans: list[Plan], store: Store, reporter: Reporter, options: Options) -> list[Outcome]:
    with store.locked():  # another run may share the folder
        site = Site(store)
        outcomes = [
            Outcome(plan.board, [row.as_record() for row in plan.rows], site.standings_of(plan.board)) for plan in plans
        ]
        for outcome in outcomes:
            for label, message in outcome.failures.items():
                reporter.warn(f"\n{label} failed on {outcome.board.scenario}:\n{message}")
            if not options.quiet:
                terminal.show(scenario_page.summary(outcome.standings, site.standings))
        if not options.quiet:
            terminal.show(task_page.summary(site.sections, [plan.board for plan in plans]))
        if not options.debug:
            site.write()
    if not (options.quiet or options.debug):
        terminal.show([Paragraph(f"Pages, figures and CSV: {store.root / 'README.md'}")])
    return outcomes
