"""The global generators, which are the ones that an entry's author reaches for."""

import random
from contextlib import AbstractContextManager

import numpy as np
import torch


def seed_everything(seed: int) -> None:
    """CUDA is started when it is chosen as the device, and is left alone otherwise."""
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed_all(seed)
    np.random.seed(seed % 2**32)
    random.seed(seed)


def keeping_generators() -> AbstractContextManager[None]:
    """Puts torch's global generators back afterwards."""
    return torch.random.fork_rng(devices=[torch.cuda.current_device()] if torch.cuda.is_initialized() else [])
