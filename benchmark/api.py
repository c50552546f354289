"""`benchmark run`, from Python."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from .entries.registry import select_entries
from .report.results import COLUMNS, result_rows
from .runner.run import Options, run_scenarios
from .scenario.loading import load_scenarios

Names = str | Path | Iterable[str | Path]


def as_list(names: Names) -> list[str | Path]:
    return [names] if isinstance(names, str | Path) else list(names)


def run(
    scenario: Names,
    entry: Names | None = None,
    *,
    profile: str = "quick",
    set: Mapping[str, Any] | None = None,
    out: str | Path = "results",
    **options: Any,
) -> pd.DataFrame:
    """Do what `benchmark run` does, and return the rows of results.csv for the entries that were asked for.

    `options` are the command's other options, with underscores: `seed`, `workers`, `device`, `split`,
    `training_seeds`, `debug`, `scheduler`, `timeout`, `memory_gb`, `published`, `latency` and `quiet`.

    Bad input raises `BadInput`. An entry that fails has no rows; its traceback is printed, and kept in
    `attrs["failed"][scenario][entry]`.
    """
    scenarios = load_scenarios(as_list(scenario), profile, set)
    specs = None if entry is None else select_entries(as_list(entry))
    rows, failed = [], {}
    for outcome in run_scenarios(scenarios, specs, Options(out=Path(out), **options)):
        asked = {record.entry.label for record in outcome.records}
        for standing in outcome.standings:
            rows += [row for s in standing.scores if s.series.label in asked for row in result_rows(standing, s.series)]
        if messages := {record.entry.label: record.message for record in outcome.records if record.status == "failed"}:
            failed[outcome.standings[0].board.scenario] = messages
    table = pd.DataFrame(rows, columns=COLUMNS)
    table.attrs["failed"] = failed
    return table
