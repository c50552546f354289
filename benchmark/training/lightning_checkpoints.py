"""Lightning's checkpoints as safetensors files, so that resuming unpickles nothing."""

from pathlib import Path
from typing import Any

from pytorch_lightning.plugins import CheckpointIO
from torch import Tensor

from .session import current_session


class SafeCheckpoints(CheckpointIO):
    """A checkpoint's tensors are the file's tensors, and its nested containers are JSON in the file's notes."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None) -> None:
        tensors: dict[str, Tensor] = {}
        notes = {"done": checkpoint["global_step"], "checkpoint": _to_json(checkpoint, tensors)}
        current_session().save(Path(path), tensors, notes)

    def load_checkpoint(self, path: str | Path, map_location: Any = None, weights_only: Any = None) -> dict[str, Any]:
        stored = current_session().load(Path(path))
        assert stored, "`fit` resumes only from a checkpoint that it could read"
        tensors, notes = stored
        return _from_json(notes["checkpoint"], tensors)

    def remove_checkpoint(self, path: str | Path) -> None:
        Path(path).unlink(missing_ok=True)


def _to_json(value: Any, tensors: dict[str, Tensor]) -> Any:
    """`value` with each tensor moved to `tensors`. JSON itself has no tuples, and no keys but strings."""
    if isinstance(value, Tensor):
        # The order in memory is kept: a fused optimiser takes its moments to be laid out like their parameter.
        order = sorted(range(value.ndim), key=value.stride, reverse=True)
        name = str(len(tensors))
        tensors[name] = value.permute(order)
        return {"tensor": name, "axes": [order.index(axis) for axis in range(value.ndim)]}
    if isinstance(value, dict):
        return {"dict": [[key, _to_json(item, tensors)] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        return {"list" if isinstance(value, list) else "tuple": [_to_json(item, tensors) for item in value]}
    return value


def _from_json(value: Any, tensors: dict[str, Tensor]) -> Any:
    match value:
        case {"tensor": name, "axes": axes}:
            return tensors[name].permute(axes)
        case {"dict": pairs}:
            return {key: _from_json(item, tensors) for key, item in pairs}
        case {"list": items}:
            return [_from_json(item, tensors) for item in items]
        case {"tuple": items}:
            return tuple(_from_json(item, tensors) for item in items)
    return value
