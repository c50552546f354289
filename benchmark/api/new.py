"""`benchmark new`."""

import re
from pathlib import Path
from string import Template

from ..core.errors import BadInput, suggest
from ..core.files import package_folder
from ..plugins.registry import entry_name, known_entries
from ..plugins.tasks import TASKS
from ..scenario.loading import built_in_scenarios


def create(kind: str, name: str, task_name: str | None) -> str:
    """Write the file in the working folder, and say what to do next. Left out, the task is the first that fits."""
    kinds = [*dict.fromkeys(task.entry_kind for task in TASKS.values()), "scenario"]
    for what, value, choices in (("kind", kind, kinds), ("task", task_name, TASKS)):
        if value is not None and value not in choices:
            raise BadInput(f"new: unknown {what} '{value}'. {suggest(value, choices)}")
    is_scenario = kind == "scenario"
    fitting = [task for task in TASKS.values() if is_scenario or task.entry_kind == kind]
    task = next((task for task in fitting if task.name == task_name), fitting[0])
    stem = name.removesuffix(".toml" if is_scenario else ".py")
    if not re.fullmatch(r"[A-Za-z][\w-]{0,79}", stem, re.ASCII):
        raise BadInput(f"new: '{name}' cannot be a name. Start with a letter, and go on with letters, digits, - or _.")
    entries = [spec.name for spec in known_entries() if spec.task in (None, task.name)]
    if entry_name(stem).lower() in (built_in_scenarios() if is_scenario else entries):
        raise BadInput(f"new: the name '{stem}' is taken; see `benchmark list`. Choose another.")
    file = Path(f"{stem}.toml" if is_scenario else f"{stem.replace('-', '_')}.py")
    template = package_folder(task.package) / ("scenario.template" if is_scenario else "entry.template")
    class_name = "".join(word.capitalize() for word in re.split("[-_]", stem)) + kind.capitalize()
    try:
        with file.open("x", encoding="utf-8") as output:
            output.write(Template(template.read_text("utf-8")).substitute(file=file, class_name=class_name))
    except FileExistsError:
        raise BadInput(f"{file}: it exists already, and is left as it is. Choose another name.") from None
    if is_scenario:
        return f"Wrote {file}. Next:\n  benchmark show {file}\n  benchmark run --scenario {file}"
    run = f"benchmark run --scenario {task.trial_scenario} --entry {file}"
    return f"Wrote {file}. Next:\n  benchmark check {file}\n  {run}"
