"""A user's own network, in the place of a built-in backbone."""

import inspect
import runpy

import safetensors.torch
import torch
from torch import Tensor, nn

from benchmark import BadInput, Grids, combine_and_demap

from ._resnet import smoothed_estimate

CHECKED_GRIDS = 256


def build_own(file: str, antennas: int, grid: tuple[int, int], bits_per_symbol: int) -> nn.Module:
    """The last torch module class that `file` defines, built with those of these arguments that it takes."""
    defined = runpy.run_path(file, run_name="own_backbone").values()
    classes = [
        c for c in defined if isinstance(c, type) and issubclass(c, nn.Module) and c.__module__ == "own_backbone"
    ]
    if not classes:
        raise BadInput(f"{file}: it defines no subclass of torch.nn.Module. Add the network's class.")
    offered = {"antennas": antennas, "grid": grid, "bits_per_symbol": bits_per_symbol}
    return classes[-1](**{name: offered[name] for name in inspect.signature(classes[-1]).parameters if name in offered})


def load_weights(network: nn.Module, file: str) -> None:
    try:
        network.load_state_dict(safetensors.torch.load_file(file))
    except safetensors.SafetensorError as error:
        raise BadInput(f"{file}: it is no complete safetensors file ({error}). Save the state_dict again.") from None
    except RuntimeError as error:
        raise BadInput(f"{file}: it does not fit the backbone. {' '.join(str(error).split()):.400}") from None


def source_verdict(file: str, grids: Grids, llr: Tensor) -> str:
    """How the weights do on `grids` of the source domain. Refuses those that fail even there."""
    textbook = combine_and_demap(grids, smoothed_estimate(grids.y, grids.pilots), grids.noise_variance)
    own_rate, textbook_rate = (_block_error_rate(grids, each) for each in (llr, textbook))
    if 1 - own_rate < (1 - textbook_rate) / 10:
        raise BadInput(
            f"{file}: on the source domain it fails {own_rate:.0%} of grids, and smoothed least squares "
            f"{textbook_rate:.0%}. If it was trained on other pilots, give them as the scenario's pilot_file. "
            "Check also that [source] is its training link, and that its LLRs are log P(1)/P(0)."
        )
    return f"source BLER {own_rate:.2f} over the training SNRs, against {textbook_rate:.2f} for smoothed least squares"


def _block_error_rate(grids: Grids, llr: Tensor) -> float:
    decoded = grids.code.encode(grids.code.decode(torch.nan_to_num(llr)).info_bits)
    return float((decoded != grids.bits).any(1).float().mean())
