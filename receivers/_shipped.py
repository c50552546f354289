"""The source model that comes with the package: the paper's ResNet in its tied form, trained on CDL-C."""

import json
from pathlib import Path

import safetensors.torch

from benchmark import Grids, TrainingData

from ._tied_resnet import TiedResNet

FILE = Path(__file__).parent / "weights/paper_cdl_c.safetensors"
# The profiles' own source sizes. A scenario that states another one asks for a network trained on that many grids.
SERVED_FRAMES = {"quick": 12_000, "standard": 38_400}


def shipped_model(source: TrainingData[Grids]) -> tuple[TiedResNet, int] | None:
    """The shipped network and the number of grids that it was trained on, if `source` is its training link."""
    if source.frames != SERVED_FRAMES.get(source.profile):
        return None
    with safetensors.safe_open(FILE, "pt") as file:
        training = json.loads(file.metadata()["training"])
    if training["conditions"] != source.conditions:
        return None
    source.trained_elsewhere(training["grids"])
    network = TiedResNet(source.draw(1))
    network.load_state_dict(safetensors.torch.load_file(FILE))
    return network, training["grids"]


def save_model(path: Path, network: TiedResNet, grids: int, conditions: dict[str, object]) -> None:
    """Write `network` in float16, with what it was trained on."""
    weights = {name: value.half().contiguous() for name, value in network.state_dict().items()}
    training = json.dumps({"grids": grids, "conditions": conditions}, sort_keys=True)
    path.write_bytes(safetensors.torch.save(weights, {"training": training}))
