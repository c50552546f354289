"""BPSK in noise, with an unknown DC offset. A sample is a burst of several packets, each of which is a block."""

from benchmark.core.domain import Domain, Snr, TrainWithBudget
from benchmark.core.task import PROFILES, Profile, Task, Wording


class ToyDomain(Domain):
    snr_key = "ebno_db"

    ebno_db: Snr = 4.0
    offset: float = 0.0


TASK = Task(
    name="toy",
    domain=ToyDomain,
    train=TrainWithBudget,
    link_builder="toy_task.link:ToyLink",
    protocol=1,
    wording=Wording("Toy slicers", sample="burst", snr="Eb/N0"),
    metric="ber",
    training_snr_db=(0.0, 12.0),
    profiles=dict.fromkeys(PROFILES, Profile(block_errors=300, min_frames=64, max_frames=512, source_frames=320)),
    package="toy_task",
    entry_kind="slicer",
    entry_package="toy_task.entries",
    scenario_package="toy_task",
    trial_scenario="toy-offset",
)
