"""`benchmark export`."""

from pathlib import Path
from typing import Annotated

from .common import OneScenario, Overrides, Profile, Seed, option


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
    from ..scenario.loading import load_scenario, parse_assignments

    resolved = load_scenario(scenario, profile, parse_assignments(overrides or ()))

    from ..api.exchange import export

    export(resolved, frames, train_frames, access, kind, seed, out, lambda line: print(line, flush=True))
