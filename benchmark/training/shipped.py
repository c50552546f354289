"""Weights that come with the package, so that a run does not train again what is published.

A file is named by the call of a recipe that made it. It serves that call on any machine, as long as the code behind
the call is the code that the package came with. After an edit, the entry trains.
"""

import ast
import hashlib
import json
import math
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from torch import nn

from ..core.files import shipped_weights_folder
from ..core.hashing import digest, file_digest
from .replay import takes_first_step, total_size
from .session import Session, Training

FOLDER = shipped_weights_folder()
CODE_LIST = FOLDER / "code.json"
# Other hardware draws the same initial weights but for their last bit, and adds a gradient's terms in another order.
START_TOLERANCE, STEP_TOLERANCE = 1e-6, 1e-3


def load_shipped(training: Training, session: Session) -> dict[str, Any] | None:
    """Give the network the package's weights for this call, if there are any. Returns their notes."""
    provenance = session.provenance
    with provenance.paused():
        path = shipped_path(training, session)
        if not (path.is_file() and _is_shipped_code(training, session)):
            return None
        name = file_digest(path)
    if not (stored := session.load(path)):
        return None
    state, notes = stored
    if not math.isclose(start_of(training.network), notes["start"], rel_tol=START_TOLERANCE):
        return None
    # A user's entry can change what a built-in recipe does without touching its code.
    if not (provenance.published_name() or takes_first_step(training, session, notes["first_step"], STEP_TOLERANCE)):
        return None
    training.network.load_state_dict(training.network.state_dict() | state)
    session.count_as_trained(notes)
    session.shipped.append(name)
    return notes


def shipped_path(training: Training, session: Session) -> Path:
    """Where the weights for this call lie, if the package has them."""
    network, provenance = training.network, session.provenance
    owner = None if training.shared else provenance.published_name()
    shapes = {name: list(value.shape) for name, value in network.state_dict().items()}
    trainable = [parameter.requires_grad for parameter in network.parameters()]
    call = training.recipe.__qualname__, training.settings, training.data, provenance.earlier_data
    return FOLDER / f"{digest(owner, call, shapes, trainable)}.safetensors"


def start_of(network: nn.Module) -> float:
    """A number that tells one set of initial weights from another."""
    return total_size(network.state_dict().values())


@lru_cache(maxsize=256)
def text_digest(code: bytes) -> str:
    """A hash of Python code that comments, layout and the version of Python do not reach."""
    return hashlib.sha256(ast.unparse(ast.parse(code)).encode()).hexdigest()[:16]


def _is_shipped_code(training: Training, session: Session) -> bool:
    sources = session.provenance.sources(training.code_files(), with_entry=not training.shared)
    return all(code is not None and text_digest(code) in _shipped_code() for code in sources.values())


@cache
def _shipped_code() -> set[str]:
    return set(json.loads(CODE_LIST.read_bytes()).values())
