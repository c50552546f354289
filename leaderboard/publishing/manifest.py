"""All that the published board runs, in its order. `make standard-board` and its like carry it out.

It takes hours, may be interrupted, and keeps each row whose entry is still at its version.
"""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import benchmark
from benchmark.plugins.registry import built_in_entries
from benchmark.scenario.loading import load_scenarios

FOLDER = Path(__file__).parent.parent
UMI = "ofdm-cdl-c-to-umi"
DOUBLE_TDL = "pusch-umi-to-double-tdl"
HEADLINE_SCENARIOS = ("backscatter-qpsk", "backscatter-gaussian", "backscatter-rician", "ofdm-cdl-c", UMI)
# The package has the weights of their rows.
SHIPPED_SCENARIOS = (*HEADLINE_SCENARIOS, DOUBLE_TDL)
# The rows of the README's table.
HEADLINE_ROWS = {
    "backscatter-qpsk": ("oracle", "semi-blind", "cmnet-plus", "cmnet-dtl", "svm"),
    UMI: (
        "oracle",
        "hybrid",
        "learned-estimator",
        "full-finetune[backbone=paper]",
        "full-finetune",
        "no-transfer",
    ),
    DOUBLE_TDL: ("oracle", "hybrid-idd", "perfect-ml", "hybrid", "no-transfer", "lmmse-ml", "ls-lmmse"),
}
# The README's first table: for each task its name, our best entry and a usual baseline.
ONE_FOR_EACH_TASK = {
    "backscatter-qpsk": ("Backscatter tag detection", "semi-blind", "cmnet-dtl"),
    UMI: ("OFDM, from CDL-C to UMi", "hybrid", "full-finetune[backbone=paper]"),
    DOUBLE_TDL: ("5G PUSCH with two users", "hybrid-idd", "lmmse-ml"),
}
STANDARD_SUITES = ("papers", "deployment")
STEADY_SUITES = (*STANDARD_SUITES, "frontier", "field")
# Each online entry, and the entry that it equals without a drift.
FROZEN_SELVES = {"lmmse-tracking": "lmmse", "online-finetune": "no-transfer", "hybrid-online": "hybrid-frozen"}
# These entries are published only by the runs that name them.
PARTLY_PUBLISHED = ("cmnet-plus", "learned-estimator", "guarded", *FROZEN_SELVES)
TRANSFERS = ("full-finetune", "partial-finetune", "feature-extraction")
STRATEGIES = ("no-transfer", "scratch", "scratch-full", *TRANSFERS)
# Claims rank strategies on these, so those strategies are trained three times.
FAR = ("ofdm-qpsk-to-64qam", "ofdm-30-to-120-khz")
NEAR = ("ofdm-qpsk-to-16qam", "ofdm-30-to-60-khz")
MIXTURE = "ofdm-cdl-mix-to-umi"
BUDGET = "ofdm-target-budget"


@dataclass(frozen=True)
class Run:
    """One `benchmark run` into the published folder."""

    profile: str
    scenarios: tuple[str, ...]
    entries: tuple[str, ...] = ()
    """Left out, those that ship with each scenario's task, but for PARTLY_PUBLISHED."""
    stop: Mapping[str, int] = field(default_factory=dict)
    """Keys of [stop], for a claim that needs more frames than the scenario gives."""
    training_seeds: int = 1
    device: str = "cpu"
    target_percent: tuple[float, ...] = ()
    """Of a sweep over the target budget, the curves to run. Left out, all."""

    def entries_of(self, *tasks: str) -> list[str]:
        shipped = [spec.name for spec in built_in_entries() if spec.task in tasks and spec.name not in PARTLY_PUBLISHED]
        return list(self.entries) or shipped


def scenarios_of(task: str, *suites: str) -> tuple[str, ...]:
    return tuple(each.name for each in load_scenarios(suites) if each.task.name == task)


def on_paper_backbone(*names: str) -> tuple[str, ...]:
    return tuple(f"{name}[backbone=paper]" for name in names)


RUNS = (
    Run("standard", HEADLINE_SCENARIOS),
    Run("standard", HEADLINE_SCENARIOS[:3], ("cmnet-plus",)),
    Run("standard", HEADLINE_SCENARIOS[3:], ("learned-estimator",)),
    Run("standard", (UMI,), ("hybrid",), {"min_frames": 24_576}),
    Run("standard", (UMI,), ("lmmse-adapted",), {"block_errors": 600, "max_frames": 65_536}),
    Run("standard", ("backscatter-qpsk",), ("cmnet-dtl",), {"max_frames": 65_536}),
    Run("standard", (UMI,), STRATEGIES, training_seeds=3),
    Run("standard", FAR, ("scratch-full", *TRANSFERS), training_seeds=3),
    Run("standard", NEAR, TRANSFERS, training_seeds=3),
    Run("standard", (MIXTURE,), ("no-transfer", "full-finetune"), training_seeds=3),
    Run("standard", ("ofdm-cdl-c",), on_paper_backbone("no-transfer")),
    Run("standard", (UMI,), on_paper_backbone("full-finetune", "partial-finetune", "scratch"), training_seeds=3),
    Run("standard", (UMI,), on_paper_backbone("no-transfer", "feature-extraction", "scratch-full")),
    Run("standard", (*FAR, *NEAR), on_paper_backbone(*TRANSFERS), training_seeds=3),
    Run("standard", ("ofdm-30-to-60-khz",), on_paper_backbone("no-transfer", "scratch-full")),
    # The run of all OFDM scenarios below puts the other budgets back on this one's page.
    Run("standard", (BUDGET,), on_paper_backbone("partial-finetune", "scratch-full"), target_percent=(35,)),
    Run("standard", (DOUBLE_TDL,), HEADLINE_ROWS[DOUBLE_TDL]),
    Run("standard", scenarios_of("backscatter", *STANDARD_SUITES)),
    Run("standard", scenarios_of("ofdm", *STANDARD_SUITES)),
    Run("quick", HEADLINE_SCENARIOS),
    Run("quick", STEADY_SUITES),
    Run("quick", scenarios_of("ofdm", *STEADY_SUITES), ("learned-estimator", "guarded")),
    Run("quick", tuple(each.name for each in load_scenarios(["backscatter-*"]) if each.axis_is_snr), ("cmnet-plus",)),
    # Under a drift no entry gets target data beforehand, so those that only adapt on it are left out.
    Run("quick", ("ofdm-drift-*",), ("oracle", "perfect-csi", "ls", "irc", *FROZEN_SELVES.values(), *FROZEN_SELVES)),
    Run(
        "quick",
        ("pusch-drift-*",),
        ("oracle", "perfect-ml", "ls-lmmse", "irc", "hybrid-frozen", "no-transfer", "online-finetune"),
    ),
    # The second paper at its own scale.
    Run("paper", ("ofdm-cdl-c",), ("perfect-csi", "no-transfer"), device="cuda"),
    Run("paper", (UMI, *FAR, MIXTURE, *NEAR), STRATEGIES, training_seeds=3, device="cuda"),
    Run("paper", ("ofdm-umi-to-cdl", BUDGET), STRATEGIES, device="cuda"),
)


def stop_options(scenario: str, profile: str, entry: str) -> str:
    """The `--set` options with which this row was run past its scenario's own limits."""
    runs = [run for run in RUNS if run.profile == profile and scenario in run.scenarios and entry in run.entries]
    return "".join(f" --set {key}={value}" for run in runs for key, value in run.stop.items())


def publish(profile: str) -> bool:
    """Carry out the profile's runs. Returns whether no entry failed."""
    failed: dict[str, object] = {}
    for run in (run for run in RUNS if run.profile == profile):
        entries = run.entries_of(*(scenario.task.name for scenario in load_scenarios(run.scenarios)))
        options = {"training_seeds": run.training_seeds, "device": run.device}
        keys = {**run.stop, "target_percent": list(run.target_percent)} if run.target_percent else run.stop
        table = benchmark.run(run.scenarios, entries, profile=profile, set=keys, out=FOLDER, **options)
        failed |= table.attrs["failed"]
    return not failed


if __name__ == "__main__":
    sys.exit(0 if publish(sys.argv[1]) else 1)
