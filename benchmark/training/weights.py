"""The cache of trained weights and of checkpoints: safetensors files, named by what they depend on."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from ..core.files import write_atomically
from ..core.hashing import digest


class DamagedWeights(Exception):
    """A file of the cache is not as it was written."""

    pass


def tensors_hash(tensors: Mapping[str, Tensor]) -> str:
    """Of the tensors' names, types, shapes and values."""
    hasher = hashlib.sha256()
    for name, tensor in sorted(tensors.items()):
        hasher.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        hasher.update(tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().tobytes())
    return hasher.hexdigest()[:16]


def save_tensors(path: Path, tensors: Mapping[str, Tensor], notes: dict[str, Any]) -> None:
    """Write a safetensors file with `notes` and a checksum in its header."""
    copies = {
        name: value.detach().cpu().clone(memory_format=torch.contiguous_format) for name, value in tensors.items()
    }
    text = json.dumps(notes)
    header = {"notes": text, "checksum": digest(tensors_hash(copies), text)}
    write_atomically(path, safetensors.torch.save(copies, header))


def load_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The reverse of `save_tensors`. Raises DamagedWeights if the checksum does not match."""
    try:
        with safetensors.safe_open(os.fspath(path), "pt") as file:
            header = file.metadata() or {}
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except safetensors.SafetensorError as error:
        raise DamagedWeights(path) from error
    if header.get("checksum") != digest(tensors_hash(tensors), header.get("notes")):
        raise DamagedWeights(path)
    return tensors, json.loads(header["notes"])
