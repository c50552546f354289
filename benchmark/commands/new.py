"""`benchmark new`."""

import re
from importlib import resources
from pathlib import Path
from string import Template

from ..entries.registry import entry_name, known_entries
from ..errors import BadInput, suggest
from ..scenario.loading import built_in_scenarios
from ..tasks import TASKS

FIRST_SCENARIOS = {"detector": "backscatter-qpsk", "receiver": "ofdm-cdl-c"}


def create(kind: str, name: str, task: str) -> str:
    """Write the file in the working folder, and say what to do next."""
    kinds = (*FIRST_SCENARIOS, "scenario")
    for what, value, choices in (("kind", kind, kinds), ("task", task, TASKS)):
        if value not in choices:
            raise BadInput(f"new: unknown {what} '{value}'. {suggest(value, choices)}")
    is_scenario = kind == "scenario"
    stem = name.removesuffix(".toml" if is_scenario else ".py")
    if not re.fullmatch(r"[A-Za-z][\w-]{0,79}", stem, re.ASCII):
        raise BadInput(f"new: '{name}' cannot be a name. Start with a letter, and go on with letters, digits, - or _.")
    if entry_name(stem).lower() in (built_in_scenarios() if is_scenario else [spec.name for spec in known_entries()]):
        raise BadInput(f"new: the name '{stem}' is taken; see `benchmark list`. Choose another.")
    file = Path(f"{stem}.toml" if is_scenario else f"{stem.replace('-', '_')}.py")
    template = (
        resources.files(__package__).joinpath("templates", f"{task if is_scenario else kind}.txt").read_text("utf-8")
    )
    class_name = "".join(word.capitalize() for word in re.split("[-_]", stem)) + kind.capitalize()
    try:
        with file.open("x", encoding="utf-8") as output:
            output.write(Template(template).substitute(file=file, class_name=class_name))
    except FileExistsError:
        raise BadInput(f"{file}: it exists already, and is left as it is. Choose another name.") from None
    if is_scenario:
        return f"Wrote {file}. Next:\n  benchmark show {file}\n  benchmark run --scenario {file}"
    return (
        f"Wrote {file}. Next:\n  benchmark check {file}\n  benchmark run --scenario {FIRST_SCENARIOS[kind]} "
        f"--entry {file}"
    )
