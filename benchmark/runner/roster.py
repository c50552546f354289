"""Which entries run on which scenario. Everything that can be refused is refused here, before any work."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..entries.registry import EntrySpec, known_entries, refuse_clashes
from ..errors import BadInput
from ..scenario.scenario import Scenario
from ..store.records import Declaration, Environment
from ..tasks.task import Domain, Layout
from .executors import Executor
from .jobs import Crash, Describe, Failure, Inspect, Survey

WARMED_WORKERS = 4


@dataclass(frozen=True)
class Entrant:
    spec: EntrySpec
    declaration: Declaration
    files: frozenset[Path] = frozenset()
    failure: Failure | None = None
    """Set if it cannot even be imported and built; its task may then be unknown."""


@dataclass(frozen=True)
class Roster:
    entrants: list[Entrant]
    layouts: dict[Domain, Layout]
    device: str
    environment: Environment


def as_entrant(spec: EntrySpec, outcome: tuple[Declaration, set[Path]] | Failure | Crash) -> Entrant:
    if isinstance(outcome, Failure | Crash):
        unknown = Declaration(label=spec.label, name=spec.name, task=spec.task or "")
        return Entrant(spec, unknown, failure=Failure("failed", outcome.message))
    return Entrant(spec, outcome[0], frozenset(outcome[1]))


def survey(executor: Executor, scenarios: Sequence[Scenario], specs: Sequence[EntrySpec] | None, device: str) -> Roster:
    """Without `specs`, every known entry of the scenarios' tasks."""
    tasks = {scenario.task.name for scenario in scenarios}
    chosen = [spec for spec in known_entries() if spec.task in (None, *tasks)] if specs is None else specs
    refuse_clashes(chosen)
    targets = {domain: scenario for scenario in scenarios for domain in scenario.target_domains()}
    sources = {c.source.domain.without_snr(): s for s in scenarios for c in s.conditions if c.source.domain.files()}
    domains = sources | targets
    describing = [Describe(scenario.task.name, domain) for domain, scenario in domains.items()]
    # Building a link takes seconds of imports, so the first workers all do it now, and not one after the other.
    warm_up = describing[:1] * (min(executor.capacity, WARMED_WORKERS) - 1)
    outcomes = executor.run_all([*warm_up, *describing, Survey(device), *map(Inspect, chosen)])[len(warm_up) :]
    layouts, surveyed, inspected = outcomes[: len(domains)], outcomes[len(domains)], outcomes[len(domains) + 1 :]
    for outcome in (*layouts, surveyed):
        if isinstance(outcome, Failure):
            raise RuntimeError(f"the link could not be built: {outcome.message}")
    entrants = [as_entrant(spec, outcome) for spec, outcome in zip(chosen, inspected, strict=True)]
    for entrant in entrants:
        task = entrant.declaration.task
        if specs is not None and task and task not in tasks:
            raise BadInput(
                f"--entry {entrant.spec.label}: it is an entry of the {task} task, and no chosen scenario is. "
                "`benchmark list` shows each scenario's task."
            )
    return Roster(entrants, dict(zip(domains, layouts, strict=True)), *surveyed)
