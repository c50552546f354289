"""`benchmark adapt`."""

from pathlib import Path
from typing import Annotated

from .common import Device, OneScenario, Overrides, Profile, Seed, option


def adapt(
    scenario: OneScenario,
    entry: Annotated[str, option("A neural receiver.", "NAME|FILE.py")],
    out: Annotated[Path, option("The folder to write the model to.", "DIR")],
    x: Annotated[
        float | None, option("The sweep point, where training depends on it. Default: the middle.", "VALUE")
    ] = None,
    profile: Profile = "quick",
    overrides: Overrides = None,
    seed: Seed = 0,
    device: Device = "auto",
) -> None:
    """Train a receiver as a run would, and write it in a form that runs without this package."""
    from ..scenario.loading import load_scenario, parse_assignments

    resolved = load_scenario(scenario, profile, parse_assignments(overrides or ()))

    from ..api.adapt import adapt
    from ..api.notebook import with_entry

    files = with_entry(entry, lambda: adapt(resolved, entry, x, seed, device, out))
    print(f"Wrote {', '.join(files)} to {out}. Try: python {out / files[-1]}")
