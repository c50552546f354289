"""Mismatch Bench. Every public name is here, and is imported on first use so that the command starts quickly."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .access import Access as Access
    from .api import run as run
    from .entries.data import TrainingData as TrainingData
    from .entries.fitting import fit as fit
    from .errors import BadInput as BadInput
    from .errors import NotSupported as NotSupported
    from .notebook import frames as frames
    from .notebook import llrs as llrs
    from .notebook import train as train
    from .plotting import plot as plot
    from .tasks.backscatter.detector import Detector as Detector
    from .tasks.backscatter.frames import Frames as Frames
    from .tasks.backscatter.frames import sample_covariance as sample_covariance
    from .tasks.link import complex_normal as complex_normal
    from .tasks.link import phasor as phasor
    from .tasks.link import power as power
    from .tasks.ofdm.equalisation import combine_and_demap as combine_and_demap
    from .tasks.ofdm.equalisation import pilot_estimates as pilot_estimates
    from .tasks.ofdm.grids import Grids as Grids
    from .tasks.ofdm.qam import demap as demap
    from .tasks.ofdm.qam import modulate as modulate
    from .tasks.ofdm.qam import soft_symbols as soft_symbols
    from .tasks.ofdm.receiver import Receiver as Receiver

_NAMES = {
    "access": ("Access",),
    "api": ("run",),
    "entries.data": ("TrainingData",),
    "entries.fitting": ("fit",),
    "errors": ("BadInput", "NotSupported"),
    "notebook": ("frames", "llrs", "train"),
    "plotting": ("plot",),
    "tasks.backscatter.detector": ("Detector",),
    "tasks.backscatter.frames": ("Frames", "sample_covariance"),
    "tasks.link": ("complex_normal", "phasor", "power"),
    "tasks.ofdm.equalisation": ("combine_and_demap", "pilot_estimates"),
    "tasks.ofdm.grids": ("Grids",),
    "tasks.ofdm.qam": ("demap", "modulate", "soft_symbols"),
    "tasks.ofdm.receiver": ("Receiver",),
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'benchmark' has no attribute '{name}'", name=name)
    return getattr(importlib.import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
