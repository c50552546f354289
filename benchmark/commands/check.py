"""`benchmark check`: the usual mistakes of an entry, on a few validation frames after very little training."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..entries.entry import Entry
from ..entries.loading import declaration, forget_files, own_imports
from ..entries.registry import EntrySpec
from ..hashing import Stream
from ..notebook import condition_at, trained_entry
from ..runner.handlers import guarded
from ..runner.jobs import Failure
from ..runner.preparing import one_thread
from ..runner.scoring import beats_chance, entry_llr, scored_view, wrong_share
from ..scenario.loading import load_scenario
from ..scenario.scenario import Scenario
from ..tasks import TASKS
from ..tasks.batch import Batch

FRAMES = 8
# Of the LLRs' norm. Another batch size rounds differently, and training on pilots amplifies that.
ROUNDING = 0.02


@dataclass(frozen=True)
class Finding:
    problem: str
    remedy: str = ""
    is_error: bool = True


def check(spec: EntrySpec, scenario: str | None = None) -> list[Finding]:
    findings: list[Finding] = []
    forget_files()
    with one_thread():
        failure = guarded(lambda: findings.extend(_findings(spec, scenario)))
    if isinstance(failure, Failure):
        if failure.kind == "unsupported":
            return [Finding(f"It does not support this scenario: {failure.message}", "Name another with --scenario.")]
        findings.append(Finding(failure.message))
    return findings


def _findings(spec: EntrySpec, wanted: str | None) -> Iterator[Finding]:
    with own_imports(spec):
        task = TASKS[declaration(spec).task]
    scenario = load_scenario(wanted or task.trial_scenario, overrides={"train.source_frames": task.trial_source_frames})
    condition = condition_at(scenario, None)
    condition = replace(condition, target=replace(condition.target, frames=task.trial_source_frames // 4))
    batch = _frames(scenario)
    answers = vars(batch)[batch.answer]

    def train() -> Entry:
        return trained_entry(spec, scenario, condition, 0, "cpu", use_cache=False)

    def run(entry: Entry, visible: Batch) -> Tensor:
        with own_imports(spec):
            return entry_llr(entry, visible).double()

    entry = train()
    visible = scored_view(entry, batch, "cpu")
    handed = visible.clone()
    llr = run(entry, handed)
    for name, value in vars(visible).items():
        if isinstance(value, Tensor) and not torch.equal(value, vars(handed)[name]):
            yield Finding(f"It changes its input '{name}' in place.", "Work on a copy: x = x * 2, not x *= 2.")
    yield from _judge_values(llr, answers)

    if _differ(llr, run(entry, visible.clone()), 1e-6) or _differ(llr, run(train(), visible.clone()), 1e-6):
        yield Finding(
            "Its result differs between runs.",
            "Draw random numbers from torch's, NumPy's or Python's global generator, which the harness seeds, or from "
            "one with a fixed seed. Keep no state outside the entry, and read no clock.",
        )
    elif _differ(llr[-2:], torch.cat([run(entry, visible[index].clone()) for index in (-2, -1)]), ROUNDING):
        yield Finding(
            "A frame's result depends on the other frames in its batch, or on its place there.",
            "Take means and scales for each frame, never over axis 0; put networks in eval() mode; and give every "
            "frame the same random numbers, from a generator with a fixed seed.",
        )


def _frames(scenario: Scenario) -> Batch:
    """At high SNRs that differ from frame to frame, so that anything shared across the batch shows."""
    link = scenario.task.link(condition_at(scenario, None).target.domain)
    high = scenario.task.training_snr_db[1]
    snr_db = torch.linspace(high, high - 10, FRAMES).split(link.batch_size)
    parts = [
        link.observe(link.draw(Stream(0, "target", "validation"), index), each) for index, each in enumerate(snr_db)
    ]
    return parts[0].concatenate(parts)


def _judge_values(llr: Tensor, answers: Tensor) -> Iterator[Finding]:
    as_llr = "Return log P(1)/P(0): positive for 1, negative for 0, and larger in size when surer."
    if llr.min() >= 0 and llr.max() <= 1 and llr.max() > 0:
        yield Finding("Its outputs all lie between 0 and 1, like hard decisions or probabilities.", as_llr)
        return
    if len(llr.abs().unique()) <= 2:
        yield Finding("Its outputs are hard decisions or constants: they have at most two sizes.", as_llr)
    wrong = wrong_share(llr, answers)
    if beats_chance(1 - wrong):
        yield Finding(
            f"Its LLRs have the wrong sign: {wrong.mean():.0%} of them point away from the sent bit.",
            "Negate them. Here an LLR is log P(1)/P(0); MATLAB's is the opposite.",
        )
    elif not beats_chance(wrong):
        yield Finding(
            f"It is no better than chance ({wrong.mean():.0%} wrong), so its sign could not be checked.",
            "A learned entry may only need the full training of a run.",
            is_error=False,
        )


def _differ(first: Tensor, second: Tensor, tolerance: float) -> bool:
    first, second = first.clamp(-1e30, 1e30), second.clamp(-1e30, 1e30)
    return bool(((first - second).norm(dim=1) > tolerance * first.norm(dim=1)).any())
