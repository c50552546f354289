"""Gradient training. Lightning takes seconds to import, so only a call of `fit` brings it in."""

from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor, nn


def fit(
    network: nn.Module,
    loss: Callable[[Any, Any], Tensor],
    batches: Sequence[Any],
    learning_rate: float,
    *,
    decay: bool = True,
) -> None:
    """Take one Adam step on `loss(network, batch)` for each of `batches`, on the network's device.

    With `decay`, the learning rate warms up over the first 3% of the steps and then falls to zero along a cosine.
    The network stays in the mode that it is in; `TrainingData.train` hands it over in training mode.
    Inside `TrainingData.train`, an interrupted call resumes from its last checkpoint.
    """
    from .lightning_loop import Fitting

    Fitting(network, loss, batches, learning_rate, decay).run()
