"""The device that entries run on, and the environment that their results belong to."""

import os
import platform
from functools import cache

import torch

from ..core.errors import BadInput
from ..plugins.process_settings import ON_CUDA, STANDARD, Settings
from ..plugins.sources import harness_hash, library_versions
from ..plugins.tasks import TASKS
from ..store.records import Environment
from .jobs import Machine, Survey


def survey_machine(job: Survey) -> Machine:
    """Refuses a GPU that is asked for and is not there."""
    has_gpu = job.device != "cpu" and torch.cuda.is_available()
    if job.device == "cuda" and not has_gpu:
        raise BadInput(
            f"--device cuda: torch {torch.__version__} finds no GPU. Use --device cpu, or a CUDA build of torch."
        )
    environments = {
        (task, device): Environment(
            hardware=hardware(device), versions=library_versions(), harness_hash=harness_hash(TASKS[task])
        )
        for task in job.tasks
        for device in (("cpu", "cuda") if has_gpu else ("cpu",))
    }
    return Machine(job.device if has_gpu else "cpu", environments)


def settings_for(device: str) -> Settings:
    """The process settings to compute with. It starts CUDA if that is the device, so that seeds reach it."""
    if device == "cpu":
        return STANDARD
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # without it, cuBLAS is not deterministic
    torch.cuda.init()
    return STANDARD | ON_CUDA


@cache
def hardware(device: str) -> str:
    """Its name on the board."""
    if device != "cpu":
        return torch.cuda.get_device_name()
    processor = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
    return f"{processor} ({torch.backends.cpu.get_cpu_capability()}), 1 thread"
