"""An executor whose jobs only sleep, in the proportions of the OFDM task at the standard profile."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmark.core.declaration import Declaration
from benchmark.core.hashing import digest
from benchmark.core.task import Layout
from benchmark.evaluation.boards import board_of
from benchmark.evaluation.jobs import Counted, Machine, Prepare, SharedWeights, Trained
from benchmark.evaluation.plan import Entrant, Plan
from benchmark.execution.executors import Executor
from benchmark.execution.progress import Reporter
from benchmark.execution.scheduler import Scheduler
from benchmark.plugins.registry import EntrySpec
from benchmark.scenario.loading import load_scenarios
from benchmark.store.records import Cost

# In seconds of real work: a source model, an adaptation, and a grid of a neural and of a classical receiver.
PRETRAINING, ADAPTATION, NEURAL_GRID, CLASSICAL_GRID = 190, 40, 2e-3, 2e-4
ENTRIES = [Declaration(label=f"neural{n}", name="n", task="ofdm", uses_source=True, uses_budget=True) for n in range(8)]
ENTRIES += [Declaration(label=f"classical{n}", name="c", task="ofdm") for n in range(6)]


class IdleCluster(Executor):
    """Sleeps `seconds` for each second of real work."""

    def __init__(self, workers, seconds):
        self.capacity, self.seconds, self.threads = workers, seconds, ThreadPoolExecutor(workers)
        self.jobs, self.shared_trainings, self.slept = [], [], []

    def submit(self, job, trained, notify):
        self.jobs.append(job)
        return self.threads.submit(self.prepare if isinstance(job, Prepare) else self.score, job, trained)

    def sleep(self, work):
        self.slept.append(work * self.seconds)
        time.sleep(work * self.seconds)

    def prepare(self, job, _):
        if job.source:
            key = digest(job.source.identity())
            if key not in job.shared:
                return SharedWeights(key)
            if job.shared[key] is None:
                self.shared_trainings.append(key)
                self.sleep(PRETRAINING)
                return SharedWeights(key, {"weights": b"trained"})
            self.sleep(ADAPTATION)
        return Trained(job, b"", Cost(), [])

    def score(self, job, trained):
        answers = []
        for request in job.requests:
            work = request.frames * (NEURAL_GRID if trained[request.key].job.source else CLASSICAL_GRID)
            failed = np.random.default_rng(job.index).random(request.frames) < 10 ** -(request.snr_db / 2 + 1)
            answers.append(Counted(failed[:, None].astype(np.int64), work))
        self.sleep(sum(answer.seconds for answer in answers))
        return answers


def schedule(names, cluster, profile="quick", overrides=None):
    plans, models = [], {}
    for scenario in load_scenarios(names, profile, overrides):
        layouts = dict.fromkeys(scenario.target_domains(), Layout(64, (1392,)))
        plans.append(Plan(scenario, board_of(scenario, 0, "test", None), Machine("cpu", {}), layouts, models))
        for entry in ENTRIES:
            plans[-1].add(Entrant(EntrySpec(entry.label, module=entry.label), entry), 1, "run")
    Scheduler(cluster, Reporter(bars=False)).run(plans, lambda: None, lambda plan: None)
    return plans
