"""The two tasks. Each owns its link model, its scenario keys and its entry base class."""

from .backscatter.domain import BackscatterDomain
from .ofdm.domain import OfdmDomain
from .task import Profile, Task

PROFILES = ("quick", "standard", "paper")

TASKS = {
    "backscatter": Task(
        name="backscatter",
        domain=BackscatterDomain,
        link_builder="benchmark.tasks.backscatter.link:build_link",
        entry_package="benchmark.detectors",
        protocol=1,
        frame_noun="frame",
        has_target_budget=False,
        metric="ber",
        training_snr_db=(0.0, 16.0),
        trial_scenario="backscatter-qpsk",
        trial_source_frames=8,
        profiles={
            "quick": Profile(block_errors=400, min_frames=64, max_frames=2048, source_frames=240),
            "standard": Profile(block_errors=2000, min_frames=256, max_frames=8192, source_frames=240),
            "paper": Profile(block_errors=4000, min_frames=4192, max_frames=65_536, source_frames=240),
        },
    ),
    "ofdm": Task(
        name="ofdm",
        domain=OfdmDomain,
        link_builder="benchmark.tasks.ofdm.link:OfdmLink",
        entry_package="benchmark.receivers",
        protocol=1,
        frame_noun="grid",
        has_target_budget=True,
        metric="bler",
        training_snr_db=(-5.0, 10.0),
        trial_scenario="ofdm-cdl-c",
        trial_source_frames=128,
        profiles={
            "quick": Profile(block_errors=100, min_frames=128, max_frames=4096, source_frames=12_000),
            "standard": Profile(block_errors=200, min_frames=512, max_frames=24_576, source_frames=38_400),
            "paper": Profile(block_errors=1000, min_frames=1280, max_frames=128_000, source_frames=3_840_000),
        },
    ),
}
